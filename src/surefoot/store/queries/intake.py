"""The runs whose input a worker has yet to check."""

from surefoot.store.base import Tx


def add(tx: Tx, run_id: str, flow: str) -> None:
    tx.later("INSERT INTO sf_intake VALUES (?, ?) ON CONFLICT DO NOTHING", run_id, flow)


def waiting(tx: Tx, flows: list[str], *, only: str | None, after: str, limit: int) -> list[str]:
    where = "flow {among} AND run_id > ? AND run_id = COALESCE(?, run_id)"
    return [
        id
        for (id,) in tx.all(
            f"SELECT run_id FROM sf_intake WHERE {where} ORDER BY run_id LIMIT ?", flows, after, only, limit
        )
    ]


def remove(tx: Tx, run_ids: list[str]) -> None:
    tx.run("DELETE FROM sf_intake WHERE run_id {among}", run_ids)
