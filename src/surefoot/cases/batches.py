"""Starting, reading and stopping batches. Every method blocks."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from surefoot.cases import verdicts
from surefoot.cases.collection import chosen
from surefoot.cases.runner import RESULTS, REVISIONS, Runner, case_as_started, revision_as_started
from surefoot.cases.shape import Json
from surefoot.engine.display import Display
from surefoot.engine.lifecycle import pinning, preconditions, stopping
from surefoot.engine.lifecycle.outputs import load
from surefoot.engine.runs import control
from surefoot.engine.runs.submit import create_submitted
from surefoot.engine.transaction import Transaction
from surefoot.engine.views import run_views
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError, NotFound
from surefoot.model.ids import batch_flow_name
from surefoot.model.pins import read_pins
from surefoot.model.rows import RunRow
from surefoot.model.states import FINAL_RUN_STATES
from surefoot.model.usage import NO_BUDGET, Budget
from surefoot.model.work import LIVE, OFFLINE
from surefoot.service.declared import DeclaredFlow, RunOptions
from surefoot.service.flow import Flow
from surefoot.service.runtime import Runtime
from surefoot.store.base import Tx
from surefoot.store.queries import cases, checkpoints, graphs, runs, sources
from surefoot.worker.context import Context
from surefoot.worker.replay import case_runs
from surefoot.worker.replay.case_runs import Verdict


class Started(NamedTuple):
    id: str
    is_new: bool


class Batches:
    """Keep one for each runtime. A batch's id is that of its run, so it is paused, terminated and deleted as one."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._core = runtime, runtime.core
        self._flows: dict[str, DeclaredFlow] = {}
        self._batch_flows: dict[str, Flow] = {}

    def serve(self, flow: DeclaredFlow) -> Flow:
        """Let this runtime's worker go on with the flow's batches. Returns the flow that they are runs of."""
        name = flow.name
        self._flows[name] = flow

        def run_cases(ctx: Context) -> None:
            Runner(ctx._attempt, self._flows[name]._definition(), self._runtime.catalog).go_on()

        made = Flow(batch_flow_name(name))
        made.add("cases", run_cases)
        batch_flow = self._batch_flows.setdefault(name, made)
        for each in (flow, batch_flow):
            if not self._runtime.knows(each):
                self._runtime.register(each)
        return batch_flow

    def start(
        self,
        flow: DeclaredFlow,
        names: Sequence[str] = (),
        *,
        live: bool = False,
        record: bool = False,
        accept: bool = False,
        budget: Budget = NO_BUDGET,
        key: str | None = None,
    ) -> Started:
        """With no names, all the flow's cases.

        An unfinished batch that was asked for in the same way is given back. So is the one that `key` was given.
        """
        if record and not live:
            raise InputError(
                "Only calls that are really made can be recorded, so the batch must be live."
            ).with_command("Add --live.")
        runtime, batch_flow = self._runtime, self.serve(flow)
        family = runtime.catalog.family_of(flow._definition())
        how = {"live": live, "record": record, "accept": accept}
        request = values.fingerprint([flow.name, list(names), how, budget.tokens, budget.usd])
        options = RunOptions(budget_tokens=budget.tokens, budget_usd=budget.usd)

        def begin(txn: Transaction) -> Started:
            if not (picked := chosen(txn.sql, flow.name, names)):
                raise NotFound(f'Flow "{flow.name}" has no cases. First add or import one.').with_command(
                    "Run: surefoot case add, or surefoot case import"
                )
            asked = {"flow": flow.name, "version": family.top.version, "cases": picked} | how
            pins = pinning.pin(txn, family)
            for run in _unfinished(txn.sql):
                if self._is_alike(txn.sql, run, asked, pins) and (locked := _lock_unended(txn, run.id)):
                    control.set_budget(txn, locked, budget)
                    return Started(run.id, False)
            submission = runtime.submission(batch_flow, asked, options, replay=LIVE if live else OFFLINE)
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

        return runtime.apply(once)

    def _is_alike(self, tx: Tx, batch: RunRow, asked: Json, pins: str) -> bool:
        """Whether going on with it gives what a new batch would: the same cases, on the same versions."""
        if _plan(tx, batch) != asked:
            return False
        now = read_pins(pins)
        if any(name not in now or now[name].version != pin.version for name, pin in read_pins(batch.pins).items()):
            return False
        return all(entry["current"] for entry in self._report(tx, batch)["cases"])

    def report(self, batch_id: str) -> Json:
        """The batch so far, with an entry for each case."""
        return self._core.store.read(lambda tx: self._report(tx, _find(tx, batch_id)))

    def newest(self, flow: str, limit: int = 20) -> list[Json]:
        """Their reports."""

        def read(tx: Tx) -> list[Json]:
            found = run_views.newest(tx, flow=batch_flow_name(flow), state=None, limit=limit)
            return [self._report(tx, _find(tx, each["id"])) for each in found]

        return self._core.store.read(read)

    def unfinished(self) -> list[Json]:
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

        return self._runtime.apply(cancel)

    def _report(self, tx: Tx, batch: RunRow) -> Json:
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
            entries.append(_entry(tx, name, run, result, display) | {"current": is_current})
        counts = Counter(entry["verdict"] for entry in entries)
        shown = run_views.summary(tx, batch)
        return {
            **{key: shown[key] for key in ("id", "state", "error", "createdAt", "endedAt", "durationSeconds", "usage")},
            **{key: plan[key] for key in ("flow", "version", "live")},
            "passed": counts[Verdict.PASSED] == len(entries) if is_over else None,
            "counts": {verdict.value: counts[verdict] for verdict in Verdict if counts[verdict]},
            "cases": entries,
        }

    def _judge(self, tx: Tx, run: RunRow) -> Json:
        """The batch was stopped before it could."""
        return verdicts.judge(tx, run, case_as_started(tx, run)["expect"])


def _entry(tx: Tx, name: str, run: RunRow | None, result: Json | None, display: Display) -> Json:
    told = result or {}
    where = (
        {"runId": told["runId"], "step": told.get("step"), "path": told.get("stepPath")} if "runId" in told else None
    )
    return {
        "name": name,
        "verdict": result and Verdict(result["verdict"]).value,
        "message": told.get("message") and display.quotation(told["message"]),
        "runId": run and run.id,
        "failedAt": where,
        "durationSeconds": run and run_views.summary(tx, run)["durationSeconds"],
        "updated": told.get("updated", False),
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
