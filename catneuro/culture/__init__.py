"""The Cultural Algorithm for any domain: topologies, distribution games and social measures."""
