"""In whose name an action is entered in the audit."""

import contextvars
import os

# Whose request is being served.
acting: contextvars.ContextVar[str | None] = contextvars.ContextVar("surefoot_acting", default=None)


def local_user(through: str) -> str:
    """The name in the audit trail for whoever runs this process."""
    return f"{os.environ.get('USER') or os.getuid()} ({through})"
