"""A write is recorded just before its COMMIT, so that a later attempt can ask whether that COMMIT happened."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from surefoot import Context, PermanentError, Throttled
from surefoot.engine import progress
from surefoot.engine.change import Change
from surefoot.model import values
from surefoot.store import history

if TYPE_CHECKING:
    from surefoot.steps.sql_session import Session

# After a crash or on another server, a transaction's number may have gone to another transaction.
_SERVER = (
    "concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),"
    " extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()))"
)
_IDENTITY = f"SELECT txid_current(), {_SERVER}"
_STATUS = f"SELECT CASE WHEN {_SERVER} = :server THEN txid_status(:number) END"
_WAIT_SECONDS = 5
_IN_DOUBT = (
    "An earlier attempt was cut off as it committed, so its writes may have been applied. Look in the database. "
    "Retrying the run makes them again."
)


class Commit:
    """One for each call, made before it is known whether the call has a reply, so that all attempts count alike."""

    def __init__(self, ctx: Context, request: dict[str, Any]) -> None:
        self._attempt = ctx._attempt
        name = values.fingerprint(values.decode(self._attempt.secrets.encode(request, "A sql request")))
        self._key = values.encode(["sql", "commit", name, self._attempt.next_number(f"sql commit {name}")])
        self._is_stored = False

    def once(self, session: "Session", dialect: str, write: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The reply of `write`, or of an earlier attempt's that is known to have been committed. It blocks."""
        attempt, claim = self._attempt, self._attempt.claim
        if claim.token > 1 and (stored := attempt.recorded(self._key)):
            self._is_stored = True
            earlier = values.decode(attempt.whole(stored, "The reply to a sql call"))
            (status,) = (earlier["transaction"] and _ask(session, _STATUS, earlier["transaction"])) or [None]
            if status == "committed":
                return dict(earlier["reply"])
            if status == "in progress":
                raise Throttled(_WAIT_SECONDS, "An earlier attempt's transaction is still open.")
            # Only someone who retries the run can decide to risk a second write.
            if status is None and earlier["reopened"] == claim.row.reopened:
                raise PermanentError(_IN_DOUBT)
        reply = write()
        identity = _ask(session, _IDENTITY, {}) if dialect == "postgresql" else None
        transaction = identity and {"number": identity[0], "server": identity[1]}
        head = values.encode({"transaction": transaction, "reopened": claim.row.reopened})[:-1] + ',"reply":'
        text = attempt.secrets.mask(head + values.encode(identity and reply, "A sql reply") + "}", len(head))

        def keep(change: Change) -> None:
            # The fence also stops a worker that has lost the step from committing.
            step = progress.locked(change, claim)
            history.replace_record(change.tx, step.id, self._key, claim.attempt, change.put(claim.root_id, text))

        # While the engine's database is away or full, the step must neither hold the user's locks nor time out.
        with contextlib.suppress(TimeoutError):
            attempt.write(keep).result(min(_WAIT_SECONDS, session.restart_clock() / 2))
        self._is_stored = True
        return reply

    async def forget(self) -> None:
        """Once the call has its own record, or its commit is known not to have happened."""

        def remove(change: Change) -> None:
            history.remove_record(change.tx, progress.locked(change, self._attempt.claim).id, self._key)

        if self._is_stored:
            await asyncio.wrap_future(self._attempt.write(remove))


def _ask(session: "Session", query: str, params: dict[str, Any]) -> list[Any] | None:
    """None from a server that speaks PostgreSQL's protocol but lacks these functions."""
    session.run("SAVEPOINT surefoot_commit")
    try:
        return list(session.run(query, params)["rows"][0])
    except PermanentError:
        session.run("ROLLBACK TO surefoot_commit")
        return None
