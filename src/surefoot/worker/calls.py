"""Calls to the outside. Each reply is checkpointed, and a call that costs money is reserved first and settled after."""

import asyncio
import bisect
import contextlib
import contextvars
import dataclasses
import inspect
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from surefoot.engine import budgets, fencing
from surefoot.engine.history import checkpointing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import PermanentError, Stopped, StoreError, Throttled, UnstorableValue
from surefoot.model.masks import unfinished_word
from surefoot.model.rows import SpendRow
from surefoot.model.usage import Usage
from surefoot.model.validation import name_fault
from surefoot.model.work import Suspended
from surefoot.store.queries import checkpoints, conversations
from surefoot.store.queries.conversations import Message
from surefoot.worker.attempt import Attempt
from surefoot.worker.replay.recordings import described

Bill = Callable[[Usage | None], None]

# Each batch of tokens is a commit. This often still reads as a stream.
_TOKENS_EVERY_SECONDS = 0.25
_LANDING_POLL_SECONDS = 0.01

# This is set inside another checkpointed call, which cannot finish until the inner one has unwound.
_enclosed = contextvars.ContextVar("surefoot_enclosed", default=False)


class Calls:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._in_flight: list[None] = []  # a list, since several threads may call
        self._closed = False
        # This holds, by request, the numbers of forgotten replies. The next such requests reuse those numbers.
        self._vacant: dict[str, list[int]] = {}
        self._earlier: set[str] | None = None
        self._last_call = ""
        self._stored_messages: set[str] = set()
        self._tokens: list[str] = []
        self._tokens_sent_at = 0.0

    @contextlib.asynccontextmanager
    async def in_flight(self) -> AsyncIterator[None]:
        """Keep the attempt from ending, unless it is stopped, while an answer is being paid for."""
        if self._closed and not _enclosed.get():
            raise Stopped("The attempt is ending.")
        self._in_flight.append(None)
        outer = _enclosed.set(True)
        try:
            with self._attempt.active.interruptible():
                yield
        finally:
            _enclosed.reset(outer)
            self._in_flight.pop()

    async def land(self, *, close: bool = False) -> None:
        self._closed |= close
        while self._in_flight:
            await asyncio.sleep(_LANDING_POLL_SECONDS)

    def _identify(self, kind: str, request: object) -> tuple[str, Any]:
        plain = values.decode(self._attempt.secrets.encode(request, f"A {kind} request"))
        return values.encode(["call", kind, values.fingerprint(plain)])[:-1] + ",", plain

    async def call(self, kind: str, request: object, fn: Callable[[Bill], Any], worst: Usage | None) -> Any:
        attempt = self._attempt
        attempt.require_free(f"A {kind} call")
        if problem := name_fault("A call's kind", kind):
            raise PermanentError(problem)
        prefix, plain = self._identify(kind, request)
        vacant = self._vacant.get(prefix)
        key = f"{prefix}{vacant.pop(0) if vacant else attempt.next_number(prefix)}]"
        try:
            async with self.in_flight():
                if attempt.replay and attempt.is_offline:
                    fn, worst = await attempt.replay.answer(key, kind, plain), None
                # A read also checks the fence. A budgeted call needs none for that, since its reservation does.
                is_new = worst is not None and key not in await self._earlier_calls()
                stored = None if is_new else await attempt.services.threads.call(lambda: attempt.checkpoint(key))
                text = stored or await self._make(key, {"kind": kind, "request": plain}, fn, worst)
                checkpoint = self._read(text, kind)
        except (Throttled, Suspended):
            # Unwinding now would make a task group cancel the step's other calls, and lose their answers.
            if not _enclosed.get():
                await self.land()
            raise
        if stored is not None and checkpoint["usage"]:
            attempt.write(lambda txn: self._note_reuse(txn, key, Usage(**checkpoint["usage"])))
        attempt.active.note_progress()
        return checkpoint["reply"]

    async def _earlier_calls(self) -> set[str]:
        """Return the names of the calls that had checkpoints when this attempt first asked."""
        if self._earlier is None:
            read = partial(checkpoints.names_starting, step_id=self._attempt.claim.step_id, prefix='["call",')
            self._earlier = await self._attempt.aread(read)
        return self._earlier

    def _read(self, text: str, kind: str) -> Any:
        return values.decode(self._attempt.whole(text, f"The recorded reply to a {kind} call"))

    def _write(self, fields: dict[str, Any], reply: object) -> str:
        """Build a checkpoint's text. Only the reply needs masking, since the request is masked already."""
        secrets, head = self._attempt.secrets, values.encode(fields)[:-1] + ',"reply":'
        text = head + values.encode(reply, f"The reply to a {fields['kind']} call") + "}"
        return secrets.noting_reads(secrets.mask(text, len(head)))

    async def _make(self, key: str, call: dict[str, Any], fn: Callable[[Bill], Any], worst: Usage | None) -> str:
        attempt, claim = self._attempt, self._attempt.claim
        call, messages = conversations.take_out(call, self._stored_messages)
        bills: list[Usage | None] = [None]
        text: str | None = None
        reserving = attempt.write(lambda txn: budgets.reserve(txn, claim, worst)) if worst else None
        try:
            if worst and reserving:
                attempt.granted(await asyncio.wrap_future(reserving))
                attempt.active.require_live()
                bills.append(Usage(worst.model, None, None, None))
            reply = await self._noting_failure(key, call, messages, self._invoke(fn, bills.append))
            usage = bills[-1] and dataclasses.asdict(bills[-1])
            text = self._write(call | {"usage": usage}, reply)
        finally:
            self.send_tokens()
            with contextlib.suppress(StoreError):  # If the engine is closing, the reservation is written off.
                written = attempt.write(lambda txn: self._settle(txn, reserving, bills[-1], key, text, messages))
        attempt.active.require_live()
        if not await asyncio.wrap_future(written):
            raise fencing.lost(claim)
        self._stored_messages.update(each.hash for each in messages)
        self._last_call = text
        return text

    async def _noting_failure(
        self, key: str, call: dict[str, Any], messages: list[Message], work: Awaitable[Any]
    ) -> Any:
        """Await the call, and store any error so that a test case can take the branch that the failure took."""
        attempt = self._attempt

        def set_aside(text: str, txn: Transaction) -> None:
            checkpointing.set_aside(txn, attempt.claim, key, text)
            conversations.add(txn.sql, attempt.claim.root_id, messages)

        try:
            return await work
        except Exception as error:
            with contextlib.suppress(StoreError, UnstorableValue):
                text = values.encode(call | {"error": described(error, attempt.secrets.scrub)}, "A failed call")
                if not isinstance(error, Throttled):
                    attempt.write(partial(set_aside, text))
            raise

    async def _invoke(self, fn: Callable[[Bill], Any], bill: Bill) -> Any:
        reply = (
            fn(bill) if inspect.iscoroutinefunction(fn) else await self._attempt.services.threads.call(lambda: fn(bill))
        )
        return await reply if inspect.isawaitable(reply) else reply

    def _settle(
        self,
        txn: Transaction,
        reserving: Future[Any] | None,
        billed: Usage | None,
        key: str,
        text: str | None,
        messages: list[Message],
    ) -> bool:
        claim = self._attempt.claim
        # The reservation is pending only if the call was canceled first, and then the step's end writes it off.
        reserved = reserving.result() if reserving and reserving.done() and not reserving.exception() else None
        if isinstance(reserved, SpendRow):
            budgets.settle_call(txn, claim, reserved, billed)
        if text is None or not fencing.still_held(txn.step(claim.step_id), claim):
            return False
        checkpointing.save_call(txn, claim, key, text)
        conversations.add(txn.sql, claim.root_id, messages, self._last_call)
        return True

    def _note_reuse(self, txn: Transaction, key: str, usage: Usage) -> None:
        step = fencing.locked(txn, self._attempt.claim)
        # Starting again after a wait is not a saving: without the engine, there would have been no second pass.
        if (found := checkpoints.find(txn.sql, step.id, key)) and found.attempt != step.attempts:
            saved = (usage.model, 1, usage.input_tokens or 0, usage.output_tokens or 0, usage.cost_usd)
            budgets.note_reuse(txn, step, [saved])

    def forget(self, kind: str, request: object) -> Awaitable[None]:
        attempt, (prefix, _) = self._attempt, self._identify(kind, request)
        attempt.counts.pop(prefix, None)
        self._vacant.pop(prefix, None)
        return asyncio.wrap_future(attempt.write(lambda txn: checkpointing.forget(txn, attempt.claim, prefix)))

    async def forget_reply(self, kind: str, request: object, reply: object) -> None:
        """Forget one reply only. The step may have had good ones to the same request, as when it samples."""
        attempt, (prefix, _) = self._attempt, self._identify(kind, request)
        for count in range(attempt.counts[prefix], 0, -1):
            number = -count if attempt.claim.row.undoing else count
            key = f"{prefix}{number}]"
            stored = await attempt.services.threads.call(partial(attempt.checkpoint, key))
            if stored is None or self._read(stored, kind)["reply"] != reply:
                continue
            if await asyncio.wrap_future(
                attempt.write(partial(checkpointing.forget_one, claim=attempt.claim, name=key))
            ):
                bisect.insort(self._vacant.setdefault(prefix, []), number, key=abs)
                return

    def stream(self, text: str) -> None:
        self._attempt.active.require_live()
        self._attempt.active.note_progress()
        self._tokens.append(text)
        if time.monotonic() - self._tokens_sent_at >= _TOKENS_EVERY_SECONDS:
            self.send_tokens(more_may_come=True)

    def send_tokens(self, *, more_may_come: bool = False) -> None:
        if not self._tokens:
            return
        attempt, (tokens, self._tokens) = self._attempt, (self._tokens, [])
        text = "".join(tokens)
        # The tail is held back, since a secret that was split between two batches would be masked in neither.
        credentials = text and (attempt.read_credentials() if attempt.credentials is None else attempt.credentials)
        held = max(attempt.secrets.unfinished_tail(text), unfinished_word(text) if credentials else 0)
        if more_may_come and held:
            self._tokens.insert(0, text[-held:])
            text = text[:-held]
        if text and not attempt.active.ended:
            self._tokens_sent_at = time.monotonic()
            data = values.encode({"attempt": attempt.claim.attempt, "text": attempt.scrub(text)}, "Streamed text")
            attempt.write(lambda txn: fencing.add_event(txn, attempt.claim, "step.tokens", data))
