"""Cron schedules: declaring them and firing their ticks. A compare-and-set gives each tick to one worker.

Workers of several deploys may share a database, and each holds one declaration for each of its flows. A declaration is
newer than those that were seen before it, so a worker that restarts on old code is known to be old. Only live workers
count, so a rollback takes effect when the newer ones are gone. Every sweep works out afresh which schedules its worker
keeps, fires and removes.
"""

import dataclasses
import datetime
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot.engine.lifecycle import creation
from surefoot.engine.lifecycle.creation import create
from surefoot.engine.transaction import Transaction
from surefoot.model import replies, values
from surefoot.model.cron import Schedule, next_tick
from surefoot.model.graph import Graph
from surefoot.model.pins import Family
from surefoot.model.rows import DeclarationRow, RunRow, ScheduleRow
from surefoot.model.times import iso
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, runs, schedules, sources, workers

_KEY = "schedule "
_FIRED_AT_ONCE = 100
# A schedule whose workers have been away this long past its tick was withdrawn, and is not just being restarted.
_LISTED_WHILE_DORMANT_SECONDS = 86_400


@dataclass
class Agenda:
    store: list[ScheduleRow] = field(default_factory=list)
    remove: list[ScheduleRow] = field(default_factory=list)
    fire: list[ScheduleRow] = field(default_factory=list)
    skip: list[ScheduleRow] = field(default_factory=list)
    set_dormant: list[ScheduleRow] = field(default_factory=list)  # with the flag as it is to be
    next_in: float = math.inf  # seconds until the next tick

    @property
    def has_work(self) -> bool:
        return bool(self.store or self.remove or self.fire or self.skip or self.set_dormant)


class _Declared(NamedTuple):
    order: tuple[int, str]  # the id decides between two that were first seen at once
    row: DeclarationRow
    schedules: dict[str, list[str]]

    def replaces(self, older: "_Declared") -> bool:
        """Whether this is newer and adds a schedule. One that only drops some leaves them to older workers."""
        return self.order > older.order and not self.schedules.keys() <= older.schedules.keys()


def saved_id(flow: str) -> str:
    """A flow has one saved declaration, which each save overwrites for all workers at once."""
    return f"saved {flow}"


def agenda_of(
    tx: Tx, me: str, mine: Mapping[str, str], is_dead: Callable[[str], bool], *, trusts_silence: bool = True
) -> Agenda:
    """Work out what to do, without writing. `mine` maps each flow to the id of this worker's declaration."""
    found = Agenda()
    if not mine:
        return found
    rows: dict[str, dict[str, ScheduleRow]] = defaultdict(dict)
    for row in schedules.of_flows(tx, mine):
        rows[row.flow][row.id] = row
    known = schedules.declarations(tx, [*mine.values(), *map(saved_id, mine)])
    # A purge removes declarations, and then there is nothing to keep.
    own = [_in_effect(known[id], known) for id in mine.values() if id in known]
    if not (own := [each for each in own if each.schedules or each.row.flow in rows]):
        return found
    others = {
        id
        for worker in workers.known(tx)
        if worker.id != me and (worker.alive_until > tx.now or not trusts_silence) and not is_dead(worker.id)
        for id in values.decode(worker.serves).get("declared", ())
    }.difference(mine.values())
    live = defaultdict(list)
    for declaration in schedules.declarations(tx, others).values() if others else ():
        live[declaration.flow].append(_in_effect(declaration, known))
    for each in own:
        stored, rivals = rows[each.row.flow], live[each.row.flow]
        firing = _plan_own(found, each, rivals, stored, tx.now)
        for row in (row for row in stored.values() if row.id not in each.schedules):
            _plan_other(found, each, rivals, row, firing, tx.now)
        found.next_in = min([found.next_in, *(row.next_at - tx.now for row in stored.values() if row.next_at > tx.now)])
    return found


