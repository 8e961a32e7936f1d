"""Retiring a file whose runs have moved to another database, so that no run can go on in both.

Triggers refuse every write. They are in the file, so they also stop a process that has it open already.
"""

from collections.abc import Iterable
from typing import NamedTuple

from surefoot.store.base import Tx

TABLE = "sf_retired"
# `faults` recognises the triggers' error by these words.
REFUSAL = "This database is read-only"


class Retirement(NamedTuple):
    """`place` tells schemas at one `address` apart. Until `is_complete`, the copy may not have been committed."""

    address: str
    place: str
    is_complete: bool

    def __str__(self) -> str:
        if self.is_complete:
            return f"{REFUSAL}, because it has moved to {self.address}. Point SUREFOOT_DB there."
        return f"{REFUSAL}, because a copy to {self.address} was interrupted. Repeat the same `surefoot db copy`."


def quoted(name: str, mark: str = '"') -> str:
    return mark + name.replace(mark, mark * 2) + mark


def find(tx: Tx) -> Retirement | None:
    if tx.dialect != "sqlite" or not tx.has_table(TABLE):
        return None
    return Retirement(*tx.all(f"SELECT address, place, is_complete FROM {TABLE}")[0])


def retire(tx: Tx, tables: Iterable[str], retirement: Retirement) -> None:
    reopen(tx)
    tx.run(f"CREATE TABLE {TABLE} (address TEXT NOT NULL, place TEXT NOT NULL, is_complete BOOLEAN NOT NULL)")
    tx.run(f"INSERT INTO {TABLE} VALUES (?, ?, ?)", *retirement)
    refusal = quoted(str(retirement), "'")
    for number, table in enumerate(tables):
        for keyword in ("INSERT", "UPDATE", "DELETE"):
            trigger = f"CREATE TRIGGER {TABLE}_{number}_{keyword} BEFORE {keyword} ON {quoted(table)}"
            tx.execute_named(f"{trigger} BEGIN SELECT RAISE(ABORT, {refusal}); END", {})


def reopen(tx: Tx) -> Retirement | None:
    """Let the file take writes again. Returns where it had moved to, if anywhere."""
    retirement = find(tx)
    for (name,) in tx.all("SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB ?", f"{TABLE}_*"):
        tx.run(f"DROP TRIGGER {name}")
    tx.run(f"DROP TABLE IF EXISTS {TABLE}")
    return retirement
