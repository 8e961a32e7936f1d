"""Tasks in the shared JSON shape, and retrying one."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from surefoot.engine import views, withdrawn
from surefoot.engine.change import Change
from surefoot.engine.core import Core
from surefoot.engine.display import Display
from surefoot.engine.outputs import load
from surefoot.engine.retry import reopen
from surefoot.model.errors import Conflict, NotFound
from surefoot.model.ids import idempotency_key
from surefoot.model.records import StepRow
from surefoot.model.states import FAILED_STEP_STATES, RunState, TaskStatus
from surefoot.model.times import iso
from surefoot.store import runs, steps, tasks
from surefoot.store.base import Tx


def find(tx: Tx, id: str) -> StepRow:
    if not (found := steps.by_ids(tx, [id])) or found[0].status is None:
        raise NotFound(f"There is no task {id!r}.")
    return found[0]


def described(tx: Tx, step: StepRow) -> views.Json:
    """Without its payload, for lists."""
    error = Display(tx, step.root_id).report(step.error, step.name)
    return {
        "id": step.id,
        "runId": step.run_id,
        "rootId": step.root_id,
        "flow": step.flow,
        "taskType": step.name,
        "idempotencyKey": idempotency_key(step),
        "status": step.status,
        "stage": step.stage,
        "waitsFor": step.wait_kind,
        "attempts": step.attempts,
        "createdAt": iso(step.turn_at),
        "updatedAt": iso(step.updated_at),
        "payload": None,
        "errorMessage": error and f"{error['type']}: {error['message']}",
        "leaseOwner": step.owner,
        "fencingToken": step.token,
    }


def whole(core: Core, tx: Tx, id: str) -> views.Json:
    step = find(tx, id)
    (run,) = runs.by_ids(tx, [step.run_id])
    show = Display(tx, run.root_id)
    spec = core.graph(tx, run.version).steps[step.position]
    given = views.step_input(core, tx, show, run, step.name) | views.rendered_with(tx, show, spec, step, step.attempts)
    return described(tx, step) | {"payload": given}


def summary(tx: Tx) -> views.Json:
    table: dict[str, dict[str, int]] = defaultdict(dict)
    stages: Counter[str] = Counter()
    for status, stage, count in tasks.counts(tx):
        table[status][stage] = count
        stages[stage] += count
    counts = {status.value: sum(table[status].values()) for status in TaskStatus}
    waiting: dict[str, dict[str, int]] = defaultdict(dict)
    for kind, stage, count in tasks.waiting_counts(tx):
        waiting[kind][stage] = count
    latest = tasks.newest(tx, tasks.TaskFilter(), None, 1)
    return {
        "total": sum(counts.values()),
        "counts": counts,
        "stageCounts": dict(stages),
        "byStatusAndStage": dict(table),
        "failedOrDeadLetter": counts[TaskStatus.FAILED] + counts[TaskStatus.DEAD_LETTER],
        "byWaitAndStage": dict(waiting),
        "unresolved": {status.value: tasks.unresolved(tx, status) for status in tasks.FAILURES},
        "latestCreatedAt": iso(latest[0].turn_at) if latest else None,
    }


def retry(change: Change, seen: StepRow) -> None:
    """A compare-and-set against the task as it was `seen`."""
    change.lock([seen.root_id])
    if (step := change.step(seen.id)) is None:
        raise NotFound(f"There is no task {seen.id!r}.")
    if (step.state, step.token) != (seen.state, seen.token):
        raise Conflict(f"Task {step.id} changed just now, and is {step.status}.")
    if step.state not in FAILED_STEP_STATES:
        what = "was terminated" if step.status is TaskStatus.FAILED else f"is {step.status}"
        raise Conflict(f"Task {step.id} {what}. Only a task that failed or is a dead letter can be retried.")
    line = change.lineage(change.run(step.run_id))
    if other := next((run for run in line if run.state is not RunState.ERROR), None):
        raise Conflict(f'Run {other.id} is in state "{other.state}". A task is retried once its run is in "error".')
    if (cause := load(change.tx, step.root_id, line[0].error)["step"]) != step.name:
        instead = f'step "{cause}" did' if cause else "it ended for another reason"
        raise Conflict(f"Task {step.id} did not put its run in error: {instead}. Retrying the run reopens both.")
    withdrawn.require_flows(change, line[-1], "retried")
    reopen(change, line[-1])


def retry_all(change: Change, seen: Sequence[StepRow]) -> tuple[list[str], list[views.Json]]:
    """The tasks that are being retried, and the others with the reason."""
    change.lock(step.root_id for step in seen)
    reopened: set[str] = set()
    refusals = {}
    for step in seen:
        try:
            if step.root_id not in reopened:
                retry(change, step)
                reopened.add(step.root_id)
        except (Conflict, NotFound) as refusal:
            refusals[step.id] = str(refusal)
    skipped = [{"id": step.id, "reason": refusals[step.id]} for step in seen if step.root_id not in reopened]
    return [step.id for step in seen if step.root_id in reopened], skipped
