"""What a cached step's output depends on: the code and the values that it reaches, and the files that it reads."""
