"""The part of a cache key that stands for a step's code: all that its function reaches in the user's own code."""

from surefoot.flows.source_hash.walk import source_hash

__all__ = ["source_hash"]
