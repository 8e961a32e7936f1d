"""A run's children, known as people know them: by the step that made each."""

import heapq
from collections.abc import Sequence

from surefoot.model.rows import RunRow
from surefoot.model.states import RunState
from surefoot.store.base import Tx
from surefoot.store.queries import runs, steps


def parent_steps(tx: Tx, children: Sequence[RunRow]) -> dict[str, str]:
    """The step's name, by the child's id. A replaced child that was stored without its step is left out."""
    step_ids = {child.id: child.loop_id.partition("/")[0] for child in children if child.loop_id}
    names = {step.id: step.name for step in steps.by_ids(tx, sorted(set(step_ids.values())))} if step_ids else {}
    return {child: names[step] for child, step in step_ids.items()}


def search(tx: Tx, top: RunRow, text: str, state: RunState | None, *, after: str, limit: int) -> list[RunRow]:
    """At any depth below `top`, those that have every word of `text`."""
    within, below = {top.id}, []
    for run in runs.descendants(tx, top.root_id):
        if run.parent_id in within:
            within.add(run.id)
            if run.id > after and state in (None, run.state):
                below.append(run)
    made_by, words = parent_steps(tx, below), text.casefold().split()

    def matches(run: RunRow) -> bool:
        known = f"{run.id} {run.flow} {run.state} {made_by.get(run.id, '')}".casefold()
        return all(word in known or word == f"#{run.item}" for word in words)

    return heapq.nsmallest(limit, filter(matches, below), key=lambda run: run.id)
