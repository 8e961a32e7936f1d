"""Flows that are saved in the database, and how they give way to files."""
