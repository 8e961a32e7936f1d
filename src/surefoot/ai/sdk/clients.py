"""The clients that the SDKs are given. They send a step's requests through its checkpoints, and others as they are."""

import asyncio
import contextlib
import threading
from contextlib import AbstractContextManager
from typing import Any

import httpx2

from surefoot import Context, PermanentError, Throttled, transport
from surefoot.ai.sdk import other_calls, routes
from surefoot.ai.sdk.model_calls import ModelCall
from surefoot.ai.sdk.network import Network
from surefoot.worker.current import current_context, follow_threads
from surefoot.worker.kind_support import blocking, halt


class AsyncClient(httpx2.AsyncClient):
    def __init__(self, network: Network) -> None:
        follow_threads()
        self._steps = _AsyncTransport(network)
        # The timeout stays at httpx2's default, which tells an SDK to use its own.
        super().__init__(transport=self._steps)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        with _unlogged_in_a_step():
            return await super().send(request, **options)

    async def aclose(self) -> None:
        """Close the idle connections, and stay usable: an SDK closes its client, and other steps share this one."""
        await self._steps.aclose()


class SyncClient(httpx2.Client):
    def __init__(self, network: Network) -> None:
        follow_threads()
        self._steps = _SyncTransport(network)
        super().__init__(transport=self._steps)

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        with _unlogged_in_a_step():
            return super().send(request, **options)

    def close(self) -> None:
        """Close the idle connections, and stay usable: an SDK closes its client, and other steps share this one."""
        self._steps.close()


class _AsyncTransport(httpx2.AsyncBaseTransport):
    def __init__(self, network: Network) -> None:
        self._network = network
        # A connection belongs to the event loop that opened it.
        self._plain: dict[asyncio.AbstractEventLoop, httpx2.AsyncClient] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if ctx := current_context():
            await request.aread()
            return await _answer(ctx, request, self._network)
        if (loop := asyncio.get_running_loop()) not in self._plain:
            for closed in [each for each in list(self._plain) if each.is_closed()]:
                self._plain.pop(closed, None)
            self._plain[loop] = self._network.open()
        # The outer client logs the request.
        with transport.unlogged():
            return await self._plain[loop].send(request, stream=True)

    async def aclose(self) -> None:
        if not current_context() and (plain := self._plain.pop(asyncio.get_running_loop(), None)):
            await plain.aclose()


class _SyncTransport(httpx2.BaseTransport):
    def __init__(self, network: Network) -> None:
        self._network, self._opening = network, threading.Lock()
        self._plain: httpx2.Client | None = None

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if ctx := current_context():
            request.read()
            return blocking(ctx, _answer(ctx, request, self._network))
        with self._opening:
            plain = self._plain = self._plain or self._network.open_sync()
        with transport.unlogged():
            return plain.send(request, stream=True)

    def close(self) -> None:
        if current_context():
            return
        with self._opening:
            plain, self._plain = self._plain, None
        if plain:
            plain.close()


def _unlogged_in_a_step() -> AbstractContextManager[None]:
    """httpx2 logs whole URLs, and a gateway's may hold a key."""
    return transport.unlogged() if current_context() else contextlib.nullcontext()


async def _answer(ctx: Context, request: httpx2.Request, network: Network) -> httpx2.Response:
    try:
        if route := routes.model_route(request):
            return await ModelCall(ctx, request, route, network).answer()
        return await other_calls.answer(ctx, request, network)
    except (Throttled, PermanentError) as error:
        # Raised from here, it would be retried by the SDK, or handed to the model by the framework.
        ending = error
    return await halt(ctx, ending)
