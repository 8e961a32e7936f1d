"""Steps' results, shared across runs."""

from typing import NamedTuple

from surefoot.store.base import Tx

# This stands in for the output of a step that reads more than its arguments. Its result is under a wider key.
READS_MORE = ""
# The annex of an entry's variables lists, under this name, the credentials to mask in the entry.
CREDENTIALS = "credentials"
_FRESH = "key = ? AND (expires_at IS NULL OR expires_at > ?)"


class Entry(NamedTuple):
    key: str
    variables: str
    output: str


def get(tx: Tx, key: str) -> Entry | None:
    found = tx.all(f"SELECT key, variables, output FROM sf_cache WHERE {_FRESH}", key, tx.now)
    return Entry(*found[0]) if found else None


def origin(tx: Tx, key: str) -> tuple[str, str | None]:
    """Return what was spent on an entry, and the id of the step that computed it."""
    return next(iter(tx.all("SELECT spent, computed_by FROM sf_cache WHERE key = ?", key)), ("[]", None))


def put(tx: Tx, entry: Entry, flow: str, ttl: float | None, spent: str, step_id: str | None = None) -> None:
    columns = ("created_at", "expires_at", "spent", "variables", "output", "computed_by")
    upsert = "ON CONFLICT (key) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in columns)
    row = (entry.key, flow, tx.now, ttl and tx.now + ttl, spent, entry.variables, entry.output, step_id)
    tx.run(f"INSERT INTO sf_cache VALUES (?, ?, ?, ?, ?, ?, ?, ?) {upsert}", *row)


def expired(tx: Tx, limit: int) -> list[str]:
    sql = "SELECT key FROM sf_cache WHERE expires_at IS NOT NULL AND expires_at <= ? LIMIT ?"
    return [key for (key,) in tx.all(sql, tx.now, limit)]


def remove_expired(tx: Tx, keys: list[str]) -> None:
    unlocked = "SELECT key FROM sf_cache WHERE key {among} AND expires_at <= ? {skip_locked}"
    tx.run(f"DELETE FROM sf_cache WHERE key IN ({unlocked})", keys, tx.now)
