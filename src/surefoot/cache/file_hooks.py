"""Sees what the process does with files. Python has audit events for all of it except `stat` and `access`."""

import contextlib
import functools
import os
import re
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from surefoot.cache import memoized_files
from surefoot.cache.files import Use, is_digesting
from surefoot.cache.files_read import NOT_DATA, FilesRead, watcher
from surefoot.cache.ownership import is_library_file, package_of

_IMPORTING = re.compile(r"^<frozen (importlib|zipimport)|/importlib[/_]metadata/")
_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "subprocess.Popen", "sqlite3.connect", *_CHANGES})
# An error in a hook would become the caller's own. A descriptor has no path.
_NO_PATH = (TypeError, OSError, ValueError)

_once = threading.Lock()


def install() -> None:
    if not _once.acquire(blocking=False):
        return
    sys.addaudithook(_audit)
    for name in ("stat", "access"):
        setattr(os, name, watched := _watched(original := getattr(os, name)))
        # Callers look a function up in these to learn which arguments it takes.
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            able.update([watched] if original in able else ())


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or is_digesting.get():
        return
    with contextlib.suppress(*_NO_PATH):
        # Imports are in the key already.
        if _IMPORTING.search((caller := sys._getframe(1)).f_code.co_filename):
            return
        if event == "open":
            _opened(os.fsdecode(arguments[0]), arguments[2], caller)
        elif files := watcher.get():
            _note(files, event, arguments)


def _opened(path: str, flags: int, caller: FrameType) -> None:
    files, is_new = watcher.get(), bool(flags & (os.O_TRUNC | os.O_EXCL))
    if not (flags & os.O_WRONLY or is_new or NOT_DATA.search(path)):
        if files:
            files.read(Use.CONTENT, path)
        if not (files and files.has_changed(path)):
            memoized_files.note_opened(path, caller, is_input=bool(files and files.is_input(path)))
    if files and flags & (os.O_WRONLY | os.O_RDWR):
        files.changed(path, from_nothing=is_new)


def _note(files: FilesRead, event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen":
        files.read_those_named(map(os.fsdecode, arguments[1][1:]))
    elif event == "sqlite3.connect":
        files.connected(os.fsdecode(arguments[0]))
    elif event in _CHANGES:
        for path in arguments[: 2 if event == "os.rename" else 1]:
            files.changed(os.fsdecode(path), from_nothing=False)
    else:
        files.read(Use.LISTING, os.fsdecode(arguments[0] or os.curdir))


def _watched(look: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(look)
    def watched(path: Any, *args: Any, **options: Any) -> Any:
        if (files := watcher.get()) and not is_digesting.get() and options.get("dir_fd") is None:
            with contextlib.suppress(*_NO_PATH):
                _looked_at(files, os.fsdecode(path), sys._getframe(1))
        return look(path, *args, **options)

    return watched


def _looked_at(files: FilesRead, path: str, frame: FrameType) -> None:
    while frame.f_back and package_of(frame.f_globals.get("__name__")) in sys.stdlib_module_names:
        frame = frame.f_back
    if package_of(frame.f_globals.get("__name__")) == "surefoot":
        return
    if is_library_file(frame.f_code.co_filename):
        # A library that checks for a file may go on to read it in native code.
        files.read(Use.EXISTENCE if path.endswith(".py") else Use.CONTENT, path)
    else:
        files.read(Use.SIZE_AND_TIME if files.source.reads_sizes_or_times else Use.EXISTENCE, path)
