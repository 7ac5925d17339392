"""Activations and their gradients, each as one call that writes into given rows."""

import torch
from torch import Tensor

from catneuro.ops.constants import LEAKY_SLOPE

FUNCTIONS = ("elu", "relu", "leaky_relu", "sigmoid", "tanh", "silu")

_aten = torch.ops.aten


def activate(function: str, x: Tensor, out: Tensor) -> None:
    match function:
        case "elu":
            _aten.elu.out(x, out=out)
        case "relu":
            torch.clamp_min(x, 0, out=out)
        case "leaky_relu":
            _aten.leaky_relu.out(x, LEAKY_SLOPE, out=out)
        case "sigmoid":
            torch.sigmoid(x, out=out)
        case "tanh":
            torch.tanh(x, out=out)
        case "silu":
            _aten.silu.out(x, out=out)


def activate_backward(
    function: str, x: Tensor, y: Tensor, by_y: Tensor, by_x: Tensor
) -> None:
    """Write the gradient `by_x`, given the function's value `y` and its gradient."""
    match function:
        case "elu":
            _aten.elu_backward.grad_input(by_y, 1, 1, 1, False, x, grad_input=by_x)
        case "relu":
            _aten.threshold_backward.grad_input(by_y, x, 0, grad_input=by_x)
        case "leaky_relu":
            backward = _aten.leaky_relu_backward.grad_input
            backward(by_y, x, LEAKY_SLOPE, False, grad_input=by_x)
        case "sigmoid":
            _aten.sigmoid_backward.grad_input(by_y, y, grad_input=by_x)
        case "tanh":
            _aten.tanh_backward.grad_input(by_y, y, grad_input=by_x)
        case "silu":
            _aten.silu_backward.grad_input(by_y, x, grad_input=by_x)
