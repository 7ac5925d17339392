"""Learning, searching for and playing a fighter."""
