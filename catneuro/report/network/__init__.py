"""The description of an evolved network, and the drawings made from it."""
