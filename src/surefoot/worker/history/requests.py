"""What a call is known by. A conversation repeats its messages in each request, so each is encoded and hashed once."""

import hashlib
import json
import marshal
from typing import Any, NamedTuple

from surefoot.model import dialogue, values
from surefoot.model.errors import UnstorableValue
from surefoot.model.limits import MAX_VALUE_BYTES
from surefoot.worker.secrets import Secrets

# This holds several of the longest conversations that a model takes. Past it, they are encoded afresh.
_REMEMBERED_BYTES = 16 * 2**20


class Request(NamedTuple):
    kind: str
    plain: Any  # with secrets masked
    prefix: str  # of its checkpoints' names, which end in a number
    digests: list[str]  # of a model request's dialogue, message by message


class _Item(NamedTuple):
    plain: Any
    sorted_json: bytes
    fingerprint: str


class Requests:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._items: dict[bytes, _Item] = {}
        self._size = self._secrets_known = 0

    def identify(self, kind: str, request: object) -> Request:
        if kind != "model":
            plain = self._plain(request, kind)
            return Request(kind, plain, prefix_of(kind, values.fingerprint(plain)), [])
        lists = {name: each for name, each in request.items() if type(each) is list} if type(request) is dict else {}
        rest = self._plain(request | dict.fromkeys(lists) if isinstance(request, dict) else request, kind)
        if not lists or not lists.keys() <= rest.keys():
            plain = self._plain(request, kind) if lists else rest
            digests = dialogue.digests(dialogue.split_request(plain)[0])
            return Request(kind, plain, prefix_of(kind, values.fingerprint(plain)), digests)
        if self._size > _REMEMBERED_BYTES or self._secrets_known != self._secrets.count:
            self._items, self._size, self._secrets_known = {}, 0, self._secrets.count
        items = {name: list(map(self._item, each)) for name, each in lists.items()}
        plain = rest | {name: [item.plain for item in each] for name, each in items.items()}
        known = {id(item.plain): item.fingerprint for each in items.values() for item in each}
        said = dialogue.split_request(plain)[0]
        digests = dialogue.digests(said, lambda message: known.get(id(message)) or values.fingerprint(message))
        return Request(kind, plain, prefix_of(kind, _fingerprint(rest, items)), digests)

    def _plain(self, value: object, kind: str) -> Any:
        return values.decode(self._secrets.encode(value, f"A {kind} request"))

    def _item(self, given: object) -> _Item:
        try:
            key = marshal.dumps(given, 2)  # type: ignore[arg-type]
        except ValueError:
            key = b""  # It is not plain data, so it is encoded each time.
        if (item := self._items.get(key)) is None:
            plain = self._plain(given, "model")
            text = json.dumps(plain, sort_keys=True).encode()
            item = _Item(plain, text, hashlib.sha256(text).hexdigest()[:32])
            if key:
                self._items[key], self._size = item, self._size + len(key)
        return item


def prefix_of(kind: str, fingerprint: str) -> str:
    return values.encode(["call", kind, fingerprint])[:-1] + ","


def _fingerprint(rest: dict[str, Any], items: dict[str, list[_Item]]) -> str:
    """What `values.fingerprint` gives for the whole request."""
    fields = (
        json.dumps(name).encode()
        + b": "
        + (
            b"[" + b", ".join(item.sorted_json for item in items[name]) + b"]"
            if name in items
            else json.dumps(rest[name], sort_keys=True).encode()
        )
        for name in sorted(rest)
    )
    text = b"{" + b", ".join(fields) + b"}"
    # An escape takes at most three times the room of its character.
    if len(text) > 3 * MAX_VALUE_BYTES:
        raise UnstorableValue(f"A model request is over the limit of {MAX_VALUE_BYTES // 2**20} MB.")
    return hashlib.sha256(text).hexdigest()[:32]
