"""For each run, a numbered list that points to the token events of the runs below it."""

from typing import NamedTuple

from surefoot.store.base import Tx

_OF_RUN = "FROM sf_child_tokens WHERE root_id = ? AND run_id = ?"
_LAST = f"SELECT number {_OF_RUN} ORDER BY number DESC LIMIT 1"


class Pointer(NamedTuple):
    number: int
    follows: int  # the last event that the run itself had by then
    child_id: str
    seq: int  # of the child's event


def add(tx: Tx, root_id: str, run_id: str, follows: int, child_id: str, seq: int) -> None:
    """The top-level run must be locked, so that the numbers are in the order of their commits."""
    sql = f"INSERT INTO sf_child_tokens VALUES (?, ?, COALESCE(({_LAST}), 0) + 1, ?, ?, ?)"
    tx.later(sql, root_id, run_id, root_id, run_id, follows, child_id, seq)


def after(tx: Tx, root_id: str, run_id: str, number: int, limit: int) -> list[Pointer]:
    sql = f"SELECT number, follows, child_id, seq {_OF_RUN} AND number > ? ORDER BY number LIMIT ?"
    return list(map(Pointer._make, tx.all(sql, root_id, run_id, number, limit)))


def last(tx: Tx, root_id: str, run_id: str) -> int:
    return next((number for (number,) in tx.all(_LAST, root_id, run_id)), 0)
