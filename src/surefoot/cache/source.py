"""What a cached step's function depends on at this moment, apart from its arguments and the files that it will read."""

import copy
import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from surefoot.cache.blind_spots import blind_spots, library_name
from surefoot.cache.cells import Cells, notes
from surefoot.cache.ownership import Ownership, package_of
from surefoot.cache.reach import Reach
from surefoot.cache.scope import Scope
from surefoot.cache.state import State
from surefoot.cache.walk import Walk

# Runs that start together must not each read the same large data. The wait ends, since an import may be slow.
_walking, _TURN_SECONDS = threading.Lock(), 30

_SIZE_OR_TIME = re.compile(r"(st_|get)(size|mtime|ctime)(_ns)?")
_READS_THE_COMMAND_LINE = frozenset({"argv", "parse_args", "parse_known_args"})


@dataclass(frozen=True)
class Source:
    digest: str
    # Why the digest cannot stand for all that the function does, if it cannot.
    blind_spot: str | None
    # A short digest of each variable that the code reads, to tell why two keys differ.
    variables: dict[str, str] = field(compare=False, repr=False)
    # The functions, and the names of the libraries, that may keep in memory what they read from a file.
    keepers: list[CodeType | str] = field(compare=False, repr=False)
    # Gives the files of the templates that are in memory, each with whether memory may be behind the file.
    templates: Callable[[], dict[str, bool]] = field(compare=False, repr=False)
    reads_sizes_or_times: bool = field(compare=False, repr=False)
    package: str = field(compare=False, repr=False)


def source_hash(fn: Any) -> Source:
    """Of the code that is loaded and the values that it reaches now. No file is read."""
    has_turn = _walking.acquire(timeout=_TURN_SECONDS)
    try:
        return _settled_hash(fn)
    finally:
        if has_turn:
            _walking.release()


def _settled_hash(fn: Any) -> Source:
    # What is state is known only once all of the code has been seen. Usually it is what it was the last time.
    ownership, now, learned = Ownership(fn), dict[Hashable, Any](), State()
    state = notes.peek(fn, "state") or State()
    while True:
        reach, cells = Reach(ownership, state, now), Cells(fn)
        walk = Walk(reach, cells, ownership.folder, memory=(id(fn), hash(repr(state))))
        digest, scopes = walk.digest(fn), list(reach.scopes.values())
        learned.learn(scopes, reach.handed_on, ownership)
        if learned == state:
            break
        state = copy.deepcopy(learned)
    cells.keep()
    notes.about(fn)["state"] = state
    names = {name for scope in scopes for name in scope.usage.names}
    outside = [
        _environment(scopes, reach.setting_names) if names & {"environ", "getenv"} or reach.setting_names else {},
        sys.argv[1:] if names & _READS_THE_COMMAND_LINE else [],
    ]
    spots = [spot for scope in scopes for spot in blind_spots(scope, ownership)]
    spots += [f"it reaches a {kind}, whose content cannot be read" for kind in reach.unreadable]
    if reach.has_flow and names & {"run", "submit"}:
        spots.append("it may run a flow by itself, and an edit to that flow would go unnoticed")
    used = {package_of(library_name(scope, path, ownership)) for scope in scopes for path in scope.usage.loads}
    return Source(
        digest=hashlib.sha256(digest + ascii(outside).encode()).hexdigest(),
        blind_spot=min(spots, default=None),
        variables=walk.variables,
        keepers=[*reach.memos.keepers(scopes, ownership), *reach.libraries, *used],
        templates=reach.memos.templates,
        reads_sizes_or_times=any(map(_SIZE_OR_TIME.fullmatch, names)),
        package=ownership.package,
    )


def _environment(scopes: list[Scope], setting_names: set[str]) -> dict[str, str]:
    """The variables whose names the code passes to a function or uses as keys, and those that may fill its settings."""
    paths = [(scope, path) for scope in scopes for path in (*scope.usage.loads, *(p for _, p in scope.usage.arguments))]
    texts = [
        each for scope, path in paths for each in (scope.find(path), path[-1].name if path[-1].kind == "item" else 0)
    ]
    named = {each for each in texts if type(each) is str}
    return {
        name: text
        for name, text in sorted(os.environ.items())
        if name in named or name.lower().partition("__")[0] in setting_names
    }
