import contextlib

import pytest

from surefoot.engine import budgets, fencing, planner, rows
from surefoot.engine.history import approvals, checkpointing, signals
from surefoot.engine.tasks import finish
from tests.simulation.world import World


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path / "simulated.db")
    with contextlib.closing(made.store):
        yield made


def test_the_invariants_hold_under_faults_and_every_run_comes_to_rest(world):
    kinds = {kind for seed in range(300) for _, kind, _ in world.play(seed)}
    assert kinds >= {"step.recovering", "step.undone", "step.signaled", "step.reused", "retried", "deadlock", "paused"}
    assert kinds >= {"approval.approved", "approval.withdrawn", "approval.expired", "step.restarted"}


def test_a_seed_replays(world):
    assert [world.play(seed) for seed in range(5)] == [world.play(seed) for seed in range(5)]


def without_the_token_check(patch):
    for module in (fencing, finish):
        patch.setattr(module, "still_held", lambda step, claim: step if step and step.state == "running" else None)


def without_the_skip_cascade(patch, cascade=planner._cascade):
    def one_wave(graph, plan, wave, *rest, **named):
        direct = {after for source, _ in wave for after in graph.successors[source]}
        cascade(graph, plan, wave, *rest, **named)
        plan.skipped = [position for position in plan.skipped if position in direct]

    patch.setattr(planner, "_cascade", one_wave)


def without_the_reservation(patch):
    patch.setattr(budgets, "_risk", lambda *_: None)


def without_new_revisions(patch, flush=rows.Rows.flush_rows):
    patch.setattr(rows.Rows, "flush_rows", lambda self, revision, shard: flush(self, 1, shard))


def without_passing_signals_on(patch):
    patch.setattr(signals, "pass_on_signals", lambda *_: None)


def without_marks(patch):
    patch.setattr(checkpointing, "add_note", lambda *_: None)


def without_withdrawals(patch):
    patch.setattr(approvals, "withdraw", lambda *_, **__: None)


@pytest.mark.parametrize(
    ("sabotage", "broken"),
    [
        (without_the_token_check, "stale"),
        (without_the_skip_cascade, "decided on time"),
        (without_the_reservation, "budget is never passed"),
        (without_new_revisions, "cached rows"),
        (without_passing_signals_on, "no signal is kept"),
        (without_marks, "acted on is replayed"),
        (without_withdrawals, "no question outlives"),
    ],
)
def test_it_can_fail(world, monkeypatch, sabotage, broken):
    sabotage(monkeypatch)
    with pytest.raises(AssertionError, match=broken) as failure:
        for seed in range(300):
            world.play(seed)
    assert f"--first {seed} " in failure.value.__notes__[0]
