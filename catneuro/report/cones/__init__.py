"""The report of a Cones World study."""
