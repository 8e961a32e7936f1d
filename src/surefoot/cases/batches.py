"""Starting, reading and stopping batches. Every method blocks."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from surefoot.cases import verdicts
from surefoot.cases.collection import chosen
from surefoot.cases.replies import Batch, CaseResult, Place
from surefoot.cases.runner import RESULTS, REVISIONS, case_as_started, revision_as_started
from surefoot.cases.shape import Json
from surefoot.engine.core import Core
from surefoot.engine.display import Display
from surefoot.engine.lifecycle import creation, preconditions, stopping
from surefoot.engine.lifecycle.outputs import load
from surefoot.engine.runs import control
from surefoot.engine.runs.submit import Submission, create_submitted
from surefoot.engine.transaction import Transaction
from surefoot.engine.views import run_views
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError, NotFound
from surefoot.model.ids import batch_flow_name
from surefoot.model.pins import Family, read_pins
from surefoot.model.rows import RunRow
from surefoot.model.states import FINAL_RUN_STATES
from surefoot.model.usage import Budget
from surefoot.model.validation import name_fault
from surefoot.store.base import Tx
from surefoot.store.queries import cases, checkpoints, graphs, runs, sources
from surefoot.worker.replay import case_runs
from surefoot.worker.replay.case_runs import Verdict


class Started(NamedTuple):
    id: str
    is_new: bool


class StoredBatches:
    """A batch's id is that of its run, so it is paused, terminated and deleted as one."""

    def __init__(self, core: Core, apply: Callable[..., Any]) -> None:
        self._core, self._apply = core, apply

    def _start(
        self,
        family: Family,
        submission_for: Callable[[Json], Submission],
        names: Sequence[str],
        how: Json,
        budget: Budget,
        key: str | None,
    ) -> Started:
        """Start a batch. If one has this `key`, or an unfinished one had the same request, return that instead."""
        if how["record"] and not how["live"]:
            raise InputError(
                "Only calls that are really made can be recorded, so the batch must be live."
            ).with_command("Add --live.")
        flow = family.top
        request = values.fingerprint([flow.name, list(names), how, budget.tokens, budget.usd])

        def begin(txn: Transaction) -> Started:
            if not (picked := chosen(txn.sql, flow.name, names)):
                raise NotFound(f'Flow "{flow.name}" has no cases. First add or import one.').with_command(
                    "Run: surefoot case add, or surefoot case import"
                )
            asked = {"flow": flow.name, "version": family.top.version, "cases": picked} | how
            pins = creation.pin_flows(txn, family)
            for run in _unfinished(txn.sql):
                if self._is_alike(txn.sql, run, asked, pins) and (locked := _lock_unended(txn, run.id)):
                    control.set_budget(txn, locked, budget)
                    return Started(run.id, False)
            submission = submission_for(asked)
            graphs.save(txn.sql, submission.graph)
            return Started(create_submitted(txn, submission, pins).id, True)

        def once(txn: Transaction) -> Started:
            sources.lock(txn.sql)
            if key is None:
                return begin(txn)
            if (known := cases.batch_of_key(txn.sql, values.fingerprint(key))) is None:
                cases.add_batch_key(txn.sql, values.fingerprint(key), (started := begin(txn)).id, request)
                return started
            if known[1] != request:
                raise Conflict(
                    f"This key belongs to batch {known[0]}, which was asked for in another way. Use a new key."
                )
            return Started(known[0], False)

        started: Started = self._apply(once)
        return started

    def _is_alike(self, tx: Tx, batch: RunRow, asked: Json, pins: str) -> bool:
        """Whether an unfinished batch has the same cases and the same versions as a new one would have."""
        if _plan(tx, batch) != asked:
            return False
        now = read_pins(pins)
        if any(name not in now or now[name].version != pin.version for name, pin in read_pins(batch.pins).items()):
            return False
        return all(entry["current"] for entry in self._report(tx, batch)["cases"])

    def report(self, batch_id: str) -> Batch:
        """The batch so far, with an entry for each case."""
        return self._core.store.read(lambda tx: self._report(tx, _find(tx, batch_id)))

    def newest(self, flow: str, limit: int = 20) -> list[Batch]:
        """The reports of the flow's newest batches."""

        def read(tx: Tx) -> list[Batch]:
            name = batch_flow_name(flow)
            found = [] if name_fault("", name) else runs.newest(tx, flow=name, state=None, limit=limit)
            return [self._report(tx, _require_batch(run)) for run in found]

        return self._core.store.read(read)

    def unfinished(self) -> list[Batch]:
        """The reports of those that have not ended, of every flow."""
        return self._core.store.read(lambda tx: [self._report(tx, run) for run in _unfinished(tx)])

    def cancel(self, run_id: str) -> str:
        """Cancel one case and let its batch go on. `run_id` is the case's run, or the batch's for the current case."""

        def cancel(txn: Transaction) -> str:
            given = txn.lock_run(run_views.find(txn.sql, run_id).id)
            batch = _require_batch(txn.run(given.root_id))
            in_progress = txn.open_children(batch) if given is batch else txn.lineage(given)[-2:-1]
            if not in_progress:
                raise Conflict(f"Batch {batch.id} has no case in progress.")
            run = preconditions.require_unfinished(in_progress[0], "canceled")
            case_runs.note_cause(txn, run, Verdict.CANCELED, {"message": "It was canceled by the user."})
            stopping.terminate_tree(txn, run, skip_undo=False)
            return batch.id

        return str(self._apply(cancel))

    def _report(self, tx: Tx, batch: RunRow) -> Batch:
        plan, is_over = _plan(tx, batch), batch.state in FINAL_RUN_STATES
        results, revisions = _by_number(tx, batch, RESULTS), _by_number(tx, batch, REVISIONS)
        stored, display = cases.revisions(tx, plan["flow"]), Display(tx, batch.id)
        started = runs.children(tx, batch, after="", flow=None, state=None, limit=len(plan["cases"]))
        run_of = {case_runs.origin_of(run.loop_id)[1]: run for run in started}
        entries = []
        for number, name in enumerate(plan["cases"]):
            run, result = run_of.get(number), results.get(number)
            if result is not None and "revision" in result:
                is_current = name in stored and result["revision"] == stored[name]
            elif run is not None:
                is_current = (revisions.get(number) or revision_as_started(tx, run)) == stored.get(name)
            else:
                is_current = result is None and name in stored  # its turn is yet to come
            if result is None and is_over:
                result = self._judge(tx, run) if run else {"verdict": Verdict.NOT_RUN}
            entries.append(_entry(tx, name, run, result, display, is_current))
        counts = Counter(entry["verdict"] for entry in entries)
        shown = run_views.summary(tx, batch)
        return {
            "id": shown["id"],
            "state": shown["state"],
            "error": shown["error"],
            "createdAt": shown["createdAt"],
            "endedAt": shown["endedAt"],
            "durationSeconds": shown["durationSeconds"],
            "usage": shown["usage"],
            "flow": plan["flow"],
            "version": plan["version"],
            "live": plan["live"],
            "passed": counts[Verdict.PASSED] == len(entries) if is_over else None,
            "counts": {verdict.value: counts[verdict] for verdict in Verdict if counts[verdict]},
            "cases": entries,
        }

    def _judge(self, tx: Tx, run: RunRow) -> Json:
        """The verdict of a case whose batch was stopped before it could judge the case itself."""
        return verdicts.judge(tx, run, case_as_started(tx, run)["expect"])


