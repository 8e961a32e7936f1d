"""Writing run variables, so that steps in parallel lose no update."""

from collections.abc import Mapping

from surefoot.engine import fencing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import ErrorInfo
from surefoot.model.graph import Graph
from surefoot.model.work import Assignments, Claim
from surefoot.store.base import Tx
from surefoot.store.queries import checkpoints, variables

_SEEN = '["variable",'


def current(tx: Tx, graph: Graph, run_id: str) -> dict[str, str]:
    """By encoded name, as stored."""
    first = values.unpack(graph.variables) or {}
    return {values.encode(name): values.pack(each) for name, each in first.items()} | variables.current(tx, run_id)


def pin(txn: Transaction, claim: Claim, step_id: str, seen: Mapping[str, str | None]) -> None:
    """A record or a child run may be computed from what was read, and a later pass is given it whatever it reads."""
    fencing.locked(txn, claim)
    for name, stored in seen.items():
        if checkpoints.value(txn.sql, step_id, key := f"{_SEEN}{name}]") is None:
            checkpoints.add(txn.sql, step_id, key, claim.attempt, txn.put(claim.root_id, values.encode(stored)))


def decide(txn: Transaction, claim: Claim, assignments: Assignments) -> Mapping[str, str] | ErrorInfo:
    """What to write, given the variables as they are now. The run is locked, so they stay so until the commit."""
    tx, root_id = txn.sql, claim.root_id
    pinned = {
        record.removeprefix(_SEEN)[:-1]: values.decode(txn.load(root_id, stored))
        for record, stored in checkpoints.starting(tx, claim.step_id, _SEEN)
    }
    relied_on = {name: seen for name, seen in {**assignments.seen, **pinned}.items() if name in assignments.fixed}
    if not relied_on and not assignments.read:
        return assignments.values
    now = current(tx, claim.scope_graph, claim.scope_id)
    for name, seen in relied_on.items():
        if _content(txn, root_id, now.get(name)) != _content(txn, root_id, seen):
            return _conflict(claim, name, is_pinned=name in pinned)
    if all(now.get(name) == seen for name, seen in assignments.read.items()):
        return assignments.values
    # Read here, since the templates must not wait for another connection while this one holds the run's lock.
    texts = {name: txn.load(root_id, now[name]) or "null" for name in assignments.read if name in now}
    return assignments.evaluate_again(now | texts)


def _content(txn: Transaction, root_id: str, stored: str | None) -> str | None:
    return stored and values.split(txn.load(root_id, stored) or "")[0]


def _conflict(claim: Claim, name: str, *, is_pinned: bool) -> ErrorInfo:
    step, plain = claim.spec.name, values.decode(name)
    again = (
        "fork the run from this step, since its records or child runs hold the old value"
        if is_pinned
        else "retry the run"
    )
    return ErrorInfo(
        "VariableConflict",
        f'Step "{step}" read variable "{plain}" and set it, but another step changed it in between. Nothing was '
        f"written. To go on, {again}. To accumulate in parallel, return the amount and give the step "
        f'set={{"{plain}": "{{{{ vars.{plain} + result }}}}"}}, or give it a single_flight key.',
    )


def write(txn: Transaction, claim: Claim, texts: Mapping[str, str]) -> None:
    scope = txn.run(claim.scope_id)
    txn.log(scope, None, "variables_set", values.encode({"step": claim.spec.name, "names": list(texts)}))
    for name, text in texts.items():
        variables.add(txn.sql, scope.id, name, scope.last_event, claim.scope_step_id, txn.put(claim.root_id, text))
