import asyncio
import contextlib
import time

import pytest
import redis

from surefoot import Engine, Flow
from surefoot.cluster.gates import LocalGate
from surefoot.cluster.redis_gate import RedisGate
from surefoot.model.urls import ServiceUrl
from tests.processes import until
from tests.servers import Redis, free_port

GUARDED = """
flow.add("guarded", lambda: [mark("in"), gate("go")], single_flight="the one")
"""


def only_step(cli, run):
    return cli.show(run["id"])["steps"][0]


def tasks(cli):
    return sorted(stage for (stage,) in cli.sql("SELECT stage FROM workflow_tasks"))


@pytest.fixture(params=["database alone", "with redis"])
def gate_settings(request):
    return {"redis_url": request.getfixturevalue("redis_url")} if request.param == "with redis" else {}


async def test_one_step_at_a_time_holds_a_key_across_runs_and_engines(db_url, gate_settings):
    inside, overlaps, flow = [], [], Flow("guarded")
    both_keys = asyncio.Barrier(2)

    @flow.step(single_flight=lambda company: f"research:{company}", attempts=1)
    async def work(company: str, n: int):
        inside.append(company)
        await both_keys.wait()  # which never ends if one key holds up the other
        await asyncio.sleep(0.03)
        overlaps.append(sorted(inside))
        inside.remove(company)

    # With sweeps this rare, only a prompt hand-over can finish in time.
    settings = {"flows": [flow], "sweep_seconds": 30, **gate_settings}
    async with Engine(db_url, **settings) as one, Engine(db_url, **settings) as two:
        await asyncio.gather(
            *(engine.run(flow, {"company": c, "n": n}) for engine in (one, two) for c in "ab" for n in range(5))
        )
    assert len(overlaps) == 20 and ["a", "b"] in overlaps and all(len(set(each)) == len(each) for each in overlaps)


def test_a_waiter_holds_no_slot_and_a_dead_holders_permit_is_not_leaked(cli, gate_settings):
    cli.env |= {"SUREFOOT_LEASE_SECONDS": "3000", "SUREFOOT_REDIS_URL": gate_settings.get("redis_url", "")}
    cli.flow(GUARDED + "free = Flow('free')\nfree.add('one', lambda: 1)")
    holder = cli.json("submit", "flow.py:test")
    doomed = cli.worker("flow.py", "--slots", "1")
    until(lambda: cli.marks("in"))
    waiter, heir = cli.json("submit", "flow.py:test"), cli.worker("flow.py", "--slots", "1")
    assert cli.ended(cli.json("submit", "flow.py:free")["id"])["state"] == "finished"
    waiting = only_step(cli, waiter)
    assert [waiting[field] for field in ("state", "status", "stage", "attempts")] == [
        "waiting",
        "RUNNING",
        "LEASE_WAIT",
        0,
    ]
    doomed.kill()
    cli.open("go")
    assert [cli.ended(run["id"])["steps"][0]["attempts"] for run in (holder, waiter)] == [2, 1]
    assert cli.marks("in") == [doomed.pid, heir.pid, heir.pid]


def test_a_flushed_redis_admits_no_second_holder(cli):
    with Redis() as server, redis.Redis.from_url(server.url, decode_responses=True) as client:
        cli.env |= {"SUREFOOT_REDIS_URL": server.url, "SUREFOOT_LEASE_SECONDS": "1.5"}
        holder = cli.json("submit", cli.flow(GUARDED))
        cli.worker()
        until(lambda: cli.marks("in"))
        time.sleep(2)  # past the ticket's first life, so it has been renewed
        (key,) = client.keys("*:lease:*")
        assert client.get(key) == f"{only_step(cli, holder)['leaseOwner']}:1" and 0 < client.pttl(key) <= 1500
        client.flushall()
        second = cli.json("submit", "flow.py")
        until(lambda: only_step(cli, second)["state"] == "waiting")
        assert (len(cli.marks("in")), client.keys("*:lease:*")) == (1, [])
        cli.open("go")
        assert cli.ended(second["id"])["state"] == "finished"


def test_without_redis_the_local_profile_warns_and_goes_on(cli):
    cli.open("go")
    done = cli("run", cli.flow(GUARDED), env={"SUREFOOT_REDIS_URL": f"redis://:s3cret@127.0.0.1:{free_port()}"})
    assert done.returncode == 0 and "in-process gate" in done.stderr and "s3cret" not in done.stderr


def test_without_redis_production_starts_nothing_guarded_until_it_is_back(cli):
    with Redis("--requirepass", "s3cret") as server:
        server.stop()
        cli.env |= {"SUREFOOT_REDIS_URL": server.url.replace("//", "//:s3cret@"), "SUREFOOT_PROFILE": "production"}
        cli.open("go")
        run = cli.json("submit", cli.flow(GUARDED + "flow.add('unguarded', lambda: 1)"))
        worker = cli.worker()
        until(lambda: cli.show(run["id"])["state"] == "waiting")
        shown = cli("show", run["id"]).stdout
        assert "Redis" in shown and "s3cret" not in shown + worker.err.read_text()
        assert (tasks(cli), only_step(cli, run)["attempts"], cli.marks("in")) == (["LEASE_WAIT", "SUCCEEDED"], 0, [])
        server.start()
        assert cli.ended(run["id"])["steps"][0]["attempts"] == 1


async def test_deployments_that_share_a_redis_do_not_share_leases(tmp_path, redis_url):
    both, flow = asyncio.Barrier(2), Flow("twin")
    flow.add("meet", lambda: both.wait(), single_flight="same", timeout=20, attempts=1)
    async with contextlib.AsyncExitStack() as stack:
        engines = [
            await stack.enter_async_context(Engine(f"sqlite:///{tmp_path}/{name}.db", redis_url=redis_url))
            for name in "ab"
        ]
        outputs = await asyncio.gather(*(engine.run(flow) for engine in engines))
    assert sorted(output["meet"] for output in outputs) == [0, 1]


@pytest.mark.parametrize("kind", ["local", "redis"])
def test_only_the_ticket_holder_can_renew_or_release(kind):
    with Redis() if kind == "redis" else contextlib.nullcontext() as server:
        gate = RedisGate(ServiceUrl(server.url), "test") if server else LocalGate()
        stale = gate.acquire("k", "a", 0.05)
        fresh = until(lambda: gate.acquire("k", "a", 60))
        gate.release("k", stale)
        assert (gate.renew("k", stale, 60), gate.acquire("k", "b", 60), gate.renew("k", fresh, 60)) == (
            False,
            None,
            True,
        )
        gate.release("k", fresh)
        assert gate.acquire("k", "b", 60).startswith("b:")
