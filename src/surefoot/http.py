"""Sending a request from Python, with the limits, redirect rules and errors of the `http` step.

Nothing here is checkpointed: inside a step, wrap the call in `ctx.acall`. Importing this module loads httpx2.
"""

from surefoot.steps.http.request import build_request, never_connected, send
from surefoot.steps.http.response import HttpError
from surefoot.transport import retry_after

__all__ = ["HttpError", "build_request", "never_connected", "retry_after", "send"]
