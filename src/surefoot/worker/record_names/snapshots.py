"""Snapshots of all that is bound into a function, at a cost that does not grow with the number of calls."""

import pickle
import types
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from surefoot.model import bound_values
from surefoot.model.bound_values import COLLECTIONS, SCALARS, Length, Sealed, Snapshot
from surefoot.worker.record_names.own_code import OwnCode

# A snapshot holds the nearest parts as they are. Of the rest, and of each long collection, it holds a digest.
_NEAR_PARTS, _LONGEST_NEAR_COLLECTION = 200, 32
# How many parts a line may read for digests: so many at first, and so many more with each snapshot.
_FIRST_CREDIT, _CREDIT_PER_SNAPSHOT = 50_000, 50
# Pickling reads about this many bytes in the time that the walk takes for one part.
_BYTES_PER_PART = 100
# Pickling writes a shared value out wherever it occurs, which could go on for ever. A frame is about 64 kB.
_MOST_FRAMES = 4096

# By the ids of some values, their digest. The values are kept, so that nothing else takes their ids.
_Digests = dict[tuple[int, ...], tuple[Sequence[object], int]]


class Snapshots:
    """Those that one line takes."""

    def __init__(self, code: OwnCode) -> None:
        self._code, self._credit = code, _FIRST_CREDIT
        self._latest: _Digests = {}

    def take(self, fn: object, *, may_reuse: bool) -> Snapshot:
        """With `may_reuse`, a line that is out of credit does not read again what its last snapshot has digested.

        That is for a loop that gives each call a new name, and binds the same large table into all of them. A name that
        comes again is always read afresh, so it is refused if the table is no longer as it was digested.
        """
        self._credit += _CREDIT_PER_SNAPSHOT
        known = self._latest if may_reuse and self._credit < 0 else {}
        latest: _Digests = {}

        def digest(values: Sequence[object], read: Callable[[], Sequence[object]]) -> int:
            key = tuple(map(id, values))
            if (entry := latest.get(key) or known.get(key)) is None:
                parts = read()
                self._credit -= len(parts)
                entry = values, hash(tuple(parts))
            latest[key] = entry
            return entry[1]

        def large(value: object) -> int:
            return digest([value], lambda: self._pickled(value) or self._walk([value]))

        far: list[object] = []
        near = self._walk([fn], large, far)
        snapshot = (*near, digest(far, lambda: self._walk(far, large)))
        self._latest = latest
        return snapshot

    def _walk(
        self, roots: Sequence[object], large: Callable[[object], int] | None = None, far: list[object] | None = None
    ) -> list[object]:
        """Breadth first. Large values are left to `large`, and those past the nearest to `far`, if these are given."""
        parts, waiting, seen = list[object](), list(roots), dict[int, int]()
        for value in waiting:
            kind = type(value)  # Not isinstance, which would wake a lazy proxy.
            if issubclass(kind, SCALARS):
                parts.append(bound_values.scalar(value))
            elif id(value) in seen:
                parts.append(("as at", seen[id(value)]))
            elif large and (length := _length(value)) > _LONGEST_NEAR_COLLECTION:
                parts += Length(length), large(value)
            elif far is not None and len(waiting) > _NEAR_PARTS:
                far.append(value)
            else:
                own, inner = self._opened(value, large)
                if inner:
                    seen[id(value)] = len(parts)
                parts.append(own)
                waiting += inner
        return parts

    def _opened(self, value: object, large: Callable[[object], int] | None) -> tuple[object, list[object]]:
        try:
            own, inner = self._code.opened(value)
            if not isinstance(own, Sealed):
                return own, list(inner)
            if large:
                return large(value), []
            content = bound_values.content(own.value)
            self._credit -= len(content) // _BYTES_PER_PART + _NEAR_PARTS
            return hash(content), []
        except Exception:
            # An object that cannot be looked into must not fail the step, which may never touch it.
            return id(value), []

    def _pickled(self, value: object) -> list[int]:
        """Hashes of plain data, many times faster than the walk. For anything else, none."""
        hashes: list[int] = []

        def write(frame: bytes) -> None:
            self._credit -= len(frame) // _BYTES_PER_PART
            hashes.append(hash(bytes(frame)))
            if len(hashes) > _MOST_FRAMES:
                raise pickle.PicklingError

        pickler = _PlainPickler(types.SimpleNamespace(write=write))
        pickler.fast = True  # Equal values then give equal bytes, whichever of their parts are shared.
        try:
            pickler.dump(value)
        except (pickle.PicklingError, ValueError, RuntimeError):
            return []  # It is not plain, holds itself, or was changed by another thread meanwhile.
        return hashes


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, obj: object) -> NoReturn:
        raise pickle.PicklingError


def _length(value: Any) -> int:
    return len(value) if issubclass(type(value), COLLECTIONS) else 0
