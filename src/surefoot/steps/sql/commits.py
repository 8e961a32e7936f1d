"""Keeps a `sql` step from writing twice: a record is stored before each commit, and a later attempt checks it."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import TYPE_CHECKING, Any

from surefoot import Context, PermanentError, Throttled
from surefoot.model import values
from surefoot.steps.sql import writes
from surefoot.steps.sql.address import Address
from surefoot.steps.sql.text import Statement
from surefoot.worker import kind_support

if TYPE_CHECKING:
    from surefoot.steps.sql.session import Session

Reply = dict[str, Any]

# How long the user's locks are held while the engine's database takes the record.
_RECORD_SECONDS = 5.0
_OPEN_TRANSACTION_SECONDS = 5


class RecordLate(Exception):
    """The record was not stored in time. Raising this rolls back the user's transaction before any of it lasts."""


class Commit:
    """Guards one call's commit. Make it even for a call that is replayed, so that all attempts number calls alike."""

    def __init__(self, ctx: Context, request: dict[str, Any]) -> None:
        self._attempt = kind_support.attempt_of(ctx)
        name = values.fingerprint(values.decode(self._attempt.secrets.encode(request, "A sql request")))
        self._key = values.encode(["sql", "commit", name, self._attempt.next_number(f"sql commit {name}")])
        self._is_stored = False
        self._patience = _RECORD_SECONDS

    async def earlier_reply(self, address: Address, timeout: float) -> Reply | None:
        """The reply of an earlier attempt that committed, or None if none did. Raise if that cannot be known."""
        from surefoot.steps.sql.session import in_transaction

        attempt = self._attempt
        stored = await attempt.services.threads.call(lambda: attempt.checkpoint(self._key))
        if not stored:
            return None
        self._is_stored = True
        earlier, status = values.decode(attempt.whole(stored, "The reply to a sql call")), None
        if transaction := earlier["transaction"]:
            status = await in_transaction(
                address, lambda session: writes.status_of(session, transaction), timeout=timeout, read_only=True
            )
        if status == "committed":
            return dict(earlier["reply"])
        if status == "in progress":
            raise Throttled(_OPEN_TRANSACTION_SECONDS, "An earlier attempt's transaction is still open.")
        if status is None and not await self._is_risk_accepted(earlier["reported"]):
            await asyncio.wrap_future(self._store(earlier["cause"], reported=attempt.claim.row.attempts_forgiven))
            raise PermanentError(
                f"An earlier attempt {earlier['cause']}, so its writes may have been applied. Look in the database. "
                "Retrying the run makes them again."
            )
        await self.forget()
        return None

    async def _is_risk_accepted(self, reported: int | None) -> bool:
        """Whether a person saw that this commit is in doubt and then retried the run, accepting a second write."""
        # This count moves at each retry, and also when an undo is begun again.
        if reported in (None, self._attempt.claim.row.attempts_forgiven):
            return False
        return await kind_support.was_retried_for(self._attempt)

    def run(
        self, session: "Session", statements: Sequence[Statement], run_one: Callable[[Statement], Reply]
    ) -> list[Reply]:
        """Runs the statements, and stores the record before the first thing that cannot be rolled back. It blocks."""
        results = []
        for statement, lasting in writes.with_lasting_causes(session, statements):
            if lasting and not self._is_stored:
                self._require(session, self._store(f"stopped after it began what MySQL may not roll back ({lasting})"))
            results.append(run_one(statement))
        if not self._is_stored and writes.has_written(session, statements):
            transaction = writes.transaction_of(session)
            reply = reply_of(results) if transaction else None
            self._require(session, self._store("was cut off as it committed", transaction=transaction, reply=reply))
        return results

    def _store(
        self, cause: str, *, transaction: list[Any] | None = None, reply: object = None, reported: int | None = None
    ) -> futures.Future[None]:
        head = values.encode({"cause": cause, "transaction": transaction, "reported": reported})[:-1] + ',"reply":'
        text = self._attempt.secrets.mask(head + values.encode(reply, "A sql reply") + "}", len(head))

        self._is_stored = True
        # The write is fenced, which also stops a worker that has lost the step from committing.
        return kind_support.replace_checkpoint(self._attempt, self._key, text)

    def _require(self, session: "Session", storing: futures.Future[None]) -> None:
        session.pause_clock()
        if not futures.wait([storing], self._patience).done:
            # The wait is doubled each time, or nothing would ever commit beside an engine's database that is this slow.
            self._patience *= 2
            raise RecordLate
        storing.result()
        session.restart_clock()

    async def forget(self) -> None:
        """Remove the record, once the call has its own or its writes are known to have been rolled back.

        The engine's writes are made in order, so this also waits for a late record and removes it.
        """
        if self._is_stored:
            await asyncio.wrap_future(kind_support.remove_checkpoint(self._attempt, self._key))
            self._is_stored = False


def reply_of(results: list[Reply]) -> Reply:
    *earlier, last = results
    return last | {"earlier": earlier}