def _in_effect(row: DeclarationRow, known: Mapping[str, DeclarationRow]) -> _Declared:
    """A saved flow stands in for the file that it was saved over, also on a worker that has only the file."""
    if (saved := known.get(saved_id(row.flow))) and saved.replaces in (row.id, row.version):
        row = saved
    return _Declared((row.seq, row.id), row, values.decode(row.schedules))


def _plan_own(
    found: Agenda, own: _Declared, live: Sequence[_Declared], stored: Mapping[str, ScheduleRow], now: float
) -> list[ScheduleRow]:
    """Plan the schedules that this worker declares, and return those that it fires."""
    firing, newer = [], [each for each in live if each.order > own.order]
    for id, (cron, timezone, input) in own.schedules.items():
        row = stored.get(id)
        # A newer worker has removed it, has replaced it, or fires it itself.
        if any(row is None or each.replaces(own) or id in each.schedules for each in newer):
            continue
        if row is None or row.seq < own.row.seq:
            found.store.append(
                ScheduleRow(id, own.row.flow, own.row.version, cron, timezone, input, 0, own.row.seq, False)
            )
        if row is not None and row.dormant:
            found.set_dormant.append(row._replace(dormant=False))
        if row is not None and row.next_at <= now:
            # No newer worker that has it is alive, so only this version's code is sure to be there.
            firing.append(row._replace(version=own.row.version))
    found.fire += firing
    return firing


def _plan_other(
    found: Agenda,
    own: _Declared,
    live: Sequence[_Declared],
    row: ScheduleRow,
    firing: Sequence[ScheduleRow],
    now: float,
) -> None:
    """Plan a stored schedule that this worker does not declare."""
    is_due = row.next_at <= now
    if declarers := [each for each in live if row.id in each.schedules]:
        # If it were left overdue, the old tick would be made up for as soon as this worker restarted.
        if is_due and all(map(own.replaces, declarers)):
            found.skip.append(row)
    elif row.seq <= own.row.seq:
        found.remove.append(row)
    elif is_due and any(each.seq < row.seq for each in firing):
        # The old schedule has taken over, so the newer workers must not make up for this tick if they return.
        found.remove.append(row)
    elif is_due and not row.dormant:
        # Its workers may only be restarting, and then they make up for the tick.
        found.set_dormant.append(row._replace(dormant=True))


def declaration_of(graph: Graph, declared: Sequence[Schedule]) -> DeclarationRow:
    """Build a flow's declaration. It gets its `seq` only when it is stored."""
    by_id = {values.fingerprint([graph.name, *each])[:16]: list(each) for each in declared}
    id = values.fingerprint([graph.version, sorted(by_id)])[:16]
    return DeclarationRow(id, graph.name, 0, graph.version, None, values.encode(by_id))


def saved_declaration_of(graph: Graph, declared: Sequence[Schedule], replaces: str | None) -> DeclarationRow:
    return declaration_of(graph, declared)._replace(id=saved_id(graph.name), replaces=replaces)


def declare(tx: Tx, graph: Graph, declaration: DeclarationRow) -> None:
    """Store a declaration as the flow's newest."""
    if values.decode(declaration.schedules):
        graphs.save(tx, graph)
    schedules.add_declaration(tx, declaration)


def update(tx: Tx, agenda: Agenda) -> None:
    """Carry out all of the agenda except its firing."""
    for row in sorted(agenda.remove):
        schedules.remove(tx, row)
    for row in sorted(agenda.store):
        schedules.put(tx, row._replace(next_at=_next_tick(tx, row)))
    for row in sorted(agenda.skip):
        schedules.advance(tx, row, _next_tick(tx, row))
    for row in sorted(agenda.set_dormant):
        schedules.set_dormant(tx, row)


def carry_out(txn: Transaction, agenda: Agenda, family_of: Callable[[Graph], Family]) -> None:
    """Update the schedules and fire those that are due. Ticks missed while no worker ran make only one run."""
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
    return creation.pin_flows(txn, dataclasses.replace(family, revision=revision, with_saves=True))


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
