"""The step that is running, for code that is not given its context: tools, and the SDKs' HTTP clients."""

import importlib

from surefoot.worker.attempt import running_attempt
from surefoot.worker.context import Context


def current_context() -> Context | None:
    attempt = running_attempt.get()
    return None if attempt is None else attempt.context


def follow_threads() -> None:
    """From now on, threads and pools' jobs belong to the step that starts them. Python passes nothing on to them."""
    importlib.import_module("surefoot.worker.background")
