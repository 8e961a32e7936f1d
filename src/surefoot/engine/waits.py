"""Timers and signals. A step that waits starts again from the top, and finds here what it has already had."""

from collections import defaultdict

from surefoot.engine import progress
from surefoot.engine.change import Change
from surefoot.engine.control import position_of, require_unfinished
from surefoot.engine.credentials import note_given
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError, WaitTimeout
from surefoot.model.records import RunRow, StepRow
from surefoot.model.states import OPEN_STEP_STATES, StepState, WaitKind
from surefoot.model.validation import name_fault
from surefoot.model.work import Claim, Wait
from surefoot.store import signals, steps

# A wait that has timed out stays open until the next sweep, so look past up to this many of them.
_WAITERS_TRIED = 100


def _deadline(change: Change, claim: Claim, name: list[object], moment: float) -> float:
    text = values.encode(moment)
    return float(progress.record(change, claim, values.encode(name), text, quiet=True) or text)


def sleep(change: Change, claim: Claim, number: int, seconds: float, since: float | None) -> Wait | None:
    until = _deadline(change, claim, ["timer", number], (change.now if since is None else since) + seconds)
    return Wait(WaitKind.TIMER, "It is sleeping.", until=until) if until > change.now else None


def receive(change: Change, claim: Claim, name: str, number: int, timeout: float | None) -> str | Wait | WaitTimeout:
    """The signal's data, which is recorded in the transaction that consumes it."""
    key = values.encode(["signal", name, number])
    step = progress.locked(change, claim)
    if (earlier := progress.recorded(change.tx, claim, key)) is not None:
        return earlier
    # A manual retry waits anew.
    timer = ["timeout", name, number, step.reopened]
    until = None if timeout is None else _deadline(change, claim, timer, change.now + timeout)
    if (seq := signals.first_for(change.tx, step.root_id, name, step.run_id, step.id, until)) is not None:
        stored, by = signals.consume(change.tx, step.root_id, name, seq)
        data = change.load(step.root_id, stored) or "null"
        progress.record(change, claim, key, data, quiet=True)
        told = ({} if by is None else {"by": by}) | {"name": name, "data": values.decode(data)}
        change.log(change.run(step.run_id), step, "step.signaled", values.encode(told))
        return data
    if until is not None and until <= change.now:
        return WaitTimeout(f'Signal "{name}" did not come within {timeout:g} s.')
    return Wait(WaitKind.SIGNAL, f'It wants signal "{name}".', f"{step.root_id}/{name}", until)


def signal_name(wait_key: str | None) -> str:
    return (wait_key or "").partition("/")[2]


def open_wait(step: StepRow) -> str | None:
    """Tells a step's wait for a signal from its earlier and later ones: between any two, the step is claimed again."""
    return f"{step.id}:{step.token}" if step.wait_kind == WaitKind.SIGNAL else None


def has_come(change: Change, step: StepRow, wait: Wait) -> bool:
    """A signal may have been sent between the step's look and the commit of its wait."""
    name = signal_name(wait.key)
    seq = signals.first_for(change.tx, step.root_id, name, step.run_id, step.id, wait.until)
    if seq is not None:
        signals.promise(change.tx, step.root_id, name, seq, step.id)
    return seq is not None


def send(change: Change, run_id: str, name: str, data: str, step: str | None = None, wait: str | None = None) -> bool:
    """True if a step was waiting for it. Otherwise it is kept for the next that does.

    With `step`, that step's open wait takes it, or it is refused. With `wait` too, that must be the one that is open.
    """
    if fault := name_fault("A signal's name", name):
        raise InputError(fault)
    if wait is not None and step is None:
        raise InputError("A wait belongs to a step. Name that too.")
    run = change.lock_run(run_id)
    asked = None if step is None else _asking_step(change, run, step, name, wait)
    root = change.run(require_unfinished(run, "signaled").root_id)
    note_given(change, root, data)
    takers = [asked] if asked else _waiters(change, root.id, name, run.id, 1)
    taker = takers[0] if takers else None
    told = {"name": name, "data": values.decode(data), "step": taker and taker.name, "runId": run.id}
    for each in change.lineage(change.run(taker.run_id) if taker else run):
        there = {} if taker is None or taker.run_id == run.id else {"takenIn": taker.run_id}
        own = taker if taker and taker.run_id == each.id else None
        change.log(each, own, "signaled", values.encode(change.by() | told | there))
    seq = root.last_event
    signals.add(change.tx, root.id, name, seq, run.id, change.put(root.id, data), change.actor, asked is not None)
    if taker:
        signals.promise(change.tx, root.id, name, seq, taker.id)
        change.wake(taker)
    return taker is not None


def _asking_step(change: Change, run: RunRow, name: str, signal: str, wait: str | None) -> StepRow:
    (step,) = change.steps_at(run, [position_of(change.graph(run), name)])
    it = f'Step "{name}" of run {run.id}'
    if step.wait_kind == WaitKind.CHILDREN:
        raise Conflict(f"{it} waits for its child runs. Send the answer to the child run that asks.")
    if step.wait_kind != WaitKind.SIGNAL:
        why = "It has been answered already, or has not asked yet." if step.status else "Its turn has not come."
        why = why if step.state in (*OPEN_STEP_STATES, StepState.SUCCESS) else f'Its state is "{step.state}".'
        raise Conflict(f"{it} is not waiting for an answer, so nothing was sent. {why}")
    if wait not in (None, open_wait(step)):
        raise Conflict(f"{it} has been answered already, and now waits for another answer. Look at it again.")
    if (wanted := signal_name(step.wait_key)) != signal:
        raise Conflict(f'{it} waits for signal "{wanted}", not "{signal}".')
    if step.wake_at is not None and step.wake_at <= change.now:
        raise Conflict(f"{it} has stopped waiting, since its time is up.")
    return step


def pass_on_signals(change: Change, step_ids: list[str]) -> None:
    """These steps have ended. A signal that woke one of them and was never consumed goes to the next wait."""
    released: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for root_id, name, seq, run_id in signals.release(change.tx, step_ids):
        released[root_id, name, run_id].append(seq)
    for (root_id, name, run_id), seqs in released.items():
        for seq, step in zip(seqs, _waiters(change, root_id, name, run_id, len(seqs)), strict=False):
            signals.promise(change.tx, root_id, name, seq, step.id)
            change.wake(step)


def drop_answers(change: Change, root_id: str, step_ids: set[str]) -> None:
    """Those that these steps, or their child runs, were sent and never got to read."""
    for name, seq, asked_by in signals.unread_answers(change.tx, root_id):
        asker = change.step(asked_by)
        line = change.lineage(change.run(asker.run_id)) if asker else []
        if step_ids & {asked_by, *((run.loop_id or "").partition("/")[0] for run in line)}:
            signals.consume(change.tx, root_id, name, seq)


def _waiters(change: Change, root_id: str, name: str, run_id: str, count: int) -> list[StepRow]:
    """The first `count` of the steps that would take a signal which is sent to this run."""
    key, only = f"{root_id}/{name}", None if run_id == root_id else run_id
    moved = [step for step in change.changed_steps() if step.root_id == root_id]
    stored = steps.waiting_for(change.tx, WaitKind.SIGNAL, key, _WAITERS_TRIED + count + len(moved), only)
    waiters = {
        step.id: step
        for step in change.adopt(stored) + moved
        if (step.wait_kind, step.wait_key) == (WaitKind.SIGNAL, key)
        and only in (None, step.run_id)
        and (step.wake_at is None or step.wake_at > change.now)
    }
    return sorted(waiters.values(), key=lambda step: (-step.priority, step.id))[:count]
