"""What a batch of test cases and the steps under it agree on.

A batch is a top-level run with one step. Each case is a child run of that step, as one round of a loop, and the
case itself is a checkpoint of that step.
"""

import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any

from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.graph import Graph
from surefoot.model.rows import RunRow
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, runs, steps

# In a case, these stand for what is different in every run.
RUN_ID, STEP_KEY = "<<run id>>", "<<idempotency key>>"
# The event that names a first cause which the run's error cannot.
CAUSE = "case.cause"

# Matches may overlap, since an id may follow other capitals and digits.
_ID = re.compile(r"(?=([0-7][0-9A-HJKMNP-TV-Z]{25})(-\d{5}(?:-\d+\b)?)?)")
_ID_TIME_CHARS = 8


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED_PRECHECK = "failed_precheck"
    FAILED_STEP = "failed_step"
    CANCELED = "canceled"
    TERMINATED = "terminated"
    DEADLOCK = "deadlock"
    WRONG_RESULT = "wrong_result"
    NOT_RUN = "not_run"


def case_checkpoint(number: int) -> str:
    return values.encode(["case", number])


def origin_of(loop_id: str | None) -> tuple[str, int]:
    """Return the id of the step that started a loop, and the loop's round."""
    step_id, _, number = (loop_id or "").split("/")
    return step_id, int(number)


def path_of_child(starter_path: str, graph: Graph, starter: str, child: RunRow) -> str:
    """Return a child run's path in its case. `graph` is the one that holds the step named `starter`."""
    spec = graph.steps[graph.positions[starter]]
    if not spec.loops:
        # A child that the step's code has started is known by its flow, and by a hash of its input.
        return starter_path if spec.child else f"{starter_path}/{child.flow}[{origin_of(child.loop_id)[1]}]"
    return f"{starter_path}[{child.item if spec.for_each is not None else origin_of(child.loop_id)[1]}]"


def path_of_step(run_path: str, graph: Graph, name: str) -> str:
    """Return a path such as `lookups[0]/query`. The body of a loop has one step, which needs no name."""
    return run_path if graph.body_of else f"{run_path}/{name}" if run_path else name


def locate(tx: Tx, run_id: str, name: str) -> tuple[RunRow, str]:
    """Return the run of the case that a step belongs to, and the step's path in it."""
    line = [run for run in reversed(runs.lineage(tx, run_id)) if run.depth >= 1 or run.id == run_id]
    path, graph = "", graphs.load(tx, line[0].version)
    for child in line[1:]:
        (starter,) = steps.by_ids(tx, [origin_of(child.loop_id)[0]])
        path = path_of_child(path_of_step(path, graph, starter.name), graph, starter.name, child)
        graph = graphs.load(tx, child.version)
    return line[0], path_of_step(path, graph, name)


def portable(tx: Tx, value: object, root_ids: Collection[str]) -> Any:
    """Replace the ids and idempotency keys of these runs, and of their children, with placeholders."""
    text, earliest = values.encode(value), min(root_ids)[:_ID_TIME_CHARS]
    seen = [found for found in _ID.finditer(text) if found[1] >= earliest]
    known = runs.by_ids(tx, list({found[1] for found in seen})) if seen else []
    ours = {run.id for run in known if run.root_id in root_ids}
    parts, at = [], 0
    for found in (found for found in seen if found[1] in ours):
        parts += [text[at : found.start()], STEP_KEY if found[2] else RUN_ID]
        at = found.end(2 if found[2] else 1)
    return values.decode("".join(parts) + text[at:])


def note_cause(txn: Transaction, case: RunRow, verdict: Verdict, details: Mapping[str, object]) -> None:
    """Log why the case is ending, unless something else has begun to end it and so is the first cause."""
    if case.ending is None:
        txn.log(case, None, CAUSE, values.encode({"verdict": verdict, **details}))
