import asyncio
import gc
import subprocess
import sys
import threading
import weakref

import pytest

from surefoot import Conflict, Context, Engine, Flow, NotFound, PermanentError, RunFailed
from tests.processes import step


def chain(name, *functions, **options):
    flow = Flow(name)
    for i, fn in enumerate(functions):
        flow.add(f"s{i}", fn, after=[f"s{i - 1}"] if i else [], **options)
    return flow


def raising(error):
    def fn():
        raise error

    return fn


async def failed(engine, flow):
    run = await engine.submit(flow)
    with pytest.raises(RunFailed):
        await run.result()
    return run


async def test_a_run_gives_the_outputs_of_its_last_steps_and_an_audit_trail(db_url):
    flow = Flow("digest")

    @flow.step
    async def fetch(url: str):
        return url.upper()

    flow.add("length", lambda fetch: len(fetch))
    flow.add("notify", lambda ctx: ctx.results, after=["fetch"])
    async with Engine(db_url, flows=[flow]) as engine:
        run = await engine.submit(flow, {"url": "abc"})
        assert await run.result() == {"length": 3, "notify": {"fetch": "ABC"}}
        events, shown = await run.events(), await run.describe()
        tasks = await engine.read(
            lambda db: db.execute("SELECT status, stage, fencing_token FROM workflow_tasks").fetchall()
        )
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [event["kind"] for event in events if event["step"] is None] == ["submitted", "started", "finished"]
    assert (shown["state"], shown["stepsSucceeded"], shown["errorCount"]) == ("finished", 3, 0)
    assert tasks == [("SUCCEEDED", "SUCCEEDED", 1)] * 3


async def test_every_ready_step_runs_at_once(db_url):
    everyone, flow = threading.Barrier(40, timeout=30), Flow("wide")
    for i in range(40):
        flow.add(f"s{i}", lambda: everyone.wait(), attempts=1)
    async with Engine(db_url) as engine:
        assert sorted((await engine.run(flow)).values()) == list(range(40))


async def test_slots_bound_the_steps_in_progress(db_url):
    active, peaks, flow = set(), [], Flow("bounded")

    async def work(ctx):
        active.add(ctx.step)
        await asyncio.sleep(0.05)
        peaks.append(len(active))
        active.remove(ctx.step)

    for i in range(12):
        flow.add(f"s{i}", work)
    async with Engine(db_url, slots=3) as engine:
        await engine.run(flow)
    assert (max(peaks), len(peaks)) == (3, 12)


async def test_a_flow_of_ten_thousand_steps_and_a_join_finishes(db_url):
    async def one():
        return 1

    flow = Flow("large")
    for i in range(10_000):
        flow.add(f"s{i}", one)
    flow.add("sum", lambda ctx: sum(ctx.results.values()), after=[f"s{i}" for i in range(10_000)])
    async with Engine(db_url) as engine:
        assert await engine.run(flow) == {"sum": 10_000}


async def test_a_key_gives_one_run_however_many_engines_race(db_url):
    calls = []
    flow = chain("keyed", lambda a, b: calls.append(a))
    async with Engine(db_url) as one, Engine(db_url) as two:
        orders = [(one, {"a": 1, "b": 2}), (two, {"b": 2, "a": 1})] * 10
        runs = await asyncio.gather(*(engine.submit(flow, given, key="k") for engine, given in orders))
        await runs[0].result()
        assert len({run.id for run in runs}) == len(calls) == 1
        with pytest.raises(Conflict, match=f"{runs[0].id}, with other input"):
            await one.submit(flow, {"a": 9, "b": 2}, key="k")
        with pytest.raises(Conflict, match='flow "keyed"'):
            await one.submit(chain("other", lambda: 1), {"a": 1, "b": 2}, key="k")


async def test_equal_runs_of_live_submitters_stay_apart(db_url):
    both = asyncio.Barrier(2)

    async def meet(ctx):
        await both.wait()
        return ctx.run_id

    flow = chain("twins", meet)
    async with Engine(db_url) as one, Engine(db_url) as two:
        first = await one.submit(flow)
        assert await two.run(flow) != await first.result()


async def test_a_step_that_keeps_failing_is_a_dead_letter_at_its_stage(db_url):
    def analyse(ctx):
        ctx.note("trying", attempt=ctx.attempt)
        ctx.stage("SECOND_HALF")
        raise ValueError(f"boom {ctx.attempt}")

    async with Engine(db_url) as engine:
        run = await failed(engine, chain("flaky", lambda: "in", analyse, lambda: 1, stage="FIRST_HALF", backoff=0.01))
        shown, attempts = await run.describe(), await run.attempts("s1")
        assert (await run.events())[-1]["kind"] == "error"
    assert [(s["state"], s["status"], s["stage"], s["attempts"]) for s in shown["steps"]] == [
        ("success", "SUCCEEDED", "SUCCEEDED", 1),
        ("error", "DEAD_LETTER", "SECOND_HALF", 3),
        ("canceled", None, None, 0),
    ]
    assert (shown["error"]["step"], shown["error"]["type"], shown["errorCount"]) == ("s1", "ValueError", 3)
    assert [(a["error"]["message"], a["notes"][0]["data"]) for a in attempts] == [
        (f"boom {n}", {"attempt": n}) for n in (1, 2, 3)
    ]
    assert attempts[0]["input"]["results"] == {"s0": "in"} and "in analyse" in attempts[0]["error"]["traceback"]


