"""Healthy workers that share a database."""

import asyncio
import time

import pytest

from surefoot import Engine, Flow
from tests.processes import step, until


async def outputs(cli, inputs):
    flow = Flow.load(str(cli.folder / "flow.py"))
    async with Engine(cli.db_url, slots=0) as engine:
        return await asyncio.gather(*(engine.run(flow, each) for each in inputs))


async def test_paths_of_different_lengths_meet_once_in_every_finishing_order(cli):
    cli.flow("""
    def parent(ctx: Context, last: str):
        mark(f"{ctx.run_id}-{ctx.step}")
        other = {"short": "long", "long": "short"}[ctx.step]
        while not Path(f"{ctx.run_id}-{other}.marks").exists():
            time.sleep(0.001)
        time.sleep(0.1 if last == ctx.step else 0)
        return os.getpid()

    flow.add("short", parent)
    flow.add("detour", lambda: 0)
    flow.add("long", parent, after=["detour"])
    flow.add("meet", lambda short, long: [mark("meet"), short != long][1])
    """)
    for _ in range(2):
        cli.worker("flow.py", "--slots", "1")
    for last in ["short", "long", *["together"] * 10]:
        assert await outputs(cli, [{"last": last}]) == [{"meet": True}]
    assert len(cli.marks("meet")) == 12


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_call_that_blocks_for_ten_leases_is_made_once(cli, kind):
    cli.env |= {"SUREFOOT_LEASE_SECONDS": "1", "SUREFOOT_SWEEP_SECONDS": "0.1"}
    cli.flow(f"@flow.step\n{kind} long():\n    mark('request')\n    time.sleep(10)")
    for _ in range(3):
        cli.worker()
    run = cli.ended(cli.json("submit", "flow.py")["id"])
    assert (run["state"], step(run, "long")["fencingToken"], len(cli.marks("request"))) == ("finished", 1, 1)


@pytest.mark.parametrize(
    ("kind", "hang"),
    [("def", "gate('never')"), ("async def", "gate('never')"), ("async def", "await asyncio.to_thread(gate, 0)")],
)
def test_the_deadline_catches_a_real_hang(cli, kind, hang):
    cli.flow(f"@flow.step(timeout=0.5, attempts=2)\n{kind} hang():\n    mark(1)\n    {hang}")
    run = cli.json("run", "flow.py", status=1)
    assert (step(run, "hang")["status"], len(cli.marks("1"))) == ("DEAD_LETTER", 2)
    assert "past its timeout of 0.5 s. To allow longer" in run["error"]["message"]


async def test_four_workers_and_a_submitter_share_one_database_without_trouble(cli):
    cli.flow("""
    for i in range(4):
        flow.add(f"s{i}", book, after=[f"s{i - 1}"] if i else [])
    """)
    workers = [cli.worker("flow.py", "--slots", "4") for _ in range(4)]
    await outputs(cli, [{"n": n} for n in range(200)])
    assert cli.sql("SELECT status, fencing_token, COUNT(*) FROM workflow_tasks GROUP BY 1, 2") == [
        ("SUCCEEDED", 1, 800)
    ]
    assert cli.sql("SELECT COUNT(*), COUNT(DISTINCT pid) > 1 FROM ledger") == [(800, True)]
    assert not [worker for worker in workers if "WARNING" in (log := worker.err.read_text()) or "ERROR" in log]


def test_a_stalled_database_does_not_make_healthy_workers_rob_each_other(cli):
    cli.env |= {"SUREFOOT_LEASE_SECONDS": "1.5", "SUREFOOT_SWEEP_SECONDS": "0.05"}
    run = cli.json("submit", cli.flow("for i in range(3): flow.add(f's{i}', lambda: [mark('in'), gate('go')])"))
    for _ in range(3):
        cli.worker("flow.py", "--slots", "1")
    until(lambda: len(cli.marks("in")) == 3)
    cli.stall_writers(3)
    time.sleep(2)
    cli.open("go")
    assert (cli.ended(run["id"])["errorCount"], len(cli.marks("in"))) == (0, 3)


def test_a_crowd_of_slow_transactions_does_not_starve_their_own_heartbeat(cli):
    cli.env |= {"SUREFOOT_LEASE_SECONDS": "3", "SUREFOOT_SWEEP_SECONDS": "0.1"}
    cli.worker(cli.flow("flow = Flow('other')\nflow.add('idle', lambda: 1)", "other.py"))
    cli.flow("for i in range(12): flow.add(f's{i}', lambda ctx: ctx.transact('w', lambda db: time.sleep(0.5)))")
    assert cli.json("run", "flow.py")["errorCount"] == 0
