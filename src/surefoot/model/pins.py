"""The versions of the flows that a top-level run may call, fixed when it begins."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from surefoot.model.graph import Graph


class Pin(NamedTuple):
    version: str
    revision: str | None  # of the save that it came from, or None for a file's


class File(NamedTuple):
    """A flow that a process was started with."""

    graph: Graph
    source: str | None
    stamp: str  # changes with every edit that has an effect, also with those that the version leaves out


@dataclass(frozen=True)
class Family:
    """What a process knows of a flow and of those that it may call."""

    top: Graph
    revision: str | None = None  # of `top`, if that is a saved flow
    # The flows by name. A name that two different flows share is ambiguous, and maps to None.
    files: Mapping[str, File | None] = field(default_factory=dict)
    with_saves: bool = False  # whether a saved flow stands in for the file that it was saved over


def write_pins(pins: Mapping[str, Pin]) -> str:
    return json.dumps(pins, sort_keys=True, separators=(",", ":"))


@lru_cache(maxsize=256)
def read_pins(text: str | None) -> Mapping[str, Pin]:
    """Parse a run's stored pins into a mapping from each flow's name to its pinned version."""
    return {name: Pin(*pin) for name, pin in json.loads(text or "{}").items()}
