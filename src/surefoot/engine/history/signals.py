"""Signals. A step that waits for one starts again from the top, and finds those it has had among its checkpoints."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from surefoot.engine.history.timers import deadline
from surefoot.engine.lifecycle.creation import note_credentials
from surefoot.engine.lifecycle.preconditions import position_of, require_unfinished
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import OPEN_STEP_STATES, StepState, WaitKind
from surefoot.model.validation import name_fault
from surefoot.model.work import Claim, Wait
from surefoot.store.queries import signals, tasks

# A wait that has timed out stays open until the next sweep, so look past up to this many of them.
_WAITERS_TRIED = 100


@dataclass(frozen=True, slots=True)
class Signal:
    name: str
    number: int
    timeout: float | None = None

    @property
    def endings(self) -> tuple[str, ...]:
        return values.encode(["signal", self.name, self.number]), values.encode(["timed out", self.name, self.number])

    def poll(self, txn: Transaction, claim: Claim) -> Wait | float:
        found, until = self._look(txn, claim)
        if found is not None:
            return found.at
        if until is not None and until <= txn.now:
            return until
        return Wait(WaitKind.SIGNAL, f'It wants signal "{self.name}".', f"{claim.root_id}/{self.name}", until)

    def take(self, txn: Transaction, claim: Claim) -> tuple[str, str]:
        if (found := self._look(txn, claim)[0]) is None:
            return self.endings[1], "null"
        stored, by = signals.consume(txn.sql, claim.root_id, self.name, found.seq)
        data = txn.load(claim.root_id, stored) or "null"
        told = ({} if by is None else {"by": by}) | {"name": self.name, "data": values.decode(data)}
        txn.log(txn.run(claim.run_id), txn.step(claim.step_id), "step.signaled", values.encode(told))
        return self.endings[0], data

    def _look(self, txn: Transaction, claim: Claim) -> tuple[signals.Sent | None, float | None]:
        # The name includes `reopened`, so that a manual retry gets a new deadline.
        timer = ["timeout", self.name, self.number, claim.row.reopened]
        until = None if self.timeout is None else deadline(txn, claim, timer, txn.now + self.timeout)
        return signals.first_for(txn.sql, claim.root_id, self.name, claim.run_id, claim.step_id, until), until


def _name_in(wait_key: str | None) -> str:
    return (wait_key or "").partition("/")[2]


def shared_key(waits: Sequence[Wait]) -> str:
    """The key of a wait for any of these. If they want different signals, it has no name."""
    first, *others = dict.fromkeys(wait.key or "" for wait in waits if wait.kind is WaitKind.SIGNAL)
    return first.partition("/")[0] + "/" if others else first


def wanted_signals(step: StepRow) -> list[str]:
    waits = step.waits or [(step.wait_kind or "", step.wait_key)]
    return [_name_in(key) for kind, key in waits if kind == WaitKind.SIGNAL]


def open_wait(step: StepRow) -> str | None:
    """Return an id for the step's current wait. The token makes it unique, since each wait has its own claim."""
    return f"{step.id}:{step.token}" if step.wait_kind == WaitKind.SIGNAL else None


def has_come(txn: Transaction, step: StepRow, wait: Wait) -> bool:
    """Whether the signal was sent between the step's check for it and the commit of its wait."""
    name = _name_in(wait.key)
    if found := signals.first_for(txn.sql, step.root_id, name, step.run_id, step.id, wait.until):
        signals.promise(txn.sql, step.root_id, name, found.seq, step.id)
    return found is not None


def send(txn: Transaction, run_id: str, name: str, data: str, step: str | None = None, wait: str | None = None) -> bool:
    """Send a signal, and return whether a step was waiting for it. If none was, it is kept for the next.

    With `step`, that step's open wait takes it, or it is refused. With `wait` too, that must be the one that is open.
    """
    if fault := name_fault("A signal's name", name):
        raise InputError(fault)
    if wait is not None and step is None:
        raise InputError("A wait belongs to a step. Name that too.")
    run = txn.lock_run(run_id)
    asked = None if step is None else _asking_step(txn, run, step, name, wait)
    root = txn.run(require_unfinished(run, "signaled").root_id)
    note_credentials(txn, root, data)
    takers = [asked] if asked else _waiters(txn, root.id, name, run.id, 1)
    taker = takers[0] if takers else None
    told = {"name": name, "data": values.decode(data), "step": taker and taker.name, "runId": run.id}
    for each in txn.lineage(txn.run(taker.run_id) if taker else run):
        there = {} if taker is None or taker.run_id == run.id else {"takenIn": taker.run_id}
        own = taker if taker and taker.run_id == each.id else None
        txn.log(each, own, "signaled", values.encode(txn.by() | told | there))
    seq = root.last_event
    signals.add(txn.sql, root.id, name, seq, run.id, txn.put(root.id, data), txn.actor, asked is not None)
    if taker:
        signals.promise(txn.sql, root.id, name, seq, taker.id)
        txn.wake(taker)
    return taker is not None


