"""One transaction's view of runs, steps and loops: each is read once, and may be ahead of the database."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec.structs import astuple

from surefoot.engine.row_cache import LoadedRun, RowCache
from surefoot.model.errors import NotFound
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.ids import split_step_id, step_id
from surefoot.model.rows import LoopRow, RunRow, StepRow
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, joins, loops, runs, steps, task_lists, tasks

# A run with no more events than this is read whole when one of its steps is wanted, since that costs no more.
_FEW_EVENTS = 64


class Rows:
    """A run and all its children are guarded by one lock, on the top-level run's row. Take it with `lock`."""

    def __init__(self, tx: Tx, cache: RowCache) -> None:
        self.sql, self.now, self._cache = tx, tx.now, cache
        self._locked: set[str] = set()
        self._runs: dict[str, LoadedRun] = {}
        self._loops: dict[str, tuple[tuple[Any, ...], LoopRow]] = {}  # as stored, and as it is now
        self._dirty_runs: dict[str, RunRow] = {}
        self._dirty_steps: dict[str, StepRow] = {}
        self._dirty_joins: dict[str, tuple[joins.Counts | None, joins.Counts | None]] = {}
        self._opened: dict[str, list[RunRow]] = defaultdict(list)  # children, by parent

    def lock(self, root_ids: Iterable[str]) -> None:
        # Lock the run before reading its steps: two parents finishing together would
        # otherwise each see the other still running, and nobody would ready the join.
        if not (missing := list({id for id in root_ids if id not in self._runs})):
            return
        cache, first = self._cache, missing[0]
        if len(missing) == 1 and cache.is_trusted(first) and self.sql.assume(runs.RUNS, first, cache.revisions[first]):
            revisions = {first: cache.revisions[first]}
        elif cache.revisions.keys().isdisjoint(missing):
            revisions = {run.id: run.revision for run in self.adopt_runs(runs.lock(self.sql, missing))}
        else:
            revisions = runs.lock_revisions(self.sql, missing)
        for id in missing:
            cache.check_out(id, revisions.get(id))
        self._locked.update(revisions)
        self.load_runs(revisions)
        self.now = self.sql.now  # The wait may have been long, and leases are counted from here.

    def lock_run(self, run_id: str) -> RunRow:
        """Lock the top-level run above this run, and return this run."""
        if run_id not in self._runs:
            self.lock(run.root_id for run in runs.by_ids(self.sql, [run_id]))
        return self.run(run_id)

    def keep_rows(self) -> None:
        self._cache.keep(self._locked, self._runs)

    def load_runs(self, ids: Iterable[str]) -> None:
        unread = set()
        for id in ids:
            if id not in self._runs:
                if (cached := self._cache.runs.get(id)) and cached.row.root_id in self._locked:
                    self._runs[id] = cached
                else:
                    unread.add(id)
        if unread:
            self.adopt_runs(runs.by_ids(self.sql, list(unread)))

    def adopt_runs(self, found: Iterable[RunRow]) -> list[RunRow]:
        """Return this transaction's own row for each run that a query has found."""
        own = []
        for run in found:
            if run.id not in self._runs:
                cached = self._cache.runs.get(run.id) if run.root_id in self._locked else None
                self._runs[run.id] = cached or LoadedRun(run, astuple(run))
            own.append(self._runs[run.id].row)
        return own

    def find_run(self, run_id: str) -> RunRow | None:
        if run_id not in self._runs:
            self.load_runs([run_id])
        return loaded.row if (loaded := self._runs.get(run_id)) else None

    def run(self, run_id: str) -> RunRow:
        if loaded := self._runs.get(run_id):
            return loaded.row
        if run := self.find_run(run_id):
            return run
        raise NotFound(f"There is no run {run_id}.")

    def add_run(self, run: RunRow) -> None:
        self._runs[run.id], self._dirty_runs[run.id] = LoadedRun(run, (), moved=set()), run
        if run.parent_id is None:
            self._locked.add(run.id)
            self._cache.trust(run.id)

    def graph(self, run: RunRow) -> Graph:
        loaded = self._runs.get(run.id)
        return loaded.blueprint.graph if loaded and loaded.blueprint else graphs.load(self.sql, run.version)

    def spec(self, step: StepRow) -> StepSpec:
        return self.graph(self.run(step.run_id)).steps[step.position]

    def lineage(self, run: RunRow) -> list[RunRow]:
        """Return the run and all above it, marked to be written, for a counter that rolls up."""
        line = [run]
        while run.parent_id is not None:
            line.append(run := self.run(run.parent_id))
        for each in line:
            self._dirty_runs[each.id] = each
        return line

    def open_children(self, parent: RunRow) -> list[RunRow]:
        if not parent.children_open:
            return []
        found = self.adopt_runs(runs.open_children(self.sql, parent.root_id, parent.id)) + self._opened[parent.id]
        return list({run.id: run for run in found if run.ended_at is None}.values())

    def open_tree(self, top: RunRow) -> list[RunRow]:
        """Return the run and its unfinished descendants, with parents before their children."""
        tree = [top]
        for run in tree:
            tree += self.open_children(run)
        return tree

    def child_opened(self, child: RunRow) -> None:
        assert child.parent_id is not None
        parent = self._dirty_runs[child.parent_id] = self.run(child.parent_id)
        parent.children_open += 1
        self._opened[parent.id].append(child)

    def _blueprint(self, loaded: LoadedRun) -> steps.Blueprint:
        if loaded.blueprint is None:
            run, top_flow = loaded.row, self.run(loaded.row.root_id).flow
            parts = (run.id, run.root_id, run.priority, run.created_at, top_flow, self.graph(run))
            loaded.blueprint = steps.Blueprint(*parts)
        return loaded.blueprint

    def load_steps(self, wanted: Iterable[tuple[str, int]]) -> None:
        """Load steps by run id and position. It takes a few queries, however many steps there are."""
        wanted = list(wanted)
        self.load_runs([run_id for run_id, _ in wanted])
        small, unread, blueprints = {}, [], {}
        for run_id, position in wanted:
            loaded = self._runs.get(run_id)
            if (
                loaded is None
                or position in loaded.steps
                or (loaded.moved is not None and position not in loaded.moved)
            ):
                continue
            if loaded.moved is None and loaded.row.last_event <= _FEW_EVENTS:
                small[run_id] = loaded
            else:
                unread.append(step_id(run_id, position))
                blueprints[run_id] = self._blueprint(loaded)
        if small:
            self._load_whole(small)
        if unread:
            self.adopt(steps.by_ids(self.sql, unread, blueprints))

    def _load_whole(self, these: Mapping[str, LoadedRun]) -> None:
        found = steps.moved(self.sql, {id: self._blueprint(loaded) for id, loaded in these.items()})
        for loaded in these.values():
            loaded.moved = set()
        for step in found.values():
            loaded = these[step.run_id]
            loaded.steps.setdefault(step.position, step)
            assert loaded.moved is not None
            loaded.moved.add(step.position)
        if having := [id for id, loaded in these.items() if self._blueprint(loaded).graph.joins]:
            for id, counts in joins.of_runs(self.sql, having).items():
                run_id, position = split_step_id(id)
                these[run_id].joins.setdefault(position, counts)

    def adopt(self, found: Iterable[StepRow]) -> list[StepRow]:
        """Return this transaction's own row for each step that a query has found."""
        found = list(found)
        self.load_runs([step.run_id for step in found])
        return [self._runs[step.run_id].steps.setdefault(step.position, step) for step in found]

    def step(self, id: str) -> StepRow | None:
        """Return the step, or None if its run has been deleted."""
        run_id, position = split_step_id(id)
        if (loaded := self._runs.get(run_id)) and (step := loaded.steps.get(position)):
            return step
        return self.steps_at(run, [position])[0] if (run := self.find_run(run_id)) else None

    def steps_at(self, run: RunRow, positions: Collection[int]) -> list[StepRow]:
        loaded = self._runs[run.id]
        own, moved, found = loaded.steps, loaded.moved, []
        for position in positions:
            if position not in own and (moved is None or position in moved):
                self.load_steps([(run.id, each) for each in positions])
                moved = loaded.moved
            if position not in own:
                own[position] = (loaded.blueprint or self._blueprint(loaded)).step(position)
            found.append(own[position])
        return found

    def all_steps(self, run: RunRow) -> list[StepRow]:
        loaded = self._runs[run.id]
        if loaded.moved is None or not loaded.moved <= loaded.steps.keys():
            self._load_whole({run.id: loaded})
        return self.steps_at(run, range(run.step_count))

    def loaded_steps(self, run: RunRow) -> Mapping[int, StepRow]:
        return self._runs[run.id].steps

    def changed_steps(self) -> list[StepRow]:
        """Return the steps that this transaction has changed. A query still sees them as they were."""
        return list(self._dirty_steps.values())

    def join_counts(self, run: RunRow, positions: list[int]) -> Mapping[int, joins.Counts | None]:
        """Return edge counts by position. They include each of these joins that is partly resolved."""
        loaded = self._runs[run.id]
        if loaded.moved is None and (unread := [at for at in positions if at not in loaded.joins]):
            found = joins.by_ids(self.sql, [step_id(run.id, at) for at in unread])
            loaded.joins.update((at, found.get(step_id(run.id, at))) for at in unread)
        return loaded.joins

    def set_join_counts(self, run: RunRow, position: int, counts: joins.Counts | None) -> None:
        if (before := self.join_counts(run, [position]).get(position)) != counts:
            id = step_id(run.id, position)
            self._dirty_joins[id] = self._dirty_joins.get(id, (before,))[0], counts
            self._runs[run.id].joins[position] = counts
            self.touch_run(run)

    def loop(self, id: str | None) -> LoopRow:
        assert id is not None
        found = self._loops[id][1] if id in self._loops else loops.by_id(self.sql, id)
        assert found is not None
        return self.adopt_loop(found)

    def adopt_loop(self, loop: LoopRow) -> LoopRow:
        return self._loops.setdefault(loop.id, (astuple(loop), loop))[1]

    def touch(self, step: StepRow) -> None:
        """Mark a task to be written. A step that is not a task is stored only together with an event."""
        self._dirty_steps[step.id] = step

    def touch_run(self, run: RunRow) -> None:
        self._dirty_runs[run.id] = run

    def has_work_left(self) -> bool:
        """Whether any loaded run has work. Older work counts, since others skip a run while we lock it."""
        return any(loaded.row.steps_due or loaded.row.children_open for loaded in self._runs.values())

    def flush_rows(self, revision: int, tally_shard: int) -> None:
        dirty = self._dirty_runs
        for id in {row.root_id for rows in (dirty, self._dirty_steps) for row in rows.values()}:
            root = dirty[id] = self.run(id)
            root.revision = revision
        changes = []
        for id, run in dirty.items():
            loaded = self._runs[id]
            run.is_inert = run.ended_at is None and not (run.open_tasks or run.children_open)
            changes.append((loaded.stored, now := astuple(run)))
            loaded.stored = now
        runs.write(self.sql, changes)
        task_changes = []
        for step in self._dirty_steps.values():
            loaded = self._runs[step.run_id]
            task_changes.append((step, loaded.row.open_tasks == 1))
            if loaded.moved is not None:
                loaded.moved.add(step.position)
        tasks.write(self.sql, task_changes)
        if self._dirty_joins:
            joins.write(self.sql, self._dirty_joins)
        if self._loops:
            loops.LOOPS.write_changes(self.sql, [(stored, astuple(loop)) for stored, loop in self._loops.values()])
        if succeeded := sum(runs.tallied(now) - runs.tallied(before) for before, now in changes):
            task_lists.tally(self.sql, tally_shard, succeeded)
