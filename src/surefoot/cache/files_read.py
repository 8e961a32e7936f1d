"""The files and folders that a cached step reads, such as a prompt's. Its output stands while they are unchanged."""

import contextlib
import contextvars
import functools
import hashlib
import os
import re
import secrets
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

# A larger file is known by its size and time, since every look-up would read it.
_LARGEST_READ = 8 * 2**20
# A memoized function that reads more files than this reads inputs, and every entry would have to list them all.
_MOST_KEPT = 100
_NOT_DATA = re.compile(r"^/(proc|sys|dev)/|/(site|dist)-packages(/|$)|\.pyc$")
# These come and go by themselves: hidden files, bytecode, and what lies beside a SQLite database.
_NOT_LISTED = re.compile(r"^\.|^__pycache__$|-(wal|shm|journal|lock|workers)$")
_IMPORTING = re.compile(r"^<frozen (importlib|zipimport)|/importlib[/_]metadata/")
_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", *_CHANGES})
_ABSENT = "absent"
_THIS_PROCESS = secrets.token_hex(16)

watcher: contextvars.ContextVar["FilesRead | None"] = contextvars.ContextVar("surefoot_files_read", default=None)
_is_digesting = contextvars.ContextVar("surefoot_digesting", default=False)
# By the id of a function's code, the digests of what it has read and may still hold, whoever called it.
_kept: dict[int, tuple[CodeType, dict[str, str]]] = {}


class FilesRead:
    """A folder's path ends with a slash here."""

    def __init__(self, keepers: Sequence[CodeType], templates: Callable[[], dict[str, bool]]) -> None:
        """`keepers` are the step's memoized functions. `templates` tells of each if memory is behind its file."""
        _install_hook()
        self._kept = [_kept.setdefault(id(code), (code, {}))[1] for code in keepers]
        self._templates = templates
        self._read: dict[str, str] = {}
        self._written: set[str] = set()

    def watch(self) -> None:
        """From now on, in this context and the tasks that start from it."""
        self._note_held()
        watcher.set(self)

    def read(self, path: str) -> None:
        if path not in self._read and not _NOT_DATA.search(path):
            self._read[path] = _digest(path)

    def wrote(self, path: str) -> None:
        self._written.add(os.path.realpath(path))

    def _note_held(self) -> None:
        """Nothing shows which of these the step uses, so all of them count."""
        for held in [*map(list, self._kept), list(self._templates())]:
            for path in held:
                self.read(path)

    def summary(self, scrub: Callable[[str], str]) -> dict[str, Any]:
        """For the cache entry. A file that the step writes too, such as a log, is its own affair."""
        watcher.set(None)
        self._note_held()
        files, written_in = {}, {str(Path(path).parent) for path in self._written}
        for path, digest in list(self._read.items()):
            real = os.path.realpath(path)
            is_written = real in self._written
            if (is_written and not path.endswith(os.sep)) or not (digest == _ABSENT or os.access(path, os.F_OK)):
                for held in self._kept:
                    held.pop(path, None)
            else:
                # A folder counts as the step has left it.
                files[path] = _digest(path) if is_written or real in written_in else digest
        if not files:
            return {}
        # Another copy of the project has the same key, and files of its own.
        projects = [each for each in sys.path if each and any(path.startswith(each + os.sep) for path in files)]
        found = {"digests": {scrub(path): each for path, each in files.items()}, "projects": list(map(scrub, projects))}
        # The output may come from text that this process read before an edit. No other process would give that.
        is_behind = any(files.get(path, was) != was for held in self._kept for path, was in list(held.items()))
        return {**found, "process": _process()} if is_behind or any(self._templates().values()) else found


def files_are_unchanged(summary: dict[str, Any]) -> bool:
    is_ours = summary.get("process", _process()) == _process()
    is_ours = is_ours and all(each in sys.path for each in summary.get("projects", ()))
    return is_ours and all(_digest(path) == digest for path, digest in summary.get("digests", {}).items())


def _process() -> str:
    return f"{_THIS_PROCESS} {os.getpid()}"


def _digest(path: str) -> str:
    digesting = _is_digesting.set(True)
    try:
        if path.endswith(os.sep):
            names = sorted(each.name for each in Path(path).iterdir() if not _NOT_LISTED.search(each.name))
            return hashlib.sha256(ascii(names).encode()).hexdigest()
        if not (file := Path(path)).is_file():
            return _ABSENT
        if (facts := file.stat()).st_size > _LARGEST_READ:
            return f"{facts.st_size} {facts.st_mtime_ns}"
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except (OSError, ValueError):
        return _ABSENT
    finally:
        _is_digesting.reset(digesting)


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or _is_digesting.get():
        return
    # An error here would become the caller's own. A descriptor has no path, and imports are in the key already.
    with contextlib.suppress(TypeError, OSError, ValueError):
        if _IMPORTING.search((caller := sys._getframe(1)).f_code.co_filename):
            return
        if event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            if files := watcher.get():
                files.wrote(os.fsdecode(arguments[event == "os.rename"]))
        elif event == "open":
            _note_read(os.fsdecode(arguments[0]), caller)
        else:
            _note_read(os.fsdecode(arguments[0] or os.curdir).rstrip(os.sep) + os.sep, caller)


def _note_read(path: str, frame: FrameType | None) -> None:
    if files := watcher.get():
        files.read(path)
    digest = None
    while frame and _kept and not _NOT_DATA.search(path):
        if (keeper := _kept.get(id(frame.f_code))) and (path in keeper[1] or len(keeper[1]) < _MOST_KEPT):
            keeper[1][path] = digest = digest or _digest(path)
        frame = frame.f_back
