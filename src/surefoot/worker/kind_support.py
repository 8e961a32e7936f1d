"""What the built-in step kinds need of their attempt, beyond the public `Context`."""

import asyncio
from concurrent.futures import Future
from typing import Any

from surefoot.engine import fencing
from surefoot.engine.history import checkpointing
from surefoot.engine.runs import retry
from surefoot.store.queries import checkpoints
from surefoot.worker.attempt import Attempt
from surefoot.worker.context import Context


def attempt_of(ctx: Context) -> Attempt:
    return ctx._attempt


async def await_tagged(ctx: Context, signal: str, timeout: float | None) -> Any:
    """Like `ctx.await_for`, but the data keeps the types that it was sent with."""
    return await ctx._await_tagged(signal, timeout)


async def hide_credentials(ctx: Context, message: object, unrecorded: object = None) -> None:
    """Mask the credentials in an HTTP message wherever the run is shown.

    `unrecorded` is stored nowhere else, so it is left out if it may come from a secret.
    """
    attempt = ctx._attempt
    both = [message, None if attempt.secrets.has_read_any else unrecorded]
    if written := await attempt.services.threads.call(lambda: attempt.note_credentials(both)):
        await asyncio.wrap_future(written)


def replace_checkpoint(attempt: Attempt, key: str, text: str) -> Future[None]:
    """Overwrite a checkpoint. The write is fenced, so it fails for a worker that has lost the step."""
    return attempt.write(lambda txn: checkpointing.replace(txn, attempt.claim, key, text))


def remove_checkpoint(attempt: Attempt, key: str) -> Future[None]:
    return attempt.write(lambda txn: checkpoints.remove(txn.sql, fencing.locked(txn, attempt.claim).id, key))


async def was_retried_for(attempt: Attempt) -> bool:
    """Whether the error that the top-level run was last retried from came from this step."""
    return await attempt.aread(lambda tx: retry.was_retried_for(tx, attempt.claim))
