"""Rows as the trainer takes them, and their splits."""
