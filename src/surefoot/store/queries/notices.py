"""The outbox of notices. A row is removed once its webhook has taken it."""

from typing import NamedTuple

from surefoot.store.base import Table, Tx


class Notice(NamedTuple):
    id: str
    root_id: str
    body: str
    created_at: float
    due_at: float
    tries: int = 0
    problem: str | None = None  # of the last try


NOTICES = Table("sf_notices", Notice._fields)


def add(tx: Tx, notice: Notice) -> None:
    tx.insert(NOTICES, [notice])


def first(tx: Tx) -> Notice | None:
    found = tx.all(f"SELECT {NOTICES.listed} FROM sf_notices ORDER BY due_at, id LIMIT 1")
    return Notice(*found[0]) if found else None


def claim(tx: Tx, seen: Notice, until: float) -> bool:
    """Take a notice for one try, by compare-and-set. If its sender dies, it falls due again at `until`."""
    sql = "UPDATE sf_notices SET due_at = ?, tries = tries + 1 WHERE id = ? AND tries = ?"
    return bool(tx.run(sql, until, seen.id, seen.tries))


def postpone(tx: Tx, id: str, until: float, problem: str) -> None:
    tx.run("UPDATE sf_notices SET due_at = ?, problem = ? WHERE id = ?", until, problem, id)


def remove(tx: Tx, id: str) -> None:
    tx.run("DELETE FROM sf_notices WHERE id = ?", id)


def overdue(tx: Tx, before: float) -> tuple[int, float | None, str | None]:
    """Count those that have failed a try or were made before this time. Give the oldest's time, and its problem."""
    where = "FROM sf_notices WHERE problem IS NOT NULL OR created_at < ?"
    ((count, oldest),) = tx.all(f"SELECT COUNT(*), MIN(created_at) {where}", before)
    problems = tx.all(f"SELECT problem {where} ORDER BY created_at LIMIT 1", before)
    return count, oldest, problems[0][0] if problems else None
