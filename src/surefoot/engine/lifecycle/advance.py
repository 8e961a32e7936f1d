"""Carries out the planner's decisions."""

from surefoot.engine import planner
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import Stage, StepState


def after(txn: Transaction, run: RunRow, step: StepRow) -> None:
    """Ready or skip what follows a step that has just been resolved."""

    def load(positions: list[int]) -> list[planner.Edges]:
        # A fork may be given the outputs of steps whose predecessors are still to run.
        return [
            planner.Edges(row.unknown_edges, row.taken_edges, None if row.state is StepState.PENDING else row.state)
            for row in txn.steps_at(run, positions)
        ]

    # Once a run is ending its unstarted steps are canceled, and a retry plans them afresh.
    if run.ending is None:
        carry_out(txn, run, planner.after_step(txn.graph(run), step.position, step.state, load))


def carry_out(txn: Transaction, run: RunRow, plan: planner.Plan) -> None:
    rows = dict(zip(plan.edges, txn.steps_at(run, plan.edges), strict=True))
    for position, edges in plan.edges.items():
        row = rows[position]
        if edges[:2] != (row.unknown_edges, row.taken_edges):
            row.unknown_edges, row.taken_edges = edges[:2]
            txn.touch(row)
    for row in (rows[position] for position in plan.skipped):
        txn.move(run, row, StepState.SKIPPED, "step.skipped")
    debug = values.decode(run.debug) if plan.ready else None
    for row in (rows[position] for position in plan.ready):
        row.turn_at, row.stage = txn.now, Stage.CREATED
        if debug and (debug["singleStep"] or row.name in debug["breakpoints"]):
            txn.hold(run, row, True)
        else:
            txn.move(run, row, StepState.PENDING, "step.ready")
