"""A task's way through a worker: claimed, finished, or rescued if the worker is lost."""
