"""Stored rows in the shapes that people are shown."""