def _asking_step(txn: Transaction, run: RunRow, name: str, signal: str, wait: str | None) -> StepRow:
    (step,) = txn.steps_at(run, [position_of(txn.graph(run), name)])
    it = f'Step "{name}" of run {run.id}'
    if step.wait_kind == WaitKind.CHILDREN:
        raise Conflict(f"{it} waits for its child runs. Send the answer to the child run that asks.")
    if step.wait_kind == WaitKind.APPROVAL:
        refusal = Conflict(f"{it} waits for approval {step.wait_key}, which a signal cannot give.")
        raise refusal.with_command(f"Run: surefoot approve {step.wait_key}")
    if step.wait_kind != WaitKind.SIGNAL:
        why = "It has been answered already, or has not asked yet." if step.status else "Its turn has not come."
        why = why if step.state in (*OPEN_STEP_STATES, StepState.SUCCESS) else f'Its state is "{step.state}".'
        raise Conflict(f"{it} is not waiting for an answer, so nothing was sent. {why}")
    if wait not in (None, open_wait(step)):
        raise Conflict(f"{it} has been answered already, and now waits for another answer. Look at it again.")
    if signal not in (wanted := wanted_signals(step)):
        listed = '" or "'.join(wanted)
        raise Conflict(f'{it} waits for signal "{listed}", not "{signal}".')
    if step.wake_at is not None and step.wake_at <= txn.now:
        raise Conflict(f"{it} has stopped waiting, since its time is up.")
    return step


def pass_on_signals(txn: Transaction, step_ids: list[str]) -> None:
    """Hand each signal that woke one of these ended steps, and was never consumed, to the next waiter."""
    released: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for root_id, name, seq, run_id in signals.release(txn.sql, step_ids):
        released[root_id, name, run_id].append(seq)
    for (root_id, name, run_id), seqs in released.items():
        for seq, step in zip(seqs, _waiters(txn, root_id, name, run_id, len(seqs)), strict=False):
            signals.promise(txn.sql, root_id, name, seq, step.id)
            txn.wake(step)


def drop_answers(txn: Transaction, root_id: str, step_ids: set[str]) -> None:
    """Drop the signals that these steps, or their child runs, were sent and never got to read."""
    for name, seq, asked_by in signals.unread_answers(txn.sql, root_id):
        asker = txn.step(asked_by)
        line = txn.lineage(txn.run(asker.run_id)) if asker else []
        if step_ids & {asked_by, *((run.loop_id or "").partition("/")[0] for run in line)}:
            signals.consume(txn.sql, root_id, name, seq)


def _waiters(txn: Transaction, root_id: str, name: str, run_id: str, count: int) -> list[StepRow]:
    """Return the first `count` steps that would take a signal sent to this run."""
    only = None if run_id == root_id else run_id
    moved = [step for step in txn.changed_steps() if step.root_id == root_id]
    enough = _WAITERS_TRIED + count + len(moved)
    stored = tasks.waiting_for(txn.sql, WaitKind.SIGNAL, f"{root_id}/{name}", enough, only)
    stored += _waiting_for_several(txn, root_id, name, only, enough)
    waiters = {
        step.id: step
        for step in txn.adopt(stored) + moved
        if name in wanted_signals(step)
        and only in (None, step.run_id)
        and (step.wake_at is None or step.wake_at > txn.now)
    }
    return sorted(waiters.values(), key=lambda step: (-step.priority, step.id))[:count]


def _waiting_for_several(txn: Transaction, root_id: str, name: str, run_id: str | None, enough: int) -> list[StepRow]:
    """Such steps share one key, so this reads further until it has enough that want this signal."""
    limit = enough
    while True:
        found = tasks.waiting_for(txn.sql, WaitKind.SIGNAL, f"{root_id}/", limit, run_id)
        wanting = [step for step in found if name in wanted_signals(step)]
        if len(wanting) >= enough or len(found) < limit:
            return wanting
        limit *= 8
