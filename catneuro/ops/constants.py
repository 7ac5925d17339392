"""What the operations and the compiled kernels must agree on.

It imports nothing of the project, since a kernel is compiled anew whenever a file that
it imports has changed.
"""

from typing import Literal

Activation = Literal["none", "elu", "relu", "leaky_relu", "sigmoid", "tanh", "silu"]
LEAKY_SLOPE = 0.1

NORM_EPSILON = 1e-5  # both are PyTorch's defaults
NORM_MOMENTUM = 0.1
