import random

import pytest

from surefoot.engine import planner
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.states import StepState
from surefoot.model.work import AttemptOutcome


def random_graph(rng):
    names = [f"s{i}" for i in range(rng.randint(1, 14))]
    steps = [StepSpec(name, tuple(rng.sample(names[:i], rng.randint(0, min(i, 3))))) for i, name in enumerate(names)]
    return Graph("g", tuple(steps))


def expected_to_run(graph, declining):
    ran = set()
    for position, before in enumerate(graph.predecessors):
        if position not in declining and (not before or ran.intersection(before)):
            ran.add(position)
    return ran


@pytest.mark.parametrize("replanning", [False, True])
def test_in_any_order_a_step_runs_once_if_an_edge_is_taken_and_is_skipped_otherwise(replanning):
    rng = random.Random(7)
    for _ in range(400):
        graph = random_graph(rng)
        declining = {position for position in range(len(graph.steps)) if rng.random() < 0.25}
        plan = planner.from_states(graph, {})
        edges, ready, resolved = dict(plan.edges), list(plan.ready), {}
        while ready:
            position = ready.pop(rng.randrange(len(ready)))
            assert position not in resolved and all(before in resolved for before in graph.predecessors[position])
            resolved[position] = state = StepState.SKIPPED if position in declining else StepState.SUCCESS
            if replanning:
                plan, ready = planner.from_states(graph, resolved), []
            else:
                plan = planner.after_step(graph, position, state, lambda wanted, edges=edges: map(edges.get, wanted))
            edges.update(plan.edges)
            ready += plan.ready
            resolved.update(dict.fromkeys(plan.skipped, StepState.SKIPPED))
        assert len(resolved) == len(graph.steps)
        assert {p for p, state in resolved.items() if state is StepState.SUCCESS} == expected_to_run(graph, declining)


@pytest.mark.parametrize(
    ("ending", "used", "jitter", "expected"),
    [
        (AttemptOutcome.ERROR, 1, 0.0, (StepState.PENDING, 0.75)),
        (AttemptOutcome.ERROR, 1, 1.0, (StepState.PENDING, 1.25)),
        (AttemptOutcome.ERROR, 3, 0.5, (StepState.PENDING, 4.0)),
        (AttemptOutcome.ERROR, 5000, 0.5, (StepState.PENDING, 300.0)),
        (AttemptOutcome.CRASH, 1, 0.5, (StepState.PENDING, 0.0)),
        (AttemptOutcome.TIMEOUT, 1, 0.5, (StepState.PENDING, 0.0)),
        (AttemptOutcome.CRASH, 9000, 0.5, (StepState.ERROR, 0.0)),
        (AttemptOutcome.PERMANENT, 1, 0.5, (StepState.FAILED, 0.0)),
    ],
)
def test_only_errors_back_off(ending, used, jitter, expected):
    assert planner.after_failure(StepSpec("s", attempts=9000), ending, used, jitter) == expected
