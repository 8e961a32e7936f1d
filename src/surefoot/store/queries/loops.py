"""Loops, and their items that have no run yet."""

from collections.abc import Iterable

from surefoot.model.ids import step_id_range
from surefoot.model.rows import LoopRow
from surefoot.store.base import RowTable, Table, Tx

LOOPS = RowTable[LoopRow]("sf_loops", LoopRow)
ITEMS = Table("sf_items", ("loop_id", "position", "input"))


def _where(tx: Tx, condition: str, *params: object) -> list[LoopRow]:
    return LOOPS.rows(tx.all(f"{LOOPS.select} WHERE {condition}", *params))


def add(tx: Tx, loop: LoopRow) -> None:
    LOOPS.write(tx, [loop], now=True)


def by_id(tx: Tx, id: str) -> LoopRow | None:
    return next(iter(_where(tx, "id = ?", id)), None)


def last_between(tx: Tx, low: str, high: str) -> LoopRow | None:
    return next(iter(_where(tx, "id >= ? AND id < ? ORDER BY id DESC LIMIT 1", low, high)), None)


def unfinished_of_run(tx: Tx, run_id: str) -> list[LoopRow]:
    return _where(tx, "id > ? AND id < ? AND active + unstarted > 0", *step_id_range(run_id))


def add_items(tx: Tx, loop_id: str, inputs: Iterable[tuple[int, str]]) -> None:
    tx.insert(ITEMS, [(loop_id, *item) for item in inputs], now=True)


def take_items(tx: Tx, loop_id: str, count: int) -> list[tuple[int, str]]:
    taken = tx.all("SELECT position, input FROM sf_items WHERE loop_id = ? ORDER BY position LIMIT ?", loop_id, count)
    tx.run("DELETE FROM sf_items WHERE loop_id = ? AND position BETWEEN ? AND ?", loop_id, taken[0][0], taken[-1][0])
    return taken
