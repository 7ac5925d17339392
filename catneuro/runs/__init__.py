"""The one pipeline of every search, with its folder, its report and its tracking."""
