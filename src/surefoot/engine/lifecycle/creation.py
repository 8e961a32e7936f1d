"""Creating a run: its rows, the flow versions that it is pinned to, and the credentials that it was given."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from surefoot.engine import planner
from surefoot.engine.lifecycle import advance
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.credentials import known_beforehand
from surefoot.model.graph import Graph
from surefoot.model.pins import Family, Pin, read_pins, write_pins
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import Stage, StepState, task_status
from surefoot.store.queries import credentials, graphs, sources


class Given(NamedTuple):
    """A step that is resolved before its run begins. The values are JSON text."""

    state: StepState
    output: str | None = None
    error: str | None = None


def create(
    txn: Transaction,
    graph: Graph,
    input: str,
    *,
    parent: RunRow | None = None,
    given: Mapping[int, Given] | None = None,
    **fields: Any,
) -> RunRow:
    """Create a run and ready its first steps. `fields` go to its row. A child's input is in its stored form."""
    graphs.remember(graph)
    id = txn.chance.run_ids.next(txn.now)
    run = RunRow(
        id=id,
        root_id=parent.root_id if parent else id,
        flow=graph.name,
        version=graph.version,
        input=input if parent else txn.put(id, input),
        created_at=txn.now,
        step_count=len(graph.steps),
        parent_id=parent.id if parent else None,
        depth=parent.depth + 1 if parent else 0,
        updated_at=txn.now,
        steps_open=len(graph.steps),
        pause=parent.pause if parent else None,
        **fields,
    )
    run.replay = run.replay and txn.put(id, run.replay)
    txn.add_run(run)
    if not graph.body_of:
        note_credentials(txn, run, None if parent else input)
    if parent is None:
        txn.effects.created.append(id)
        txn.log_action(run, "submitted", **({"forkedFrom": run.forked_from} if run.forked_from else {}))
    else:
        txn.log(run, None, "submitted")
    if given:
        for step in txn.steps_at(run, given):
            _resolve(txn, run, step, given[step.position])
        plan = planner.from_states(graph, {at: each.state for at, each in given.items()})
    else:
        plan = planner.Plan(ready=graph.first_steps)
    advance.carry_out(txn, run, graph, plan)
    txn.mark_changed(run)
    return run


def _resolve(txn: Transaction, run: RunRow, step: StepRow, given: Given) -> None:
    step.state, step.status = given.state, task_status(given.state, turn_has_come=True, attempts=0)
    step.output, step.error = (text and txn.put(run.root_id, text) for text in (given.output, given.error))
    if given.state is not StepState.SKIPPED:
        step.turn_at, step.stage = txn.now, Stage.SUCCEEDED if given.state is StepState.SUCCESS else Stage.FAILED
    run.steps_open -= 1
    run.steps_succeeded += given.state is StepState.SUCCESS
    txn.log_with_step(run, step, "step.reused")


def pin_flows(txn: Transaction, family: Family) -> str:
    """Fix the version of every flow that the run may call. Saves are read anew, as the process may lag."""
    tx, top = txn.sql, family.top
    pins, reached = {top.name: Pin(top.version, family.revision)}, [top]
    unclear = {name for name, file in family.files.items() if file is None}
    graphs.save(tx, top)
    for graph in reached:
        names = [name for name in graph.children if name not in pins and name not in unclear]
        saves = sources.latest(tx, names) if names and family.with_saves else {}
        for name in names:
            file, saved = family.files.get(name), saves.get(name)
            if saved is not None and saved.outranks(file):
                pins[name] = Pin(saved.version, saved.revision)
                reached.append(graphs.load(tx, saved.version))
            elif file is not None:
                pins[name] = Pin(file.graph.version, None)
                graphs.save(tx, file.graph)
                reached.append(file.graph)
    return write_pins({name: each for name, each in pins.items() if name not in unclear})


def note_credentials(txn: Transaction, run: RunRow, given: str | None) -> None:
    """Have the credentials in an input, signal or forked output masked, if the run may use HTTP."""
    arguments = txn.graph(run).http_arguments
    if arguments or (given and _has_a_child_with_http(txn, run)):
        credentials.add(txn.sql, run.root_id, known_beforehand(arguments, values.decode(given)))


def _has_a_child_with_http(txn: Transaction, run: RunRow) -> bool:
    versions = (pin.version for pin in read_pins(run.pins).values())
    # A purged version may still be pinned by a run that no longer needs it.
    stored = (each for each in versions if graphs.cached(each) or sources.has_version(txn.sql, each))
    return any(graphs.load(txn.sql, each).http_arguments for each in stored)
