"""The ledger, which is only ever added to, and the reservations of calls in flight."""

from collections.abc import Sequence
from typing import Any

from surefoot.model.rows import SpendRow
from surefoot.store.base import Table, Tx

SPEND, RESERVATIONS = Table("sf_spend", SpendRow._fields), Table("sf_reservations", SpendRow._fields)
_DAY = {
    "sqlite": "strftime('%Y-%m-%d', at, 'unixepoch')",
    "postgresql": "to_char(to_timestamp(at) AT TIME ZONE 'UTC', 'YYYY-MM-DD')",
}
_SUMS = "SUM(calls), SUM(input_tokens), SUM(output_tokens), SUM(cost_usd)"


def add(tx: Tx, rows: Sequence[SpendRow]) -> None:
    tx.insert(SPEND, rows)


def has_line(tx: Tx, id: str) -> bool:
    return bool(tx.all("SELECT 1 FROM sf_spend WHERE id = ?", id))


def reserve(tx: Tx, row: SpendRow) -> None:
    tx.insert(RESERVATIONS, [row])


def release(tx: Tx, id: str) -> bool:
    return bool(tx.often("DELETE FROM sf_reservations WHERE id = ? RETURNING 1", id))


def release_later(tx: Tx, id: str) -> None:
    tx.later("DELETE FROM sf_reservations WHERE id = ?", id)


def release_all(tx: Tx, step_id: str) -> list[SpendRow]:
    return [SpendRow(*row) for row in tx.all("DELETE FROM sf_reservations WHERE step_id = ? RETURNING *", step_id)]


def worth(tx: Tx, step_ids: list[str]) -> list[tuple[str, int, int, int, float | None]]:
    """Return, by model, what doing these steps again would cost: calls, input and output tokens, and dollars."""
    where = "step_id {among} AND kind = 'billed'"
    found = tx.all(f"SELECT model, {_SUMS} FROM sf_spend WHERE {where} GROUP BY model", step_ids)
    return [(model, int(calls), int(sent), int(received), cost) for model, calls, sent, received, cost in found]


def totals(tx: Tx, by: Sequence[str], since: float, flow: str | None) -> list[Any]:
    """Sum the ledger. Each row has the `by` columns, the kind, whether it has a price, and then the sums."""
    columns = ", ".join([*(_DAY[tx.dialect] if name == "day" else name for name in by), "kind", "cost_usd IS NOT NULL"])
    where = "at >= ? AND flow = COALESCE(?, flow)"
    return tx.all(f"SELECT {columns}, {_SUMS} FROM sf_spend WHERE {where} GROUP BY {columns}", since, flow)
