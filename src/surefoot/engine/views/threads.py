"""Which conversation each of a step's model calls belongs to.

No call says so. One goes on from an earlier one if its request starts with that one's messages. If its program has
trimmed or rewritten those, it is enough that its last exchange is the earlier one's.
"""

import base64
import zlib
from collections.abc import Iterable

import msgspec

from surefoot.model.errors import InputError
from surefoot.store.queries.turns import Position

# What a cursor remembers is bounded. A turn that goes on from one that was forgotten starts a new conversation.
_TIPS_KEPT, _OTHERS_KEPT = 60, 6
_LONGEST_CURSOR_BYTES = 50_000


class Mark(msgspec.Struct, array_like=True):
    """What it takes to recognise a turn in a later request. The texts are short digests."""

    conversation: int
    head: str  # of its request's messages
    exchange: str  # of the last of those, with the reply
    reply_id: str  # by which a provider that keeps the conversation knows it
    instructions: str
    was_used: bool
    is_tip: bool = True  # nothing that was used has gone on from it


class Threads(msgspec.Struct, array_like=True):
    """Where a reader has got to. It travels in the cursor, so that a page never reads the turns before it."""

    after: Position | None = None
    conversations: int = 0
    turns: int = 0
    marks: list[Mark] = []

    @classmethod
    def resumed(cls, cursor: str | None) -> "Threads":
        if cursor is None:
            return cls()
        try:
            packed = zlib.decompressobj().decompress(base64.urlsafe_b64decode(cursor + "=="), _LONGEST_CURSOR_BYTES)
            found = msgspec.json.decode(packed, type=cls)
            if found.after and all(0 <= each < 2**31 for each in found.after[1:3]) and b"\\u0000" not in packed:
                return found
        except (ValueError, zlib.error, msgspec.MsgspecError):
            pass
        raise InputError("That is not a cursor of this list. Take it from the Link header.")

    def cursor(self) -> str:
        tips, others = ([each for each in self.marks if each.is_tip is wanted] for wanted in (True, False))
        kept = msgspec.structs.replace(self, marks=others[-_OTHERS_KEPT:] + tips[-_TIPS_KEPT:])
        return base64.urlsafe_b64encode(zlib.compress(msgspec.json.encode(kept))).decode().rstrip("=")

    def conversation_after(self, earlier: Mark | None, *, is_used: bool) -> int:
        """The conversation of a turn that goes on from this one. A second that does so starts a branch."""
        if earlier is None or not earlier.is_tip:
            self.conversations += 1
            return self.conversations
        earlier.is_tip = not is_used
        return earlier.conversation


def likeliest(marks: Iterable[Mark]) -> Mark | None:
    """Of turns that fit equally, the latest one that nothing has gone on from."""
    return max(reversed(list(marks)), key=lambda mark: mark.is_tip, default=None)
