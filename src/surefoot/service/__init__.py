"""Flow, Engine and the run handle: they wire the lower layers together."""
