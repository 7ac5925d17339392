"""Graphs, their five operations and distance, assembly, and lowering to a list of
operations.
"""
