"""Runs, attempts and events as replies."""

import heapq
from collections import defaultdict
from typing import Any

from surefoot.engine.diagnosis.reasons import Diagnosis, Reason
from surefoot.engine.display import WITHHELD, Display
from surefoot.engine.history.checkpointing import arguments_checkpoint, is_bookkeeping, label_of
from surefoot.engine.history.signals import open_wait, wanted_signals
from surefoot.engine.views import calls
from surefoot.engine.views.calls import Calls
from surefoot.model import replies, values
from surefoot.model.errors import InputError, NotFound, did_you_mean
from surefoot.model.graph import COMPUTED, Graph, StepSpec
from surefoot.model.ids import step_id
from surefoot.model.limits import MAX_TREE_STEPS
from surefoot.model.queue_keys import parse_queue_key
from surefoot.model.rows import AttemptRow, RunRow, StepRow
from surefoot.model.states import RunState, StepState, WaitKind
from surefoot.model.times import iso
from surefoot.store.base import Tx
from surefoot.store.queries import checkpoints, graphs, journal, runs, steps, variables
from surefoot.store.queries.checkpoints import Checkpoint

Json = dict[str, Any]


def find(tx: Tx, run_id: str) -> RunRow:
    """Return the run with this id, or the only one whose id starts with it."""
    wanted = str(run_id).strip().upper()
    found = runs.by_prefix(tx, wanted, 2) if wanted.isalnum() and wanted.isascii() else []
    if not found:
        raise NotFound(f"There is no run {run_id!r}.").with_command("List the runs with: surefoot runs")
    if len(found) > 1:
        raise InputError(f"More than one run's id starts with {wanted}. Give more of it.")
    return found[0]


def exactly(tx: Tx, run_id: str) -> RunRow:
    if (run := find(tx, run_id)).id != run_id:
        raise NotFound(f"There is no run {run_id!r}. Did you mean {run.id}?")
    return run


def summary(tx: Tx, run: RunRow) -> replies.RunSummary:
    """Describe a run without its payloads, for lists."""
    return {
        "id": run.id,
        "flow": run.flow,
        "version": run.version,
        "key": values.decode(run.key),
        "priority": run.priority,
        "state": run.state.value,
        "error": Display(tx, run.root_id).report(run.error),
        "createdAt": iso(run.created_at),
        "startedAt": iso(run.started_at),
        "endedAt": iso(run.ended_at),
        "durationSeconds": None if run.started_at is None else round((run.ended_at or tx.now) - run.started_at, 3),
        "stepCount": run.step_count + run.child_steps,
        "stepsSucceeded": run.steps_succeeded,
        "errorCount": run.errors,
        "childCount": run.children,
        "parentId": run.parent_id,
        "rootId": run.root_id,
        "item": run.item,
        "parentTaskId": run.loop_id and run.loop_id.partition("/")[0],
        "lastEvent": run.last_event,
        "forkedFrom": run.forked_from,
        "metered": any((run.input_tokens, run.output_tokens, run.cost_usd, run.unknown_calls, run.unpriced_calls)),
        "usage": _usage(run),
        "budget": {"tokens": run.budget_tokens, "usd": run.budget_usd},
    }


def _usage(run: RunRow) -> replies.Usage:
    """Sum the calls that reported their usage. If calls were made and none reported, the sum is null, not 0."""
    tokens_known = run.input_tokens or run.output_tokens or not run.unknown_calls
    cost_known = run.cost_usd or not (run.unknown_calls or run.unpriced_calls)
    return {
        "inputTokens": run.input_tokens if tokens_known else None,
        "outputTokens": run.output_tokens if tokens_known else None,
        "costUsd": round(run.cost_usd, 10) if cost_known else None,
        "unknownCalls": run.unknown_calls,
        "unpricedCalls": run.unpriced_calls,
    }


def search_children(
    tx: Tx, top: RunRow, search: str, *, deep: bool, after: str, state: RunState | None, limit: int
) -> list[RunRow]:
    """Return the children of `top` that match every word of `search`, by id. With `deep`, search all depths."""
    if deep:
        within, below = {top.id}, []
        for run in runs.descendants(tx, top.root_id):
            if run.parent_id in within:
                within.add(run.id)
                if run.id > after and state in (None, run.state):
                    below.append(run)
    else:
        below = runs.children(tx, top, after=after, flow=None, state=state, limit=MAX_TREE_STEPS if search else limit)
    made_by, words = parent_steps(tx, below), search.casefold().split()

    def matches(run: RunRow) -> bool:
        known = f"{run.id} {run.flow} {run.state} {made_by.get(run.id, '')}".casefold()
        return all(word in known or word == f"#{run.item}" for word in words)

    return heapq.nsmallest(limit, filter(matches, below), key=lambda run: run.id)


