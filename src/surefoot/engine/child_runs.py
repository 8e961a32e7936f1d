"""A child run that a step's code starts. It is a loop of one item, whose round is a hash of what was asked for."""

from dataclasses import dataclass

from surefoot.engine import fencing, loops
from surefoot.engine.history import checkpointing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.graph import Graph
from surefoot.model.ids import loop_id
from surefoot.model.rows import LoopRow
from surefoot.model.work import Claim, Wait
from surefoot.store.queries import loops as stored_loops
from surefoot.store.queries import runs


@dataclass(frozen=True, slots=True)
class ChildRun:
    graph: Graph
    input: str
    round: int
    asked: str  # the input as the step gave it, before any default was added

    @property
    def endings(self) -> tuple[str, ...]:
        return endings_of(self.graph.name, self.round)

    def poll(self, txn: Transaction, claim: Claim) -> Wait | float:
        step = fencing.locked(txn, claim)
        if (loop := self._loop(txn, claim)) is None:
            checkpointing.save(txn, claim, start_of(self.graph.name, self.round), self.asked, quiet=True)
            started = loops.start(txn, claim, self.round, self.graph, [self.input])
            return started if isinstance(started, Wait) else txn.now
        if loop.reopened != step.reopened:
            loops.resume(txn, claim, loop.id)
        if not loop.is_over:
            return loops.wait_for(loop.id)
        return max((child.ended_at or txn.now for child in runs.of_loop(txn.sql, loop.id)), default=txn.now)

    def take(self, txn: Transaction, claim: Claim) -> tuple[str, str]:
        """The checkpoint has the child's id, or else why it failed. Its output is stored with the child."""
        loop, (finished, failed) = self._loop(txn, claim), self.endings
        if loop is not None and not loop.halted:
            return finished, values.encode(runs.of_loop(txn.sql, loop.id)[0].id)
        # Whoever mends the child's input afterwards wants another child, which is no divergence.
        checkpointing.save(txn, claim, failure_of(self.graph.name, self.round), "null", quiet=True)
        return failed, values.encode(loops.why_halted(txn.sql, loop, "The child", names_step=True))

    def _loop(self, txn: Transaction, claim: Claim) -> LoopRow | None:
        found = stored_loops.by_id(txn.sql, loop_id(claim.step_id, claim.row.generation, self.round))
        return found and txn.adopt_loop(found)


def round_of(flow: str, input: object, number: int) -> int:
    """It fits the integers that JavaScript reads exactly."""
    return int(values.fingerprint([flow, input, number])[:13], 16)


def start_of(flow: str, round: int) -> str:
    return values.encode(["child", flow, round])


def failure_of(flow: str, round: int) -> str:
    return values.encode(["failed", "child", flow, round])


def endings_of(flow: str, round: int) -> tuple[str, str]:
    return values.encode(["output", flow, round]), values.encode(["error", flow, round])
