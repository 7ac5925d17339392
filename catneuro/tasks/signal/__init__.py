"""A search on series, sound or pictures."""
