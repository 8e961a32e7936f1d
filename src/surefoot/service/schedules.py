"""Tells the database which schedules this process's flows have."""

import weakref
from collections.abc import Callable, Sequence

from surefoot.engine import scheduler
from surefoot.flows.definition import Definition
from surefoot.model.cron import Schedule
from surefoot.model.rows import DeclarationRow
from surefoot.store.base import Store, Tx
from surefoot.store.queries import schedules, sources
from surefoot.worker.worker import Worker


class Schedules:
    def __init__(self, store: Store, is_dead: Callable[[str], bool], mask: Callable[[str], str]) -> None:
        self._store, self._is_dead, self._mask = store, is_dead, mask
        self.worker: Worker | None = None  # only one that works on every run keeps schedules
        self._saved: weakref.WeakKeyDictionary[Definition, str | None] = weakref.WeakKeyDictionary()

    def declare(self, definitions: Sequence[Definition]) -> None:
        """Flows without schedules are declared too, so that a worker whose file predates one is known to be old."""
        if (worker := self.worker) is None or not definitions:
            return
        declared = [(each, self._declaration_of(each)) for each in definitions]
        ids = {row.flow: row.id for _, row in declared}

        def look(tx: Tx) -> tuple[bool, bool]:
            all_seen = schedules.declarations(tx, ids.values()).keys() == set(ids.values())
            return all_seen, bool(schedules.of_flows(tx, ids))

        def write(tx: Tx) -> None:
            # A saved flow may have been purged, renamed or ended since it was read. Its schedules must not come back.
            latest = set[str | None]([None])
            if any(each.revision for each in definitions):
                sources.lock(tx)
                latest.update(saved.revision for saved in sources.latest(tx, ids).values() if not saved.has_ended)
            seen = schedules.declarations(tx, ids.values())
            for definition, row in sorted(declared, key=lambda pair: pair[1]):
                if row.id not in seen and definition.revision in latest:
                    scheduler.declare(tx, definition.graph, row)
            scheduler.update(tx, scheduler.agenda_of(tx, worker.id, ids, self._is_dead))

        all_seen, any_stored = self._store.read(look)
        worker.claimant.declared = worker.claimant.declared | ids  # a new dict: the sweep may be reading this one
        if has_schedules := any_stored or any(each.schedules for each in definitions):
            worker.beat()  # so that others know which worker declared the schedules before they see them
        if has_schedules or not all_seen:
            self._store.write(write)
        if has_schedules:
            worker.sweep_now()

    def note_saved(self, definition: Definition, replaces: str | None) -> None:
        """Call it before the flow is registered. `replaces` is the declaration of the file that it stands in for."""
        self._saved[definition] = replaces

    def save(self, tx: Tx, definition: Definition, replaces: str | None) -> None:
        """A save is always the newest declaration, even of a text that was saved before."""
        row = scheduler.saved_declaration_of(definition.graph, self._masked(definition), replaces)
        scheduler.declare(tx, definition.graph, row)
        scheduler.update(tx, scheduler.agenda_of(tx, "", {row.flow: row.id}, self._is_dead))

    def id_of(self, definition: Definition) -> str:
        return self._declaration_of(definition).id

    def _declaration_of(self, definition: Definition) -> DeclarationRow:
        if definition in self._saved:
            return scheduler.saved_declaration_of(definition.graph, self._masked(definition), self._saved[definition])
        return scheduler.declaration_of(definition.graph, self._masked(definition))

    def _masked(self, definition: Definition) -> list[Schedule]:
        return [each._replace(input=self._mask(each.input)) for each in definition.schedules]
