"""Rows that one thread wrote or read in its earlier transactions, so that it need not read them again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from surefoot.model.rows import RunRow, StepRow

# About 10 MB. Past it, all are dropped and read again as needed.
_MOST_ROWS = 10_000


class RowCache:
    """A run's rows are good while its `revision` stands, which every transaction that changes one of them renews."""

    def __init__(self) -> None:
        self.rows: dict[str, Sequence[Any]] = {}  # the columns of runs and steps, by id
        self.revisions: dict[str, int] = {}
        self._ids: dict[str, set[str]] = defaultdict(set)

    def recall(self, ids: Iterable[str], root_at: int, locked: set[str]) -> tuple[list[Sequence[Any]], list[str]]:
        """The rows that are kept under a `locked` run, and the ids of the others. `root_at` is that id's column."""
        found, others = [], []
        for id in ids:
            if (row := self.rows.get(id)) and row[root_at] in locked:
                found.append(row)
            else:
                others.append(id)
        return found, others

    def forget(self, root_id: str) -> None:
        self.revisions.pop(root_id, None)
        for id in self._ids.pop(root_id, ()):
            del self.rows[id]

    def keep(self, roots: Iterable[RunRow], rows: Iterable[RunRow | StepRow]) -> None:
        """Call it only after the commit, with the top-level runs that were locked."""
        working = set()
        for root in roots:
            if root.steps_running or root.steps_due or root.children_open:
                working.add(root.id)
                self.revisions[root.id] = root.revision
            else:
                self.forget(root.id)
        for row in rows:
            if row.root_id in working:
                self.rows[row.id] = row.stored
                self._ids[row.root_id].add(row.id)
        if len(self.rows) > _MOST_ROWS:
            for root_id in list(self.revisions):
                self.forget(root_id)
