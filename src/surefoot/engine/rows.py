"""One transaction's view of runs, steps and loops: each is read once, and may be ahead of the database."""

import secrets
from collections import defaultdict
from collections.abc import Iterable

from surefoot.engine.row_cache import RowCache
from surefoot.model.errors import NotFound
from surefoot.model.ids import step_id
from surefoot.model.rows import LoopRow, RunRow, StepRow
from surefoot.store.base import Tx
from surefoot.store.queries import loops, runs, steps

_ROOT_OF_RUN, _ROOT_OF_STEP = (each.table.columns.index("root_id") for each in (runs.RUNS, steps.STEPS))


class Rows:
    """A run and all its children are guarded by one lock, on the top-level run's row. Take it with `lock`."""

    def __init__(self, tx: Tx, cache: RowCache) -> None:
        self.sql, self.now, self._cache = tx, tx.now, cache
        self._locked: set[str] = set()
        self._runs: dict[str, RunRow] = {}
        self._steps: dict[str, StepRow] = {}
        self._loops: dict[str, LoopRow] = {}
        self._changed_runs: dict[str, RunRow] = {}
        self._changed_steps: dict[str, StepRow] = {}
        self._new: set[str] = set()
        self._opened: dict[str, list[RunRow]] = defaultdict(list)  # children, by parent

    def lock(self, root_ids: Iterable[str]) -> None:
        # Lock the run before reading its steps: two parents finishing together would
        # otherwise each see the other still running, and nobody would ready the join.
        if missing := list({id for id in root_ids if id not in self._runs}):
            known = self._cache.revisions
            if known.keys().isdisjoint(missing):
                self._locked.update(run.id for run in self.adopt_runs(runs.lock(self.sql, missing)))
            else:
                revisions = runs.lock_revisions(self.sql, missing)
                for id in missing:
                    if revisions.get(id) != known.get(id):
                        self._cache.forget(id)
                self._locked.update(revisions)
                self.load_runs(revisions)
            self.now = self.sql.now  # the wait may have been long, and leases are counted from here

    def keep_rows(self) -> None:
        self._cache.keep([self._runs[id] for id in self._locked], [*self._runs.values(), *self._steps.values()])

    @property
    def left_work(self) -> bool:
        """Also work that was there before: others skip a run while we hold its lock."""
        return any(run.steps_due or run.children_open for run in self._runs.values())

    def lock_run(self, run_id: str) -> RunRow:
        """For a verb that is given only a run's id."""
        if run_id not in self._runs:
            self.lock(run.root_id for run in runs.by_ids(self.sql, [run_id]))
        return self.run(run_id)

    def load_runs(self, ids: Iterable[str]) -> None:
        if missing := {id for id in ids if id not in self._runs}:
            cache, unread = self._cache.recall(missing, _ROOT_OF_RUN, self._locked)
            self.adopt_runs(runs.from_columns(cache) + (runs.by_ids(self.sql, unread) if unread else []))

    def adopt_runs(self, found: Iterable[RunRow]) -> list[RunRow]:
        return [self._runs.setdefault(run.id, run) for run in found]

    def find_run(self, run_id: str) -> RunRow | None:
        if run_id not in self._runs:
            self.load_runs([run_id])
        return self._runs.get(run_id)

    def run(self, run_id: str) -> RunRow:
        if run := self._runs.get(run_id) or self.find_run(run_id):
            return run
        raise NotFound(f"There is no run {run_id}.")

    def lineage(self, run: RunRow) -> list[RunRow]:
        """The run and all above it, for a counter that rolls up."""
        line = [run]
        while run.parent_id is not None:
            line.append(run := self.run(run.parent_id))
        for each in line:
            self._changed_runs[each.id] = each
        return line

    def open_children(self, parent: RunRow) -> list[RunRow]:
        if not parent.children_open:
            return []
        found = self.adopt_runs(runs.open_children(self.sql, parent.root_id, parent.id)) + self._opened[parent.id]
        return list({run.id: run for run in found if run.ended_at is None}.values())

    def open_tree(self, top: RunRow) -> list[RunRow]:
        """Parents before their children."""
        tree = [top]
        for run in tree:
            tree += self.open_children(run)
        return tree

    def child_opened(self, child: RunRow) -> None:
        assert child.parent_id is not None
        parent = self._changed_runs[child.parent_id] = self.run(child.parent_id)
        parent.children_open += 1
        self._opened[parent.id].append(child)

    def load_steps(self, ids: Iterable[str]) -> None:
        if missing := {id for id in ids if id not in self._steps}:
            cache, unread = self._cache.recall(missing, _ROOT_OF_STEP, self._locked)
            self.adopt(steps.from_columns(cache) + (steps.by_ids(self.sql, unread) if unread else []))

    def loaded_step(self, id: str) -> StepRow | None:
        """Also after the transaction has ended."""
        return self._steps.get(id)

    def adopt(self, found: Iterable[StepRow]) -> list[StepRow]:
        return [self._steps.setdefault(step.id, step) for step in found]

    def step(self, id: str) -> StepRow | None:
        if id not in self._steps:
            self.load_steps([id])
        return self._steps.get(id)

    def steps_at(self, run: RunRow, positions: Iterable[int]) -> list[StepRow]:
        ids = [step_id(run.id, position) for position in positions]
        if not all(map(self._steps.__contains__, ids)):
            self.load_steps(ids)
        return list(map(self._steps.__getitem__, ids))

    def all_steps(self, run: RunRow) -> list[StepRow]:
        if run.id in self._new:
            return self.steps_at(run, range(run.step_count))
        return self.adopt(steps.of_run(self.sql, run.id))

    def loop(self, id: str | None) -> LoopRow:
        assert id is not None
        found = self._loops.get(id) or loops.by_id(self.sql, id)
        assert found is not None
        return self.adopt_loop(found)

    def adopt_loop(self, loop: LoopRow) -> LoopRow:
        return self._loops.setdefault(loop.id, loop)

    def add(self, run: RunRow, new_steps: list[StepRow]) -> None:
        self._runs[run.id] = self._changed_runs[run.id] = run
        self._new.add(run.id)
        if run.parent_id is None:
            self._locked.add(run.id)
        for step in new_steps:
            self._steps[step.id] = self._changed_steps[step.id] = step

    def changed_steps(self) -> list[StepRow]:
        """What a query says of these may be out of date."""
        return list(self._changed_steps.values())

    def touch(self, step: StepRow) -> None:
        self._changed_steps[step.id] = step

    def touch_run(self, run: RunRow) -> None:
        self._changed_runs[run.id] = run

    def flush(self) -> None:
        revision = secrets.randbits(63)
        for id in {row.root_id for rows in (self._changed_runs, self._changed_steps) for row in rows.values()}:
            root = self._changed_runs[id] = self.run(id)
            root.revision = revision
        runs.RUNS.write(self.sql, self._changed_runs.values())
        steps.STEPS.write(self.sql, self._changed_steps.values())
        loops.LOOPS.write(self.sql, self._loops.values())
