"""A run's variables, which parallel steps can update without losing a write."""
