"""The commands that a user gives for a run."""
