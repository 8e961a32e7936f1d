"""Run variables. Every write is kept with its step, so that a fork or an undo can leave that step's out."""

from typing import NamedTuple

from surefoot.store.base import Tx


class Write(NamedTuple):
    name: str
    step_id: str
    value: str
    seq: int


def add(tx: Tx, run_id: str, name: str, seq: int, step_id: str, value: str) -> None:
    tx.run("INSERT INTO sf_variables VALUES (?, ?, ?, ?, ?)", run_id, name, seq, step_id, value)


def current(tx: Tx, run_id: str) -> dict[str, str]:
    """Return each variable's latest value, at two index look-ups for each name however often it was written."""
    sql = """
        WITH RECURSIVE named(name) AS (
            SELECT MIN(name) FROM sf_variables WHERE run_id = ?
            UNION ALL
            SELECT (SELECT MIN(name) FROM sf_variables WHERE run_id = ? AND name > named.name)
            FROM named WHERE name IS NOT NULL
        )
        SELECT name, (
            SELECT value FROM sf_variables v WHERE run_id = ? AND v.name = named.name ORDER BY seq DESC LIMIT 1
        ) FROM named WHERE name IS NOT NULL"""
    return dict(tx.all(sql, run_id, run_id, run_id))


def writes(tx: Tx, run_id: str, step_id: str | None = None, since: int | None = None) -> list[Write]:
    """Return a run's writes, oldest first. `step_id` and `since` narrow them to one step, or from one `seq` on."""
    where = "run_id = ? AND step_id = COALESCE(?, step_id) AND seq >= COALESCE(?, seq) ORDER BY seq"
    sql = f"SELECT name, step_id, value, seq FROM sf_variables WHERE {where}"
    return [Write(*row) for row in tx.all(sql, run_id, step_id, since)]


def replace(tx: Tx, run_id: str, write: Write) -> None:
    sql = "UPDATE sf_variables SET value = ? WHERE run_id = ? AND name = ? AND seq = ?"
    tx.run(sql, write.value, run_id, write.name, write.seq)


def remove_written_by(tx: Tx, run_id: str, step_ids: list[str]) -> None:
    tx.run("DELETE FROM sf_variables WHERE run_id = ? AND step_id {among}", run_id, step_ids)
