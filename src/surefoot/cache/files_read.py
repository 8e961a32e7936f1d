"""The files and folders that one call of a cached step depends on. Its output stands while they are unchanged."""

import contextvars
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from surefoot.cache import environment, memoized_files
from surefoot.cache.blind_spots import VOUCH
from surefoot.cache.files import Use, digest
from surefoot.cache.source import Source

_NOT_DATA = re.compile(r"^/(proc|sys|dev(?!/shm))/|\.pyc$|\0")
_INSTALLED = re.compile(r"/(?:site|dist)-packages(?:/([^/]*)|$)")
_LONGEST_PATH = 1024
_LIKE_A_FILE = re.compile(r".+\.\w{1,8}")
# The packages that hold cached steps. They count as the user's own even when they are installed.
_own_packages: set[str] = set()

watcher: contextvars.ContextVar["FilesRead | None"] = contextvars.ContextVar("surefoot_files_read", default=None)


def is_data(path: str) -> bool:
    installed = _INSTALLED.search(path)
    return not _NOT_DATA.search(path) and (installed is None or installed[1] in _own_packages)


class FilesRead:
    def __init__(self, source: Source, arguments: Any) -> None:
        """`arguments` are the step's, as plain JSON."""
        self.source = source
        _own_packages.add(source.package)
        self._texts = {text for text in _texts(arguments) if len(text) <= _LONGEST_PATH}
        self._names = {part for text in self._texts for part in (text, Path(text).stem)}
        self._memos = [memoized_files.of(keeper) for keeper in source.keepers]
        self._read: dict[tuple[Use, str], str] = {}
        self._changed: set[str] = set()
        self._named: set[str] = set()
        self._created: set[str] = set()
        self._databases: set[str] = set()
        self._is_done = False

    def watch(self) -> None:
        """Start noting the files that are read, in this context and in the tasks that start from it."""
        self._note_memoized()
        self.read_those_named(self._texts)
        watcher.set(self)

    def read(self, use: Use, path: str) -> None:
        if use is Use.CONTENT:
            self._named.discard(path)
        if not (self._is_done or (use, path) in self._read or path in self._created) and is_data(path):
            self._read[use, path] = digest(use, path, self.source.step)

    def read_those_named(self, texts: Iterable[str]) -> None:
        """Count each text that names a file as a read of it, since native code may read it where no hook sees."""
        for text in filter(_LIKE_A_FILE.fullmatch, texts):
            if (Use.CONTENT, text) not in self._read and digest(Use.EXISTENCE, text) == "file":
                self.read(Use.CONTENT, text)
                self._named.add(text)

    def is_input(self, path: str) -> bool:
        return not self._names.isdisjoint(memoized_files.names_of(path))

    def changed(self, path: str, *, from_nothing: bool) -> None:
        """Note that the step wrote a file. One that it creates and then reads back is not an input."""
        if not self._is_done and is_data(path):
            self._changed.add(os.path.realpath(path))
            self._created.update([path] if from_nothing else ())

    def moved(self, old: str, new: str) -> None:
        self.changed(old, from_nothing=False)
        self.changed(new, from_nothing=old in self._created)

    def has_changed(self, path: str) -> bool:
        return bool(self._changed) and os.path.realpath(path) in self._changed

    def connected(self, database: str) -> None:
        """Leave a SQLite file out of the dependencies, since saving its queries is what the cache is for."""
        self._databases.add(os.path.realpath(database))

    def _note_memoized(self) -> None:
        """Count every file that a memo may hold as read, since nothing shows which of them the step uses."""
        for memo in self._memos:
            for read in memo.held(self._names):
                self.read(*read)
        for path in self.source.templates():
            self.read(Use.CONTENT, path)

    def stop(self) -> None:
        watcher.set(None)
        self._note_memoized()
        self._is_done = True

    def doubt(self, *, is_vouched_for: bool) -> str | None:
        """Why the output must not be stored, if so. It completes the sentence "Not cached, because ..."."""
        held = [pair for memo in self._memos for pair in memo.held(self._names).items()]
        edited = [path for (use, path), was in held if self._read.get((use, path), was) != was]
        edited += [path for path, is_behind in self.source.templates().items() if is_behind]
        own = environment.set_by(self.source.step)
        if edited := [path for path in edited if not self.has_changed(path) and path not in own]:
            return f"{edited[0]} has changed since this process read it into memory. Restart the process."
        if not is_vouched_for and self.source.blind_spot:
            return f"{self.source.blind_spot}. {VOUCH}"
        if not is_vouched_for and any(memo.has_overflowed for memo in self._memos):
            return f"a memo that it reaches has read over {memoized_files.MOST_SHARED:,} files. {VOUCH}"
        return None

    def summary(self, scrub: Callable[[str], str], *, is_vouched_for: bool) -> dict[str, Any]:
        """The dependencies to store. A file that the step changed counts as it was left, unless vouched for."""
        ignored = self._databases | (self._changed if is_vouched_for else set())
        changed = self._changed | {str(Path(path).parent) for path in self._changed}
        # A later step may read what this one wrote. A log that an argument names is only added to.
        written = {(Use.WRITTEN, path): "" for path in list(self._created) if Path(path).is_file()}
        ignored |= {os.path.realpath(path) for path in self._named - self._created if self.has_changed(path)}
        files = {
            (use, path): digest(use, path) if real in changed and use is not Use.VARIABLE else was
            for (use, path), was in (written | self._read).items()
            if (real := os.path.realpath(path)) not in ignored
        }
        # Note the project's folders: a copy of it elsewhere has the same key, but its files may differ.
        projects = [each for each in sys.path if each and any(path.startswith(each + os.sep) for _, path in files)]
        return {
            "paths": [[use, scrub(path), each] for (use, path), each in files.items()],
            "projects": list(map(scrub, projects)),
        }


def first_change(summary: dict[str, Any], step: object) -> tuple[Use, str] | None:
    """What keeps the entry with this summary from being used, if anything does."""
    elsewhere = ((Use.LISTING, each) for each in summary["projects"] if each not in sys.path)
    changed = ((Use(use), path) for use, path, was in summary["paths"] if digest(Use(use), path, step) != was)
    return next(itertools.chain(elsewhere, changed), None)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str | int):
        yield str(value)
