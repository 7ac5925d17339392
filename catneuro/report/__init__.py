"""Statistics, pictures and HTML pages."""
