"""Making a run's rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from surefoot import planner
from surefoot.engine import advance
from surefoot.engine.change import Change
from surefoot.engine.credentials import note_given
from surefoot.model.graph import Graph
from surefoot.model.ids import step_id
from surefoot.model.lanes import Lane
from surefoot.model.records import RunRow, StepRow
from surefoot.model.states import RunState, Stage, StepState, task_status


class Given(NamedTuple):
    """A step that is resolved before its run begins. The values are JSON text."""

    state: StepState
    output: str | None = None
    error: str | None = None


def create(
    change: Change,
    graph: Graph,
    input: str,
    *,
    parent: RunRow | None = None,
    given: Mapping[int, Given] | None = None,
    **fields: Any,
) -> RunRow:
    """`fields` are the run's own. A child's input is already in its stored form."""
    change.core.remember(graph, graph.version)
    id = change.core.run_ids.next(change.now)
    unset: dict[str, Any] = {
        "key": None,
        "fingerprint": "",
        "priority": 0,
        "item": None,
        "forked_from": None,
        "replay": None,
    }
    run = RunRow(
        id=id,
        root_id=parent.root_id if parent else id,
        flow=graph.name,
        version=graph.version,
        input=input if parent else change.put(id, input),
        created_at=change.now,
        step_count=len(graph.steps),
        parent_id=parent.id if parent else None,
        depth=parent.depth + 1 if parent else 0,
        state=RunState.INIT,
        updated_at=change.now,
        steps_open=len(graph.steps),
        pause=parent.pause if parent else None,
        **unset | fields,
    )
    run.replay = run.replay and change.put(id, run.replay)
    top_flow = change.run(run.root_id).flow if parent else graph.name
    lanes = (
        graph.lanes if top_flow == graph.name else [Lane(graph.name, each.queue, top_flow).text for each in graph.steps]
    )
    rows = [
        StepRow(
            *(step_id(id, i), id, run.root_id, i, graph.name, spec.name, lanes[i], run.priority + spec.priority),
            state=StepState.PENDING,
            updated_at=change.now,
            unknown_edges=len(spec.after),
        )
        for i, spec in enumerate(graph.steps)
    ]
    change.add(run, rows)
    if not graph.body_of:
        note_given(change, run, None if parent else input)
    if parent is None:
        change.log_action(run, "submitted", **({"forkedFrom": run.forked_from} if run.forked_from else {}))
    else:
        change.log(run, None, "submitted")
    given = given or {}
    for position, outcome in given.items():
        _resolve(change, run, rows[position], outcome)
    advance.carry_out(change, run, planner.from_states(graph, {at: each.state for at, each in given.items()}))
    change.unsettle(run)
    return run


def _resolve(change: Change, run: RunRow, step: StepRow, given: Given) -> None:
    step.state, step.status = given.state, task_status(given.state, turn_has_come=True, attempts=0)
    step.output, step.error = (text and change.put(run.root_id, text) for text in (given.output, given.error))
    if given.state is not StepState.SKIPPED:
        step.turn_at, step.stage = change.now, Stage.SUCCEEDED if given.state is StepState.SUCCESS else Stage.FAILED
    run.steps_open -= 1
    run.steps_succeeded += given.state is StepState.SUCCESS
    change.succeeded += given.state is StepState.SUCCESS
    change.log(run, step, "step.reused")
