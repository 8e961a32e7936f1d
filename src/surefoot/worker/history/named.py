"""The checkpoints that a step names itself: `once` and `transact`."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

from surefoot.engine.history import checkpointing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.conversion import convert
from surefoot.model.database import Database
from surefoot.model.errors import PermanentError, StoreError, Throttled
from surefoot.model.hints import return_hint, usable
from surefoot.model.limits import MAX_KEY_BYTES
from surefoot.worker.attempt import Attempt
from surefoot.worker.history.checkpoint_names import CheckpointNames, Site
from surefoot.worker.history.setbacks import Deed
from surefoot.worker.history.suspension import Suspension
from surefoot.worker.history.trail import Trail
from surefoot.worker.pace import BLOCKING, Pace, interruptible
from surefoot.worker.stored_errors import described
from surefoot.worker.transactions import transact


class Named:
    def __init__(self, attempt: Attempt, trail: Trail, suspension: Suspension) -> None:
        self._attempt, self._claim, self._trail, self._suspension = attempt, attempt.claim, trail, suspension
        self._names = CheckpointNames(lambda: attempt.variables.written)
        self._made: set[str] = set()

    async def once(self, pace: Pace, name: str, site: Site, fn: Callable[[], Any], returns: Any) -> Any:
        attempt, trail = self._attempt, self._trail
        key, hint = await self._key(pace, name, site, fn), usable(returns or return_hint(fn))
        if stored := await self._earlier(pace, key):
            return self._revive(key, stored, hint)
        await self._suspension.catch_up(pace)
        ticket = trail.ticket
        with trail.flights.flying() as flight, interruptible(attempt.active, pace):
            async with trail.acting(pace):
                with self._names.calling(name, site, fn):
                    text = await self._compute(pace, name, key, fn, hint)

            def save(txn: Transaction) -> str:
                trail.save_inside(txn, key, flight)
                return checkpointing.save(txn, self._claim, key, text, place) or text

            with trail.lock:
                place = trail.place(key, ticket, Deed.EFFECT, own=flight)
                written = attempt.write(save)
            self._made.add(key)
            return self._revive(key, await pace.result(written), hint)

    async def _compute(self, pace: Pace, name: str, key: str, fn: Callable[[], Any], hint: Any) -> str:
        attempt = self._attempt
        try:
            if attempt.replay and attempt.replay.is_offline:
                replay = attempt.replay
                return attempt.secrets.mask(await pace.call(lambda: replay.once(attempt.secrets.scrub(name))))
            value = fn()
            if pace is not BLOCKING and inspect.isawaitable(value):
                value = await value
        except Exception as error:
            self._note_failure(key, error)
            raise
        if inspect.iscoroutine(value):
            value.close()
            raise PermanentError(f"ctx.once({name!r}) was given an async function. Use: await ctx.aonce(...)")
        return self._pack(key, value, hint)

    def _note_failure(self, key: str, error: Exception) -> None:
        """Only a test case reads this, to take the branch that the failure took. A later attempt calls again."""
        if not isinstance(error, Throttled) and not self._claim.row.undoing:
            name, stored = f'["failed",{key}]', values.encode(described(error, self._attempt.secrets.scrub))
            with contextlib.suppress(StoreError):
                self._attempt.write(lambda txn: checkpointing.replace(txn, self._claim, name, stored))

    async def transact(self, pace: Pace, name: str, site: Site, fn: Callable[[Database], Any], returns: Any) -> Any:
        attempt, trail = self._attempt, self._trail
        key, hint = await self._key(pace, name, site, fn), usable(returns or return_hint(fn))
        # After a crash, its checkpoint may still lack its event, which `transact` then writes.
        lacks_event = key in trail.stored and trail.stored[key].attempt < 0
        if not lacks_event and (stored := await self._earlier(pace, key)):
            return self._revive(key, stored, hint)
        await self._suspension.catch_up(pace)
        ticket = trail.ticket

        def encode(value: object) -> str:
            return values.join(self._pack(key, value, hint), {checkpointing.OF_TRANSACTION: True})

        def write() -> str:
            if pinning := attempt.pin_variables():
                pinning.result()  # This checkpoint bypasses the committer, so it must wait for that write.
            with self._names.calling(name, site, fn):
                return transact(attempt, key, fn, encode)

        with trail.flights.flying() as flight:
            async with trail.acting(pace, fences=False):
                stored = await pace.call(write)
            self._made.add(key)
            place = trail.place(key, ticket, Deed.EFFECT, own=flight)
            with contextlib.suppress(StoreError):
                attempt.write(lambda txn: checkpointing.put_in_order(txn, self._claim, key, place))
        return self._revive(key, stored, hint)

    async def _key(self, pace: Pace, name: str, site: Site, fn: Callable[..., Any]) -> str:
        self._attempt.require_free(f"Record {name!r}")
        if not isinstance(name, str) or len(values.encode(name).encode()) > MAX_KEY_BYTES:
            raise PermanentError(f"A record's name must be text of at most {MAX_KEY_BYTES:,} bytes, not {name!r:.60}.")
        self._names.use(name, site, fn)
        await self._suspension.begin(pace, f"Record {name!r}")
        name = self._attempt.secrets.scrub(name)
        return values.encode(["undo", name] if self._claim.row.undoing else name)

    async def _earlier(self, pace: Pace, key: str) -> str | None:
        if key in self._made:
            return await pace.call(lambda: self._attempt.checkpoint(key))
        stored = self._trail.stored.get(key)
        return stored and await self._trail.replay(pace, stored, Deed.EFFECT)

    def _describe(self, key: str) -> str:
        return f'The value of {key} in step "{self._claim.spec.name}"'

    def _pack(self, key: str, value: object, hint: Any) -> str:
        """Encode and mask a checkpoint's value. Call this just before writing it, since it pins variables."""
        attempt, text = self._attempt, values.pack(value, self._describe(key))
        if values.has_losses(text):
            convert(values.unpack(text), hint, self._describe(key))  # Fail now, not in every later attempt.
        if value is not None:
            attempt.pin_variables()
        return attempt.secrets.noting_reads(attempt.secrets.mask(text))

    def _revive(self, key: str, stored: str, hint: Any) -> Any:
        self._attempt.active.note_progress()
        return convert(self._attempt.load(stored, self._describe(key)), hint, self._describe(key))
