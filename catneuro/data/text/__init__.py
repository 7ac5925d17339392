"""Columns of text, which a model reads as scores of their hashed n-grams."""
