"""The real game: wire messages, connection, launcher and pyftg adapter."""
