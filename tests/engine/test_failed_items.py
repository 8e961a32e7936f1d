"""`retry(failed_items=True)` redoes the failures of `collect` loops, and computes again what follows from them."""

import asyncio

import pytest

from surefoot import Conflict, Context, Engine, Flow, PermanentError, RunFailed
from surefoot.service.engine import service_of


class Scans:
    """Fails for the items in `broken`, and counts its calls."""

    def __init__(self, *broken):
        self.broken, self.calls = set(broken), []

    def read(self, item):
        self.calls.append(item)
        if item in self.broken:
            raise PermanentError("a bad scan")
        return item

    def mend(self, *still_broken):
        self.broken, self.calls = set(still_broken), []


def batch(scans, items="range(5) | list", name="batch", **options):
    flow = Flow(name, variables={"total": 0, "seen": 0})
    flow.add("extract", lambda item: scans.read(item), for_each=items, collect=True, **options)
    return flow


def good(results):
    return [each["output"] for each in results if each["error"] is None]


async def ended(engine, flow):
    run = await engine.submit(flow)
    await asyncio.gather(run.result(), return_exceptions=True)
    return run


async def retried(run):
    await run.retry(failed_items=True)
    return await run.result()


async def test_only_failures_are_redone_and_what_follows_starts_over(db_url):
    scans, mails, aside = Scans(1, 3), [], []
    flow = batch(scans)
    flow.add("aside", lambda: aside.append(1))

    @flow.step
    def report(ctx: Context, extract):
        return ctx.once("mail", lambda: mails.append(ctx.idempotency_key) or good(extract))

    async with Engine(db_url, flows=[flow]) as engine:
        run = await ended(engine, flow)
        scans.mend(3)
        assert (await retried(run))["report"] == [0, 1, 2, 4]
        assert sorted(scans.calls) == [1, 3]
        scans.mend()
        assert (await retried(run))["report"] == [0, 1, 2, 3, 4]
        assert (scans.calls, len(set(mails)), aside) == ([3], 3, [1])
        with pytest.raises(Conflict, match="no failed item"):
            await run.retry(failed_items=True)
        shown = await run.describe()
        assert shown["stepsSucceeded"] == shown["stepCount"] == 8
        tally = await engine.read(lambda db: db.execute("SELECT SUM(succeeded) FROM sf_tallies").fetchone()[0])
        assert tally == 8


async def test_variables_count_each_share_once(db_url):
    scans, others = Scans(2), []
    flow = Flow("sums", variables={"total": 0})
    adds = {"total": "{{ vars.total + (result | selectattr('error', 'none') | list | length) }}"}

    @flow.step(for_each="range(4) | list", collect=True, set=adds, when="vars.total == 0")
    def extract(ctx: Context, item: int):
        ctx.set_var(f"read_{scans.read(item)}", True)

    flow.add("bonus", lambda: 10, after="extract", set={"total": "{{ vars.total + result }}"})

    @flow.step(set={"total": "{{ vars.total + result }}"})
    def other(ctx: Context):
        ctx.wait_for("go")
        others.append(1)
        return 100

    async with Engine(db_url, flows=[flow]) as engine:
        run = await engine.submit(flow)
        while (await run.describe())["variables"]["total"] != 13:
            await asyncio.sleep(0.02)
        await run.signal("go")
        await run.result()
        scans.mend()
        await retried(run)
        assert (await run.describe())["variables"] == {"total": 114} | {f"read_{n}": True for n in range(4)}
    assert (scans.calls, others) == ([2], [1])


async def test_branches_and_later_loops_follow_the_new_results(db_url):
    scans = Scans(0)
    flow = batch(scans, "range(2) | list")
    failures = "steps.extract | selectattr('error') | list | length"
    flow.add("complain", lambda: "bad", after="extract", when=f"{failures} > 0")
    flow.add("praise", lambda: "good", after="extract", when=f"{failures} == 0")
    flow.add("each", lambda item: item["output"], after="extract", for_each="steps.extract")
    async with Engine(db_url, flows=[flow]) as engine:
        run = await ended(engine, flow)
        assert await run.result() == {"complain": "bad", "each": [None, 1]}
        scans.mend()
        assert await retried(run) == {"praise": "good", "each": [0, 1]}


