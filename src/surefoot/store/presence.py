"""Knowing exactly that a worker on this host has died: it held a file lock, and the lock is free."""

import contextlib
import os
import re
import secrets
import socket
from pathlib import Path

from surefoot.store.file_lock import FileLock


def new_worker_id() -> str:
    host = re.sub(r"[^\w.-]", "_", socket.gethostname())[:40]
    return f"{host}:{os.getpid()}:{secrets.token_hex(3)}"


class Presence:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def announce(self, worker_id: str) -> FileLock:
        """Call this before the id appears in the database, where others would look it up. Close the lock to leave."""
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._folder / worker_id)
        lock.acquire()
        return lock

    def is_here(self, worker_id: str) -> bool:
        return (self._folder / worker_id).exists()

    def is_dead(self, worker_id: str) -> bool:
        """Whether the worker is known to have died. That cannot be known of a worker on another host."""
        try:
            with contextlib.closing(FileLock(self._folder / worker_id, create=False)) as lock:
                # The lock is shared, so that two workers which ask at once do not take each other for the owner.
                return lock.try_acquire(shared=True)
        except OSError:
            return False

    def forget(self, worker_id: str) -> None:
        with contextlib.suppress(OSError):
            (self._folder / worker_id).unlink()
