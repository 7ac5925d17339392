"""The page of a search, and that of several side by side."""
