"""How a run begins, moves on, pauses and stops. Commands are built from these parts."""
