"""Spreadsheets, read cell by cell, so that a cell in a far corner costs no more than any other."""
