"""PyTorch modules of the operations that no single class of `torch.nn` computes.

They are apart from their operations so that PyTorch is imported only when it is needed.
An exported model holds a copy of their source.
"""
