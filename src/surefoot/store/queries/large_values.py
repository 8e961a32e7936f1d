"""Large values, stored once per top-level run and referred to by hash. No JSON text starts with `@`."""

import hashlib

from surefoot.model.limits import INLINE_VALUE_CHARS
from surefoot.store.base import Tx


def put(tx: Tx, root_id: str, text: str) -> str:
    """Return what a row should hold for `text`: the text itself, or a reference to it if it is large."""
    if len(text) <= INLINE_VALUE_CHARS:
        return text
    reference = reference_to(text)
    tx.later("INSERT INTO sf_values VALUES (?, ?, ?) ON CONFLICT DO NOTHING", root_id, reference, text)
    return reference


def reference_to(text: str) -> str:
    return "@" + hashlib.sha256(text.encode()).hexdigest()


def is_reference(stored: str | None) -> bool:
    return stored is not None and stored[0] == "@"


def get(tx: Tx, root_id: str, stored: str | None) -> str | None:
    if not is_reference(stored):
        return stored
    body: str = tx.often("SELECT body FROM sf_values WHERE root_id = ? AND hash = ?", root_id, stored)[0][0]
    return body
