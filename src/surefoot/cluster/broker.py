"""Dispatch through RabbitMQ. A message says that a task is ready; only the database can hand it over."""

import asyncio
import contextlib
import hashlib
import json
import logging
import re
import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import Any, Protocol

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage, AbstractQueue

from surefoot.model.queue_keys import parse_queue_key
from surefoot.model.rows import StepRow
from surefoot.model.urls import ServiceUrl

log = logging.getLogger("surefoot")
for _name in ("aio_pika", "aiormq"):  # We report each outage once, where these would report every retry.
    logging.getLogger(_name).addHandler(logging.NullHandler())

# Messages are hints, so both the queues and our outbox drop the oldest rather than grow without end.
MAX_MESSAGES = 100_000
_PREFETCH = 64
_PUBLISHED_AT_ONCE = 256
# A worker that has had no slot for a message this long gives it back, for a worker that has.
_HOLD_SECONDS = 0.3
_TICK_SECONDS = 0.1
_TIMEOUT_SECONDS = 10.0
_LAST_MESSAGES_SECONDS = 3.0
DEAD_LETTERS = "dead-letter"


class Consumer(Protocol):
    def queue_keys(self) -> set[str]: ...

    def has_room(self) -> bool: ...

    def offered(self) -> None: ...


def queue_name(deployment: str, queue_key: str) -> str:
    if queue_key == DEAD_LETTERS:
        return f"surefoot.{deployment}.{queue_key}"
    readable = re.sub(r"[^\w.-]+", "_", queue_key.replace("\t", "."), flags=re.ASCII)[:150]
    return f"surefoot.{deployment}.{readable}.{hashlib.sha256(queue_key.encode()).hexdigest()[:8]}"


