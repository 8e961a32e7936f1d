"""The lists in model requests, stored so that a conversation takes room once however many requests repeat it.

A list is a chain of rows. Each has one message and the hash of the list up to it, so the next turn adds only its own.
"""

import hashlib
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from surefoot.model import values
from surefoot.store.base import Tx
from surefoot.store.queries import large_values

# Under this name, a call's checkpoint maps fields of its request to the hashes of the lists that were there.
_LISTS = "lists"
_CHAIN = """
WITH RECURSIVE chain (depth, parent, body) AS (
    SELECT 0, parent, body FROM sf_messages WHERE root_id = ? AND hash = ? UNION ALL
    SELECT depth + 1, m.parent, m.body FROM chain JOIN sf_messages m ON m.root_id = ? AND m.hash = chain.parent
)
SELECT COALESCE((SELECT v.body FROM sf_values v WHERE v.root_id = ? AND v.hash = SUBSTR(chain.body, 1, 65)), chain.body)
FROM chain ORDER BY depth DESC"""
_REACHED = """
WITH RECURSIVE reached (hash, parent, body) AS (
    SELECT hash, parent, body FROM sf_messages WHERE root_id = ? AND hash {among} UNION
    SELECT m.hash, m.parent, m.body FROM reached JOIN sf_messages m ON m.root_id = ? AND m.hash = reached.parent
)
SELECT hash, parent, body FROM reached"""


class Message(NamedTuple):
    hash: str
    parent: str
    body: str


def take_out(call: dict[str, Any], stored: Container[str]) -> tuple[dict[str, Any], list[Message]]:
    """Split a model call into the call without its lists, and the messages not known to be `stored`."""
    request, heads, messages = call["request"], {}, []
    for field, items in request.items() if call["kind"] == "model" and isinstance(request, dict) else ():
        head = ""
        for body in map(values.encode, items) if isinstance(items, list) else ():
            parent, head = head, hashlib.blake2b((head + body).encode(), digest_size=16).hexdigest()
            if head not in stored:
                messages.append(Message(head, parent, body))
        if head:
            heads[field] = head
    return (call | {"request": request | dict.fromkeys(heads), _LISTS: heads} if heads else call), messages


def add(tx: Tx, root_id: str, messages: Iterable[Message]) -> None:
    for hash, parent, body in messages:
        row = root_id, hash, parent, large_values.put(tx, root_id, body)
        tx.later("INSERT INTO sf_messages VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", *row)


def put_back(tx: Tx, root_id: str, call: dict[str, Any]) -> dict[str, Any]:
    """Restore the lists of a stored call's request. A call that had none taken out is returned as it is."""
    for field, head in call.pop(_LISTS, {}).items():
        call["request"][field] = [values.decode(body) for (body,) in tx.all(_CHAIN, root_id, head, root_id, root_id)]
    return call


def copy(tx: Tx, source_id: str, root_id: str, calls: Iterable[dict[str, Any]]) -> None:
    """Give another run the messages of these calls, and no others."""
    heads = [head for call in calls for head in call.get(_LISTS, {}).values()]
    found = tx.all(_REACHED, source_id, heads, source_id) if heads else []
    add(
        tx,
        root_id,
        (Message(hash, parent, large_values.get(tx, source_id, body) or "") for hash, parent, body in found),
    )
