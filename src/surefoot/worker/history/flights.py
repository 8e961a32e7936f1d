"""The checkpointed work that a step has in flight. One piece may enclose others, as when a tool asks a model."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False, slots=True)
class Flight:
    outer: "Flight | None"
    owner: "Flights"
    blocked: int = 0  # how many waits are open inside it
    # What was done inside it. Once it has a checkpoint of its own, no replay asks for these.
    names: list[str] = field(default_factory=list)
    numbers: list[tuple[str, int]] = field(default_factory=list)
    results: int = 0

    def inside(self) -> dict[str, Any] | None:
        return {"names": self.names, "numbers": self.numbers, "results": self.results} if self.names else None


innermost: contextvars.ContextVar[Flight | None] = contextvars.ContextVar("surefoot_flight", default=None)


class Flights:
    def __init__(self) -> None:
        self._open: set[Flight] = set()
        self._counting = threading.Lock()
        self.changed_at = time.monotonic()

    def enclosing(self) -> list[Flight]:
        """The flights that the caller is inside, innermost first."""
        found, flight = [], innermost.get()
        while flight is not None and flight.owner is self:
            found.append(flight)
            flight = flight.outer
        return found

    @contextlib.contextmanager
    def flying(self) -> Iterator[Flight]:
        self._open.add(flight := Flight(innermost.get(), self))
        token = innermost.set(flight)
        try:
            yield flight
        finally:
            self.changed_at = time.monotonic()
            self._open.discard(flight)
            # A coroutine that is closed from outside ends in another context.
            with contextlib.suppress(ValueError):
                innermost.reset(token)

    @contextlib.contextmanager
    def blocked(self) -> Iterator[None]:
        """The flights around the caller cannot land while it waits, so nobody must wait for them."""
        self._count(enclosing := self.enclosing(), +1)
        try:
            yield
        finally:
            self._count(enclosing, -1)

    def _count(self, flights: list[Flight], by: int) -> None:
        with self._counting:
            self.changed_at = time.monotonic()
            for flight in flights:
                flight.blocked += by

    def is_busy(self) -> bool:
        """Whether anything is in flight, other than around the caller or around a wait."""
        own = self.enclosing()
        return any(not flight.blocked and flight not in own for flight in self._open.copy())
