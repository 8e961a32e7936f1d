"""Timers and signals. A step that waits starts again from the top, and finds here what it has already had."""

from collections import defaultdict

from surefoot.engine import progress
from surefoot.engine.change import Change
from surefoot.engine.control import require_unfinished
from surefoot.model import values
from surefoot.model.errors import InputError, WaitTimeout
from surefoot.model.records import StepRow
from surefoot.model.states import WaitKind
from surefoot.model.validation import name_fault
from surefoot.model.work import Claim, Wait
from surefoot.store import signals, steps

# Waiters whose time is up are passed over, and a sweep soon takes them out of the line.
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
        data = change.load(step.root_id, signals.consume(change.tx, step.root_id, name, seq)) or "null"
        progress.record(change, claim, key, data, quiet=True)
        change.log(change.run(step.run_id), step, "step.signaled", values.encode({"name": name}))
        return data
    if until is not None and until <= change.now:
        return WaitTimeout(f'Signal "{name}" did not come within {timeout:g} s.')
    return Wait(WaitKind.SIGNAL, f'It wants signal "{name}".', f"{step.root_id}/{name}", until)


def signal_name(wait_key: str | None) -> str:
    return (wait_key or "").partition("/")[2]


def has_come(change: Change, step: StepRow, wait: Wait) -> bool:
    """A signal may have been sent between the step's look and the commit of its wait."""
    name = signal_name(wait.key)
    seq = signals.first_for(change.tx, step.root_id, name, step.run_id, step.id, wait.until)
    if seq is not None:
        signals.promise(change.tx, step.root_id, name, seq, step.id)
    return seq is not None


def send(change: Change, run_id: str, name: str, data: str) -> bool:
    """True if a step was waiting for it. Otherwise it is kept for the next that does."""
    if fault := name_fault("A signal's name", name):
        raise InputError(fault)
    run = require_unfinished(change.lock_run(run_id), "signaled")
    root = change.run(run.root_id)
    change.log_action(root, "signaled", name=name, runId=run.id)
    seq = root.last_event
    signals.add(change.tx, root.id, name, seq, run.id, change.put(root.id, data))
    return bool(_deliver(change, root.id, name, run.id, [seq]))


def pass_on_signals(change: Change, step_ids: list[str]) -> None:
    """These steps have ended. A signal that woke one of them and was never consumed goes to the next wait."""
    released: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for root_id, name, seq, run_id in signals.release(change.tx, step_ids):
        released[root_id, name, run_id].append(seq)
    for (root_id, name, run_id), seqs in released.items():
        _deliver(change, root_id, name, run_id, seqs)


def _deliver(change: Change, root_id: str, name: str, run_id: str, seqs: list[int]) -> int:
    """Promise each signal to a waiting step, and wake that. Returns how many found one."""
    key, only = f"{root_id}/{name}", None if run_id == root_id else run_id
    moved = [step for step in change.changed_steps() if step.root_id == root_id]
    stored = steps.waiting_for(change.tx, WaitKind.SIGNAL, key, _WAITERS_TRIED + len(seqs) + len(moved), only)
    waiters = {
        step.id: step
        for step in change.adopt(stored) + moved
        if (step.wait_kind, step.wait_key) == (WaitKind.SIGNAL, key)
        and only in (None, step.run_id)
        and (step.wake_at is None or step.wake_at > change.now)
    }
    pairs = list(zip(seqs, sorted(waiters.values(), key=lambda step: (-step.priority, step.id)), strict=False))
    for seq, step in pairs:
        signals.promise(change.tx, root_id, name, seq, step.id)
        change.wake(step)
    return len(pairs)
