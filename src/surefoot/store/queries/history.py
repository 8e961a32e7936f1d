"""What has happened: attempts, events and recorded calls."""

from collections.abc import Sequence

from surefoot.model.rows import AttemptRow, EventRow
from surefoot.store.base import Table, Tx
from surefoot.store.queries.steps import in_runs

ATTEMPTS = Table("sf_attempts", AttemptRow._fields)
EVENTS = Table("sf_events", EventRow._fields)


def write(tx: Tx, attempts: Sequence[AttemptRow], events: Sequence[EventRow]) -> None:
    tx.insert(ATTEMPTS, attempts)
    tx.insert(EVENTS, events)


def attempts_of(tx: Tx, step_id: str) -> list[AttemptRow]:
    sql = f"SELECT {ATTEMPTS.listed} FROM sf_attempts WHERE step_id = ? ORDER BY number"
    return [AttemptRow(*row) for row in tx.all(sql, step_id)]


def events_of(tx: Tx, run_id: str, *, after: int, limit: int) -> list[EventRow]:
    sql = f"SELECT {EVENTS.listed} FROM sf_events WHERE run_id = ? AND seq > ? ORDER BY seq LIMIT ?"
    return [EventRow(*row) for row in tx.all(sql, run_id, after, limit)]


def recoveries(tx: Tx, limit: int) -> list[EventRow]:
    sql = f"SELECT {EVENTS.listed} FROM sf_events WHERE kind = 'step.recovering' ORDER BY at DESC LIMIT ?"
    return [EventRow(*row) for row in tx.all(sql, limit)]


def notes_of(tx: Tx, run_id: str, step: str) -> list[EventRow]:
    sql = f"SELECT {EVENTS.listed} FROM sf_events WHERE run_id = ? AND step = ? AND kind = 'step.note' ORDER BY seq"
    return [EventRow(*row) for row in tx.all(sql, run_id, step)]


def record(tx: Tx, step_id: str, name: str) -> str | None:
    found = tx.all("SELECT value FROM sf_records WHERE step_id = ? AND name = ?", step_id, name)
    return found[0][0] if found else None


def add_record(tx: Tx, step_id: str, name: str, attempt: int, value: str) -> None:
    tx.run("INSERT INTO sf_records VALUES (?, ?, ?, ?, ?)", step_id, name, attempt, tx.now, value)


def remove_record(tx: Tx, step_id: str, name: str) -> None:
    tx.run("DELETE FROM sf_records WHERE step_id = ? AND name = ?", step_id, name)


def replace_record(tx: Tx, step_id: str, name: str, attempt: int, value: str) -> None:
    remove_record(tx, step_id, name)
    add_record(tx, step_id, name, attempt, value)


def records_of(tx: Tx, step_id: str) -> list[tuple[str, int, float, str]]:
    """Name, attempt, time and value."""
    return tx.all("SELECT name, attempt, at, value FROM sf_records WHERE step_id = ? ORDER BY at, name", step_id)


def record_attempt(tx: Tx, step_id: str, name: str) -> int | None:
    found = tx.all("SELECT attempt FROM sf_records WHERE step_id = ? AND name = ?", step_id, name)
    return found[0][0] if found else None


def records_starting(tx: Tx, run_ids: list[str], prefix: str) -> list[tuple[str, str, str]]:
    """Step id, name and value, in the order of steps and then of time."""
    where = f"{in_runs('sf_records', 'step_id')} AND s.name > ? AND s.name < ?"
    return tx.all(f"SELECT s.step_id, s.name, s.value FROM {where} ORDER BY s.step_id, s.at", run_ids, *_range(prefix))


def own_records_starting(tx: Tx, step_id: str, prefix: str) -> list[tuple[str, str]]:
    """Names and values."""
    sql = "SELECT name, value FROM sf_records WHERE step_id = ? AND name > ? AND name < ?"
    return tx.all(sql, step_id, *_range(prefix))


def remove_records(tx: Tx, step_ids: list[str]) -> None:
    tx.run("DELETE FROM sf_records WHERE step_id {among}", step_ids)


def remove_records_starting(tx: Tx, step_id: str, prefix: str) -> list[tuple[str, str]]:
    """Their names and values."""
    sql = "DELETE FROM sf_records WHERE step_id = ? AND name > ? AND name < ? RETURNING name, value"
    return tx.all(sql, step_id, *_range(prefix))


def _range(prefix: str) -> tuple[str, str]:
    return prefix, prefix + "~"
