"""The `http` step kind. Importing it loads no HTTP client."""

from surefoot.extras import require_part
from surefoot.steps.http.step import http

require_part("http")

__all__ = ["http"]
