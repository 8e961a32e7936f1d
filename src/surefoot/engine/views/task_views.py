"""Tasks, as replies. A task is a step that has been dispatched."""

from collections import Counter, defaultdict
from typing import cast

from surefoot.engine.display import Display
from surefoot.engine.views import run_views
from surefoot.model import replies
from surefoot.model.errors import NotFound
from surefoot.model.ids import idempotency_key
from surefoot.model.rows import StepRow
from surefoot.model.states import TaskStatus
from surefoot.model.times import iso
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, runs, steps, task_lists


def find(tx: Tx, id: str) -> StepRow:
    if not (found := steps.by_ids(tx, [id])) or found[0].status is None:
        raise NotFound(f"There is no task {id!r}.")
    return found[0]


def described(tx: Tx, step: StepRow) -> replies.Task:
    """Describe a task without its payload, for lists."""
    error = Display(tx, step.root_id).report(step.error, step.name)
    return {
        "id": step.id,
        "runId": step.run_id,
        "rootId": step.root_id,
        "flow": step.flow,
        "taskType": step.name,
        "idempotencyKey": idempotency_key(step),
        "status": cast(str, step.status),  # these three are set when a step is dispatched
        "stage": cast(str, step.stage),
        "waitsFor": step.wait_kind,
        "attempts": step.attempts,
        "createdAt": iso(cast(float, step.turn_at)),
        "updatedAt": iso(step.updated_at),
        "payload": None,
        "errorMessage": error and f"{error['type']}: {error['message']}",
        "leaseOwner": step.owner,
        "fencingToken": step.token,
    }


def whole(tx: Tx, id: str) -> replies.Task:
    step = find(tx, id)
    (run,) = runs.by_ids(tx, [step.run_id])
    show = Display(tx, run.root_id)
    spec = graphs.load(tx, run.version).steps[step.position]
    rendered = run_views.rendered_with(tx, show, spec, step, step.attempts)
    return described(tx, step) | {"payload": run_views.step_input(tx, show, run, step.name) | rendered}


def summary(tx: Tx) -> replies.TaskSummary:
    table: dict[str, dict[str, int]] = defaultdict(dict)
    stages: Counter[str] = Counter()
    for status, stage, count in task_lists.counts(tx):
        table[status][stage] = count
        stages[stage] += count
    counts = {status.value: sum(table[status].values()) for status in TaskStatus}
    waiting: dict[str, dict[str, int]] = defaultdict(dict)
    for kind, stage, count in task_lists.waiting_counts(tx):
        waiting[kind][stage] = count
    latest = task_lists.newest(tx, task_lists.TaskFilter(), None, 1)
    return {
        "total": sum(counts.values()),
        "counts": counts,
        "stageCounts": dict(stages),
        "byStatusAndStage": dict(table),
        "failedOrDeadLetter": counts[TaskStatus.FAILED] + counts[TaskStatus.DEAD_LETTER],
        "byWaitAndStage": dict(waiting),
        "unresolved": {status.value: task_lists.unresolved(tx, status) for status in task_lists.FAILURES},
        "latestCreatedAt": iso(latest[0].turn_at) if latest else None,
    }
