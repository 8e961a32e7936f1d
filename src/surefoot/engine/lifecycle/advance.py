"""Carries out the planner's decisions."""

from surefoot.engine import planner
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.graph import Graph
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import Stage, StepState

_PENDING, _SUCCESS, _CREATED = StepState.PENDING, StepState.SUCCESS, Stage.CREATED


def after(txn: Transaction, run: RunRow, step: StepRow) -> None:
    """Ready or skip what follows a step that has just been resolved."""
    graph = txn.graph(run)

    def load(positions: list[int]) -> list[planner.Edges]:
        counts = txn.join_counts(run, [at for at in positions if at in graph.joins]) if graph.joins else {}
        # A fork may be given the outputs of steps whose predecessors are still to run.
        return [
            planner.Edges(
                *counts.get(row.position) or (len(graph.predecessors[row.position]), 0),
                None if row.state is _PENDING else row.state,
            )
            for row in txn.steps_at(run, positions)
        ]

    # Once a run is ending its unstarted steps are canceled, and a retry plans them afresh.
    if run.ending is not None or not (following := graph.successors[step.position]):
        return
    is_plain = step.state is _SUCCESS and step.position in graph.plain_sources
    if is_plain and all(row.state is _PENDING for row in txn.steps_at(run, following)):
        _ready(txn, run, following)
    else:
        carry_out(txn, run, graph, planner.after_step(graph, step.position, step.state, load))


def carry_out(txn: Transaction, run: RunRow, graph: Graph, plan: planner.Plan) -> None:
    for position in sorted(graph.joins.intersection(plan.edges)) if graph.joins else ():
        unknown, taken, _ = plan.edges[position]
        txn.set_join_counts(
            run, position, (unknown, taken) if 0 < unknown < len(graph.predecessors[position]) else None
        )
    for row in txn.steps_at(run, plan.skipped) if plan.skipped else ():
        txn.move(run, row, StepState.SKIPPED, "step.skipped")
    _ready(txn, run, plan.ready)


def _ready(txn: Transaction, run: RunRow, positions: list[int]) -> None:
    debug = run.debug and values.decode(run.debug)
    for row in txn.steps_at(run, positions):
        row.turn_at, row.stage = txn.now, _CREATED
        if debug and (debug["singleStep"] or row.name in debug["breakpoints"]):
            txn.hold(run, row, True)
        else:
            txn.move(run, row, _PENDING, "step.ready")
