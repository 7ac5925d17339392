"""Which kernel, if any, runs a network."""

from catneuro.network.network import Network
from catneuro.training.kernel import plan
from catneuro.training.kernel.convolutional import forward
from catneuro.training.kernel.convolutional.step import ConvolutionalStep
from catneuro.training.kernel.step import KernelStep


def kernel_for(network: Network) -> type[KernelStep | ConvolutionalStep] | None:
    """The class of its `Step`, or None if only PyTorch knows all of its operations."""
    if plan.supports(network):
        return KernelStep
    if forward.supports(network):
        return ConvolutionalStep
    return None
