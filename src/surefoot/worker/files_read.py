"""The files that a cached step opens to read, such as a prompt's. Its output stands only while they are unchanged."""

import contextlib
import contextvars
import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# A larger file is known by its size and time, since every look-up would read it.
_LARGEST_READ = 8 * 2**20
_NOT_DATA = re.compile(r"^/(proc|sys|dev)/|/(site|dist)-packages/|\.pyc$")

_watcher: contextvars.ContextVar["FilesRead | None"] = contextvars.ContextVar("surefoot_files_read", default=None)
# By step, what its first call in this process read. Later calls may have that from memory, as with lru_cache.
_read_first: dict[tuple[str, str], dict[str, str]] = {}


class FilesRead:
    def __init__(self, step: tuple[str, str], arguments: str) -> None:
        self._step, self._arguments = step, arguments
        self._read: dict[str, str] = {}
        self._written: set[str] = set()

    def watch(self) -> None:
        """From now on, in this context and the tasks that start from it."""
        _install_hook()
        _watcher.set(self)

    def opened(self, path: str, *, to_write: bool) -> None:
        if to_write:
            self._written.add(os.path.realpath(path))
        elif path not in self._read and not _NOT_DATA.search(path) and (digest := _digest(path)):
            self._read[path] = digest

    def summary(self, scrub: Callable[[str], str]) -> dict[str, Any]:
        """For the cache entry. A file that the step writes too, such as a log, is its own affair."""
        _watcher.set(None)
        read = {path: each for path, each in list(self._read.items()) if os.path.realpath(path) not in self._written}
        first = _read_first.setdefault(self._step, {path: read[path] for path in read if not self._is_argument(path)})
        first.update({path: read[path] for path in read if path in first})
        files = {path: digest for path, digest in (first | read).items() if Path(path).is_file()}
        # Another copy of the project has the same key, and files of its own.
        projects = [each for each in sys.path if each and any(path.startswith(each + os.sep) for path in files)]
        if not files:
            return {}
        return {"digests": {scrub(path): each for path, each in files.items()}, "projects": list(map(scrub, projects))}

    def _is_argument(self, path: str) -> bool:
        name, stem = re.escape(Path(path).name), re.escape(Path(path).stem)
        return re.search(f'({name}|"{stem})"(?!:)', self._arguments) is not None


def files_are_unchanged(summary: dict[str, Any]) -> bool:
    is_same_project = all(each in sys.path for each in summary.get("projects", ()))
    return is_same_project and all(_digest(path) == digest for path, digest in summary.get("digests", {}).items())


def _digest(path: str) -> str | None:
    watching = _watcher.set(None)
    try:
        if not (file := Path(path)).is_file():
            return None
        if (facts := file.stat()).st_size > _LARGEST_READ:
            return f"{facts.st_size} {facts.st_mtime_ns}"
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except (OSError, ValueError):
        return None
    finally:
        _watcher.reset(watching)


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.rename") or (watcher := _watcher.get()) is None:
        return
    # An error here would become the step's own. A descriptor has no path, and imports are in the key already.
    with contextlib.suppress(TypeError, OSError, ValueError):
        if event == "os.rename":
            watcher.opened(os.fsdecode(arguments[1]), to_write=True)
        elif not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
            watcher.opened(os.fsdecode(arguments[0]), to_write=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
