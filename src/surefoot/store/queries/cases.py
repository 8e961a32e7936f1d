"""Test cases, which belong to a flow's name."""

import secrets

from surefoot.store.base import Tx


def put(tx: Tx, flow: str, name: str, body: str, *, replace: bool = False) -> bool:
    """Store a case, with a new revision if it differs. Return False if the name is taken and not replaced."""
    changed = "UPDATE SET body = excluded.body, revision = excluded.revision WHERE sf_cases.body <> excluded.body"
    sql = f"INSERT INTO sf_cases VALUES (?, ?, ?, ?, ?) ON CONFLICT (flow, name) DO {changed if replace else 'NOTHING'}"
    return bool(tx.run(sql, flow, name, tx.now, body, secrets.token_hex(8))) or replace


def swap(tx: Tx, flow: str, name: str, was: str, body: str) -> str | None:
    """Replace a case and return its new revision, or None if it no longer has the revision `was`."""
    sql = "UPDATE sf_cases SET body = ?, revision = ? WHERE flow = ? AND name = ? AND revision = ?"
    return revision if tx.run(sql, body, revision := secrets.token_hex(8), flow, name, was) else None


def with_revision(tx: Tx, flow: str, name: str) -> tuple[str | None, str | None]:
    """Return a case's body and revision, which are both None if there is no such case."""
    found = tx.all("SELECT body, revision FROM sf_cases WHERE flow = ? AND name = ?", flow, name)
    return next(iter(found), (None, None))


def revisions(tx: Tx, flow: str) -> dict[str, str]:
    return dict(tx.all("SELECT name, revision FROM sf_cases WHERE flow = ?", flow))


def get(tx: Tx, flow: str, name: str) -> str | None:
    return with_revision(tx, flow, name)[0]


def names(tx: Tx, flow: str) -> list[str]:
    return [name for (name,) in tx.all("SELECT name FROM sf_cases WHERE flow = ? ORDER BY name", flow)]


def remove(tx: Tx, flow: str, name: str) -> None:
    tx.run("DELETE FROM sf_cases WHERE flow = ? AND name = ?", flow, name)


def batch_of_key(tx: Tx, key: str) -> tuple[str, str] | None:
    """Return the id of the batch that has this key, and the fingerprint of the request that made it."""
    return next(iter(tx.all("SELECT run_id, request FROM sf_batch_keys WHERE key = ?", key)), None)


def add_batch_key(tx: Tx, key: str, batch_id: str, request: str) -> None:
    tx.run("INSERT INTO sf_batch_keys VALUES (?, ?, ?)", key, batch_id, request)


def unfinished_batches(tx: Tx) -> list[str]:
    sql = "SELECT id FROM sf_runs WHERE ended_at IS NULL AND fingerprint > '' AND replay IS NOT NULL ORDER BY id"
    return [id for (id,) in tx.all(sql)]
