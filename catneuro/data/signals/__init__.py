"""Series, sound and pictures: reading them as they come, and holding some out."""
