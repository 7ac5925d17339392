"""What every package shares: the root of errors, format versions and compiling."""
