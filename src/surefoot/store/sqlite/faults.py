"""What can be wrong with a SQLite file or its disk: the real cause behind SQLite's few words, and the remedy.

SQLite takes a database that has been cut to 0 bytes for a new one. So a file that has held a database is marked with an
extended attribute, which stays when the file is cut and goes when it is deleted. On a file system without those, the
lock file holds the database's inode number. That is second best, since a deleted file's number may be reused.
"""

import contextlib
import errno
import os
import resource
import shlex
import sqlite3
import sys
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path

from surefoot.model.errors import StoreError
from surefoot.store.base import TransientError
from surefoot.store.damage import Damaged, missing_tables
from surefoot.store.file_lock import FileLock
from surefoot.store.sqlite import retirement

# A trial write is larger than an ordinary commit.
_PROBE_BYTES = 256 * 2**10
_REFUSALS = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
_ATTRIBUTE = "user.surefoot"


class Unwritable(TransientError):
    """The disk takes no more just now. The reason includes the remedy."""


def judged(error: sqlite3.Error, path: Path) -> Exception:
    """Translate an error about the file or its disk. An error about the statement is returned as it is."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:
        return error
    if code & 255 in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
        return TransientError(str(error))
    if code & 255 in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return Unwritable(disk_fault(path) or _unexplained(error, path))
    if code & 255 in _REFUSALS:
        return StoreError(
            disk_fault(path) or f"Cannot use the database {path}: {error}. Check the path and its rights."
        )
    if str(error).startswith(retirement.REFUSAL):
        return StoreError(str(error))
    if damage := emptied(path):
        return damage
    if code == sqlite3.SQLITE_NOTADB:
        return Damaged(f"{path} is not a database, or its start is damaged. Check SUREFOOT_DB, or restore a backup.")
    if str(error).startswith("no such table: sf_"):
        return missing_tables(str(error).rpartition(" ")[2])
    # A full-text index that disagrees with its table is the application's affair.
    if code & 255 == sqlite3.SQLITE_CORRUPT and code != sqlite3.SQLITE_CORRUPT_VTAB:
        return damaged(path, "a page is corrupt, or the file has been cut short")
    return error


def _unexplained(error: sqlite3.Error, path: Path) -> str:
    if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
        return f"The disk is full, or too full for this write to {path}. Free some space on it."
    return f"{path} cannot be used: {error} ({error.sqlite_errorname}). Check its disk's health, space and quota."


def damaged(path: Path, how: str) -> Damaged:
    return Damaged(
        f"The database {path} is damaged ({how}). Stop its workers, check the disk, and restore a backup. "
        f"Or save what is left with: sqlite3 {shlex.quote(str(path))} .recover | sqlite3 recovered.db"
    )


def disk_fault(path: Path) -> str | None:
    """Probe the disk with a file beside the database. Opening and closing the database would drop its locks."""
    files = [each for suffix in ("", "-wal", "-shm", "-lock") if (each := Path(f"{path}{suffix}")).is_file()]
    try:
        with tempfile.TemporaryFile(dir=path.parent) as probe:
            limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
            if 0 <= limit < _PROBE_BYTES + max((each.stat().st_size for each in files), default=0):
                raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
            probe.write(os.urandom(_PROBE_BYTES))
            probe.flush()
            os.fsync(probe.fileno())
    except OSError as error:
        return explained(error, path)
    if locked := [each for each in files if not os.access(each, os.W_OK)]:
        return f"{locked[0]} is read-only for this user. Make it writable, or run as its owner."
    return None


def explained(error: OSError, path: Path) -> str:
    match error.errno:
        case errno.ENOSPC | errno.EDQUOT:
            return f"The disk is full, so {path} cannot be written ({error.strerror}). Free some space on it."
        case errno.EFBIG:
            return f"{path} cannot be written: it has reached this process's limit on a file's size. Raise ulimit -f."
        case errno.EROFS | errno.EACCES | errno.EPERM:
            return (
                f"{path} cannot be written: it or its folder is read-only ({error.strerror}). "
                "Make both writable, or point SUREFOOT_DB elsewhere."
            )
    return f"Cannot use the database {path}: {error}. Check the path and its disk."


def find_damage(path: Path, seconds: float) -> None:
    """Reads every page. Raises Damaged at the first that is wrong, and TimeoutError if the time runs out before."""
    verdict: Future[str] = Future()
    connection = sqlite3.connect(path, check_same_thread=False, timeout=seconds)

    def check() -> None:
        with contextlib.closing(connection):
            try:
                verdict.set_result(connection.execute("PRAGMA integrity_check(1)").fetchone()[0])
            except sqlite3.Error as error:
                verdict.set_exception(judged(error, path))

    # The check runs on a thread, since older SQLite cannot be interrupted in the middle of it.
    threading.Thread(target=check, name="surefoot-integrity", daemon=True).start()
    try:
        if (found := verdict.result(seconds)) != "ok":
            raise damaged(path, found.splitlines()[-1])
    except TransientError as error:
        raise StoreError(str(error)) from None
    finally:
        with contextlib.suppress(sqlite3.ProgrammingError):
            connection.interrupt()


def lock_path(path: Path) -> Path:
    return path.with_name(f"{path.name}-lock")


def mark_as_database(path: Path, lock: FileLock) -> None:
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
    """Forget a deleted file's inode number, or a new file that got the same number would be taken for it."""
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
    """Set the attribute, or return False if the system has no extended attributes."""
    if sys.platform != "linux":
        return False
    try:
        os.setxattr(path, _ATTRIBUTE, b"")
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return False
    return True
