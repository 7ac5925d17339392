"""Whole jobs: config, run folder, resume and tracking."""
