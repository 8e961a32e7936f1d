"""A run's stream: its own events and, if wanted, the tokens of the runs below it.

Each run numbers its events apart, so one cursor could not cover many children. A token event therefore leaves a pointer
with each run above it. Following a run reads only the new pointers, however many children it has had.
"""

import heapq
import re
from collections import defaultdict
from typing import NamedTuple

from surefoot.engine.transaction import Transaction
from surefoot.engine.views import run_views
from surefoot.model import replies
from surefoot.model.errors import InputError
from surefoot.model.rows import RunRow
from surefoot.store.base import Tx
from surefoot.store.queries import child_tokens, runs

CURSOR_PATTERN = r"^[0-9]{1,16}(\.[0-9]{1,16})?$"


class Cursor(NamedTuple):
    """How much a follower has seen: the run's own events up to `seq`, and so many tokens of its children."""

    seq: int = 0
    tokens: int = 0

    @classmethod
    def parse(cls, given: object) -> "Cursor":
        if not isinstance(given, str | int) or not re.fullmatch(CURSOR_PATTERN, str(given)):
            raise InputError(f"Give the `cursor` of the last event that you have seen, not {given!r:.60}.")
        return cls(*map(int, str(given).split(".")))

    def __str__(self) -> str:
        return f"{self.seq}.{self.tokens}" if self.tokens else str(self.seq)


class StreamedEvent(replies.Event):
    runId: str
    cursor: str


def index_tokens(txn: Transaction) -> None:
    for entry in txn.effects.entries:
        for seq, event in enumerate(entry.events, entry.seq - len(entry.events) + 1):
            if event[0] == "step.tokens" and (run := txn.run(entry.run_id)).parent_id is not None:
                while run.parent_id is not None:
                    run = txn.run(run.parent_id)
                    child_tokens.add(txn.sql, run.root_id, run.id, run.last_event, entry.run_id, seq)


def end_of(tx: Tx, run: RunRow, *, children: bool) -> Cursor:
    return Cursor(run.last_event, child_tokens.last(tx, run.root_id, run.id) if children and run.children else 0)


def events(tx: Tx, run: RunRow, seen: Cursor, limit: int, *, children: bool) -> list[StreamedEvent]:
    """Return up to `limit` events after the cursor, in the order of their commits."""
    own = run_views.events(tx, run, after=seen.seq, limit=limit) if run.last_event > seen.seq else []
    pointers = child_tokens.after(tx, run.root_id, run.id, seen.tokens, limit) if children and run.children else []
    below = _pointed_to(tx, pointers)
    # A pointer is taken at the end of its commit, and goes before the event with which that commit ended the run.
    last = run.last_event - (run.ended_at is not None)
    merged = heapq.merge(
        ((event["seq"], 0, run.id, event) for event in own),
        ((min(each.follows, last), each.number, each.child_id, below[each.child_id, each.seq]) for each in pointers),
    )
    found: list[StreamedEvent] = []
    for seq, number, run_id, event in list(merged)[:limit]:
        seen = seen._replace(tokens=number) if number else seen._replace(seq=seq)
        found.append({**event, "runId": run_id, "cursor": str(seen)})
    return found


def _pointed_to(tx: Tx, pointers: list[child_tokens.Pointer]) -> dict[tuple[str, int], replies.Event]:
    wanted = defaultdict(list)
    for each in pointers:
        wanted[each.child_id].append(each.seq)
    return {
        (child.id, event["seq"]): event
        for child in (runs.by_ids(tx, list(wanted)) if wanted else ())
        for first, last in [(wanted[child.id][0], wanted[child.id][-1])]
        for event in run_views.events(tx, child, after=first - 1, limit=last - first + 1)
    }
