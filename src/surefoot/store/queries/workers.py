"""The workers that are, or lately were, alive."""

from collections.abc import Callable

from surefoot.model.rows import WorkerRow
from surefoot.store.base import Tx


def beat(tx: Tx, worker: WorkerRow) -> None:
    sql = (
        "INSERT INTO sf_workers VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET serves = excluded.serves, alive_until = excluded.alive_until"
    )
    tx.run(sql, *worker)


def remove(tx: Tx, ids: list[str]) -> None:
    tx.run("DELETE FROM sf_workers WHERE id {among}", ids)


def known(tx: Tx) -> list[WorkerRow]:
    return [WorkerRow(*row) for row in tx.all(f"SELECT {', '.join(WorkerRow._fields)} FROM sf_workers")]


def alive(tx: Tx, is_dead: Callable[[str], bool]) -> dict[str, WorkerRow]:
    """Return, by id, the workers whose heartbeat is current and that are not known to have died."""
    return {each.id: each for each in known(tx) if each.alive_until > tx.now and not is_dead(each.id)}
