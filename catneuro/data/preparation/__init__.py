"""What is decided about a new table: its examples, its split and its encoding."""
