"""The rescuer takes steps over from dead or silent workers, and wakes steps whose wait is over."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from surefoot.engine import limits
from surefoot.engine.tasks import finish
from surefoot.engine.tasks.claim import Claimant
from surefoot.engine.transaction import Transaction
from surefoot.model.errors import ErrorInfo
from surefoot.model.ids import split_step_id
from surefoot.model.rows import Permit, StepRow
from surefoot.model.states import WaitKind
from surefoot.model.work import AttemptOutcome
from surefoot.store.base import Tx
from surefoot.store.queries import permits, tasks, workers

# This keeps a sweep's transaction short. A sweep that reaches it is repeated at once.
BATCH = 500
# A silent worker stays listed this long, in case it is only frozen.
_FORGET_AFTER_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Findings:
    dead: list[str]  # workers that hold steps, and are known to have died
    silent: list[str]  # workers that hold steps whose lease has ended
    gone: list[str]  # workers that hold nothing, and can be forgotten
    left_by_dead: list[Permit]  # permits that code kept past its attempt, on a worker that has died since
    left_by_silent: list[Permit]
    next_timer_in: float
    in_line: dict[str, list[permits.Waiter]]  # by key, the waiters for whom a permit is free
    at_gate: list[tuple[str, str]]  # steps and roots that wait for Redis
    unbudgeted: list[tuple[str, str]]  # steps and roots that wait for a budget with no call in flight

    @property
    def need_a_write(self) -> bool:
        found = self.dead or self.silent or self.gone or self.in_line or self.at_gate or self.unbudgeted
        return bool(found or self.left_by_dead or self.left_by_silent) or self.next_timer_in <= 0


def look(
    tx: Tx, me: Claimant, is_dead: Callable[[str], bool], is_here: Callable[[str], bool] = lambda _: False
) -> Findings:
    """Find what needs rescuing, without taking a lock. `is_here` says whether a worker is on this host."""
    alive_until = {worker.id: worker.alive_until for worker in workers.known(tx)}
    holders = tasks.earliest_lease_ends(tx)
    dead = [owner for owner in holders if owner != me.id and is_dead(owner)]
    silent = [owner for owner, ends in holders.items() if ends < tx.now and owner not in dead]
    gone = [
        id
        for id, until in alive_until.items()
        if id not in (me.id, *holders) and (is_dead(id) or until < tx.now - _FORGET_AFTER_SECONDS)
    ]
    left_by_dead, left_by_silent = [], []
    for permit in (permit for permit in permits.left(tx) if permit.worker != me.id):
        id = permit.worker or ""
        # A worker that has closed has no row. Its threads last as long as its process, which only its host can see.
        if is_dead(id) or not (id in alive_until or is_here(id)):
            left_by_dead.append(permit)
            gone += [] if id in alive_until else [id]
        elif alive_until.get(id, math.inf) < tx.now:
            left_by_silent.append(permit)
    timer = min(filter(None, (tasks.next_timer(tx), permits.next_expiry(tx))), default=math.inf)
    in_line: dict[str, list[permits.Waiter]] = {}
    for key, free in permits.wanted_and_free(tx):
        if len(in_line) < BATCH and (waiters := permits.line(tx, key, me.reach, min(free, BATCH))):
            in_line[key] = waiters
    waiting = permits.waiting_for_gate(tx, BATCH), tasks.waiting_in_vain_for_budget(tx, BATCH)
    return Findings(dead, silent, gone, left_by_dead, left_by_silent, timer - tx.now, in_line, *waiting)


def sweep(txn: Transaction, findings: Findings, lease_seconds: float) -> bool:
    """Act on the findings, and return whether there may be more to do."""
    deadlines = dict.fromkeys(findings.silent, txn.now) | dict.fromkeys(findings.dead, math.inf)
    lost = [
        found
        for owner, before in deadlines.items()
        for found in tasks.leased_to(txn.sql, owner, ending_before=before, limit=BATCH)
    ]
    due, freed = tasks.timers_due(txn.sql, BATCH), findings.at_gate + findings.unbudgeted
    touched = lost + due + freed + [(each.id, each.root_id) for line in findings.in_line.values() for each in line]
    txn.lock(root_id for _, root_id in touched)
    txn.load_steps(split_step_id(id) for id, _ in touched)
    # What was seen before the lock may have moved since, so each step is judged again.
    for step in filter(None, (txn.step(id) for id, _ in lost)):
        if step.lease_until is not None and step.lease_until < deadlines.get(step.owner or "", 0):
            _take_over(txn, step, died=step.owner in findings.dead)
    for step in filter(None, (txn.step(id) for id, _ in due)):
        if step.wake_at is not None and step.wake_at <= txn.now:
            txn.wake(step)
    for step in filter(None, (txn.step(id) for id, _ in freed)):
        if step.wait_kind in (WaitKind.GATE, WaitKind.BUDGET):
            txn.wake(step)
    txn.free_left_permits(findings.left_by_dead + findings.left_by_silent)
    if findings.next_timer_in <= 0:
        permits.remove_expired(txn.sql)
    for key, line in sorted(findings.in_line.items()):
        waiters = filter(None, (txn.step(each.id) for each in line))
        limits.offer(txn, key, [step for step in waiters if step.wait_key == key], lease_seconds)
    if findings.gone:
        workers.remove(txn.sql, findings.gone)
    return max(len(lost), len(due), len(freed), len(findings.in_line)) >= BATCH


def _take_over(txn: Transaction, step: StepRow, *, died: bool) -> None:
    run = txn.run(step.run_id)
    if died:
        error = ErrorInfo("WorkerDied", f"Worker {step.owner} died while running this step.")
    else:
        error = ErrorInfo(
            "LeaseExpired", f"Worker {step.owner} stopped renewing its lease: it died, froze or was cut off."
        )
    finish.fail(txn, run, step, AttemptOutcome.CRASH, error)
