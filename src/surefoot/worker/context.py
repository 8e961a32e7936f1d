"""The `Context` that a step is given: its run's values, and its checkpoints, waits and transactions."""

import asyncio
import datetime
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from surefoot.engine import fencing
from surefoot.engine.history import checkpointing, signals, timers
from surefoot.model import ids, tags, values
from surefoot.model.conversion import convert
from surefoot.model.database import Database
from surefoot.model.errors import PermanentError
from surefoot.model.hints import return_hint, usable
from surefoot.model.limits import MAX_KEY_BYTES
from surefoot.model.usage import Usage
from surefoot.model.validation import is_seconds, name_fault, stage_fault
from surefoot.worker.attempt import Attempt
from surefoot.worker.calls import Bill, Calls
from surefoot.worker.checkpoint_names import CheckpointNames, Site, call_site
from surefoot.worker.transactions import read, transact

if TYPE_CHECKING:
    from surefoot.model.settings import Settings

T = TypeVar("T")
Duration = float | datetime.timedelta


class Context:
    """A step's link to its run. Declare a parameter of this type to receive it."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._claim, self._calls = attempt, attempt.claim, Calls(attempt)
        self._threads, self._names = attempt.services.threads, CheckpointNames(lambda: attempt.variables.written)
        # cached_property will not do: in Python 3.11 it holds one lock for all instances, here across a read.
        self._input: dict[str, Any] | None = None
        self._results: dict[str, Any] | None = None

    @property
    def run_id(self) -> str:
        """The id of the step's run. In the item of a loop, that is the item's own child run."""
        return self._claim.run_id

    @property
    def step(self) -> str:
        """The step's name in its flow."""
        return self._claim.spec.name

    @property
    def attempt(self) -> int:
        """The number of this attempt, from 1. A wait or a worker's shutdown does not raise it."""
        return self._claim.attempt

    @property
    def idempotency_key(self) -> str:
        """The same in every attempt of this step, until it is undone. Send it with outside calls that accept one."""
        return ids.idempotency_key(self._claim.row)

    @property
    def scheduled_for(self) -> datetime.datetime | None:
        """The tick that started this run, if a schedule did. A fork keeps its original's."""
        if (replay := self._attempt.replay) and (tick := replay.case.get("scheduledFor")):
            return datetime.datetime.fromisoformat(tick)
        return self._claim.scheduled_for

    @property
    def settings(self) -> "Settings":
        """The settings of the worker that runs the step."""
        return self._attempt.services.settings

    @property
    def input(self) -> dict[str, Any]:
        """The run's input, as plain JSON."""
        if self._input is None:
            self._input = tags.untagged(self._peek().input())
        return self._input

    @property
    def results(self) -> dict[str, Any]:
        """The outputs of the step's direct predecessors, as plain JSON."""
        if self._results is None:
            self._results = {name: tags.untagged(self._peek().output_of(name)) for name in self._claim.results}
        return self._results

    @property
    def errors(self) -> dict[str, Any]:
        """The errors of direct predecessors whose failure was caught, or gave way to a default."""
        return {name: self._peek().error_of(name) for name in self._claim.errors}

    @property
    def vars(self) -> dict[str, Any]:
        """A copy of the run's variables, with what this step has set."""
        return self._peek().variables.snapshot()

    def set_var(self, name: str, value: object) -> None:
        """It is written with the step's output, so not at all if the step fails.

        The run fails if the step has read this variable and another step has changed it since.
        """
        self._attempt.variables.set(name, value)

    def secret(self, name: str) -> str:
        """The value of SUREFOOT_SECRET_<NAME>. It is masked in whatever this step stores."""
        return self._attempt.secret(name)

    def stage(self, name: str) -> None:
        """Name the part of its work that the step has reached. `why` and the console show it, also after a failure."""
        self._require(stage_fault(name))
        name = self._attempt.secrets.scrub(name)
        self._attempt.report(lambda txn: fencing.set_stage(txn, self._claim, name))

    def note(self, text: str, /, **data: object) -> None:
        """Store a line of text, and any JSON `data`, with this attempt. A note also counts as progress."""
        what = f'A note of step "{self.step}"'
        text, data = values.decode(self._attempt.secrets.encode([text, data], what))
        note = values.encode({"attempt": self.attempt, "text": text, "data": data}, what)
        self._attempt.report(lambda txn: fencing.add_event(txn, self._claim, "step.note", note))

    def stream(self, text: str) -> None:
        """Pass a piece of growing text to whoever watches the run. It counts as progress."""
        self._calls.stream(text)

    def once(self, name: str, fn: Callable[[], T], *, returns: Any = None) -> Any:
        """Call `fn` and checkpoint its value. If the name already has a checkpoint, return that instead.

        The value is read back from the checkpoint even the first time, as the type `returns` or `fn`'s return hint.
        In a loop, give each call its own name. The same name with the same bound values gives the first value again,
        and with other values it fails the step.
        """
        site = call_site()
        key, hint = self._key(name, site, fn), usable(returns or return_hint(fn))
        stored = self._attempt.checkpoint(key)
        if stored is None:
            with self._names.calling(name, site, fn):
                value = fn()
            if inspect.iscoroutine(value):
                value.close()
                raise PermanentError(f"ctx.once({name!r}) was given an async function. Use: await ctx.aonce(...)")
            stored = self._save(key, value, hint).result()
        return self._revive(key, stored, hint)

    async def aonce(self, name: str, fn: Callable[[], Awaitable[T] | T], *, returns: Any = None) -> Any:
        """Like `once`, for an async step. `fn` may be async."""
        site = call_site()
        key, hint = self._key(name, site, fn), usable(returns or return_hint(fn))
        async with self._calls.in_flight():
            stored = await self._threads.call(lambda: self._attempt.checkpoint(key))
            if stored is None:
                with self._names.calling(name, site, fn):
                    value = await given if inspect.isawaitable(given := fn()) else given
                stored = await asyncio.wrap_future(self._save(key, value, hint))
        return self._revive(key, stored, hint)

    async def acall(self, kind: str, request: object, fn: Callable[[Bill], Any], *, worst: Usage | None = None) -> Any:
        """Make an outside call once, and return its JSON reply. A later attempt gets the reply that was stored.

        The call is known by `kind` and the JSON `request`. `fn(bill)` makes it, and passes what it cost to `bill`.
        With `worst`, that usage is first reserved against the run's budget, and the step waits if there is no room.
        """
        return await self._calls.call(kind, request, fn, worst)

    async def aforget(self, kind: str, request: object, *, reply: object = ...) -> None:
        """Drop this stored reply to the request, or all of them if none is given, so that it is asked anew."""
        await (self._calls.forget(kind, request) if reply is ... else self._calls.forget_reply(kind, request, reply))

    def transact(self, name: str, fn: Callable[[Database], T], *, returns: Any = None) -> Any:
        """Call `fn(db)` in a transaction on the engine's database, so that its writes happen exactly once.

        They commit together with a checkpoint of `fn`'s value under `name`, which later attempts get as in `once`.
        `fn` may be called again if the transaction is rolled back, so it must have no other effect.
        """
        return self._transact(name, call_site(), fn, returns)

    async def atransact(self, name: str, fn: Callable[[Database], T], *, returns: Any = None) -> Any:
        """Like `transact`, for an async step. `fn` itself is not async."""
        site = call_site()
        return await self._threads.call(lambda: self._transact(name, site, fn, returns))

    def _transact(self, name: str, site: Site, fn: Callable[[Database], T], returns: Any) -> Any:
        key, hint = self._key(name, site, fn), usable(returns or return_hint(fn))
        if pinning := self._attempt.pin_variables():
            pinning.result()  # This checkpoint bypasses the committer, so it must wait for that write.
        with self._names.calling(name, site, fn):
            stored = transact(self._attempt, key, fn, lambda value: self._pack(key, value, hint))
        return self._revive(key, stored, hint)

    def read(self, fn: Callable[[Database], T]) -> T:
        """Call `fn(db)` on a read-only snapshot of the engine's database. Its value is not checkpointed."""
        self._attempt.require_free("ctx.read")
        return read(self._attempt, fn)

    async def aread(self, fn: Callable[[Database], T]) -> T:
        """Like `read`, for an async step. `fn` itself is not async."""
        return await self._threads.call(lambda: self.read(fn))

    def sleep(self, until: Duration | datetime.datetime) -> None:
        """Wait for so many seconds, for a timedelta, or until a datetime that has a time zone.

        The step holds no worker meanwhile. It is then called again from the top, and this call returns at once.
        """
        self._attempt.granted(self._sleep(until).result())

    async def asleep(self, until: Duration | datetime.datetime) -> None:
        """Like `sleep`, for an async step."""
        self._attempt.granted(await asyncio.wrap_future(self._sleep(until)))

    def wait_for(self, signal: str, timeout: Duration | None = None) -> Any:
        """Wait as `sleep` does for the signal with this name, and return its data.

        Raises WaitTimeout if `timeout`, in seconds or as a timedelta, passes first.
        """
        return tags.untagged(self._data(signal, self._receive(signal, timeout).result()))

    async def await_for(self, signal: str, timeout: Duration | None = None) -> Any:
        """Like `wait_for`, for an async step."""
        return tags.untagged(await self._await_tagged(signal, timeout))

    async def _await_tagged(self, signal: str, timeout: Duration | None) -> Any:
        """Like `await_for`, but keep the types that the signal was sent with, as the `wait` kind does."""
        return self._data(signal, await asyncio.wrap_future(self._receive(signal, timeout)))

    def block_on(self, work: Coroutine[Any, Any, T]) -> T:
        """Run async code from a sync step. Unlike the step itself, it is canceled when the step is stopped."""
        if asyncio._get_running_loop() is not None:
            work.close()
            raise PermanentError(f'Step "{self.step}" is async, so it must await this call and not block on it.')

        async def interruptibly() -> T:
            with self._attempt.active.interruptible():
                return await work

        return asyncio.run(interruptibly())

    def _sleep(self, until: Duration | datetime.datetime) -> Future[Any]:
        self._attempt.require_free("A sleep")
        number = self._attempt.next_number("timer")
        if not isinstance(until, datetime.datetime):
            seconds, since = self._seconds("a sleep", until), None
        elif until.tzinfo is None:
            raise PermanentError(f'Step "{self.step}": {until} has no time zone, so each worker could read it its way.')
        else:
            seconds, since = 0.0, until.timestamp()
        if self._attempt.is_offline:
            seconds, since = 0.0, None
        return self._attempt.write(lambda txn: timers.sleep(txn, self._claim, number, seconds, since))

    def _receive(self, signal: str, timeout: Duration | None) -> Future[Any]:
        self._attempt.require_free("A signal")
        what = "a signal's name"
        self._require(name_fault(what, signal) or self._attempt.secrets.name_fault(what, signal))
        number = self._attempt.next_number(f"signal {signal}")
        seconds = None if timeout is None else self._seconds("a timeout", timeout)
        if (replay := self._attempt.replay) and (answer := replay.signal(signal, number, seconds)):
            return answer
        return self._attempt.write(lambda txn: signals.receive(txn, self._claim, signal, number, seconds))

    def _data(self, signal: str, answer: Any) -> Any:
        return self._attempt.load(self._attempt.granted(answer), f'Signal "{signal}"')

    def _seconds(self, what: str, given: Duration) -> float:
        seconds = given.total_seconds() if isinstance(given, datetime.timedelta) else given
        self._require(None if is_seconds(seconds) else f"{what} must be from 0 seconds to a year, not {given!r:.60}.")
        return seconds

    def _require(self, fault: str | None) -> None:
        if fault:
            raise PermanentError(f'Step "{self.step}": {fault}')

    def _peek(self) -> Attempt:
        self._attempt.read_its_run = True
        return self._attempt

    def _key(self, name: str, site: Site, fn: Callable[..., Any]) -> str:
        self._attempt.require_free(f"Record {name!r}")
        if not isinstance(name, str) or len(values.encode(name).encode()) > MAX_KEY_BYTES:
            raise PermanentError(f"A record's name must be text of at most {MAX_KEY_BYTES:,} bytes, not {name!r:.60}.")
        self._names.use(name, site, fn)
        name = self._attempt.secrets.scrub(name)
        return values.encode(["undo", name] if self._claim.row.undoing else name)

    def _describe(self, key: str) -> str:
        return f'The value of {key} in step "{self.step}"'

    def _pack(self, key: str, value: object, hint: Any) -> str:
        """Encode and mask a checkpoint's value. Call this just before writing it, since it pins variables."""
        attempt, text = self._attempt, values.pack(value, self._describe(key))
        if values.has_losses(text):
            convert(values.unpack(text), hint, self._describe(key))  # Fail now, not in every later attempt.
        if value is not None:
            self._attempt.pin_variables()
        return attempt.secrets.noting_reads(attempt.secrets.mask(text))

    def _save(self, key: str, value: object, hint: Any) -> Future[str]:
        text = self._pack(key, value, hint)
        return self._attempt.write(lambda txn: checkpointing.save(txn, self._claim, key, text) or text)

    def _revive(self, key: str, stored: str, hint: Any) -> Any:
        self._attempt.active.note_progress()
        return convert(self._attempt.load(stored, self._describe(key)), hint, self._describe(key))
