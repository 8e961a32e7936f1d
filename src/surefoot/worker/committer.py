"""Group commit: one thread writes whatever gathered during its previous commit, and claims in the same transaction."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, TypeVar

from surefoot.engine.core import Core
from surefoot.engine.effects import Effects
from surefoot.engine.propagation import propagate
from surefoot.engine.row_cache import RowCache
from surefoot.engine.runs.submit import Submission, Submissions, Submitted
from surefoot.engine.tasks import finish
from surefoot.engine.tasks.claim import Claimant, claim
from surefoot.engine.transaction import Transaction
from surefoot.model.errors import ErrorInfo, Stopped, StoreError
from surefoot.model.work import AttemptOutcome, Claim, Failed, HandedBack, Outcome, Succeeded
from surefoot.store.base import Tx
from surefoot.store.queries import journal, tasks
from surefoot.worker.threads import Doorbell, contained, start_thread

T = TypeVar("T")
log = logging.getLogger("surefoot")

# One transaction writes about this many rows. It must end well inside a lease, since heartbeats wait behind it.
_BATCH_ROWS = 5_000
# A `set` template may have to be evaluated again in the commit, so a second of that counts as this many rows.
_ROWS_PER_SECOND = 20_000


class Taker(Protocol):
    """The worker, as the committer sees it."""

    claimant: Claimant

    def free_slots(self, finishing: int) -> int: ...

    def offers(self) -> int: ...

    def offers_decided(self, count: int) -> None: ...

    def exchange(self, finished: list[tuple[Claim, bool]], claimed: list[Claim]) -> None: ...


@dataclass(slots=True)
class _Submit:
    submission: Submission
    answer: Future[Submitted] = field(default_factory=Future)


@dataclass(slots=True)
class _Write:
    claim: Claim
    command: Callable[[Transaction], Any]
    answer: Future[Any] = field(default_factory=Future)


@dataclass(slots=True)
class _Finish:
    claim: Claim
    outcome: Outcome


_Request = _Submit | _Write | _Finish


def _rows_of(request: _Request) -> int:
    if isinstance(request, _Submit):
        return len(request.submission.graph.steps)
    if isinstance(request, _Finish) and isinstance(request.outcome, Succeeded) and request.outcome.variables:
        return 1 + int(request.outcome.variables.seconds * _ROWS_PER_SECOND)
    return 1


@dataclass(slots=True)
class _Done:
    """What a batch's transaction did."""

    effects: Effects
    answers: list[Any]
    claimed: list[Claim]
    more: bool  # steps may be left in the queue
    claimed_at: float


