"""Whether the database can be written, and whether its pages are sound. Both are found out by trying."""

import contextlib
import time

from surefoot.model.errors import StoreError
from surefoot.store.base import Store, give_up_at
from surefoot.store.damage import StopsAtDamage
from surefoot.store.migrations.runner import applied
from surefoot.store.migrations.schema import ENGINE_SCHEMA
from surefoot.store.sqlite import faults
from surefoot.store.sqlite.store import SqliteStore


def known_damage(store: Store) -> str | None:
    """Return the damage that this process has already met, if any, without reading the database."""
    return store.damage if isinstance(store, StopsAtDamage) else None


def require_sound(store: Store) -> None:
    """Raises Damaged or MissingTables if work has met either. It is cheap enough to ask every second."""
    if isinstance(store, StopsAtDamage):
        store.require_sound()
        if store.has_missed_table:
            store.read(lambda tx: applied(tx, ENGINE_SCHEMA))
            store.has_missed_table = False


def try_writing(store: Store) -> None:
    """Make a trial write that changes no data. Raises StoreError with the cause and the remedy."""
    if not isinstance(store, SqliteStore):
        from surefoot.store.postgres import probes

        probes.try_writing(store)
        return
    # A commit alone proves little: on a full disk it may still fit into the log's old room.
    if fault := faults.disk_fault(store.path) or store.failing_write():
        raise StoreError(fault)
    if (process := store.stuck_writer()) is None:
        patience = give_up_at.set(time.monotonic())
        try:
            store.write(lambda tx: tx.run(f"PRAGMA user_version = {tx.all('PRAGMA user_version')[0][0]:d}"))
        finally:
            give_up_at.reset(patience)
        return
    raise WriterStuck(
        f"Process {process} has been inside one write for over a second, and holds up all others. "
        f"If it is frozen, thaw it with kill -CONT {process}, or end it."
    )


class WriterStuck(StoreError):
    """Another process has held the write lock for over a second. It may be frozen, or only slow."""


def find_damage(store: Store, seconds: float) -> str | None:
    """Scan for damage, and raise Damaged if there is any. Return a note on whatever was left unchecked."""
    if not isinstance(store, SqliteStore):
        from surefoot.store.postgres import probes

        return probes.find_damage(store, seconds)
    with contextlib.suppress(TimeoutError):
        faults.find_damage(store.path, seconds)
        return None
    return (
        f"The file is too large to check for damage in {seconds:g} s, so it is not known to be sound. "
        f"Check all of it with: sqlite3 -readonly '{store.path}' 'PRAGMA integrity_check'"
    )


def first_fault(store: Store, *, scan_seconds: float) -> StoreError | None:
    """Return the first fault found that stops all work. If `scan_seconds` is 0, pages are not scanned."""
    try:
        if scan_seconds:
            find_damage(store, scan_seconds)
        try_writing(store)
    except WriterStuck:
        return None
    except StoreError as error:
        return error
    return None


def ping(store: Store) -> None:
    """Raises StoreError if the database does not answer."""
    store.read(lambda tx: tx.all("SELECT 1"))
