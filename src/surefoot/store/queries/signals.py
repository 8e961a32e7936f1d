"""Signals that have been sent and not yet consumed."""

from typing import NamedTuple

from surefoot.store.base import Tx


class Sent(NamedTuple):
    seq: int
    at: float


def add(tx: Tx, root_id: str, name: str, seq: int, run_id: str, data: str, by: str | None, for_one_wait: bool) -> None:
    sql = "INSERT INTO sf_signals VALUES (?, ?, ?, ?, ?, ?, NULL, ?, ?, NULL)"
    tx.run(sql, root_id, name, seq, run_id, tx.now, data, by, for_one_wait)


def first_for(tx: Tx, root_id: str, name: str, run_id: str, step_id: str, deadline: float | None) -> Sent | None:
    """Find the signal promised to this step, or else the oldest one sent to its run or its top-level run."""
    sql = (
        "SELECT seq, at FROM sf_signals WHERE root_id = ? AND name = ? AND run_id IN (?, root_id)"
        " AND COALESCE(promised_to, ?) = ? AND at <= COALESCE(?, at) ORDER BY promised_to IS NULL, seq LIMIT 1"
    )
    return next(map(Sent._make, tx.all(sql, root_id, name, run_id, step_id, step_id, deadline)), None)


def promise(tx: Tx, root_id: str, name: str, seq: int, step_id: str) -> None:
    sql = (
        "UPDATE sf_signals SET promised_to = ?, asked_by = COALESCE(asked_by, ?)"
        " WHERE root_id = ? AND name = ? AND seq = ?"
    )
    tx.run(sql, step_id, step_id, root_id, name, seq)


def unread_answers(tx: Tx, root_id: str) -> list[tuple[str, int, str]]:
    """Return the name and seq of each signal that found a step waiting, and that step's id."""
    sql = "SELECT name, seq, asked_by FROM sf_signals WHERE root_id = ? AND asked_by IS NOT NULL"
    return tx.all(sql, root_id)


def release(tx: Tx, step_ids: list[str]) -> list[tuple[str, str, int, str]]:
    """Take back what was promised to these steps. Gives the root, name, seq and run of each, oldest first.

    An answer that was meant for one wait is dropped instead, since it must not reach another.
    """
    where = "promised_to IS NOT NULL AND promised_to {among}"
    found = sorted(
        tx.all(f"SELECT root_id, name, seq, run_id, is_for_one_wait FROM sf_signals WHERE {where}", step_ids)
    )
    if found:
        tx.run(f"DELETE FROM sf_signals WHERE is_for_one_wait AND {where}", step_ids)
        tx.run(f"UPDATE sf_signals SET promised_to = NULL WHERE {where}", step_ids)
    return [each[:4] for each in found if not each[4]]


def consume(tx: Tx, root_id: str, name: str, seq: int) -> tuple[str, str | None]:
    """Remove a signal, and return its data and its sender."""
    sql = "DELETE FROM sf_signals WHERE root_id = ? AND name = ? AND seq = ? RETURNING data, sent_by"
    ((data, by),) = tx.all(sql, root_id, name, seq)
    return data, by
