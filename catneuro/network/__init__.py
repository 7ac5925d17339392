"""A network as a list of operations over typed values, and its costs."""
