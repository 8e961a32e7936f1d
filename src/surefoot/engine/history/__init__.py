"""What a step has done so far: its checkpoints, timers and signals."""
