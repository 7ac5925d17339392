"""Blueprints and modules: how they are varied, and the networks that they make."""
