"""Cron schedules, each with the time of its next tick, and the declarations that they come from."""

from collections.abc import Collection

from surefoot.model.rows import DeclarationRow, ScheduleRow
from surefoot.store.base import Tx


def put(tx: Tx, row: ScheduleRow) -> None:
    """Store a schedule. One that exists keeps its next tick, so a restart neither loses nor repeats a tick."""
    newer = "DO UPDATE SET version = excluded.version, seq = excluded.seq WHERE sf_schedules.seq < excluded.seq"
    tx.run(f"INSERT INTO sf_schedules VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) {newer}", *row)


def remove(tx: Tx, row: ScheduleRow) -> None:
    """Remove a schedule, unless a newer declaration has taken it up meanwhile."""
    tx.run("DELETE FROM sf_schedules WHERE id = ? AND seq = ?", row.id, row.seq)


def every(tx: Tx) -> list[ScheduleRow]:
    return [ScheduleRow(*row) for row in tx.all("SELECT * FROM sf_schedules ORDER BY flow, id")]


def of_flows(tx: Tx, flows: Collection[str]) -> list[ScheduleRow]:
    return [ScheduleRow(*row) for row in tx.all("SELECT * FROM sf_schedules WHERE flow {among}", list(flows))]


def soonest(tx: Tx, flows: Collection[str], limit: int) -> list[ScheduleRow]:
    sql = "SELECT * FROM sf_schedules WHERE next_at > 0 AND NOT dormant AND flow {among} ORDER BY next_at LIMIT ?"
    return [ScheduleRow(*row) for row in tx.all(sql, list(flows), limit)]


def advance(tx: Tx, row: ScheduleRow, to: float) -> bool:
    """Move the next tick by compare-and-set. Of all the workers that saw this tick, only one gets True."""
    sql = "UPDATE sf_schedules SET next_at = ?, dormant = FALSE WHERE id = ? AND next_at = ?"
    return bool(tx.run(sql, to, row.id, row.next_at))


def set_dormant(tx: Tx, row: ScheduleRow) -> None:
    tx.run("UPDATE sf_schedules SET dormant = ? WHERE id = ? AND next_at = ?", row.dormant, row.id, row.next_at)


def declarations(tx: Tx, ids: Collection[str]) -> dict[str, DeclarationRow]:
    return {row[0]: DeclarationRow(*row) for row in tx.all("SELECT * FROM sf_declarations WHERE id {among}", list(ids))}


def is_declared(tx: Tx, flow: str) -> bool:
    return bool(tx.all("SELECT 1 FROM sf_declarations WHERE flow = ? LIMIT 1", flow))


def set_replaced(tx: Tx, id: str, replaces: str) -> None:
    tx.run("UPDATE sf_declarations SET replaces = ? WHERE id = ?", replaces, id)


def remove_declaration(tx: Tx, id: str) -> None:
    tx.run("DELETE FROM sf_declarations WHERE id = ?", id)


def add_declaration(tx: Tx, row: DeclarationRow) -> None:
    """Store a declaration with a `seq` above all others of its flow."""
    ((highest,),) = tx.all("SELECT MAX(seq) FROM sf_declarations WHERE flow = ?", row.flow)
    upsert = ", ".join(f"{name} = excluded.{name}" for name in ("seq", "version", "replaces", "schedules"))
    sql = f"INSERT INTO sf_declarations VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET {upsert}"
    tx.run(sql, *row._replace(seq=(highest or 0) + 1))
