"""Access tokens. Only a hash is stored: a token is 256 random bits, so a plain hash cannot be reversed."""

import hashlib
import secrets

from surefoot.engine.transaction import Transaction
from surefoot.model.errors import Conflict, InputError, NotFound
from surefoot.model.replies import NewToken, Token
from surefoot.model.states import Role
from surefoot.model.times import iso
from surefoot.model.validation import name_fault
from surefoot.store.base import Tx
from surefoot.store.queries import access


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _described(row: access.TokenRow) -> Token:
    return Token(id=row.id, name=row.name, role=row.role, createdAt=iso(row.created_at), revokedAt=iso(row.revoked_at))


def create(txn: Transaction, name: str | None, role: Role) -> NewToken:
    id, token = secrets.token_hex(4), f"sf_{secrets.token_urlsafe(32)}"
    name = f"{role}-{id}" if name is None else name
    if fault := name_fault("A token's name", name):
        raise InputError(fault)
    if any(each.name == name and each.revoked_at is None for each in access.tokens(txn.sql)):
        raise Conflict(f'There is a token named "{name}" already, and the audit must tell them apart.')
    access.add_token(txn.sql, row := access.TokenRow(id, name, role.value, _hashed(token), txn.now, None))
    txn.audit("token.created", f"{name} ({role})")
    return {**_described(row), "token": token}


def revoke(txn: Transaction, id_or_name: str) -> Token:
    for row in access.tokens(txn.sql):
        if id_or_name in (row.id, row.name) and row.revoked_at is None:
            access.revoke_token(txn.sql, row.id)
            txn.audit("token.revoked", row.name)
            return _described(row._replace(revoked_at=txn.now))
    raise NotFound(f"There is no token {id_or_name!r} in use.").with_command("List them with: surefoot token list")


def listed(tx: Tx) -> list[Token]:
    return [_described(row) for row in access.tokens(tx)]


def holder(tx: Tx, token: str) -> tuple[str, Role] | None:
    row = access.live_token(tx, _hashed(token))
    return None if row is None else (row.name, Role(row.role))
