"""The lists in model requests, stored so that a conversation takes room once however many requests repeat it.

A list is a chain of rows. Each has one message and the hash of the list up to it, so the next turn adds only its own.
"""

import hashlib
import itertools
import marshal
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from surefoot.model import values
from surefoot.model.dialogue import is_instruction
from surefoot.model.limits import INLINE_VALUE_CHARS
from surefoot.store.base import Tx
from surefoot.store.queries import large_values

# Under this name, a call's checkpoint maps fields of its request to the hashes of the lists that were there.
_LISTS = "lists"
_CHAINS = """
WITH RECURSIVE reached (hash, parent, body) AS (
    SELECT hash, parent, body FROM sf_messages WHERE root_id = ? AND hash {among} UNION
    SELECT m.hash, m.parent, m.body FROM reached JOIN sf_messages m ON m.root_id = ? AND m.hash = reached.parent
)
SELECT hash, parent, body, (SELECT v.body FROM sf_values v WHERE v.root_id = ? AND v.hash = SUBSTR(reached.body, 1, 65))
FROM reached"""


class Message(NamedTuple):
    hash: str
    parent: str
    body: str


def take_out(call: dict[str, Any], stored: Container[str]) -> tuple[dict[str, Any], list[Message]]:
    """Split a model call into the call without its lists, and the messages past any head that is `stored`."""
    request, heads, messages = call["request"], dict[str, Any](), list[Message]()
    for field, items in request.items() if call["kind"] == "model" and isinstance(request, dict) else ():
        if isinstance(items, list) and items:
            # Instructions at the front have a chain of their own, so that changing them does not renew the rest.
            front = sum(1 for _ in itertools.takewhile(is_instruction, items))
            found = [_chain(part, stored, messages) for part in (items[:front], items[front:]) if part]
            heads[field] = found if found[1:] else found[0]
    return (call | {"request": request | dict.fromkeys(heads), _LISTS: heads} if heads else call), messages


def _chain(items: list[Any], stored: Container[str], new: list[Message]) -> str:
    hashes = [""]
    for item in items:
        # Every earlier message is hashed again at each turn, and marshal is many times quicker than JSON.
        hashes.append(hashlib.blake2b(hashes[-1].encode() + marshal.dumps(item, 2), digest_size=16).hexdigest())
    known = next((at for at in range(len(items), 0, -1) if hashes[at] in stored), 0)
    new += (Message(hashes[at + 1], hashes[at], values.encode(items[at])) for at in range(known, len(items)))
    return hashes[-1]


def _parts(head: str | list[str]) -> list[str]:
    return head if isinstance(head, list) else [head]


def heads_of(call: dict[str, Any]) -> list[str]:
    return [part for head in call.get(_LISTS, {}).values() for part in _parts(head)]


def add(tx: Tx, root_id: str, messages: Iterable[Message], last_call: str = "") -> None:
    """A model's reply comes back as a message of the next request. It is stored as its place in `last_call`."""
    for hash, parent, body in messages:
        if len(body) > INLINE_VALUE_CHARS and (start := last_call.find(body)) >= 0:
            stored = f"{large_values.put(tx, root_id, last_call)} {start} {start + len(body)}"
        else:
            stored = large_values.put(tx, root_id, body)
        tx.later("INSERT INTO sf_messages VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", root_id, hash, parent, stored)


def _chains(tx: Tx, root_id: str, heads: list[str]) -> dict[str, Message]:
    found = {}
    for hash, parent, stored, large in tx.all(_CHAINS, root_id, heads, root_id, root_id) if heads else ():
        start, end = map(int, stored.split()[1:] or (0, len(large))) if large_values.is_reference(stored) else (0, 0)
        found[hash] = Message(hash, parent, large[start:end] if end else stored)
    return found


def put_back(tx: Tx, root_id: str, call: dict[str, Any]) -> dict[str, Any]:
    """Return a stored call of any kind, with its whole request."""
    messages = _chains(tx, root_id, heads_of(call))
    for field, parts in call.pop(_LISTS, {}).items():
        items = call["request"][field] = []
        for head in reversed(_parts(parts)):
            while head:
                _, head, body = messages[head]
                items.append(values.decode(body))
        items.reverse()
    return call


def copy(tx: Tx, source_id: str, root_id: str, calls: Iterable[dict[str, Any]]) -> None:
    """Give another run the messages of these calls, and no others."""
    heads = [head for call in calls for head in heads_of(call)]
    add(tx, root_id, _chains(tx, source_id, heads).values())
