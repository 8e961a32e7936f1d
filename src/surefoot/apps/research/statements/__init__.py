"""Whole statements, proved by adding them up, and from them one figure for each line of each period."""
