"""What a caller sets for its own calls: its name in the audit, and how long it waits for the database."""

import contextvars
import os
import time

from surefoot.store.base import give_up_at

# Commands and requests give up on a database that cannot be written. The committer never does.
PATIENCE_SECONDS = 10

# Whose request is being served.
acting: contextvars.ContextVar[str | None] = contextvars.ContextVar("surefoot_acting", default=None)


def local_user(through: str) -> str:
    """The name in the audit trail for whoever runs this process."""
    return f"{os.environ.get('USER') or os.getuid()} ({through})"


def give_up_after(seconds: float) -> None:
    """From now, calls in this context wait this long for a database that is away or full, then raise StoreError."""
    give_up_at.set(time.monotonic() + seconds)
