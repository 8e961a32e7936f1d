"""Recorded replies that a fork keeps under a step until their child run is made."""

from surefoot.store.base import Tx


def take(tx: Tx, step_id: str, prefix: str) -> list[tuple[str, str]]:
    """Names and values of those removed."""
    sql = "DELETE FROM sf_records WHERE step_id = ? AND name > ? AND name < ? RETURNING name, value"
    return tx.all(sql, step_id, prefix, prefix + "~")
