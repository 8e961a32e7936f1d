"""Steps as they are now, put together from the three places where one can be.

A step that is queued, running, waiting or failed is a task. Any other that has moved is as its latest journal entry
left it. One that has never moved is stored nowhere, and follows from its run's graph.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from surefoot.model.graph import Graph
from surefoot.model.ids import step_id
from surefoot.model.queue_keys import QueueKey
from surefoot.model.rows import StepRow
from surefoot.model.states import Stage, StepState, TaskStatus
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, journal, tasks

_ID = re.compile(r"\w+-\d{5}", re.ASCII)
_SNAPSHOT = "s.seq, s.step_id, s.at, s.state, s.token, s.turn_at, s.details"
# The fields of a StepRow between its status and its details.
_NOT_A_TASK = (*[None] * 7, ())
_STAGE_AND_STATUS = {StepState.SUCCESS: (Stage.SUCCEEDED, TaskStatus.SUCCEEDED)}


class Blueprint(Struct, gc=False):
    """What a run's steps are before they move."""

    run_id: str
    root_id: str
    priority: int
    created_at: float
    top_flow: str
    graph: Graph

    def step(self, position: int) -> StepRow:
        run_id, root_id, priority, created_at, top_flow, graph = astuple(self)
        spec, flow = graph.steps[position], graph.name
        queue_key = graph.queue_keys[position] if top_flow == flow else QueueKey(flow, spec.queue, top_flow).text
        id = step_id(run_id, position)
        return StepRow(id, run_id, root_id, position, flow, spec.name, queue_key, priority + spec.priority, created_at)


def _blueprints(tx: Tx, run_ids: Iterable[str]) -> dict[str, Blueprint]:
    top_flow = "(SELECT flow FROM sf_runs WHERE id = r.root_id)"
    sql = f"SELECT id, root_id, priority, created_at, {top_flow}, version FROM sf_runs r WHERE id {{among}}"
    return {
        id: Blueprint(id, root_id, priority, created_at, flow, graphs.load(tx, version))
        for id, root_id, priority, created_at, flow, version in tx.often(sql, list(run_ids))
    }


def by_ids(tx: Tx, ids: list[str], known: Mapping[str, Blueprint] | None = None) -> list[StepRow]:
    """Return steps in the order of their ids. `known` has their runs' blueprints, if the caller has them all."""
    found = {step.id: step for step in tasks.by_ids(tx, ids)}
    if others := [id for id in ids if id not in found and _ID.fullmatch(id)]:
        known = known or _blueprints(tx, {id[:-6] for id in others})
        sql = f"SELECT {_SNAPSHOT} FROM sf_journal s WHERE s.state IS NOT NULL AND s.step_id {{among}}"
        found |= {step.id: step for step in _latest(tx.often(sql, others), known)}
        for id in others:
            if id not in found and (run := known.get(id[:-6])) and int(id[-5:]) < len(run.graph.steps):
                found[id] = run.step(int(id[-5:]))
    return [found[id] for id in sorted(found)]


def moved(tx: Tx, of: Mapping[str, Blueprint]) -> dict[str, StepRow]:
    """Return, by id, the steps of these runs that have moved, and so are stored."""
    run_ids, sql = list(of), f"SELECT {_SNAPSHOT} FROM {tasks.in_runs('sf_journal', 'step_id')} AND s.state IS NOT NULL"
    return {step.id: step for step in (*_latest(tx.often(sql, run_ids), of), *tasks.of_runs(tx, run_ids))}


def of_runs(tx: Tx, run_ids: list[str]) -> list[StepRow]:
    runs = _blueprints(tx, run_ids)
    stored = moved(tx, runs)
    return [
        stored.get(step_id(id, position)) or run.step(position)
        for id, run in sorted(runs.items())
        for position in range(len(run.graph.steps))
    ]


def of_run(tx: Tx, run_id: str) -> list[StepRow]:
    return of_runs(tx, [run_id])


def _latest(entries: list[Any], runs: Mapping[str, Blueprint]) -> Iterator[StepRow]:
    for _, id, at, state, token, turn_at, details in {row[1]: row for row in sorted(entries)}.values():
        step = runs[id[:-6]].step(int(id[-5:]))
        stage, status = _STAGE_AND_STATUS.get(state, (None, None))
        changed = (at, tasks.STATES[state], stage, token, turn_at, status, *_NOT_A_TASK)
        yield StepRow(*astuple(step)[:8], *changed, *journal.unpack_details(details))
