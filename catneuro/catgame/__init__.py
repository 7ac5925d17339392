"""CATGame: numeric knowledge sources, Cones World and the published study."""
