"""Cron schedules: declaring them and firing their ticks. A compare-and-set gives each tick to one worker."""

import dataclasses
import datetime
from collections.abc import Callable, Sequence

from surefoot.engine.lifecycle import pinning
from surefoot.engine.lifecycle.creation import create
from surefoot.engine.schedules.timetable import Agenda, saved_id
from surefoot.engine.transaction import Transaction
from surefoot.model import replies, values
from surefoot.model.cron import Schedule, next_tick
from surefoot.model.graph import Graph
from surefoot.model.pins import Family
from surefoot.model.rows import DeclarationRow, RunRow, ScheduleRow
from surefoot.model.times import iso
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, runs, schedules, sources

_KEY = "schedule "
_FIRED_AT_ONCE = 100
# A schedule whose workers have been away this long past its tick was withdrawn, and is not just being restarted.
_LISTED_WHILE_DORMANT_SECONDS = 86_400


def declaration_of(graph: Graph, declared: Sequence[Schedule]) -> DeclarationRow:
    """Not yet recorded, so with no `seq`."""
    by_id = {values.fingerprint([graph.name, *each])[:16]: list(each) for each in declared}
    id = values.fingerprint([graph.version, sorted(by_id)])[:16]
    return DeclarationRow(id, graph.name, 0, graph.version, None, values.encode(by_id))


def saved_declaration_of(graph: Graph, declared: Sequence[Schedule], replaces: str | None) -> DeclarationRow:
    return declaration_of(graph, declared)._replace(id=saved_id(graph.name), replaces=replaces)


def record(tx: Tx, graph: Graph, declaration: DeclarationRow) -> None:
    """As the flow's newest."""
    if values.decode(declaration.schedules):
        graphs.save(tx, graph)
    schedules.add_declaration(tx, declaration)


def update(tx: Tx, agenda: Agenda) -> None:
    """All of the agenda but its firing."""
    for row in sorted(agenda.remove):
        schedules.remove(tx, row)
    for row in sorted(agenda.store):
        schedules.put(tx, row._replace(next_at=_next_tick(tx, row)))
    for row in sorted(agenda.skip):
        schedules.advance(tx, row, _next_tick(tx, row))
    for row in sorted(agenda.set_dormant):
        schedules.set_dormant(tx, row)


def carry_out(txn: Transaction, agenda: Agenda, family_of: Callable[[Graph], Family]) -> None:
    """Ticks missed while no worker ran make one run, not one each."""
    update(txn.sql, agenda)
    for row in sorted(agenda.fire)[:_FIRED_AT_ONCE]:
        if not schedules.advance(txn.sql, row, _next_tick(txn.sql, row)):
            continue
        key = values.encode(f"{_KEY}{row.id} {iso(row.next_at)}")
        if not runs.by_keys(txn.sql, [key]):
            graph = graphs.load(txn.sql, row.version)
            pins = _pins(txn, family_of(graph))
            create(txn, graph, row.input, key=key, fingerprint=row.id, scheduled_for=row.next_at, pins=pins)


def _pins(txn: Transaction, family: Family) -> str | None:
    """Saves count on every worker, also one that has only files, so a tick's run is the same whoever fires it."""
    if not (top := family.top).children:
        return None
    saved = sources.latest(txn.sql, [top.name]).get(top.name)
    is_saved = saved and saved.version == top.version and saved.outranks(family.files.get(top.name))
    revision = saved.revision if saved and is_saved else None
    return pinning.pin(txn, dataclasses.replace(family, revision=revision, with_saves=True))


def _next_tick(tx: Tx, row: ScheduleRow) -> float:
    return next_tick(row.cron, row.timezone, tx.now)


def tick_of(root: RunRow) -> datetime.datetime | None:
    return None if root.scheduled_for is None else datetime.datetime.fromtimestamp(root.scheduled_for, datetime.UTC)


def listed(tx: Tx) -> list[replies.Schedule]:
    return [
        {
            "id": row.id,
            "flow": row.flow,
            "cron": row.cron,
            "timezone": row.timezone,
            "input": values.decode(row.input),
            "nextAt": iso(row.next_at),
        }
        for row in schedules.every(tx)
        if not (row.dormant and row.next_at < tx.now - _LISTED_WHILE_DORMANT_SECONDS)
    ]
