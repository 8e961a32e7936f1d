"""A step's checkpoints: the results of what it has done, which a later attempt is given in place of doing it again."""

from surefoot.engine.fencing import locked, require_held
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.work import Claim
from surefoot.store.base import Tx
from surefoot.store.queries import checkpoints, large_values, tasks


def load(tx: Tx, claim: Claim, name: str) -> str | None:
    """Return a checkpoint's value, if any. This checks the fence, so a stale worker does not pay for a call."""
    require_held(next(iter(tasks.by_ids(tx, [claim.step_id])), None), claim)
    return large_values.get(tx, claim.root_id, checkpoints.value(tx, claim.step_id, name))


def save(txn: Transaction, claim: Claim, name: str, value: str, *, quiet: bool = False) -> str | None:
    """Store a checkpoint and return None. If the name already has one, return that earlier value instead."""
    step = locked(txn, claim)
    if (earlier := large_values.get(txn.sql, claim.root_id, checkpoints.value(txn.sql, step.id, name))) is not None:
        return earlier
    run = txn.run(step.run_id)
    if not quiet:
        txn.log(run, step, "step.recorded", values.encode({"name": label_of(name)}))
    checkpoints.add(txn.sql, step.id, name, claim.attempt, txn.put(claim.root_id, value), run.last_event)
    return None


def save_call(txn: Transaction, claim: Claim, name: str, value: str) -> None:
    """Like `save`, with no read. The step has just made this call because it found no checkpoint for it."""
    step, run = locked(txn, claim), txn.run(claim.run_id)
    txn.log(run, step, "step.recorded", values.encode({"name": label_of(name)}))
    checkpoints.add_unless_taken(txn.sql, step.id, name, claim.attempt, txn.put(claim.root_id, value), run.last_event)


def confirm(txn: Transaction, claim: Claim, name: str) -> None:
    """Write the event of a checkpoint that was committed without it."""
    step, run = locked(txn, claim), txn.run(claim.run_id)
    if checkpoints.confirm(txn.sql, step.id, name, run.last_event + 1):
        txn.log(run, step, "step.recorded", values.encode({"name": label_of(name)}))


def arguments_checkpoint(attempt: int) -> str:
    """Return the name of the checkpoint that holds an attempt's rendered `with` arguments."""
    return values.encode(["with", attempt])


def label_of(stored_name: str) -> str:
    """Return a name as people see it. Users' names are JSON strings, and the engine's are JSON arrays."""
    # A checkpoint that a fork keeps for a child run is prefixed with the path to that run.
    name = values.decode(stored_name.rpartition("/")[2] if stored_name.startswith(">") else stored_name)
    if isinstance(name, str):
        return name
    return f"{name[1]} call" if name[0] == "call" else " ".join(map(str, name[:2]))


def forget(txn: Transaction, claim: Claim, prefix: str) -> None:
    step = locked(txn, claim)
    for name, stored in checkpoints.remove_starting(txn.sql, step.id, prefix):
        checkpoints.replace(txn.sql, step.id, _aside(name), claim.attempt, stored)


def forget_one(txn: Transaction, claim: Claim, name: str) -> bool:
    """Set one checkpoint aside, so that its call is made again. Return False if there is none."""
    step = locked(txn, claim)
    if (stored := checkpoints.value(txn.sql, step.id, name)) is not None:
        checkpoints.remove(txn.sql, step.id, name)
        checkpoints.replace(txn.sql, step.id, _aside(name), claim.attempt, stored)
    return stored is not None


def replace(txn: Transaction, claim: Claim, name: str, value: str) -> None:
    checkpoints.replace(txn.sql, locked(txn, claim).id, name, claim.attempt, txn.put(claim.root_id, value))


def set_aside(txn: Transaction, claim: Claim, name: str, value: str) -> None:
    """Store a call that failed. Only people and test cases read it: no later attempt is answered from it."""
    replace(txn, claim, _aside(name), value)


def _aside(call_name: str) -> str:
    return values.encode(["unusable", *values.decode(call_name)[1:]])
