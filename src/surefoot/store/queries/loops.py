"""Loops, and their items that have no run yet."""

from collections.abc import Iterable

from msgspec.structs import astuple

from surefoot.model.ids import step_id_range
from surefoot.model.rows import LoopRow
from surefoot.store.base import Table, Tx

LOOPS = Table("sf_loops", LoopRow.__struct_fields__)
ITEMS = Table("sf_items", ("loop_id", "position", "input"))


def _where(tx: Tx, condition: str, *params: object) -> list[LoopRow]:
    return [LoopRow(*row) for row in tx.all(f"SELECT {LOOPS.listed} FROM sf_loops WHERE {condition}", *params)]


def add(tx: Tx, loop: LoopRow) -> None:
    tx.insert(LOOPS, [astuple(loop)])


def by_id(tx: Tx, id: str) -> LoopRow | None:
    return next(iter(_where(tx, "id = ?", id)), None)


def last_between(tx: Tx, low: str, high: str) -> LoopRow | None:
    return next(iter(_where(tx, "id >= ? AND id < ? ORDER BY id DESC LIMIT 1", low, high)), None)


def unfinished_of_run(tx: Tx, run_id: str) -> list[LoopRow]:
    return _where(tx, "id > ? AND id < ? AND active + unstarted > 0", *step_id_range(run_id))


def add_items(tx: Tx, loop_id: str, inputs: Iterable[tuple[int, str]]) -> None:
    tx.insert(ITEMS, [(loop_id, *item) for item in inputs])


def take_items(tx: Tx, loop_id: str, count: int) -> list[tuple[int, str]]:
    taken = tx.all("SELECT position, input FROM sf_items WHERE loop_id = ? ORDER BY position LIMIT ?", loop_id, count)
    tx.run("DELETE FROM sf_items WHERE loop_id = ? AND position BETWEEN ? AND ?", loop_id, taken[0][0], taken[-1][0])
    return taken