async def test_a_step_is_retrying_while_it_backs_off(db_url):
    async with Engine(db_url) as engine:
        run = await engine.submit(chain("slow", raising(OSError("down")), backoff=600))
        while not (shown := await run.describe())["errorCount"]:
            await asyncio.sleep(0.01)
    assert (shown["state"], shown["steps"][0]["state"], shown["steps"][0]["status"]) == (
        "running",
        "pending",
        "RETRYING",
    )


@pytest.mark.parametrize("error", [SystemExit(3), KeyboardInterrupt(), asyncio.CancelledError()])
async def test_a_step_cannot_take_the_engine_down(db_url, error):
    async def fn():
        raise error

    async with Engine(db_url) as engine:
        run = await failed(engine, chain("rude", fn, attempts=1))
        assert (await run.describe())["error"]["type"] == type(error).__name__


async def test_after_a_permanent_error_steps_in_progress_finish_and_retry_redoes_only_the_rest(db_url):
    calls, mended, has_failed = [], [], asyncio.Event()
    flow = Flow("mend")

    @flow.step
    def fragile():
        calls.append("fragile")
        if not mended:
            raise PermanentError("no")
        return 1

    @flow.step
    async def slow():
        calls.append("slow")
        await has_failed.wait()
        return 2

    flow.add("after_slow", lambda slow: slow * 10)
    flow.add("join", lambda fragile, after_slow: fragile + after_slow)
    async with Engine(db_url) as engine:
        run = await engine.submit(flow)
        while step(shown := await run.describe(), "fragile")["state"] != "failed":
            await asyncio.sleep(0.01)
        assert (shown["state"], step(shown, "fragile")["status"], step(shown, "fragile")["stage"]) == (
            "running",
            "FAILED",
            "FAILED",
        )
        has_failed.set()
        with pytest.raises(RunFailed, match='at step "fragile": PermanentError: no'):
            await run.result()
        assert [s["state"] for s in (await run.describe())["steps"]] == ["failed", "success", "canceled", "canceled"]
        mended.append(True)
        tries = await asyncio.gather(*(run.retry() for _ in range(6)), return_exceptions=True)
        assert sorted(type(each).__name__ for each in tries) == ["Conflict"] * 5 + ["NoneType"]
        assert await run.result() == {"join": 21}
    assert sorted(calls) == ["fragile", "fragile", "slow"]


async def test_a_manual_retry_grants_fresh_attempts(db_url):
    async with Engine(db_url) as engine:
        run = await failed(engine, chain("hopeless", raising(OSError()), attempts=2, backoff=0))
        await run.retry()
        with pytest.raises(RunFailed):
            await run.result()
        assert [attempt["number"] for attempt in await run.attempts("s0")] == [1, 2, 3, 4]


async def test_an_engine_without_slots_leaves_the_work_to_another(db_url):
    flow = chain("remote", lambda: "done")
    async with Engine(db_url, slots=0) as client:
        run = await client.submit(flow)
        shown = await run.describe()
        assert (shown["state"], shown["steps"][0]["status"], shown["steps"][0]["stage"]) == (
            "init",
            "CREATED",
            "CREATED",
        )
        async with Engine(db_url, flows=[flow]):
            assert await run.result() == {"s0": "done"}
        with pytest.raises(NotFound):
            await client.get("NOSUCHRUN").result()


async def test_the_blocking_call_works_inside_a_running_loop_as_in_a_notebook(tmp_path):
    async def hello():
        return "hi"

    assert chain("notebook", hello).run() == {"s0": "hi"}
    assert (tmp_path / ".surefoot" / "surefoot.db").exists()


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, surefoot; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "rich", "typer", "jinja2", "lxml", "psycopg", "numpy"} & set(loaded)


async def test_two_flows_of_one_name_never_run_each_others_code(db_url):
    go = asyncio.Event()

    def billing(who):
        async def bill():
            await go.wait()
            return who

        return chain("bill", lambda: None, bill)

    async with Engine(db_url) as engine:
        alice, bob = await asyncio.gather(*(engine.submit(billing(who)) for who in "ab"), return_exceptions=True)
        go.set()
        assert await alice.result() == {"s1": "a"} and "Give each flow its own name" in str(bob)
        assert await engine.run(billing("b")) == {"s1": "b"}


async def test_a_restarted_program_gets_its_run_even_if_the_worker_ended_it_first(db_url):
    paid = []
    flow = chain("restart", lambda: paid.append(1))
    async with Engine(db_url, slots=0) as before:
        waiting = asyncio.create_task(before.run(flow))
        while not (ids := await before.read(lambda db: db.execute("SELECT id FROM sf_runs").fetchone())):
            await asyncio.sleep(0.01)
        waiting.cancel()
    async with Engine(db_url, flows=[flow]) as after:
        await after.get(ids[0]).result()
        await after.run(flow)
        assert len(paid) == 1
        await after.run(flow)
        assert len(paid) == 2


async def test_what_a_step_held_is_freed_when_it_ends_without_a_collection_of_cycles():
    flow, contexts = Flow("holding"), weakref.WeakSet()

    @flow.step
    async def only(ctx: Context):
        contexts.add(ctx)
        return len(contexts)

    gc.disable()
    try:
        async with Engine() as engine:
            assert [await engine.run(flow) for _ in range(3)] == [{"only": 1}] * 3
    finally:
        gc.enable()