def _entry(
    tx: Tx, name: str, run: RunRow | None, result: Json | None, display: Display, is_current: bool
) -> CaseResult:
    told = result or {}
    where = Place(runId=told["runId"], step=told.get("step"), path=told.get("stepPath")) if "runId" in told else None
    return {
        "name": name,
        "verdict": Verdict(result["verdict"]).value if result else None,
        "message": told.get("message") and display.quotation(told["message"]),
        "runId": run.id if run else None,
        "failedAt": where,
        "durationSeconds": run_views.summary(tx, run)["durationSeconds"] if run else None,
        "updated": told.get("updated", False),
        "current": is_current,
    }


def _by_number(tx: Tx, batch: RunRow, prefix: str) -> dict[int, Any]:
    found = checkpoints.starting_in_runs(tx, [batch.id], prefix)
    return {values.decode(name)[1]: load(tx, batch.id, stored) for _, name, stored in found}


def _lock_unended(txn: Transaction, run_id: str) -> RunRow | None:
    """Lock the run and return it, or None if it has begun to end or been deleted since it was read."""
    txn.lock([run_id])
    run = txn.find_run(run_id)
    return run if run is not None and run.ended_at is None and run.ending is None else None


def _plan(tx: Tx, batch: RunRow) -> Json:
    return dict(load(tx, batch.id, batch.input))


def _unfinished(tx: Tx) -> list[RunRow]:
    ids = cases.unfinished_batches(tx)
    return sorted(runs.by_ids(tx, ids), key=lambda run: run.id) if ids else []


def _find(tx: Tx, batch_id: str) -> RunRow:
    return _require_batch(run_views.find(tx, batch_id))


def _require_batch(run: RunRow) -> RunRow:
    if run.replay is None:
        raise NotFound(f"Run {run.id} is not a batch of test cases.")
    return run
