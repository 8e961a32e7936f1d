"""Learns that the server of an app that mounts ours is stopping.

ASGI has no event for that. A mounted app gets no lifespan events, and a server sends the shutdown event only once the
responses have ended. So a response that would go on for ever has to listen for the signal itself.
"""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any


@dataclass
class _Listener:
    """Stands in front of the server's own handler, for as long as a response needs it."""

    handler: Callable[[int, FrameType | None], Any]
    heard: int = 0
    users: int = 0

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.heard += 1
        self.handler(number, frame)


@contextlib.contextmanager
def watching_for_stop() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether the process has been told to stop."""
    with _listening(signal.SIGTERM) as is_terminated, _listening(signal.SIGINT) as is_interrupted:
        yield lambda: is_terminated() or is_interrupted()


@contextlib.contextmanager
def _listening(number: signal.Signals) -> Iterator[Callable[[], bool]]:
    handler = signal.getsignal(number)
    # A signal with no handler ends the process by itself, or is ignored.
    if not callable(handler) or not _is_main_thread():
        yield lambda: False
        return
    listener = handler if isinstance(handler, _Listener) else _Listener(handler)
    # The signal may have come just before this response began. The handler of uvicorn is a method of its server.
    server, heard_before = getattr(listener.handler, "__self__", None), listener.heard
    signal.signal(number, listener)
    listener.users += 1
    try:
        yield lambda: listener.heard > heard_before or getattr(server, "should_exit", False) is True
    finally:
        listener.users -= 1
        is_in_front = signal.getsignal(number) is listener
        if not listener.users and is_in_front and _is_main_thread():
            signal.signal(number, listener.handler)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
