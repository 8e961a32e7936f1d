"""What makes a graph, a name or a number of seconds valid."""

import graphlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from surefoot.model.errors import ValidationIssue, did_you_mean
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.limits import (
    MAX_EDGES,
    MAX_ITEMS,
    MAX_NAME_CHARS,
    MAX_PERMITS,
    MAX_PRIORITY,
    MAX_SECONDS,
    MAX_STEPS,
)
from surefoot.model.states import ENGINE_STAGES


def name_fault(what: str, name: object) -> str | None:
    if isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARS:
        return None
    return f"{what} must be printable text of 1 to {MAX_NAME_CHARS} characters, not {name!r:.60}."


def stage_fault(stage: object) -> str | None:
    if isinstance(stage, str) and stage in ENGINE_STAGES:
        return f'stage "{stage}" is one of the engine\'s own. Choose another name.'
    return name_fault("stage", stage)


def priority_fault(priority: object) -> str | None:
    if type(priority) is int and abs(priority) <= MAX_PRIORITY:
        return None
    return f"priority must be a whole number from -{MAX_PRIORITY:,} to {MAX_PRIORITY:,}, not {priority!r:.60}."


def is_seconds(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= MAX_SECONDS


def step_issue(step: str, message: str, *path: str | int) -> ValidationIssue:
    return ValidationIssue(f'step "{step}": {message}', "steps", step, *path)


def graph_issues(graph: Graph) -> Iterator[ValidationIssue]:
    steps = graph.steps
    if fault := name_fault("the flow's name", graph.name):
        yield ValidationIssue(fault, "name")
    if not steps:
        yield ValidationIssue("it has no steps.", "steps")
    edges = sum(len(step.after) for step in steps)
    if len(steps) > MAX_STEPS or edges > MAX_EDGES:
        size = f"it has {len(steps):,} steps and {edges:,} edges."
        yield ValidationIssue(f"{size} The limits are {MAX_STEPS:,} and {MAX_EDGES:,}.", "steps")
        return
    names = Counter(step.name for step in steps)
    yield from (
        ValidationIssue(f'step "{twin}" is declared {count} times.') for twin, count in names.items() if count > 1
    )
    for step in steps:
        yield from (step_issue(step.name, fault, option) for option, fault in _option_faults(step) if fault)
        for missing in (before for before in step.after if before not in names):
            verb, option = ("catches", "catch") if missing in step.catch else ("comes after", "after")
            message = f'step "{step.name}" {verb} "{missing}", which does not exist.{did_you_mean(missing, names)}'
            yield ValidationIssue(message, "steps", step.name, option, missing)
    by_name = {step.name: step for step in steps}
    for step in steps:
        for name in (name for name in step.catch if name in by_name and by_name[name].default is not None):
            yield step_issue(step.name, f'it catches "{name}", which has a default and so never fails.', "catch")
    yield from _cycles(steps)


def _option_faults(step: StepSpec) -> Iterator[tuple[str, str | None]]:
    yield "name", name_fault("its name", step.name)
    yield "queue", name_fault("queue", step.queue)
    yield "priority", priority_fault(step.priority)
    if step.stage is not None:
        yield "stage", stage_fault(step.stage)
    if type(step.attempts) is not int or step.attempts < 1:
        yield "attempts", f"attempts must be a whole number of 1 or more, not {step.attempts!r}."
    for option, label, seconds in (
        ("timeout", "timeout", step.timeout),
        ("rate", "a rate's per", step.rate_per),
        ("cache", "a cache's ttl", step.cache_ttl),
    ):
        if seconds is not None and not (is_seconds(seconds) and seconds > 0):
            yield option, f"{label} must be a number of seconds above 0 and under a year, not {seconds!r:.60}."
    if not is_seconds(step.backoff):
        yield "backoff", f"backoff must be a number of seconds from 0 to a year, not {step.backoff!r}."
    for option, label, count, most in (
        ("concurrency", "concurrency", step.concurrency, MAX_ITEMS),
        ("max_rounds", "max_rounds", step.max_rounds, MAX_ITEMS),
        ("limit", "a limit's max", step.limit_max, MAX_PERMITS),
        ("rate", "a rate's max", step.rate_max, MAX_PERMITS),
    ):
        if count is not None and not (type(count) is int and 1 <= count <= most):
            yield option, f"{label} must be a whole number from 1 to {most:,}, not {count!r:.60}."
    if step.join not in ("any", "all"):
        yield "join", f'join must be "any" or "all", not {step.join!r:.60}.'
    if type(step.collect) is not bool:
        yield "collect", f"collect must be true or false, not {step.collect!r:.60}."
    yield from _clashes(step)


def _clashes(step: StepSpec) -> Iterator[tuple[str, str]]:
    if step.for_each is not None and step.until is not None:
        yield "until", "it has both for_each and until. Put the inner loop in a child flow."
    if step.for_each is None and (step.concurrency is not None or step.collect):
        yield "concurrency" if step.concurrency else "collect", "concurrency and collect need for_each."
    if (step.until is None) != (step.max_rounds is None):
        yield "until" if step.until else "max_rounds", "until and max_rounds go together: a loop states its maximum."
    if step.cache and step.undo is not None:
        yield "cache", "a cached step cannot have an undo, since other runs may be using its result."
    if step.cache and step.child is not None:
        yield "cache", "a child flow cannot be cached whole. Cache the steps inside it."


def _cycles(steps: Sequence[StepSpec]) -> Iterator[ValidationIssue]:
    remaining = {step.name: step.after for step in steps}
    # Each search is linear, so a graph made of thousands of cycles is not searched to the end.
    for _ in range(20):
        try:
            graphlib.TopologicalSorter(remaining).prepare()
        except graphlib.CycleError as error:
            cycle: list[str] = error.args[1]
            shown = cycle if len(cycle) <= 12 else [*cycle[:10], "…", cycle[-1]]
            yield ValidationIssue(
                f"steps depend on each other in a cycle: {' -> '.join(shown)}.", "steps", cycle[0], "after"
            )
            remaining.update(dict.fromkeys(cycle, ()))
        else:
            return
