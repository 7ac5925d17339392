"""The CPU kernels: compiled interpreters that train a network without the GIL.

A network becomes a list of instructions, so a kernel is compiled once for all networks.
The kernel in this folder trains networks of flat values, with the features in the
vector lanes. That in `convolutional/` has the rows of a batch there. They share the
vectors, the layout of weights, the activations, the losses and the optimiser.
"""
