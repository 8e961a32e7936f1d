"""A flow's structure and settings, as stored and versioned."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from surefoot.model.queue_keys import QueueKey
from surefoot.model.values import decode, fingerprint, split

# Stands in the stored graph for whatever a Python function gives.
COMPUTED = "\0function"
_COMPUTED_JSON = json.dumps(COMPUTED)
# Stands for the key of a limit or rate that names none: all runs of that one step share it.
OWN_KEY = "\0step"


@dataclass(frozen=True, slots=True)
class StepSpec:
    name: str
    after: tuple[str, ...] = ()
    stage: str | None = None
    attempts: int = 3
    timeout: float | None = None
    backoff: float = 1.0
    queue: str = "default"
    priority: int = 0
    use: str | None = None  # a kind, or an importable function
    child: str | None = None  # a flow's name
    args: str | None = None  # JSON
    when: str | None = None
    join: str = "any"
    catch: tuple[str, ...] = ()  # of `after`: the steps whose failure, not success, takes the edge
    default: str | None = None  # JSON
    sets: str | None = None  # JSON
    undo: str | None = None  # JSON
    for_each: str | None = None  # JSON
    concurrency: int | None = None
    collect: bool = False
    until: str | None = None
    max_rounds: int | None = None
    single_flight: str | None = None
    limit_key: str | None = None
    limit_max: int | None = None
    rate_key: str | None = None
    rate_max: int | None = None
    rate_per: float | None = None
    cache: bool = False
    cache_ttl: float | None = None
    cache_version: str | None = None
    sees: tuple[str, ...] = ()  # in the body of a loop: the predecessors of the loop's step

    @property
    def loops(self) -> bool:
        return self.for_each is not None or self.until is not None

    @property
    def has_body(self) -> bool:
        """Whether the step loops over its own function, which then runs, with its options, in a run for each item."""
        return self.loops and self.child is None

    @property
    def loop_names(self) -> tuple[str, ...]:
        """The names that the loop gives to each of its items or rounds."""
        return ("item", "index") if self.for_each is not None else ("index", "previous") if self.until else ()

    @property
    def may_have_templates(self) -> bool:
        keys = (self.single_flight, self.limit_key, self.rate_key, self.args, self.sets, self.undo)
        expressions = {self.when, self.until, self.for_each} - {None, COMPUTED, _COMPUTED_JSON}
        return bool(expressions) or any("{{" in each or "{%" in each for each in keys if each)

    @property
    def is_guarded(self) -> bool:
        return bool(self.single_flight or self.limit_key or self.rate_key) and not self.has_body

    def as_json(self) -> dict[str, Any]:
        # Defaults are left out, so that a setting added later does not change the version of existing flows.
        settings = {name: value for name, default in _DEFAULTS if (value := getattr(self, name)) != default}
        return settings | {name: float(settings[name]) for name in _SECONDS if name in settings}


_DEFAULTS = [(field.name, field.default) for field in dataclasses.fields(StepSpec)]
_SECONDS = ("timeout", "backoff", "rate_per", "cache_ttl")
_OF_THE_LOOP = {
    "after",
    "when",
    "join",
    "catch",
    "default",
    "sets",
    "for_each",
    "concurrency",
    "collect",
    "until",
    "max_rounds",
}


@dataclass(frozen=True)
class Graph:
    """Steps are addressed by position, which is their order of declaration."""

    name: str
    steps: tuple[StepSpec, ...]
    input: str | None = None  # JSON Schema
    variables: str | None = None  # JSON: their first values
    body_of: str | None = None  # the version whose loop this is the body of

    @cached_property
    def text(self) -> str:
        more = {name: value for name in ("input", "variables", "body_of") if (value := getattr(self, name))}
        return json.dumps({"name": self.name, "steps": [step.as_json() for step in self.steps], **more})

    @cached_property
    def version(self) -> str:
        return fingerprint(self.text)[:16]

    @cached_property
    def version_without_types(self) -> str:
        """The version that the first release gave this graph, when stored values had no annex of types."""

        def bare(owner: Any, *names: str) -> Any:
            return dataclasses.replace(
                owner, **{name: (own := getattr(owner, name)) and split(own)[0] for name in names}
            )

        steps = tuple(bare(step, "args", "default", "sets", "undo", "for_each") for step in self.steps)
        return str(bare(dataclasses.replace(self, steps=steps), "variables").version)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {step.name: position for position, step in enumerate(self.steps)}

    @cached_property
    def children(self) -> tuple[str, ...]:
        """The names of the flows that its steps call."""
        return tuple(dict.fromkeys(step.child for step in self.steps if step.child is not None))

    @cached_property
    def predecessors(self) -> list[tuple[int, ...]]:
        return [tuple(self.positions[name] for name in step.after) for step in self.steps]

    @cached_property
    def successors(self) -> list[list[int]]:
        following: list[list[int]] = [[] for _ in self.steps]
        for position, before in enumerate(self.predecessors):
            for predecessor in before:
                following[predecessor].append(position)
        return following

    @cached_property
    def first_steps(self) -> list[int]:
        return [position for position, before in enumerate(self.predecessors) if not before]

    @cached_property
    def joins(self) -> frozenset[int]:
        """Steps that have several predecessors."""
        return frozenset(position for position, before in enumerate(self.predecessors) if len(before) > 1)

    @cached_property
    def plain_sources(self) -> frozenset[int]:
        """Steps that are the only predecessor of each of their successors, and whose failure no step catches."""
        plain = (at for at, following in enumerate(self.successors) if self.joins.isdisjoint(following))
        return frozenset(plain) - self.caught

    @cached_property
    def error_edges(self) -> set[tuple[int, int]]:
        return {(self.positions[name], after) for after, step in enumerate(self.steps) for name in step.catch}

    @cached_property
    def caught(self) -> set[int]:
        """Steps whose failure takes a branch instead of ending the run."""
        return {source for source, _ in self.error_edges}

    @cached_property
    def http_arguments(self) -> list[Any]:
        """The `with` of each HTTP step and undo, as it is written."""
        undos = (decode(step.undo) for step in self.steps if step.undo)
        own = (decode(step.args) for step in self.steps if step.use == "http")
        return [*own, *(undo["with"] for undo in undos if undo["use"] == "http")]

    @cached_property
    def queue_keys(self) -> list[str]:
        """The queue key of each step, when the flow is run at the top level."""
        return [QueueKey(self.name, step.queue, self.name).text for step in self.steps]

    @cached_property
    def leaves(self) -> list[int]:
        """Steps whose output nothing depends on."""
        return [
            position
            for position, following in enumerate(self.successors)
            if all((position, after) in self.error_edges for after in following)
        ]

    def descendants(self, sources: set[int]) -> set[int]:
        return _reachable(sources, self.successors)

    def ancestors(self, position: int) -> set[int]:
        return _reachable({position}, self.predecessors)

    def body(self, step: StepSpec) -> "Graph":
        own: dict[str, Any] = {name: getattr(step, name) for name, _ in _DEFAULTS if name not in _OF_THE_LOOP}
        return Graph(self.name, (dataclasses.replace(StepSpec(**own), sees=step.after),), body_of=self.version)

    @classmethod
    def parse(cls, text: str) -> "Graph":
        stored = json.loads(text)
        for step in stored["steps"]:
            step.update((name, tuple(step[name])) for name in ("after", "catch", "sees") if name in step)
        steps = [StepSpec(**fields) for fields in stored["steps"]]
        return cls(**stored | {"steps": tuple(steps)})


def _reachable(sources: set[int], edges: Sequence[Sequence[int]]) -> set[int]:
    found: set[int] = set()
    frontier = list(sources)
    while frontier:
        fresh = [each for each in edges[frontier.pop()] if each not in found]
        found.update(fresh)
        frontier += fresh
    return found
