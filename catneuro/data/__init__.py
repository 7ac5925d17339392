"""Reading tables, their fitted encodings, their splits, and rows as the trainer takes
them.
"""
