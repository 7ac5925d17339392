"""Many searches at equal trainings, side by side."""
