"""Reading a step's calls a page at a time, and the messages that they add."""

import re
from collections.abc import Sequence

from surefoot.model import values
from surefoot.store.base import Tx
from surefoot.store.queries import large_values
from surefoot.store.queries.checkpoints import CHECKPOINTS, Checkpoint
from surefoot.store.queries.conversations import Message

Position = tuple[float, int, int, str]

# This much of a message's hash tells it from the others in one step.
SHORT_HASH_CHARS = 10

CALLS = ('["call","model",', '["call","tool",', '["unusable","model",', '["unusable","tool",')

_KINDS = (*CALLS, '["approval",')
_PAGE = f"""
SELECT {CHECKPOINTS.listed} FROM sf_checkpoints
WHERE step_id = ? AND name > '["' AND name < '["~' AND ({" OR ".join(["name LIKE ?"] * len(_KINDS))})
AND (at, seq, place, name) > (?, ?, ?, ?) ORDER BY at, seq, place, name LIMIT ?"""
_CHAINS = f"""
WITH RECURSIVE reached (hash, parent, body) AS (
    SELECT hash, parent, body FROM sf_messages WHERE root_id = ? AND hash {{among}} UNION
    SELECT m.hash, m.parent, m.body FROM reached JOIN sf_messages m ON m.root_id = ? AND m.hash = reached.parent
    WHERE NOT (SUBSTR(reached.hash, 1, {SHORT_HASH_CHARS}) {{among}})
)
SELECT hash, parent, body, (SELECT v.body FROM sf_values v WHERE v.root_id = ? AND v.hash = SUBSTR(reached.body, 1, 65))
FROM reached"""
_ENTRIES = """
SELECT seq, events FROM sf_journal WHERE run_id = ? AND seq > ? AND seq < ? AND ({}) ORDER BY seq DESC LIMIT 10"""
_LAST_SEQ = 2**62


def position_of(row: Checkpoint) -> Position:
    return row.at, row.seq, row.place, row.name


def page(tx: Tx, step_id: str, after: Position | None, limit: int) -> list[Checkpoint]:
    """A step's model calls, tool calls and approvals, in the order in which they were stored."""
    kinds = (f"{kind}%" for kind in _KINDS)
    return list(map(Checkpoint._make, tx.all(_PAGE, step_id, *kinds, *(after or (-1.0, 0, 0, "")), limit)))


def messages(tx: Tx, root_id: str, heads: Sequence[str], as_far_as: Sequence[str] = ()) -> dict[str, Message]:
    """The chains that end in these heads, by hash. Each is read back as far as any of the short hashes."""
    found = {}
    for hash, parent, stored, large in tx.all(_CHAINS, root_id, list(heads), root_id, [*as_far_as, ""], root_id):
        # A message that was a reply is stored as its place in that call's checkpoint.
        start, end = map(int, stored.split()[1:] or (0, len(large))) if large_values.is_reference(stored) else (0, 0)
        found[hash] = Message(hash, parent, large[start:end] if end else stored)
    return found


def last_event(tx: Tx, run_id: str, step: str, kinds: Sequence[str], *, after: int, before: int | None = None) -> int:
    """The number of the step's last event of these kinds between two numbers, or 0 if it has none."""
    # The pattern only narrows the search, so it leaves out whatever JSON or LIKE would escape.
    name_like = re.sub("[^A-Za-z0-9]+", "%", step)
    patterns = [f'%["{kind}","{name_like}"%' for kind in kinds]
    sql, below = _ENTRIES.format(" OR ".join(["events LIKE ?"] * len(kinds))), _LAST_SEQ
    while entries := tx.all(sql, run_id, after, below, *patterns):
        for below, events in entries:
            for back, (kind, name, _) in enumerate(reversed(values.decode(events))):
                if kind in kinds and name == step and after < below - back < (before or _LAST_SEQ):
                    return int(below - back)
    return 0
