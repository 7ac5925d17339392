"""The operations, a file for each family. Every file here is found by itself.

A file holds an operation's shape, parameters, cost, PyTorch form and ONNX form, and the
cell by which the search uses it. docs/extending.md shows how to add one.

The operations that the CPU kernel runs import PyTorch only when their PyTorch form is
asked for, so that commands which never need it start a second sooner.
"""
