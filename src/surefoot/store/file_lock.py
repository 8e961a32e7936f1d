"""File locks, which the system frees when their holder dies."""

import contextlib
import fcntl
import os
import weakref
from pathlib import Path

_SIGNATURE_BYTES, _NOTE_BYTES, _INODE_BYTES = 12, 1000, 40


class FileLock:
    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path = path
        self._file = os.fdopen(os.open(path, os.O_RDWR | (os.O_CREAT if create else 0), 0o666), "r+b", buffering=0)
        _open_locks.add(self)

    def try_acquire(self, *, shared: bool = False) -> bool:
        try:
            fcntl.flock(self._file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def acquire(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def release(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)

    def sign(self) -> None:
        """Leave this process's id, so that a holder that freezes can be named."""
        self._put(b"%d" % os.getpid(), 0, _SIGNATURE_BYTES)

    def signer(self) -> str:
        return os.pread(self._file.fileno(), _SIGNATURE_BYTES, 0).decode(errors="replace").strip("\0 ")

    def leave_note(self, text: str) -> None:
        """Leave a note for other processes. It shares the signature's block, so it fits on a full disk."""
        self._put(text.encode(errors="replace"), _SIGNATURE_BYTES, _NOTE_BYTES)

    def note(self) -> str:
        return os.pread(self._file.fileno(), _NOTE_BYTES, _SIGNATURE_BYTES).decode(errors="replace").strip("\0 ")

    def leave_inode(self, number: str) -> None:
        """Note the inode number of the file that this lock guards."""
        self._put(number.encode(), _SIGNATURE_BYTES + _NOTE_BYTES, _INODE_BYTES)

    def inode(self) -> str:
        stored = os.pread(self._file.fileno(), _INODE_BYTES, _SIGNATURE_BYTES + _NOTE_BYTES)
        return stored.decode(errors="replace").strip()

    def _put(self, data: bytes, offset: int, size: int) -> None:
        # These only help a diagnosis, so none may fail a write. ValueError is for a file that has been closed.
        with contextlib.suppress(OSError, ValueError):
            os.pwrite(self._file.fileno(), data[:size].ljust(size), offset)

    def close(self) -> None:
        self._file.close()


_open_locks: weakref.WeakSet[FileLock] = weakref.WeakSet()


def _close_inherited_locks() -> None:
    # A child forked by a step would otherwise keep its parent's locks after the parent died.
    for lock in list(_open_locks):
        lock.close()


os.register_at_fork(after_in_child=_close_inherited_locks)
