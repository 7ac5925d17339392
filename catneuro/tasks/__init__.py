"""Tasks: data in, finalists out."""
