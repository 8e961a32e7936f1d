"""The key by which ready steps are queued: flow, queue and top-level flow. Names cannot hold tabs."""

from functools import lru_cache
from typing import NamedTuple


class QueueKey(NamedTuple):
    flow: str
    queue: str
    top_flow: str  # whose share of a worker's slots its steps use

    @property
    def text(self) -> str:
        return "\t".join(self if self.top_flow != self.flow else self[:2])

    @property
    def for_any_caller(self) -> str:
        return f"{self.flow}\t{self.queue}"


@lru_cache(maxsize=4096)
def parse_queue_key(text: str) -> QueueKey:
    flow, queue, *top = text.split("\t")
    return QueueKey(flow, queue, top[0] if top else flow)
