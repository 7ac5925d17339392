"""The policy table: rollouts, iteration and storage."""
