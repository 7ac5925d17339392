"""How good a model is, from its predictions and the true targets."""
