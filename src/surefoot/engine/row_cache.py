"""The runs that one thread has worked on in its earlier transactions, so that it need not read them again."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from msgspec import Struct, field

from surefoot.model.rows import RunRow, StepRow
from surefoot.store.queries.joins import Counts
from surefoot.store.queries.steps import Blueprint

# This many rows take about 10 MB. Beyond it, rows are dropped and read again as needed.
_MOST_ROWS = 10_000
# A wrong guess costs a failed transaction, so a run that others also write to has to be found unchanged this often.
_CHECKS_BEFORE_TRUST = 8


class LoadedRun(Struct, gc=False):
    row: RunRow
    stored: tuple[Any, ...]  # its columns as the database has them; empty until it is first written
    blueprint: Blueprint | None = None
    steps: dict[int, StepRow] = field(default_factory=dict)  # those that have been loaded, by position
    joins: dict[int, Counts | None] = field(default_factory=dict)
    # The positions of all its stored steps, if they are known. Then `joins` is complete too.
    moved: set[int] | None = None
    counted: int = 0  # its share of the cache's size


class RowCache:
    """A tree of runs is good while its root's `revision` stands, which every transaction that changes it renews.

    Transactions change the rows in place. So one takes the revision out when it locks a root, and `keep` puts it back
    after the commit. After a rollback the revision is missing, and the rows are thrown away.
    """

    def __init__(self) -> None:
        self.runs: dict[str, LoadedRun] = {}
        self.revisions: dict[str, int] = {}
        self._checks: dict[str, int] = defaultdict(int)  # how often in a row each was found unchanged
        self._trees: dict[str, set[str]] = defaultdict(set)
        self._size = 0

    def is_trusted(self, root_id: str) -> bool:
        """Whether the run has been found unchanged so often that probably nobody else writes to it."""
        return root_id in self.revisions and self._checks[root_id] >= _CHECKS_BEFORE_TRUST

    def trust(self, root_id: str) -> None:
        self._checks[root_id] = _CHECKS_BEFORE_TRUST

    def check_out(self, root_id: str, revision: int | None) -> None:
        """Take a run's rows for a transaction. They are dropped unless `revision`, the stored one, matches."""
        if revision is not None and self.revisions.pop(root_id, None) == revision:
            self._checks[root_id] += 1
        else:
            self._forget(root_id)

    def keep(self, root_ids: Collection[str], loaded: dict[str, LoadedRun]) -> None:
        """Cache a transaction's rows. Call this only after the commit, with the top-level runs that it locked."""
        for id in root_ids:
            root = loaded[id].row
            if root.steps_running or root.steps_due or root.children_open:
                self.revisions[id] = root.revision
            else:
                self._forget(id)
        for id, run in loaded.items():
            if (root_id := run.row.root_id) in root_ids and root_id in self.revisions:
                self.runs[id] = run
                self._trees[root_id].add(id)
                self._size += 1 + len(run.steps) - run.counted
                run.counted = 1 + len(run.steps)
        if self._size > _MOST_ROWS:
            self._shrink(loaded)

    def _shrink(self, in_use: Collection[str]) -> None:
        """Keep only the runs in use, without their steps. They keep `moved`, so new steps need no read."""
        self.runs = {id: run for id, run in self.runs.items() if id in in_use}
        self.revisions = {id: revision for id, revision in self.revisions.items() if id in self.runs}
        self._checks = defaultdict(int, {id: self._checks[id] for id in self.revisions})
        self._trees, self._size = defaultdict(set), len(self.runs)
        for id, run in self.runs.items():
            self._trees[run.row.root_id].add(id)
            run.steps, run.counted = {}, 1

    def _forget(self, root_id: str) -> None:
        self.revisions.pop(root_id, None)
        self._checks.pop(root_id, None)
        for id in self._trees.pop(root_id, ()):
            self._size -= self.runs.pop(id).counted
