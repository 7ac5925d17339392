"""The evaluator: one trainer over a PyTorch step or a fused CPU kernel."""
