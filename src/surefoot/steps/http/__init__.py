"""The `http` step kind. Importing it loads no HTTP client."""

from surefoot.steps.http.step import http

__all__ = ["http"]
