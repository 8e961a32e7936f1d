"""What is computed from the figures: metrics, quarters, signals, events and the graph."""
