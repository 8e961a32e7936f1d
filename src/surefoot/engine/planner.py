"""What happens next, as pure functions of the graph and the steps' states.

Each step keeps two counts of its incoming edges, so resolving an edge costs the same in a join of
two as in a join of ten thousand.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot.model.graph import Graph, StepSpec
from surefoot.model.rows import RunRow
from surefoot.model.states import FAILED_STEP_STATES, RunState, StepState
from surefoot.model.work import AttemptOutcome

# The back-off stops doubling here, unless the step's own `backoff` is longer.
MAX_BACKOFF_SECONDS = 300.0


class Edges(NamedTuple):
    unknown: int
    taken: int
    given: StepState | None = None  # its state, if it was resolved before its turn


@dataclass
class Plan:
    """New edge counts, and the steps that they decide, by position."""

    edges: dict[int, Edges] = field(default_factory=dict)
    ready: list[int] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)


def after_step(graph: Graph, position: int, state: StepState, load: Callable[[list[int]], Iterable[Edges]]) -> Plan:
    """Resolve the edges out of one step, and out of every step that this skips. `load` gives current counts."""
    plan = Plan()
    _cascade(graph, plan, [(position, state)], load)
    return plan


def from_states(graph: Graph, resolved: Mapping[int, StepState]) -> Plan:
    """Plan a whole run from the steps that are already resolved: none at submission, some at a retry."""
    plan = Plan(edges={at: Edges(len(before), 0, resolved.get(at)) for at, before in enumerate(graph.predecessors)})
    first = [position for position, edges in plan.edges.items() if not edges.unknown]
    plan.ready = [position for position in first if position not in resolved]
    _cascade(graph, plan, [(at, resolved[at]) for at in first if at in resolved], lambda positions: ())
    return plan


def _cascade(
    graph: Graph,
    plan: Plan,
    wave: list[tuple[int, StepState]],
    load: Callable[[list[int]], Iterable[Edges]],
) -> None:
    while wave:
        unseen = list(
            {after: None for source, _ in wave for after in graph.successors[source] if after not in plan.edges}
        )
        plan.edges.update(zip(unseen, load(unseen), strict=True))
        following: list[tuple[int, StepState]] = []
        for source, state in wave:
            for after in graph.successors[source]:
                unknown, taken, given = plan.edges[after]
                edges = plan.edges[after] = Edges(unknown - 1, taken + _is_taken(graph, source, after, state), given)
                if edges.unknown:
                    continue
                if given is not None:
                    # It is passed on only now, since the steps that follow it may read any earlier step.
                    following.append((after, given))
                elif edges.taken >= (len(graph.predecessors[after]) if graph.steps[after].join == "all" else 1):
                    plan.ready.append(after)
                else:
                    plan.skipped.append(after)
                    following.append((after, StepState.SKIPPED))
        wave = following


def _is_taken(graph: Graph, source: int, after: int, state: StepState) -> bool:
    return state in FAILED_STEP_STATES if (source, after) in graph.error_edges else state is StepState.SUCCESS


def after_failure(
    spec: StepSpec, outcome: AttemptOutcome, attempts_used: int, jitter: float
) -> tuple[StepState, float]:
    """Return the step's next state, and the seconds before its next attempt. `jitter` is in [0, 1)."""
    if outcome is AttemptOutcome.PERMANENT:
        return StepState.FAILED, 0.0
    if attempts_used >= spec.attempts:
        return StepState.ERROR, 0.0
    if outcome is not AttemptOutcome.ERROR:
        return StepState.PENDING, 0.0
    delay = min(spec.backoff * 2.0 ** min(attempts_used - 1, 30), max(MAX_BACKOFF_SECONDS, spec.backoff))
    return StepState.PENDING, delay * (0.75 + jitter / 2)


def run_state(run: RunRow) -> RunState:
    """Return the state that the run's counters put it in."""
    if not run.steps_open and not run.children_open:
        return run.ending or RunState.FINISHED
    if run.pause is not None:
        return RunState.PAUSED
    idle = not (run.steps_running or run.steps_due)
    if idle and run.steps_held:
        return RunState.DEBUGGING
    if run.started_at is None:
        return RunState.INIT
    return RunState.WAITING if idle and (run.steps_waiting or run.children_open) else RunState.RUNNING
