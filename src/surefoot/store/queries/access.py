"""Tokens, and the audit of actions that belong to no run."""

from typing import NamedTuple

from surefoot.store.base import Tx


class TokenRow(NamedTuple):
    id: str
    name: str
    role: str
    hash: str
    created_at: float
    revoked_at: float | None


class AuditRow(NamedTuple):
    id: str
    at: float
    actor: str | None
    action: str
    subject: str


def deployment_id(tx: Tx) -> str:
    """Return the random id that the database got when it was made. A dump keeps it."""
    return str(tx.all("SELECT id FROM sf_deployment")[0][0])


def add_token(tx: Tx, token: TokenRow) -> None:
    tx.run("INSERT INTO sf_tokens VALUES (?, ?, ?, ?, ?, ?)", *token)


def tokens(tx: Tx) -> list[TokenRow]:
    return [TokenRow(*row) for row in tx.all("SELECT * FROM sf_tokens ORDER BY created_at, id")]


def live_token(tx: Tx, hash: str) -> TokenRow | None:
    found = tx.all("SELECT * FROM sf_tokens WHERE hash = ? AND revoked_at IS NULL", hash)
    return TokenRow(*found[0]) if found else None


def revoke_token(tx: Tx, id: str) -> None:
    tx.run("UPDATE sf_tokens SET revoked_at = ? WHERE id = ?", tx.now, id)


def add_audit(tx: Tx, entry: AuditRow) -> None:
    tx.run("INSERT INTO sf_audit VALUES (?, ?, ?, ?, ?)", *entry)


def audit_before(tx: Tx, id: str, limit: int) -> list[AuditRow]:
    return [AuditRow(*row) for row in tx.all("SELECT * FROM sf_audit WHERE id < ? ORDER BY id DESC LIMIT ?", id, limit)]
