"""The engine's SQL, with one module for each table or group of tables."""
