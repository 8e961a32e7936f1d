"""A running step's side of its history: replaying it, adding to it, and waiting."""
