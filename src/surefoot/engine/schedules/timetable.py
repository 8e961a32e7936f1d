"""Which schedules a worker keeps, fires and removes, while workers of several deploys share a database.

Each worker holds one declaration for each of its flows. A declaration is newer than those that were seen before it, so
a worker that restarts on old code is known to be old. Only live workers count, so a rollback takes effect when the
newer ones are gone. Every sweep works this out afresh.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot.model import values
from surefoot.model.rows import DeclarationRow, ScheduleRow
from surefoot.store.base import Tx
from surefoot.store.queries import schedules, workers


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
        """It has a schedule of its own. One that only drops schedules leaves them to the older workers."""
        return self.order > older.order and not self.schedules.keys() <= older.schedules.keys()


def saved_id(flow: str) -> str:
    """A flow has one saved declaration, which each save overwrites for all workers at once."""
    return f"saved {flow}"


def agenda(
    tx: Tx, me: str, mine: Mapping[str, str], is_dead: Callable[[str], bool], *, trusts_silence: bool = True
) -> Agenda:
    """`mine` holds the id of a declaration for each flow. It only reads."""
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
    """Returns the rows that it fires."""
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
    """For a stored schedule that this worker does not declare."""
    is_due = row.next_at <= now
    if declarers := [each for each in live if row.id in each.schedules]:
        # Left overdue, the old tick would be made up for as soon as this worker restarted.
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
