"""Moving a deployment from SQLite to PostgreSQL. Tables and columns are read from the two catalogues, never listed."""
