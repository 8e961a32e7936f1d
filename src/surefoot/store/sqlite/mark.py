"""Telling a database that has been cut to 0 bytes from a new, empty file. SQLite takes both for new.

A file that has held a database is marked with an extended attribute, which stays when the file is cut and goes when it
is deleted. Where there are none, the lock file holds the database's inode number. That is second best, since some file
systems give a deleted file's number to the next.
"""

import contextlib
import errno
import os
import sys
from pathlib import Path

from surefoot.store.damage import Damaged
from surefoot.store.file_lock import FileLock

_ATTRIBUTE = "user.surefoot"


def lock_path(path: Path) -> Path:
    return path.with_name(f"{path.name}-lock")


def mark(path: Path, lock: FileLock) -> None:
    """Call this once the file has its first page. It never opens the file, since closing it would drop its locks."""
    with contextlib.suppress(OSError):
        if not _has_attribute(path):
            lock.leave_inode("" if _set_attribute(path) else str(path.stat().st_ino))


def require_not_emptied(path: Path) -> None:
    """Call this before connecting, since SQLite deletes the log that it finds beside an empty file."""
    if damage := emptied(path):
        raise damage


def emptied(path: Path) -> Damaged | None:
    # The mark is read before the size, since another process may be making the database just now.
    try:
        is_marked = _has_attribute(path) or _noted_inode(path) == str(path.stat().st_ino)
        if not is_marked or path.stat().st_size:
            return None
    except OSError:
        return None
    return Damaged(
        f"The database {path} is damaged: it has been cut to 0 bytes, as by a failed copy or a redirection. "
        "Stop its workers, and restore a backup. To start afresh, delete the file."
    )


def forget_if_deleted(path: Path) -> None:
    """Otherwise the new file could be taken for the old one, if it gets the same inode number."""
    if not path.exists() and _noted_inode(path):
        with contextlib.closing(FileLock(lock_path(path))) as lock:
            lock.leave_inode("")


def _noted_inode(path: Path) -> str:
    with contextlib.suppress(OSError), contextlib.closing(FileLock(lock_path(path), create=False)) as lock:
        return lock.inode()
    return ""


def _has_attribute(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return sys.platform == "linux" and _ATTRIBUTE in os.listxattr(path)
    return False


def _set_attribute(path: Path) -> bool:
    """False if the system has no such attributes."""
    if sys.platform != "linux":
        return False
    try:
        os.setxattr(path, _ATTRIBUTE, b"")
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return False
    return True
