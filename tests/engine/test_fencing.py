import contextlib

import pytest

from surefoot import Usage
from surefoot.engine import budgets, fencing, loops
from surefoot.engine.core import Core
from surefoot.engine.history import approvals, checkpointing, signals, timers, waits
from surefoot.engine.limits import take_permits
from surefoot.engine.tasks.finish import finish
from surefoot.model.errors import Stopped
from surefoot.model.work import Guard, HandedBack, Succeeded
from surefoot.store.connect import open_store
from surefoot.store.queries import runs
from surefoot.store.queries.checkpoints import Place
from surefoot.store.queries.permits import Reach
from tests.commands import BROKEN, JOIN, claiming, do, states, submitting, sweep


@pytest.fixture
def core(db_url):
    with contextlib.closing(open_store(db_url)) as store:
        yield Core(store)


def test_one_sweep_frees_a_dead_workers_step_and_leaves_a_live_ones(core):
    run_id = do(core, submitting())
    do(core, claiming("dead", slots=1))
    do(core, claiming("alive", slots=1))
    sweep(core, dead=["dead"])
    assert states(core, run_id) == ["running", "RETRYING", "RUNNING", None]


def test_nothing_that_a_stale_claim_writes_is_accepted(core):
    run_id = do(core, submitting())
    (stale,) = do(core, claiming("a", slots=1))
    sweep(core, dead=["a"])
    (fresh,) = do(core, claiming("b", slots=1))
    before = core.store.read(lambda tx: runs.by_ids(tx, [run_id]))
    for outcome in (Succeeded("1"), BROKEN, HandedBack()):
        assert not do(core, lambda txn, outcome=outcome: finish(txn, stale, outcome))
    for write in (
        lambda txn: checkpointing.save(txn, stale, '"name"', "1"),
        lambda txn: checkpointing.load(txn.sql, stale, '"name"'),
        lambda txn: fencing.set_stage(txn, stale, "LATE"),
        lambda txn: fencing.add_event(txn, stale, "step.note", "{}"),
        lambda txn: take_permits(txn, stale, [Guard('"key"', 1)], None, Reach([], None, None)),
        lambda txn: waits.receive(txn, stale, signals.Signal("go", 1), lambda _: Place()),
        lambda txn: waits.receive(txn, stale, timers.Timer(1, 5), lambda _: Place()),
        lambda txn: approvals.Approval("1", "one", 1).poll(txn, stale),
        lambda txn: loops.start(txn, stale, 0, JOIN, ["{}"]),
        lambda txn: budgets.reserve(txn, stale, Usage("m", 1, 1, 0.1)),
    ):
        with pytest.raises(Stopped):
            do(core, write)
    assert core.store.read(lambda tx: runs.by_ids(tx, [run_id])) == before
    assert fresh.step_id == stale.step_id and do(core, lambda txn: finish(txn, fresh, Succeeded("2")))