class Broker:
    """Runs on a thread of its own. Any thread may call the public methods, and only `close` blocks."""

    def __init__(self, url: ServiceUrl, deployment: str) -> None:
        self._url, self._deployment = url, deployment
        self.consumer: Consumer | None = None
        self._ready: deque[tuple[str, dict[str, Any]]] = deque(maxlen=MAX_MESSAGES)
        self._dead: deque[tuple[str, dict[str, Any]]] = deque(maxlen=MAX_MESSAGES)
        self._offers: deque[tuple[float, AbstractIncomingMessage]] = deque()
        self._decided = 0
        self._closing = False
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda _, context: log.debug("broker.noise: %s", context["message"]))
        self._nudged = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="surefoot-broker", daemon=True)
        self._thread.start()

    @property
    def offers(self) -> int:
        return len(self._offers)

    def publish_change(self, ready: Iterable[StepRow], dead_letters: Iterable[StepRow]) -> None:
        self._ready.extend((parse_queue_key(step.queue_key).for_any_caller, _body(step)) for step in ready)
        self._dead.extend((DEAD_LETTERS, _body(step)) for step in dead_letters)
        self._nudge()

    def decided(self, count: int) -> None:
        """Acknowledge this many offers, which have led to a claim or to finding nothing to claim."""
        self._nudge(count)

    def close(self) -> None:
        self._closing = True
        self._nudge()
        self._thread.join(_LAST_MESSAGES_SECONDS)

    def _nudge(self, decided: int = 0) -> None:
        def nudge() -> None:
            self._decided += decided
            self._nudged.set()

        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(nudge)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stay_connected())

    async def _stay_connected(self) -> None:
        warned = False
        while True:
            try:
                async with await aio_pika.connect(self._url.whole, timeout=_TIMEOUT_SECONDS) as connection:
                    channel = await connection.channel(publisher_confirms=True, on_return_raises=True)
                    await channel.set_qos(prefetch_count=_PREFETCH)
                    warned = False
                    return await self._serve(channel)
            # The client cancels its callers' waits when a connection drops.
            except (Exception, asyncio.CancelledError) as error:
                if not warned:
                    cause = self._url.explain(error)
                    log.warning("broker.down: RabbitMQ at %s: %s. Work goes on from the database.", self._url, cause)
                warned = True
                self._offers.clear()
                self._ready.clear()
            if self._closing:
                return None
            await asyncio.sleep(0.5)

    async def _serve(self, channel: AbstractChannel) -> None:
        queues: dict[str, AbstractQueue] = {}
        consuming: dict[str, str] = {}

        async def queue(queue_key: str) -> AbstractQueue:
            if queue_key not in queues:
                queues[queue_key] = await declare(channel, queue_name(self._deployment, queue_key))
            return queues[queue_key]

        await queue(DEAD_LETTERS)  # so that an operator can watch it before the first one
        while not self._closing or self._ready or self._dead:
            self._nudged.clear()
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await self._acknowledge()
                for outbox in (self._dead, self._ready):
                    await self._publish(channel, outbox, queue)
                consumer = None if self._closing else self.consumer
                if consumer and consumer.has_room():
                    # An offer left undecided while we have room is for code that we lack. Other workers sweep for it.
                    self._decided += sum(time.monotonic() - at > 2 * _HOLD_SECONDS for at, _ in self._offers)
                    for queue_key in consumer.queue_keys() - consuming.keys():
                        consuming[queue_key] = await (await queue(queue_key)).consume(self._receive)
                elif self._offers and time.monotonic() - self._offers[0][0] > _HOLD_SECONDS:
                    while consuming:
                        queue_key, tag = consuming.popitem()
                        await queues[queue_key].cancel(tag)
                    while self._offers:
                        await self._offers.popleft()[1].nack(requeue=True)
            if channel.is_closed:
                raise ConnectionError("the channel was closed")
            if consumer and self._offers:
                consumer.offered()
            if not (self._ready or self._dead or self._closing):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._nudged.wait(), _TICK_SECONDS)

    async def _receive(self, message: AbstractIncomingMessage) -> None:
        self._offers.append((time.monotonic(), message))
        if self.consumer:
            self.consumer.offered()

    async def _acknowledge(self) -> None:
        count, self._decided = min(self._decided, len(self._offers)), 0
        for message in [self._offers.popleft()[1] for _ in range(count)]:
            await message.ack()

    async def _publish(self, channel: AbstractChannel, outbox: deque[tuple[str, dict[str, Any]]], queue: Any) -> None:
        batch = [outbox.popleft() for _ in range(min(len(outbox), _PUBLISHED_AT_ONCE))]
        try:
            names = {queue_key: (await queue(queue_key)).name for queue_key, _ in batch}
            await asyncio.gather(*(send(channel, names[queue_key], body) for queue_key, body in batch))
        except BaseException:
            outbox.extendleft(reversed(batch))
            raise


def _body(step: StepRow) -> dict[str, Any]:
    """A message names the task and carries no payload, since payloads stay in the database."""
    return {
        "taskId": step.id,
        "runId": step.run_id,
        "flow": step.flow,
        "taskType": step.name,
        "attempts": step.attempts,
    }


async def declare(channel: AbstractChannel, name: str) -> AbstractQueue:
    return await channel.declare_queue(
        name, durable=True, arguments={"x-queue-type": "quorum", "x-max-length": MAX_MESSAGES}
    )


async def send(channel: AbstractChannel, queue: str, body: dict[str, Any]) -> None:
    """Publish a message, and return once the broker has confirmed it."""
    persistent = aio_pika.DeliveryMode.PERSISTENT
    message = aio_pika.Message(json.dumps(body).encode(), content_type="application/json", delivery_mode=persistent)
    await channel.default_exchange.publish(message, routing_key=queue)


async def check(url: ServiceUrl, deployment: str) -> None:
    """Do what a worker does, on a queue that is then removed."""
    async with asyncio.timeout(_TIMEOUT_SECONDS), await aio_pika.connect(url.whole) as connection:
        channel = await connection.channel(publisher_confirms=True, on_return_raises=True)
        queue = await declare(channel, f"surefoot.{deployment}.check")
        await send(channel, queue.name, {})
        await queue.delete(if_unused=False, if_empty=False)
