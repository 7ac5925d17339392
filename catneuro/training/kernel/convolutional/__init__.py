"""The CPU kernel for networks over series and pictures.

Such networks are narrow, so channels would leave most vector lanes empty. Here the
lanes hold the rows of a batch instead. `instructions.py` describes the layout.
"""