class Committer:
    def __init__(self, core: Core, is_dead: Callable[[str], bool], committed: Callable[[Effects], None]) -> None:
        self._core, self._is_dead, self._committed = core, is_dead, committed
        self.taker: Taker | None = None
        self._waiting: list[_Request] = []
        self._unanswered: dict[Future[Submitted], str] = {}
        self._cache = RowCache()
        self._guard = threading.Lock()
        self._work = Doorbell()
        self._queue_may_have_work = False
        self._closed = False
        self._thread = start_thread("committer", self._serve)

    def submit(self, submission: Submission) -> Future[Submitted]:
        request = _Submit(submission)
        self._add(request)
        self._unanswered[request.answer] = submission.graph.version
        request.answer.add_done_callback(self._unanswered.pop)
        return request.answer

    def is_submitting(self, version: str) -> bool:
        return version in list(self._unanswered.values())

    def write(self, claim: Claim, command: Callable[[Transaction], T]) -> Future[T]:
        """Queue a command for the next commit. It may raise Stopped, but only before it changes anything."""
        request = _Write(claim, command)
        self._add(request)
        return request.answer

    def finish(self, claim: Claim, outcome: Outcome) -> None:
        self._add(_Finish(claim, outcome))

    def look_for_work(self) -> None:
        self._queue_may_have_work = True
        self._work.ring()

    def close(self, patience: float) -> None:
        """Write what is waiting, then stop."""
        with self._guard:
            if self._closed:
                return
            self._closed = True
        self._work.ring()
        self._thread.join(patience)

    def _add(self, request: _Request) -> None:
        if not isinstance(request, _Finish):
            # Once asked for, a write happens, even if its caller stops waiting.
            request.answer.set_running_or_notify_cancel()
        with self._guard:
            # A claim that was under way at closing is still handed back.
            if self._closed and not isinstance(request, _Finish):
                raise StoreError("The engine is closed.")
            self._waiting.append(request)
        self._work.ring()

    def _serve(self) -> None:
        while not self._closed or self._waiting:
            self._work.wait()
            contained(self._commit_or_split, self._take_batch())

    def _take_batch(self) -> list[_Request]:
        with self._guard:
            rows = count = 0
            while count < len(self._waiting) and rows < _BATCH_ROWS:
                rows += _rows_of(self._waiting[count])
                count += 1
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
            if self._waiting:
                self._work.ring()
        return batch

    def _commit_or_split(self, batch: list[_Request], *, claiming: bool = True) -> None:
        try:
            self._commit(batch, claiming)
        except Exception as error:
            if not batch:
                if not self._closed:
                    log.exception("claim.failed: it will be tried again at the next sweep")
            elif claiming:
                # The whole batch rolled back. Its requests are repeated one at a time, so only the bad one fails.
                for request in batch:
                    self._commit_or_split([request], claiming=False)
                self.look_for_work()
            else:
                self._refuse(batch[0], error)

    def _refuse(self, request: _Request, error: Exception) -> None:
        if not isinstance(request, _Finish):
            request.answer.set_exception(error)
            return
        log.error("commit.failed: the outcome of step %s was not stored: %s", request.claim.step_id, error)
        if isinstance(request.outcome, Succeeded):
            self._commit_or_split(
                [_Finish(request.claim, Failed(AttemptOutcome.ERROR, ErrorInfo.of(error)))], claiming=False
            )
        elif self.taker is not None:
            # Its lease will end unrenewed, and a sweep will take it over.
            contained(self.taker.exchange, [(request.claim, False)], [])

    def _commit(self, batch: list[_Request], claiming: bool) -> None:
        """Commit a batch, and claim steps for the free slots. This raises only if nothing was committed."""
        taker = self.taker
        finishing = sum(isinstance(request, _Finish) for request in batch)
        slots = taker.free_slots(finishing) if taker and claiming else 0
        look = bool(slots) and self._queue_may_have_work
        if look:
            self._queue_may_have_work = False
        offers = taker.offers() if taker and look else 0
        if not batch and not (
            look and taker and any(map(taker.claimant.serves, self._core.store.read(tasks.busy_queue_keys)))
        ):
            if taker and offers:
                taker.offers_decided(offers)
            return
        done = self._transact(batch, taker.claimant if taker and slots else None, slots, look)
        if done.more:
            self._queue_may_have_work = True
            if len(done.claimed) < slots:
                self._work.ring()
        if taker is not None:
            if offers:
                # The others may be for steps of a run that was locked just now. They are offered again.
                contained(taker.offers_decided, len(done.claimed))
            contained(self._exchange, taker, batch, done)
        contained(self._committed, done.effects)
        for request, answer in zip(batch, done.answers, strict=True):
            if not isinstance(request, _Finish):
                contained(_answer, request.answer, answer)

    def _transact(self, batch: list[_Request], me: Claimant | None, slots: int, look: bool) -> _Done:
        tried: list[_Done] = []

        def command(txn: Transaction) -> _Done:
            answers = self._apply(txn, batch)
            propagate(txn)
            claimed_at = time.monotonic()
            claimed, more = claim(txn, me, slots, look=look) if me else ([], bool(txn.effects.queued))
            tried[:] = [_Done(txn.effects, answers, claimed, more, claimed_at)]
            return tried[0]

        try:
            return self._core.apply(command, cache=self._cache)[0]
        except Exception:
            # An error does not prove a rollback, and applying the batch again would make two runs of one submission.
            last = [entry for each in tried for entry in each.effects.entries[-1:]]
            if not any(self._core.store.read(partial(journal.has, entry=entry)) for entry in last):
                raise
            log.exception("after_commit.failed: the commit stands, and work goes on")
            self._cache = RowCache()
            return tried[0]

    def _exchange(self, taker: Taker, batch: list[_Request], done: _Done) -> None:
        claimed = done.claimed
        if claimed and time.monotonic() - done.claimed_at > taker.claimant.lease_seconds / 2:
            claimed = self._still_ours(taker.claimant, claimed)
        finished = [(r.claim, answer) for r, answer in zip(batch, done.answers, strict=True) if isinstance(r, _Finish)]
        taker.exchange(finished, claimed)

    def _still_ours(self, me: Claimant, claimed: list[Claim]) -> list[Claim]:
        """Renew new claims and drop any that were taken over, after we were frozen or cut off at the commit."""

        def renew(tx: Tx) -> dict[str, int]:
            tasks.renew(tx, me.id, [each.step_id for each in claimed], tx.now + me.lease_seconds)
            return tasks.leases_of(tx, me.id)

        try:
            tokens = self._core.store.write(renew)
        except Exception as error:
            log.warning("claim.unconfirmed: %d steps are handed back: %s", len(claimed), error)
            for each in claimed:
                self.finish(each, HandedBack())
            return []
        return [each for each in claimed if tokens.get(each.step_id) == each.token]

    def _apply(self, txn: Transaction, batch: list[_Request]) -> list[Any]:
        txn.lock([request.claim.root_id for request in batch if not isinstance(request, _Submit)])
        if len(batch) > 1:
            finish.prepare(txn, [request.claim for request in batch if isinstance(request, _Finish)])
        submitted = [request.submission for request in batch if isinstance(request, _Submit)]
        submissions = Submissions(txn, submitted, self._is_dead) if submitted else None
        answers: list[Any] = []
        for request in batch:
            if isinstance(request, _Finish):
                answers.append(finish.finish(txn, request.claim, request.outcome))
            elif isinstance(request, _Submit):
                assert submissions is not None
                answers.append(submissions.submit(request.submission))
            else:
                try:
                    answers.append(request.command(txn))
                except Stopped as stop:
                    answers.append(stop)
        return answers


def _answer(future: Future[Any], answer: Any) -> None:
    if isinstance(answer, BaseException):
        future.set_exception(answer)
    else:
        future.set_result(answer)
