"""Creating a run, or finding the one that the request means."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from surefoot.engine.lifecycle import creation
from surefoot.engine.lifecycle.creation import Given, create
from surefoot.engine.runs import control
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import Conflict
from surefoot.model.graph import Graph
from surefoot.model.pins import Family
from surefoot.model.rows import RunRow
from surefoot.model.states import FINAL_RUN_STATES, How
from surefoot.model.usage import NO_BUDGET, Budget
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, runs, workers

# An orphan is an unfinished run whose submitter has died. Each takes memory until it is picked up, if ever.
_ORPHANS_REMEMBERED = 10_000


@dataclass(frozen=True, slots=True)
class Submission:
    graph: Graph
    input: str
    fingerprint: str  # of the flow's name and the input as it was given
    key: str | None = None
    submitter: str | None = None
    pick_up: bool = False
    priority: int = 0
    remembered: RunRow | None = None  # an orphan that our own worker may have ended by now
    budget: Budget = NO_BUDGET
    debug: str | None = None
    actor: str | None = None
    replay: str | None = None
    given: Mapping[int, Given] | None = None
    family: Family | None = None  # None if there is nothing to pin
    # In place of `family`, if an earlier transaction has stored the flows' versions.
    has_stored_flows: bool = False
    pins: str | None = None


@dataclass(frozen=True, slots=True)
class Submitted:
    run_id: str
    how: How
    passed_over: str | None = None  # an unfinished run with this input, on another version of the flow


def orphans(tx: Tx, version: str, is_dead: Callable[[str], bool]) -> list[RunRow]:
    waited_for = runs.awaited(tx, version, _ORPHANS_REMEMBERED)
    alive = workers.alive(tx, is_dead) if waited_for else {}
    return [run for run in waited_for if run.submitter not in alive]


class Submissions:
    """The submissions of one transaction, which share their look-ups."""

    def __init__(self, txn: Transaction, batch: Sequence[Submission], is_dead: Callable[[str], bool]) -> None:
        self._txn = txn
        self._saved: set[str] = set()
        self._pinned: list[tuple[Family, str]] = []
        keys = [submission.key for submission in batch if submission.key is not None]
        self._keyed = {run.key: run for run in (runs.by_keys(txn.sql, keys) if keys else ())}
        self._orphans: dict[str, list[RunRow]] = {}
        if picking := [submission for submission in batch if submission.pick_up and submission.key is None]:
            self._find_orphans(picking, is_dead)

    def _find_orphans(self, picking: list[Submission], is_dead: Callable[[str], bool]) -> None:
        tx, fingerprints = self._txn.sql, list({submission.fingerprint for submission in picking})
        if alike := runs.unfinished_like(tx, fingerprints, not_from=picking[0].submitter or ""):
            alive = workers.alive(tx, is_dead)
            for run in reversed(alike):
                if run.submitter not in alive:
                    self._orphans.setdefault(run.fingerprint, []).append(run)

    def submit(self, submission: Submission) -> Submitted | Conflict:
        self._txn.actor = submission.actor
        if existing := self._keyed.get(submission.key):
            if existing.fingerprint == submission.fingerprint and self._has_its_classes(existing, submission):
                return Submitted(existing.id, How.EXISTING)
            other = "other input" if existing.flow == submission.graph.name else f'flow "{existing.flow}"'
            return Conflict(f"Key {submission.key} already belongs to run {existing.id}, with {other}. Use a new key.")
        if submission.pick_up and submission.key is None and (run := self._pick_up(submission)):
            return Submitted(run.id, How.PICKED_UP)
        if submission.graph.version not in self._saved and not submission.has_stored_flows:
            graphs.save(self._txn.sql, submission.graph)
            self._saved.add(submission.graph.version)
        pins = self._pins(submission.family) if submission.family else submission.pins
        run = create_submitted(self._txn, submission, pins)
        if run.key is not None:
            self._keyed[run.key] = run
        others = self._orphans.get(submission.fingerprint, [])
        return Submitted(run.id, How.CREATED, next((each.id for each in others if each.version != run.version), None))

    def _pins(self, family: Family) -> str:
        if not (found := next((pins for each, pins in self._pinned if each == family), None)):
            self._pinned.append((family, found := creation.pin_flows(self._txn, family)))
        return found

    def _has_its_classes(self, run: RunRow, submission: Submission) -> bool:
        """Whether the inputs' classes agree. Two classes may give the same JSON, and so one fingerprint."""
        if not (given := values.class_names(submission.input)):
            return True
        stored = values.class_names(self._txn.load(run.root_id, run.input) or "")
        return stored <= given or given <= stored

    def _pick_up(self, submission: Submission) -> RunRow | None:
        left = self._orphans.get(submission.fingerprint, [])
        # A run that `submit` or a fork made is someone else's order, however alike its input.
        fitting = (run for run in reversed(left) if run.awaited and run.version == submission.graph.version)
        for seen in itertools.chain(filter(None, [submission.remembered]), fitting):
            self._txn.lock([seen.id])
            # Another process may have deleted it, or picked it up, between the look and the lock.
            if (run := self._txn.find_run(seen.id)) is None or not self._has_its_classes(run, submission):
                continue
            if run.submitter == seen.submitter and (run.state not in FINAL_RUN_STATES or seen is submission.remembered):
                run.submitter = submission.submitter
                self._txn.log(run, None, "picked_up", values.encode({"worker": submission.submitter}))
                if run.state not in FINAL_RUN_STATES:
                    control.set_budget(self._txn, run, submission.budget)
                return run
        return None


def create_submitted(txn: Transaction, submission: Submission, pins: str | None) -> RunRow:
    return create(
        txn,
        submission.graph,
        submission.input,
        given=submission.given,
        key=submission.key,
        fingerprint=submission.fingerprint,
        priority=submission.priority,
        submitter=submission.submitter,
        awaited=submission.pick_up,
        debug=submission.debug,
        replay=submission.replay,
        pins=pins,
        budget_tokens=submission.budget.tokens,
        budget_usd=submission.budget.usd,
    )
