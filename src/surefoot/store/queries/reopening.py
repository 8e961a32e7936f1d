"""What a retry of failed items reads and changes among a run's loops and undos."""

from surefoot.model.ids import step_id_range
from surefoot.model.rows import LoopRow
from surefoot.store.base import Tx
from surefoot.store.queries.loops import LOOPS


def loops_of_run(tx: Tx, run_id: str) -> list[LoopRow]:
    sql = f"SELECT {LOOPS.listed} FROM sf_loops WHERE id > ? AND id < ? ORDER BY id"
    return [LoopRow(*row) for row in tx.all(sql, *step_id_range(run_id))]


def items_starting(tx: Tx, loop_id: str, prefix: str) -> list[tuple[int, str]]:
    """Return the position and the input of each unstarted item whose input starts with `prefix`."""
    return tx.all("SELECT position, input FROM sf_items WHERE loop_id = ? AND input LIKE ?", loop_id, prefix + "%")


def remove_item(tx: Tx, loop_id: str, position: int) -> None:
    tx.run("DELETE FROM sf_items WHERE loop_id = ? AND position = ?", loop_id, position)


def undos_of(tx: Tx, run_id: str) -> list[tuple[str, str | None]]:
    """Return the step of each undo on the run's stack, with the child run if it is a child's."""
    return tx.all("SELECT step_id, child_id FROM sf_undos WHERE run_id = ?", run_id)


def remove_undo_of_child(tx: Tx, run_id: str, child_id: str) -> int:
    return tx.run("DELETE FROM sf_undos WHERE run_id = ? AND child_id = ?", run_id, child_id)


def remove_write(tx: Tx, run_id: str, name: str, seq: int) -> None:
    tx.run("DELETE FROM sf_variables WHERE run_id = ? AND name = ? AND seq = ?", run_id, name, seq)
