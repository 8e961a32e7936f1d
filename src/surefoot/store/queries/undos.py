"""Each run's stack of what there is to undo: its own steps, and its finished children."""

from surefoot.store.base import Tx


def push(tx: Tx, run_id: str, seq: int, step_id: str, child_id: str | None) -> None:
    tx.run("INSERT INTO sf_undos VALUES (?, ?, ?, ?)", run_id, seq, step_id, child_id)


def pop(tx: Tx, run_id: str) -> tuple[str, str | None]:
    top = "SELECT MAX(seq) FROM sf_undos WHERE run_id = ?"
    sql = f"DELETE FROM sf_undos WHERE run_id = ? AND seq = ({top}) RETURNING step_id, child_id"
    ((step_id, child_id),) = tx.all(sql, run_id, run_id)
    return step_id, child_id


def clear(tx: Tx, run_id: str) -> None:
    tx.run("DELETE FROM sf_undos WHERE run_id = ?", run_id)
