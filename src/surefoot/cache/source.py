"""What a cached step's function depends on at this moment, apart from its arguments and the files that it will read."""

import copy
import hashlib
import re
import sys
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from surefoot.cache import environment
from surefoot.cache.blind_spots import blind_spots, library_name
from surefoot.cache.cells import Cells, notes
from surefoot.cache.ownership import Ownership, package_of
from surefoot.cache.reach import Reach
from surefoot.cache.state import State
from surefoot.cache.walk import Walk

# Walks take turns, so that runs which start together read large data once. A slow import delays others this long.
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
    step: object = field(compare=False, repr=False)
    package: str = field(compare=False, repr=False)


def source_hash(fn: Any, *, is_vouched_for: bool = False) -> Source:
    """Hash the loaded code that `fn` reaches, and the values that it reaches now. No file is read."""
    has_turn = _walking.acquire(timeout=_TURN_SECONDS)
    try:
        return _settled_hash(fn, State(is_vouched_for=is_vouched_for))
    finally:
        if has_turn:
            _walking.release()


def _settled_hash(fn: Any, learned: State) -> Source:
    # Which values are state is known only after a whole walk, so walk until that is stable, from the last answer.
    ownership, now = Ownership(fn), dict[Hashable, Any]()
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
        environment.in_the_key(fn, scopes, ownership, reach.setting_names),
        sys.argv[1:] if names & _READS_THE_COMMAND_LINE else [],
    ]
    spots = [spot for scope in scopes for spot in blind_spots(scope, ownership)]
    spots += [f"it reaches a {kind}, whose content cannot be read" for kind in reach.unreadable]
    for name in cells.histories:
        what = name if isinstance(name, str) else "a list"
        spots.append(f"it adds to {what} and also uses what that holds, so its output depends on earlier calls")
    if reach.has_flow and names & {"run", "arun", "submit"}:
        spots.append("it may run a flow by itself, and an edit to that flow would go unnoticed")
    used = {package_of(library_name(scope, path, ownership)) for scope in scopes for path in scope.usage.loads}
    return Source(
        digest=hashlib.sha256(digest + ascii(outside).encode()).hexdigest(),
        blind_spot=min(spots, default=None),
        variables=walk.variables,
        keepers=[*reach.memos.keepers(scopes, ownership), *reach.libraries, *used],
        templates=reach.memos.templates,
        reads_sizes_or_times=any(map(_SIZE_OR_TIME.fullmatch, names)),
        step=fn,
        package=ownership.package,
    )