async def test_items_are_found_at_any_depth_and_keep_to_their_loops_concurrency(db_url):
    scans, busy, most = Scans("a1", "c0", "d1"), set(), []
    document = Flow("document")

    @document.step(for_each="[0, 1]", collect=True)
    async def pages(ctx: Context, item: int):
        busy.add(name := ctx.input["item"])
        await asyncio.sleep(0.02)
        most.append(len(busy))
        busy.discard(name)
        return scans.read(f"{name}{item}")

    document.add("text", lambda pages: good(pages))
    shelf, top = Flow("shelf"), Flow("top")
    shelf.add("documents", document, for_each=list("abcd"), concurrency=1)
    top.add("shelf", shelf)
    async with Engine(db_url, flows=[top]) as engine:
        run = await ended(engine, top)
        scans.mend()
        found = (await retried(run))["shelf"]["documents"]
        assert found == [{"text": [f"{name}0", f"{name}1"]} for name in "abcd"]
        await run.delete()
        assert await engine.read(lambda db: db.execute("SELECT * FROM sf_checkpoints").fetchall()) == []
    assert (scans.calls, max(most)) == (["a1", "c0", "d1"], 1)


async def test_a_run_that_failed_on_its_failed_items_finishes(db_url):
    scans = Scans(2)
    inner = batch(scans)

    @inner.step
    def check(ctx: Context, extract):
        if (count := ctx.once("count", lambda: len(good(extract)))) < 5:
            raise PermanentError("too few")
        return count

    top = Flow("top")
    top.add("inner", inner)
    async with Engine(db_url, flows=[top]) as engine:
        run = await ended(engine, top)
        scans.mend()
        await run.retry()
        with pytest.raises(RunFailed, match="too few"):
            await run.result()
        assert await retried(run) == {"inner": {"check": 5}}
    assert scans.calls == [2]


async def test_a_terminated_item_is_replaced(db_url):
    waits = {1}
    flow = Flow("stuck")

    @flow.step(for_each="[0, 1]", collect=True)
    def extract(ctx: Context, item: int):
        return ctx.wait_for("never") if item in waits else item

    async with Engine(db_url, flows=[flow]) as engine:
        run = await engine.submit(flow)
        while not (stuck := [each for each in await run.children() if each["state"] == "waiting"]):
            await asyncio.sleep(0.02)
        with pytest.raises(Conflict, match="once it is"):
            await run.retry(failed_items=True)
        await engine.get(stuck[0]["id"]).terminate()
        await run.result()
        waits.clear()
        assert good((await retried(run))["extract"]) == [0, 1]


async def test_a_reopened_child_is_undone_once_even_if_it_was_still_in_line(db_url):
    scans, booked, fails = Scans(0), [], set()
    trip = batch(scans, "[0]", "trip")
    trip.add("book", lambda item: booked.append(item), undo=lambda item: booked.remove(item))

    @trip.step
    def verify(item, extract):
        if item in fails:
            raise PermanentError("no")
        return good(extract)

    top = Flow("top")
    top.add("trips", trip, for_each=list("abc"), concurrency=1)
    async with Engine(db_url, flows=[top]) as engine:
        run = await ended(engine, top)
        scans.mend()
        fails.add("b")
        with pytest.raises(RunFailed):
            await retried(run)
        assert booked == []
        fails.clear()
        await run.retry()
        assert [each["verify"] for each in (await run.result())["trips"]] == [[0]] * 3
        assert sorted(booked) == list("abc")


def with_an_undo(scans):
    flow = batch(scans)
    flow.add("pay", lambda extract: 1, undo=lambda: None)
    return flow


def in_an_early_round(scans):
    flow = Flow("rounds")
    flow.add("again", batch(scans), until="index == 1", max_rounds=3)
    return flow


@pytest.mark.parametrize(("make", "reason"), [(with_an_undo, "has an undo"), (in_an_early_round, "early round")])
async def test_what_cannot_be_redone_rightly_is_refused(sqlite_url, make, reason):
    flow = make(Scans(1))
    async with Engine(sqlite_url, flows=[flow]) as engine:
        run = await ended(engine, flow)
        before = await run.describe()
        with pytest.raises(Conflict, match=reason):
            await run.retry(failed_items=True)
        assert await run.describe() == before


async def test_a_fork_points_to_the_run_that_has_the_items(sqlite_url):
    flow = batch(Scans(1))
    flow.add("report", lambda extract: good(extract))
    async with Engine(sqlite_url, flows=[flow]) as engine:
        run = await ended(engine, flow)
        await (fork := await run.fork("report")).result()
        with pytest.raises(Conflict, match=f"failed items of run {run.id}"):
            await fork.retry(failed_items=True)


async def test_a_repeated_request_retries_once(sqlite_url):
    flow = batch(scans := Scans(1))
    async with Engine(sqlite_url, flows=[flow]) as engine:
        run = await ended(engine, flow)
        for _ in range(2):
            await asyncio.to_thread(service_of(engine).runs.retry, run.id, failed_items=True, key="k")
            await run.result()
    assert scans.calls.count(1) == 2
