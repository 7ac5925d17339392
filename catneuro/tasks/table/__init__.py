"""Searching on a user's table, and using its models."""
