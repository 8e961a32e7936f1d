"""A step's checkpoints as they are shown. However many requests repeat a message, it is read and masked once."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any

from surefoot.engine.display import Display
from surefoot.engine.lifecycle.outputs import load
from surefoot.model import values
from surefoot.store.base import Tx
from surefoot.store.queries import turns
from surefoot.store.queries.checkpoints import Checkpoint
from surefoot.store.queries.conversations import Message

Json = dict[str, Any]

# Each request repeats the one before, so as JSON a conversation grows with the square of its turns.
MOST_REPEATED_CHARS = 8_000_000


class Calls(Enum):
    """How much of its calls to show with an attempt."""

    WHOLE = auto()
    BOUNDED = auto()  # once the requests have repeated too much, the later ones hold only what is new
    NONE = auto()  # model calls and tool calls have no value


def record_id(name: str) -> str:
    return values.fingerprint(name)[:16]


def heads_of(call: Json) -> dict[str, list[str]]:
    """By field of the request, the chains that make up its list. The last holds the dialogue."""
    return {field: [each] if isinstance(each, str) else each for field, each in call.get("lists", {}).items()}


class Messages:
    """The messages of one top-level run. A chain is read when it is first needed, unless `read` has done so."""

    def __init__(self, tx: Tx, root_id: str, show: Display) -> None:
        self._tx, self._root_id, self._show = tx, root_id, show
        self._rows: dict[str, Message] = {}
        self._shown: dict[str, Any] = {}

    def read(self, heads: Iterable[str], as_far_as: Sequence[str] = ()) -> None:
        if missing := sorted(set(heads) - self._rows.keys() - {""}):
            self._rows |= turns.messages(self._tx, self._root_id, missing, as_far_as)

    def take(self, items: Iterable[Any]) -> str:
        """Make a chain of a list that was stored inside its request, and return its head."""
        head = ""
        for item in items:
            parent, head = head, values.fingerprint([head, item])
            self._rows[head] = Message(head, parent, values.encode(item))
        return head

    def back_from(self, head: str) -> Iterator[str]:
        while head:
            if head not in self._rows:
                self.read([head])
            yield head
            head = self._rows[head].parent

    def hashes(self, heads: Iterable[str]) -> list[str]:
        return [each for head in heads for each in reversed(list(self.back_from(head)))]

    def depth(self, head: str) -> int:
        """The length of as much of the chain as has been read."""
        count = 0
        while head in self._rows:
            head, count = self._rows[head].parent, count + 1
        return count

    def size(self, hash: str) -> int:
        return len(self._rows[hash].body)

    def __getitem__(self, hash: str) -> Any:
        if hash not in self._shown:
            self._shown[hash] = self._show.mask(values.decode(self._rows[hash].body))
        return self._shown[hash]


def shown(tx: Tx, root_id: str, show: Display, rows: Sequence[Checkpoint], how: Calls = Calls.WHOLE) -> list[Any]:
    """The value of each checkpoint. Requests share the objects of the messages that they have in common."""
    found: list[Any] = []
    lists: list[tuple[Json, str, list[str]]] = []
    for row in rows:
        if how is Calls.NONE and row.name.startswith(turns.CALLS):
            found.append(None)
        # A user's name is a JSON string, in which these quotes would be escaped.
        elif show.withholds(None) or not ('["call","' in row.name or '["unusable","' in row.name):
            found.append(show(row.value))
        else:
            call = load(tx, root_id, row.value)
            found.append(show.mask({name: each for name, each in call.items() if name != "lists"}))
            lists += ((found[-1]["request"], field, heads) for field, heads in heads_of(call).items())
    messages, seen, repeated = Messages(tx, root_id, show), set[str](), 0
    messages.read(head for _, _, heads in lists for head in heads)
    for request, field, heads in lists:
        hashes = messages.hashes(heads)
        if how is Calls.BOUNDED:
            new = [each for each in hashes if each not in seen]
            if repeated <= MOST_REPEATED_CHARS:
                repeated += sum(messages.size(each) for each in hashes if each in seen)
            seen.update(new)
            if repeated > MOST_REPEATED_CHARS and len(new) < len(hashes):
                # This is not a list, so no program can take it for the whole of one.
                request[field] = {"repeated": len(hashes) - len(new), "new": [messages[each] for each in new]}
                continue
        request[field] = [messages[each] for each in hashes]
    return found
