"""Studies: the comparison of searches, Cones World and TruthTable."""
