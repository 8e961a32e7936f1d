"""The engine's commands. Each runs inside one `Transaction`, and starts no threads."""
