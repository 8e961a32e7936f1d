"""The one step of a batch. It starts a case, waits with no slot, and is called again when that case has ended."""

from collections.abc import Callable

from surefoot.cases import shape, verdicts
from surefoot.cases.capture import capture
from surefoot.cases.collection import is_withheld, stored_form, withheld
from surefoot.cases.credentials import credentials_of, in_input
from surefoot.cases.shape import Json
from surefoot.engine import fencing, loops
from surefoot.engine.history import checkpointing
from surefoot.engine.lifecycle.outputs import load
from surefoot.engine.transaction import Transaction
from surefoot.flows.definition import Definition
from surefoot.flows.versions import OtherVersion, Version
from surefoot.model import values
from surefoot.model.differences import is_like
from surefoot.model.errors import InputError, PermanentError
from surefoot.model.graph import Graph
from surefoot.model.rows import RunRow
from surefoot.model.states import RunState
from surefoot.model.work import OFFLINE, Wait
from surefoot.store.base import Tx
from surefoot.store.queries import cases, checkpoints, credentials, large_values, runs
from surefoot.worker.attempt import Attempt
from surefoot.worker.replay import case_runs
from surefoot.worker.replay.case_runs import Verdict

RESULTS, REVISIONS = '["result",', '["revision",'


def _result_record(number: int) -> str:
    return f"{RESULTS}{number}]"


def revision_as_started(tx: Tx, run: RunRow) -> str:
    batch_step, number = case_runs.origin_of(run.loop_id)
    if noted := checkpoints.value(tx, batch_step, f"{REVISIONS}{number}]"):
        return str(values.decode(noted))
    # A case that was stored before cases had revisions has the hash of its text for one.
    body = checkpoints.value(tx, batch_step, case_runs.case_checkpoint(number)) or ""
    return body if large_values.is_reference(body) else large_values.reference_to(body)


def case_as_started(tx: Tx, run: RunRow) -> Json:
    batch_step, number = case_runs.origin_of(run.loop_id)
    return dict(load(tx, run.root_id, checkpoints.value(tx, batch_step, case_runs.case_checkpoint(number))))


class Runner:
    def __init__(self, attempt: Attempt, today: Definition, can_run: Callable[[Graph], bool]) -> None:
        self._attempt, self._claim, self._today, self._can_run = attempt, attempt.claim, today, can_run
        self._plan: Json = attempt.input(shared=True)

    def go_on(self) -> None:
        attempt, first = self._attempt, 0
        if loop := attempt.read(lambda tx: loops.latest(tx, self._claim)):
            if not loop.is_over:
                attempt.granted(loops.wait_for(loop.id))
            first = case_runs.origin_of(loop.id)[1] + 1
            (run,) = attempt.read(lambda tx: runs.of_loop(tx, loop.id))
            result = self._conclude(first - 1, run)
            if attempt.read(lambda tx: verdicts.stops_the_batch(tx, run, result)):
                return
        for number in range(first, len(self._plan["cases"])):
            if attempt.checkpoint(_result_record(number)) is None:
                self._start(number)

    def _start(self, number: int) -> None:
        """Start a case and suspend the step. This returns only if the case fails its precheck."""
        attempt, claim, name = self._attempt, self._claim, self._plan["cases"][number]
        body, revision = attempt.read(lambda tx: cases.with_revision(tx, self._plan["flow"], name))
        try:
            if body is None:
                raise InputError("The case was removed after the batch began.")
            case = values.decode(body) | ({"expect": {}} if self._plan["accept"] else {})
            if attempt.read(lambda tx: is_withheld(tx, case)):
                raise InputError(withheld(name))
            if claim.replay != OFFLINE:
                verdicts.require_unmasked(case)
            version = self._version()
            input = attempt.secrets.pack(verdicts.precheck(version, case, attempt.secrets.fill_in), "The input")
        except (InputError, PermanentError) as error:
            result = {"verdict": Verdict.FAILED_PRECHECK, "message": attempt.secrets.scrub(str(error))}
            self._record(number, lambda _: result | {"revision": revision})
            return

        # The replay uses the case's credentials unmasked, so its runs must know to mask them when shown.
        held = credentials_of(case := values.decode(body)) | in_input(case, [version.graph])

        def start(txn: Transaction) -> Wait | PermanentError:
            credentials.add(txn.sql, fencing.locked(txn, claim).root_id, held)
            checkpointing.save(txn, claim, case_runs.case_checkpoint(number), body, quiet=True)
            checkpointing.save(txn, claim, f"{REVISIONS}{number}]", values.encode(revision), quiet=True)
            fencing.add_event(txn, claim, "case.started", values.encode({"name": name}))
            return loops.start(txn, claim, number, version.graph, [input])

        attempt.granted(attempt.write(start).result())

    def _version(self) -> Version:
        """The version of the flow that the batch began with, whatever has been saved or deployed since."""
        version = self._plan["version"]
        if version == self._today.graph.version:
            return self._today
        if (graph := self._attempt.stored_graph(version)) is None or not self._can_run(graph):
            raise InputError(
                f"The batch tests version {version[:8]} of the flow, which today's code cannot run. Start another."
            )
        return OtherVersion(graph, self._today)

    def _conclude(self, number: int, run: RunRow) -> Json:
        attempt = self._attempt
        was = attempt.read(lambda tx: case_as_started(tx, run))
        case = attempt.read(lambda tx: self._updated(tx, was, run))
        result = attempt.read(lambda tx: verdicts.judge(tx, run, case["expect"]))
        if case == was:
            return self._record(number, lambda _: result)
        body = stored_form(attempt.services.settings, case)

        def update(tx: Tx) -> Json:
            # The swap does nothing if somebody has changed or removed the case meanwhile.
            revision = cases.swap(tx, case["flow"], case["name"], revision_as_started(tx, run), body)
            return result | {"updated": revision is not None, "revision": revision}

        return self._record(number, update)

    def _updated(self, tx: Tx, case: Json, run: RunRow) -> Json:
        record, accept = self._plan["record"], self._plan["accept"]
        if run.state is not RunState.FINISHED or not (record or accept):
            return case
        now = capture(tx, run)
        taken = {"recordings": now["recordings"]} if record else {}
        if accept:
            # An expected value that still matches is kept, so that its wildcards are not lost.
            before, output = case["expect"].get("output", {}), now["expect"]["output"]
            kept = {name: before[name] for name in output if name in before and is_like(before[name], output[name])}
            taken["expect"] = now["expect"] | {"output": output | kept}
        listed = case.get("credentials", [])
        taken["credentials"] = listed + [each for each in now["credentials"] if each not in listed]
        return shape.checked(case["flow"], case | taken)

    def _record(self, number: int, make: Callable[[Tx], Json]) -> Json:
        claim, key = self._claim, _result_record(number)

        def write(txn: Transaction) -> Json:
            fencing.locked(txn, claim)
            if (earlier := checkpointing.load(txn.sql, claim, key)) is not None:
                return dict(values.decode(earlier))
            result = make(txn.sql)
            checkpointing.save(txn, claim, key, values.encode(result), quiet=True)
            told = {"name": self._plan["cases"][number], "verdict": result["verdict"]}
            fencing.add_event(txn, claim, "case.ended", values.encode(told))
            return result

        self._attempt.active.note_progress()
        return self._attempt.write(write).result()
