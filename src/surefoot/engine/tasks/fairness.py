"""Which ready steps get a worker's free slots.

A higher priority always wins. At equal priority, a slot goes to the flow that has the fewest steps in progress on this
worker, and of those to the one whose last turn was longest ago. Within a flow, older runs go first. A child
run's steps count as those of its top-level flow.
"""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot.model.queue_keys import parse_queue_key
from surefoot.model.rows import StepRow

Rank = tuple[int, str]
# Takes a queue key and a count, and returns that many of the key's first stored steps.
Reader = Callable[[str, int], list[StepRow]]


@dataclass
class Turns:
    """What a worker remembers between claims."""

    in_progress: Callable[[], Iterable[str]] = tuple  # the top-level flow of each step that it is running
    last: dict[str, int] = field(default_factory=dict)
    numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))


class _Unread(NamedTuple):
    """Holds the place of a queue key's unread steps, none of which ranks before it."""

    queue_key: str
    read: int


def choose(
    at_hand: list[StepRow], queue_keys: Mapping[str, Rank], read: Reader, slots: int, turns: Turns
) -> tuple[list[StepRow], bool]:
    """Choose up to `slots` steps, and say whether more may be waiting. `queue_keys` ranks each key's first.

    A queue key is read only when its turn comes, and only as far as its share. Reading locks runs, and would keep other
    workers from steps that lose here.
    """
    if not queue_keys and len(at_hand) <= slots:
        return sorted(at_hand, key=_rank), False
    lines = _lines(at_hand, queue_keys)
    seen = {step.id for step in at_hand}
    running = Counter(turns.in_progress() if len(lines) > 1 else ())

    def standing(flow: str) -> tuple[int, int, int, str, str]:
        priority, id = lines[flow][0][0]
        return priority, running[flow], turns.last.get(flow, 0), id, flow

    flows = sorted(map(standing, lines))
    chosen: list[StepRow] = []
    while flows and len(chosen) < slots:
        line = lines[flow := heapq.heappop(flows)[-1]]
        first = heapq.heappop(line)[-1]
        if isinstance(first, StepRow):
            chosen.append(first)
            running[flow] += 1
            turns.last[flow] = next(turns.numbers)
        else:
            wanted = 2 * first.read + max(1, (slots - len(chosen)) // (len(flows) + 1))
            found = read(first.queue_key, wanted)
            # A step may have been claimed or stopped since the queue was written.
            for step in (step for step in found if step.queued_at is not None and step.id not in seen):
                seen.add(step.id)
                heapq.heappush(line, (_rank(step), "", step))
            if len(found) == wanted:
                heapq.heappush(line, (_rank(found[-1]), first.queue_key, _Unread(first.queue_key, wanted)))
        if line:
            heapq.heappush(flows, standing(flow))
    return chosen, bool(flows)


def _lines(
    at_hand: list[StepRow], queue_keys: Mapping[str, Rank]
) -> dict[str, list[tuple[Rank, str, StepRow | _Unread]]]:
    """Build a heap for each flow. An entry's middle text puts a step before an unread key of the same rank."""
    lines: dict[str, list[tuple[Rank, str, StepRow | _Unread]]] = defaultdict(list)
    for step in at_hand:
        lines[parse_queue_key(step.queue_key).top_flow].append((_rank(step), "", step))
    for queue_key, rank in queue_keys.items():
        lines[parse_queue_key(queue_key).top_flow].append((rank, queue_key, _Unread(queue_key, 0)))
    for line in lines.values():
        heapq.heapify(line)
    return lines


def _rank(step: StepRow) -> Rank:
    return -step.priority, step.id
