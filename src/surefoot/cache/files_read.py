"""The files and folders that one call of a cached step depends on. Its output stands while they are unchanged."""

import contextvars
import os
import re
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from surefoot.cache import memoized_files
from surefoot.cache.files import Use, digest
from surefoot.cache.walk import Source

NOT_DATA = re.compile(r"^/(proc|sys|dev)/|/(site|dist)-packages(/|$)|\.pyc$")
_LONGEST_PATH = 1024
_LIKE_A_FILE = re.compile(r".+\.\w{1,8}")
_THIS_PROCESS = secrets.token_hex(16)

watcher: contextvars.ContextVar["FilesRead | None"] = contextvars.ContextVar("surefoot_files_read", default=None)


class FilesRead:
    def __init__(self, source: Source, arguments: Any) -> None:
        """`arguments` are the step's, as plain JSON."""
        self.source = source
        self._texts = {text for text in _texts(arguments) if len(text) <= _LONGEST_PATH}
        self._names = {part for text in self._texts for part in (text, Path(text).stem)}
        self._memos = [memoized_files.of(keeper) for keeper in source.keepers]
        self._read: dict[tuple[Use, str], str] = {}
        self._changed: set[str] = set()
        self._created: set[str] = set()
        self._databases: set[str] = set()
        self._is_done = False

    def watch(self) -> None:
        """From now on, in this context and the tasks that start from it."""
        self._note_memoized()
        self.read_those_named(self._texts)
        watcher.set(self)

    def read(self, use: Use, path: str) -> None:
        if not (self._is_done or (use, path) in self._read or NOT_DATA.search(path) or path in self._created):
            self._read[use, path] = digest(use, path)

    def read_those_named(self, texts: Iterable[str]) -> None:
        """A file that is handed on by name may be read where no hook sees it."""
        for text in filter(_LIKE_A_FILE.fullmatch, texts):
            if digest(Use.EXISTENCE, text) == "file":
                self.read(Use.CONTENT, text)

    def is_input(self, path: str) -> bool:
        return not self._names.isdisjoint(memoized_files.names_of(path))

    def changed(self, path: str, *, from_nothing: bool) -> None:
        """What the step writes from nothing and then reads back is no input."""
        if not self._is_done:
            self._changed.add(os.path.realpath(path))
            self._created.update([path] if from_nothing else ())

    def has_changed(self, path: str) -> bool:
        return bool(self._changed) and os.path.realpath(path) in self._changed

    def connected(self, database: str) -> None:
        """What a step fetches from a table is what the cache saves it from fetching again."""
        self._databases.add(os.path.realpath(database))

    def _note_memoized(self) -> None:
        """Nothing shows which of these the step uses, so all of them count."""
        for path in [*(path for memo in self._memos for path in memo.held(self._names)), *self.source.templates()]:
            self.read(Use.CONTENT, path)

    def summary(self, scrub: Callable[[str], str], *, is_vouched_for: bool) -> dict[str, Any]:
        """For the cache entry. What the step has changed counts as it has left it, unless the user vouches for that."""
        watcher.set(None)
        self._note_memoized()
        self._is_done = True
        ignored = self._databases | (self._changed if is_vouched_for else set())
        changed = self._changed | {str(Path(path).parent) for path in self._changed}
        files = {
            (use, path): digest(use, path) if real in changed else was
            for (use, path), was in list(self._read.items())
            if (real := os.path.realpath(path)) not in ignored
        }
        # Another copy of the project has the same key, and files of its own.
        projects = [each for each in sys.path if each and any(path.startswith(each + os.sep) for _, path in files)]
        return {
            "paths": [[use, scrub(path), each] for (use, path), each in files.items()],
            "projects": list(map(scrub, projects)),
            "process": _process() if self._may_be_behind(files) else None,
        }

    def _may_be_behind(self, files: dict[tuple[Use, str], str]) -> bool:
        """The output may come from text that this process read before an edit. No other process would give that."""
        held = (pair for memo in self._memos for pair in memo.held(self._names).items())
        is_edited = any(files.get((Use.CONTENT, path), was) != was for path, was in held)
        return is_edited or any(memo.has_overflowed for memo in self._memos) or any(self.source.templates().values())


def files_are_unchanged(summary: dict[str, Any]) -> bool:
    is_ours = summary["process"] in (None, _process()) and all(each in sys.path for each in summary["projects"])
    return is_ours and all(digest(Use(use), path) == was for use, path, was in summary["paths"])


def _process() -> str:
    return f"{_THIS_PROCESS} {os.getpid()}"


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str | int):
        yield str(value)
