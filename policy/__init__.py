"""Learns a fighter's policy by rollouts, and stores it as a policy table."""
