"""Sees what the process does with files and the environment. Where Python has no audit event, a function is wrapped."""

import contextlib
import functools
import os
import re
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from surefoot.cache import environment, memoized_files
from surefoot.cache.files import Use, is_digesting
from surefoot.cache.files_read import FilesRead, is_data, watcher
from surefoot.cache.ownership import is_library_file, package_of

_IMPORTING = re.compile(r"^<frozen (importlib|zipimport)|/importlib[/_]metadata/")
_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "subprocess.Popen", "sqlite3.connect", "os.putenv", *_CHANGES})
# A hook must swallow these, or its caller would get them. They arise when a file descriptor is given for a path.
_NO_PATH = (TypeError, OSError, ValueError)

_once = threading.Lock()


def install() -> None:
    if not _once.acquire(blocking=False):
        return
    sys.addaudithook(_audit)
    environ = type(os.environ)
    environ.__getitem__ = _watched_environ(environ.__getitem__)  # type: ignore[method-assign]
    for name in ("stat", "access"):
        setattr(os, name, watched := _watched(original := getattr(os, name)))
        watched.__module__ = "os"  # where pickle will find it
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
    if not (flags & os.O_WRONLY or is_new) and is_data(path):
        if files:
            files.read(Use.CONTENT, path)
        if not (files and files.has_changed(path)):
            memoized_files.note_read((Use.CONTENT, path), caller, is_input=bool(files and files.is_input(path)))
    if files and flags & (os.O_WRONLY | os.O_RDWR):
        files.changed(path, from_nothing=is_new)


def _note(files: FilesRead, event: str, arguments: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen":
        files.read_those_named(map(os.fsdecode, arguments[1][1:]))
    elif event == "sqlite3.connect":
        files.connected(os.fsdecode(arguments[0]))
    elif event == "os.putenv":
        reading = is_digesting.set(True)
        environment.note_set(files.source.step, *map(os.fsdecode, arguments))
        is_digesting.reset(reading)
    elif event == "os.rename":
        files.moved(os.fsdecode(arguments[0]), os.fsdecode(arguments[1]))
    elif event in _CHANGES:
        files.changed(os.fsdecode(arguments[0]), from_nothing=False)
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


def _watched_environ(get: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(get)
    def watched(environ: Any, name: Any) -> Any:
        asking = sys._getframe(1)
        # Listing or copying the environment asks for every variable, and depends on none in particular.
        is_asked_for = type(name) is str and asking.f_code.co_name not in ("__iter__", "update", "copy")
        if is_asked_for and not is_digesting.get() and (frame := _caller(asking)):
            is_library = is_library_file(frame.f_code.co_filename)
            if not (is_library and environment.ABOUT_THE_SHELL.fullmatch(name)):
                if files := watcher.get():
                    files.read(Use.VARIABLE, name)
                memoized_files.note_read((Use.VARIABLE, name), frame, is_input=False)
        return get(environ, name)

    return watched


def _caller(frame: FrameType) -> FrameType | None:
    """The nearest calling frame outside the standard library. None if that frame is Surefoot's."""
    while frame.f_back and package_of(frame.f_globals.get("__name__")) in sys.stdlib_module_names:
        frame = frame.f_back
    return None if package_of(frame.f_globals.get("__name__")) == "surefoot" else frame


def _looked_at(files: FilesRead, path: str, asking: FrameType) -> None:
    if (frame := _caller(asking)) is None:
        return
    if is_library_file(frame.f_code.co_filename):
        # A library that checks for a file may go on to read it in native code.
        files.read(Use.EXISTENCE if path.endswith(".py") else Use.CONTENT, path)
    else:
        files.read(Use.SIZE_AND_TIME if files.source.reads_sizes_or_times else Use.EXISTENCE, path)
