"""The real game: wire messages, connection and launcher."""
