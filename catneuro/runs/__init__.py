"""What every search shares: its folder, resuming it, its report and MLflow."""
