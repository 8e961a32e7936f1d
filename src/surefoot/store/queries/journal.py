"""The journal: what has happened in each run, in entries that are never changed.

An entry holds some consecutive events of one run. If one of them ended an attempt or put a step to rest, the entry also
holds that step as the event left it. So one commit of a chain is one entry.
"""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from surefoot.model.rows import AttemptRow, EventRow, StepRow
from surefoot.model.states import StepState
from surefoot.store.base import Table, Tx

# An entry is read whole, so this bounds what a page of events reads beyond its own.
MOST_EVENTS = 100
# These events are looked up by their kind, so an entry has at most one of them, and names it in a column.
INDEXED_KINDS = frozenset({"step.note", "step.recovering"})

JOURNAL = Table(
    "sf_journal",
    (
        *("run_id", "seq", "at", "events", "step_id", "kind"),
        *("state", "token", "turn_at", "details", "flow", "name", "attempt"),
    ),
)
_NO_STEP = (None,) * 7
_LAST_SEQ = 2**62

EndedAttempt = tuple[str, str | None, str | None]  # its outcome, worker and stage

_DETAILS = msgspec.structs.fields(StepRow)[StepRow.__struct_fields__.index("attempts") :]
_Details: Any = msgspec.defstruct("Details", [(f.name, f.type, f.default) for f in _DETAILS], omit_defaults=True)
_details_of = attrgetter(*(field.name for field in _DETAILS))
_encode, _decode, _decode_details = msgspec.json.encode, msgspec.json.decode, msgspec.json.Decoder(_Details).decode


class Entry(msgspec.Struct, gc=False):
    run_id: str
    at: float
    events: list[tuple[str, str | None, str | None]]  # kind, step and data
    seq: int = 0  # of its last event
    step_id: str | None = None
    kind: str | None = None
    step: tuple[Any, ...] = _NO_STEP


def pack_details(step: StepRow) -> str:
    return _encode(_Details(*_details_of(step))).decode()


def unpack_details(text: str) -> tuple[Any, ...]:
    """Decode an entry's details into the last fields of a StepRow."""
    return msgspec.structs.astuple(_decode_details(text))


def snapshot(step: StepRow, attempt: EndedAttempt | None) -> tuple[Any, ...]:
    """Return the step's current state as the `step` of an entry."""
    # Only succeeded tasks are listed from here, so only they are indexed by flow and name.
    flow, name = (step.flow, step.name) if step.state is StepState.SUCCESS else (None, None)
    ended = attempt and _encode(attempt).decode()
    return step.state, step.token, step.turn_at, pack_details(step), flow, name, ended


def append(tx: Tx, entries: Sequence[Entry]) -> None:
    tx.insert(
        JOURNAL, [(e.run_id, e.seq, e.at, _encode(e.events).decode(), e.step_id, e.kind, *e.step) for e in entries]
    )


def has(tx: Tx, entry: Entry) -> bool:
    """Whether this very entry was committed."""
    found = tx.all("SELECT at, events FROM sf_journal WHERE run_id = ? AND seq = ?", entry.run_id, entry.seq)
    return found == [(entry.at, _encode(entry.events).decode())]


def events_in(entries: Iterable[Entry]) -> Iterator[EventRow]:
    for entry in entries:
        for seq, event in enumerate(entry.events, entry.seq - len(entry.events) + 1):
            yield EventRow(entry.run_id, seq, entry.at, *event)


def _events(tx: Tx, where: str, *params: object) -> Iterator[EventRow]:
    found = tx.all(f"SELECT run_id, at, events, seq FROM sf_journal WHERE {where}", *params)
    return events_in(Entry(run_id, at, _decode(events), seq) for run_id, at, events, seq in found)


def events_of(tx: Tx, run_id: str, *, after: int, limit: int) -> list[EventRow]:
    first, last = (min(max(after, 0) + count, _LAST_SEQ) for count in (1, limit))
    found = _events(tx, "run_id = ? AND seq >= ? AND seq < ? ORDER BY seq", run_id, first, last + MOST_EVENTS)
    return [event for event in found if first <= event.seq <= last]


def first_event(tx: Tx, run_id: str, kind: str) -> EventRow | None:
    found = _events(tx, "run_id = ? AND events LIKE ? ORDER BY seq", run_id, f'%["{kind}",%')
    return next((event for event in found if event.kind == kind), None)


def recoveries(tx: Tx, limit: int) -> list[EventRow]:
    found = _events(tx, "kind = 'step.recovering' ORDER BY at DESC LIMIT ?", limit)
    return [event for event in found if event.kind == "step.recovering"]


def notes_of(tx: Tx, step_id: str) -> list[EventRow]:
    found = _events(tx, "kind = 'step.note' AND step_id = ?", step_id)
    return sorted(event for event in found if event.kind == "step.note")


def attempts_of(tx: Tx, step_id: str) -> list[AttemptRow]:
    sql = "SELECT seq, at, token, details, attempt FROM sf_journal WHERE state IS NOT NULL AND step_id = ?"
    found = []
    for _, at, token, details, attempt in sorted(tx.all(sql + " AND attempt IS NOT NULL", step_id)):
        step, (outcome, worker, stage) = _decode_details(details), _decode(attempt)
        # After a failure, the step's output is its default, or is from before an undo.
        output = step.output if outcome == "success" else None
        found.append(
            AttemptRow(step_id, step.attempts, worker, token, outcome, stage, output, step.error, step.started_at, at)
        )
    return found
