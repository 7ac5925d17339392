"""Plays FightingICE with a network, in a simulator or in the real game. Imports neither torch nor mlflow."""
