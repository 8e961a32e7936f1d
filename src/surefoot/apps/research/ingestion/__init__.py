"""Puts the sources and their statements together as one company's evidence."""
