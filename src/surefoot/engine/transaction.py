"""One transaction's moves: made in memory, each with its event, and written together."""

import random
from collections.abc import Iterable

from surefoot.engine.row_cache import RowCache
from surefoot.engine.rows import Rows
from surefoot.model import values
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.ids import RunIds
from surefoot.model.rows import AttemptRow, EventRow, LoopRow, Permit, RunRow, SpendRow, StepRow
from surefoot.model.states import (
    CHILD_RUN_MOVES,
    FINAL_RUN_STATES,
    OPEN_STEP_STATES,
    RUN_MOVES,
    STANDING_RUN_STATES,
    STEP_MOVES,
    RunState,
    StepState,
    task_status,
)
from surefoot.store.base import Tx
from surefoot.store.queries import access, graphs, history, large_values, permits, tasks


class Chance:
    """Whatever the engine draws at random."""

    def __init__(self, source: random.Random) -> None:
        self.fraction = source.random
        self.run_ids = RunIds(source)
        self.tally_shard = source.randrange(tasks.TALLY_SHARDS)


class Transaction(Rows):
    def __init__(self, tx: Tx, chance: Chance, cache: RowCache) -> None:
        super().__init__(tx, cache)
        self.chance = chance
        # Left for `settle`.
        self.changed_runs: dict[str, RunRow] = {}
        self.changed_loops: dict[str, LoopRow] = {}
        self.cut_off: list[StepRow] = []  # stopped running with paid calls in flight
        self.ended_after_wait: list[str] = []  # steps that may have been promised a signal
        # Left for after the commit.
        self.queued: dict[str, StepRow] = {}  # became claimable here, and still are
        self.stopped: list[RunRow] = []  # ended, or came to a stand
        self.dead_letters: list[StepRow] = []
        self.freed_permits: list[Permit] = []
        self.events: list[EventRow] = []
        self.next_timer: float | None = None
        self.wants_sweep = False
        self.recovered: list[tuple[str, str]] = []  # step, and the stage where it stuck
        self.billed: list[SpendRow] = []
        self.actor: str | None = None  # who asked for this, if a person did
        self.succeeded = 0  # tasks, for the tally
        self._giving_up_permits: list[str] = []
        self._attempts: list[AttemptRow] = []

    def graph(self, run: RunRow) -> Graph:
        return graphs.load(self.sql, run.version)

    def spec(self, step: StepRow) -> StepSpec:
        return self.graph(self.run(step.run_id)).steps[step.position]

    def put(self, root_id: str, text: str) -> str:
        return large_values.put(self.sql, root_id, text)

    def load(self, root_id: str, stored: str | None) -> str | None:
        return large_values.get(self.sql, root_id, stored)

    def close_attempt(self, step: StepRow, ending: str, output: str | None = None) -> None:
        row = (step.id, step.attempts, step.owner, step.token, ending, step.stage, output, step.error)
        self._attempts.append(AttemptRow(*row, step.started_at, self.now))
        step.begun, step.throttles = False, 0

    def mark_changed(self, run: RunRow) -> None:
        self.changed_runs[run.id] = run
        self.touch_run(run)

    def mark_loop_changed(self, loop: LoopRow) -> None:
        self.changed_loops[loop.id] = loop

    def move(self, run: RunRow, step: StepRow | None, to: RunState | StepState, event: str, **data: object) -> None:
        """The one place where a state changes, always together with its event."""
        if step is not None and isinstance(to, StepState):
            _require(to in STEP_MOVES[step.state], step.id, step.state, to)
            self._move_step(run, step, to)
            self.changed_runs[run.id] = run
        else:
            assert isinstance(to, RunState)
            _require(to in (CHILD_RUN_MOVES if run.parent_id else RUN_MOVES)[run.state], run.id, run.state, to)
            run.state, run.ended_at = to, self.now if to in FINAL_RUN_STATES else None
            if to in FINAL_RUN_STATES or to in STANDING_RUN_STATES:
                self.stopped.append(run)
        self.log(run, step, event, values.encode(data) if data else None)

    def _move_step(self, run: RunRow, step: StepRow, to: StepState) -> None:
        if succeeded := (to is StepState.SUCCESS) - (step.state is StepState.SUCCESS):
            self.succeeded += succeeded
            for each in self.lineage(run):
                each.steps_succeeded += succeeded
        _count(run, step, -1)
        step.state, step.updated_at = to, self.now
        step.status = task_status(
            to, turn_has_come=step.turn_at is not None, attempts=step.attempts - step.begun, undoing=step.undoing
        )
        step.held = step.held and to is StepState.PENDING
        _count(run, step, +1)
        if to not in OPEN_STEP_STATES:
            step.wake_at, step.begun = None, False
            # A step that is woken for a signal has been claimed before, and needs another claim to succeed.
            if step.token > (to is StepState.SUCCESS):
                self.ended_after_wait.append(step.id)
        if to is not StepState.RUNNING:
            step.owner = step.lease_until = None
            if step.calls_in_flight:
                self.cut_off.append(step)
            if step.has_permit and not step.begun:
                step.has_permit = False
                self._giving_up_permits.append(step.id)
        if to is not StepState.WAITING:
            step.wait_kind = step.wait_key = step.wait_reason = step.wait_permits = None
        if step.wake_at is not None:
            self.next_timer = min(step.wake_at, self.next_timer or step.wake_at)
        self.requeue(run, step)

    def hold(self, run: RunRow, step: StepRow, held: bool) -> None:
        _count(run, step, -1)
        step.held = held
        _count(run, step, +1)
        self.move(run, step, StepState.PENDING, "step.held" if held else "step.ready")

    def requeue(self, run: RunRow, step: StepRow) -> None:
        is_due = step.state is StepState.PENDING and step.status is not None and step.wake_at is None
        if is_due and not step.held and (run.pause is None or self._passes_pause(run, step)):
            step.queued_at, self.queued[step.id] = self.now, step
        else:
            step.queued_at = None
            self.queued.pop(step.id, None)
        self.touch(step)

    def _passes_pause(self, run: RunRow, step: StepRow) -> bool:
        """A budget holds back new work, but not undos, nor a step that has only to learn how its children ended."""
        if not run.is_paused_by_budget:
            return False
        spec = self.spec(step)
        return bool(step.undoing or (step.begun and (spec.loops or spec.child)))

    def wake(self, step: StepRow) -> None:
        step.wake_at = None
        self.move(self.run(step.run_id), step, StepState.PENDING, "step.ready")

    def free_left_permits(self, left: Iterable[Permit]) -> None:
        for step_id, token in sorted({(permit.left_by or "", permit.token or 0) for permit in left}):
            self.freed_permits += permits.free_left(self.sql, step_id, token)

    def log(self, run: RunRow, step: StepRow | None, kind: str, data: str | None = None) -> None:
        run.last_event += 1
        run.updated_at = self.now
        self.touch_run(run)
        stored = data and self.put(run.root_id, data)
        self.events.append(EventRow(run.id, run.last_event, self.now, kind, step.name if step else None, stored))

    def log_action(self, run: RunRow, kind: str, **data: object) -> None:
        """An event that names who acted."""
        self.log(run, None, kind, values.encode(named) if (named := self.by() | data) else None)

    def by(self) -> dict[str, object]:
        return {} if self.actor is None else {"by": self.actor}

    def audit(self, action: str, subject: str) -> None:
        """For an action that has no run, or leaves none."""
        entry = (self.chance.run_ids.next(self.now), self.now, self.actor, action, values.encode(subject))
        access.add_audit(self.sql, access.AuditRow(*entry))

    def is_stored(self, tx: Tx) -> bool:
        """Asked in a later transaction, after an error that may have come before the commit or after it."""
        return any(
            history.events_of(tx, last.run_id, after=last.seq - 1, limit=1) == [last] for last in self.events[-1:]
        )

    def flush(self) -> None:
        super().flush()
        if self._giving_up_permits:
            self.freed_permits += permits.give_up(self.sql, self._giving_up_permits)
        history.write(self.sql, self._attempts, self.events)
        if self.succeeded:
            tasks.tally(self.sql, self.chance.tally_shard, self.succeeded)


def _require(legal: bool, what: str, was: str, to: str) -> None:
    if not legal:
        raise AssertionError(f"{what} cannot move from {was} to {to}")


def _count(run: RunRow, step: StepRow, by: int) -> None:
    if step.state in OPEN_STEP_STATES:
        run.steps_open += by
        if step.state is StepState.RUNNING:
            run.steps_running += by
        elif step.state is StepState.WAITING:
            run.steps_waiting += by
        elif step.held:
            run.steps_held += by
        elif step.status is not None:
            run.steps_due += by
