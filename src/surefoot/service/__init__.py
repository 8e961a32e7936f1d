"""The one way in to the engine: `Service`, and the public `Flow`, `Engine` and `Run` that are built on it."""