def parent_steps(tx: Tx, children: list[RunRow]) -> dict[str, str]:
    """Map each child's id to the name of the step that made it. An old replaced child may have no step."""
    step_ids = {child.id: child.loop_id.partition("/")[0] for child in children if child.loop_id}
    names = {step.id: step.name for step in steps.by_ids(tx, sorted(set(step_ids.values())))} if step_ids else {}
    return {child: names[step] for child, step in step_ids.items()}


def _input(show: Display, run: RunRow) -> Any:
    """A child's input comes from its parent's steps, so it is withheld whenever their outputs are."""
    given = show.given(run.input)
    return dict.fromkeys(given, WITHHELD) if run.parent_id and show(run.input) is WITHHELD else given


def _variables(tx: Tx, show: Display, graph: Graph, run_id: str) -> Json:
    first: Json = show.given(graph.variables) or {}
    return first | {values.decode(name): show(stored) for name, stored in variables.current(tx, run_id).items()}


def whole(tx: Tx, run: RunRow, *, payloads: bool = True) -> replies.Run:
    """Describe a run and its steps. Without `payloads`, its inputs, outputs and variables are null."""
    graph = graphs.load(tx, run.version)
    diagnosis, show = Diagnosis(tx), Display(tx, run.root_id)
    shown = [_step(show, row, diagnosis.hold_up(run, row), payloads) for row in steps.of_run(tx, run.id)]
    leaves = (shown[position] for position in graph.leaves)
    output = {leaf["name"]: leaf["output"] for leaf in leaves if leaf["state"] == StepState.SUCCESS}
    return {
        **summary(tx, run),
        "input": _input(show, run) if payloads else None,
        "output": output if payloads and run.state is RunState.FINISHED else None,
        "variables": _variables(tx, show, graph, run.id) if payloads else None,
        "endsParent": _ends_parent(tx, run),
        "steps": shown,
    }


def _ends_parent(tx: Tx, run: RunRow) -> bool:
    """Whether the parent would fail if this child were terminated now."""
    if run.parent_id is None or run.ended_at is not None:
        return False
    (starter,), (parent,) = steps.by_ids(tx, [(run.loop_id or "").partition("/")[0]]), runs.by_ids(tx, [run.parent_id])
    graph = graphs.load(tx, parent.version)
    spec = graph.steps[starter.position]
    return not (spec.collect or spec.default is not None or starter.position in graph.caught)


def _step(show: Display, row: StepRow, hold_up: Reason | None, payloads: bool) -> replies.Step:
    ended = row.started_at is not None and row.state not in (StepState.PENDING, StepState.RUNNING, StepState.WAITING)
    return {
        "id": row.id,
        "name": row.name,
        "state": row.state.value,
        "status": row.status and row.status.value,
        "stage": row.stage,
        "attempts": row.attempts,
        "output": show(row.output, row.name) if payloads else None,
        "error": show.report(row.error, row.name),
        "signal": next(iter(wanted_signals(row)), None),
        "waitId": open_wait(row),
        "approvalId": row.wait_key if row.wait_kind == WaitKind.APPROVAL else None,
        "waitingFor": show.text(str(hold_up)) if hold_up else None,
        "waitingInWords": show.text(hold_up.told_in_words) if hold_up else None,
        "held": bool(row.held),
        "undone": bool(row.undone),
        "queue": parse_queue_key(row.queue_key).queue,
        "leaseOwner": row.owner,
        "fencingToken": row.token,
        "startedAt": iso(row.started_at),
        "endedAt": iso(row.updated_at) if ended else None,
    }


def step_named(tx: Tx, run: RunRow, name: str) -> StepRow:
    graph = graphs.load(tx, run.version)
    if name not in graph.positions:
        raise NotFound(f'Run {run.id} has no step "{name}".{did_you_mean(name, graph.positions)}')
    return steps.by_ids(tx, [step_id(run.id, graph.positions[name])])[0]


def _records(tx: Tx, show: Display, step: StepRow, rows: list[Checkpoint], how: Calls) -> list[replies.Record]:
    return [
        {"id": calls.record_id(row.name), "at": iso(row.at), "name": show.text(label_of(row.name)), "value": value}
        for row, value in zip(rows, calls.shown(tx, step.root_id, show, rows, how), strict=True)
    ]


