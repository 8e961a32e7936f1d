"""The engine's tables, as the numbered migrations that make them."""
