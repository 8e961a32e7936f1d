"""The calls of `@ai.tool`, and the objects that they work on besides their arguments."""