def record(tx: Tx, run: RunRow, name: str, id: str) -> replies.Record:
    step = step_named(tx, run, name)
    rows = [row for row in checkpoints.of_step(tx, step.id) if calls.record_id(row.name) == id]
    if not rows or is_bookkeeping(rows[0].name):
        raise NotFound(f'Step "{name}" of run {run.id} has no record {id!r:.60}.')
    return _records(tx, Display(tx, run.root_id), step, rows, Calls.WHOLE)[0]


def attempts(tx: Tx, run: RunRow, name: str, how: Calls = Calls.WHOLE) -> list[replies.Attempt]:
    graph, step = graphs.load(tx, run.version), step_named(tx, run, name)
    rows = journal.attempts_of(tx, step.id)
    if step.state is StepState.RUNNING or step.begun:
        current = (step.id, step.attempts, step.owner, step.token, step.state.value, step.stage)
        rows.append(AttemptRow(*current, output=None, error=None, started_at=step.started_at, ended_at=None))
    show = Display(tx, run.root_id)
    given = step_input(tx, show, run, name)
    notes, records = defaultdict[int, list[replies.Note]](list), defaultdict[int, list[replies.Record]](list)
    for event in journal.notes_of(tx, step.id):
        note = show.report(event.data, name)
        notes[note["attempt"]].append({"at": iso(event.at), "text": note["text"], "data": note["data"]})
    stored = [each for each in checkpoints.of_step(tx, step.id) if not is_bookkeeping(each.name)]
    for checkpoint, shown in zip(stored, _records(tx, show, step, stored, how), strict=True):
        records[max(checkpoint.attempt, 1)].append(shown)
    return [
        {
            "number": row.number,
            "outcome": row.outcome,
            "worker": row.worker,
            "fencingToken": row.token,
            "stage": row.stage,
            "input": given | rendered_with(tx, show, graph.steps[step.position], step, row.number),
            "notes": notes[row.number],
            "records": records[row.number],
            "output": show(row.output, name),
            "error": show.report(row.error, name),
            "startedAt": iso(row.started_at),
            "endedAt": iso(row.ended_at),
        }
        for row in rows
    ]


def rendered_with(tx: Tx, show: Display, spec: StepSpec, step: StepRow, attempt: int) -> Json:
    """Return an attempt's rendered `with`, if it got that far. For a `value` step, that is its output."""
    is_output = spec.use == "value" and not spec.loops and attempt == step.attempts and step.error is None
    stored = checkpoints.value(tx, step.id, arguments_checkpoint(attempt)) or (step.output if is_output else None)
    return {} if stored is None else {"with": show(stored)}


def step_input(tx: Tx, show: Display, run: RunRow, name: str) -> Json:
    """Inputs are stored once, with the run and with the steps before, and are the same for every attempt.

    `with` is as it is written. What its templates came to is kept with each attempt.
    """
    graph = graphs.load(tx, run.version)
    written = show.given(graph.steps[graph.positions[name]].args)
    own: Json = {} if written in (None, COMPUTED) else {"with": written}
    if graph.body_of and run.parent_id:
        own, (run,) = _input(show, run) | own, runs.by_ids(tx, [run.parent_id])
    graph = graphs.load(tx, run.version)
    before = steps.by_ids(tx, [step_id(run.id, earlier) for earlier in graph.predecessors[graph.positions[name]]])
    results = {row.name: show(row.output, row.name) for row in before}
    return {"input": _input(show, run), "results": results, **own}


def held_steps(tx: Tx, run: RunRow) -> list[Json]:
    """Describe what each step at a breakpoint is about to be given."""
    graph, held = graphs.load(tx, run.version), [step for step in steps.of_run(tx, run.id) if step.held]
    show = Display(tx, run.root_id)
    known = _variables(tx, show, graph, run.id)
    return [
        {"name": step.name, "with": None, **step_input(tx, show, run, step.name), "variables": known} for step in held
    ]


def events(tx: Tx, run: RunRow, *, after: int, limit: int) -> list[replies.Event]:
    show = Display(tx, run.root_id)
    return [
        {
            "seq": row.seq,
            "at": iso(row.at),
            "kind": row.kind,
            "step": row.step,
            "data": show.report(row.data, row.step) or {},
        }
        for row in journal.events_of(tx, run.id, after=after, limit=limit)
    ]
