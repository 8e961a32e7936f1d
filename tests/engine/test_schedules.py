"""Schedules across deploys, restarts and rollbacks, and the tick that a run keeps."""

import asyncio
import datetime

import pytest

from surefoot import Flow
from surefoot.cases.capture import capture
from surefoot.engine import scheduler
from surefoot.engine.views import run_views
from surefoot.service.library import Library
from surefoot.testing import ClockedEngine
from tests.flows.written import yaml_flow

START = datetime.datetime(2030, 1, 1, tzinfo=datetime.UTC)
NINE, TEN, HOUR = "0 9 * * *", "0 10 * * *", 3600


class Deployment:
    """Workers on one database and one clock. Each version of the flow has a step of its own name."""

    def __init__(self, db_url):
        self.db_url, self.now, self.workers, self.ticks = db_url, START, {}, []

    async def start(self, version, schedule=None):
        flow = Flow("report", schedule=schedule)
        flow.add(version, lambda ctx: self.ticks.append(f"{version} {ctx.scheduled_for:%d %H}"))
        return await self.start_on(version, flow)

    async def start_on(self, name, flow, **settings):
        # The lease outlasts the test, since the workers' clocks are moved one after another.
        engine = ClockedEngine(self.db_url, flows=[flow], now=self.now, lease_seconds=1000 * HOUR, **settings)
        self.workers[name] = await engine.__aenter__()
        return engine

    async def stop(self, *names):
        for name in names:
            await self.workers.pop(name).__aexit__()

    async def pass_hours(self, hours):
        self.now += datetime.timedelta(hours=hours)
        for engine in self.workers.values():
            engine._runtime.worker.sweep_now()
        async with asyncio.timeout(60):
            await asyncio.gather(*(engine.advance(hours * HOUR) for engine in self.workers.values()))

    def listed(self):
        store = next(iter(self.workers.values()))._runtime.core.store
        return sorted(each["cron"] for each in store.read(scheduler.listed))


@pytest.fixture
async def deployment(db_url):
    made = Deployment(db_url)
    yield made
    await made.stop(*made.workers)


async def test_an_old_worker_that_restarts_leaves_a_newer_schedule_alone(deployment):
    await deployment.start("old")
    await deployment.start("new", NINE)
    await deployment.stop("old")
    await deployment.start("old")
    await deployment.pass_hours(12)
    assert (deployment.listed(), deployment.ticks) == ([NINE], ["new 01 09"])


async def test_a_tick_is_made_up_for_if_only_an_old_worker_was_there_for_it(deployment):
    await deployment.start("old")
    await deployment.start("new", NINE)
    await deployment.stop("old", "new")
    await deployment.start("old")
    await deployment.pass_hours(12)
    assert (deployment.listed(), deployment.ticks) == ([NINE], [])
    await deployment.start("new", NINE)
    await deployment.pass_hours(1)
    assert deployment.ticks == ["new 01 09"]


async def test_a_schedule_that_stays_runs_the_newest_version_that_is_alive(deployment):
    await deployment.start("old", NINE)
    await deployment.start("new", NINE)
    await deployment.stop("old")
    await deployment.start("old", NINE)
    await deployment.pass_hours(12)
    await deployment.stop("new")
    await deployment.pass_hours(24)
    assert deployment.ticks == ["new 01 09", "old 02 09"]


async def test_an_old_and_a_new_cron_never_both_fire(deployment):
    await deployment.start("old", TEN)
    await deployment.start("new", NINE)
    await deployment.pass_hours(12)
    await deployment.stop("new")
    await deployment.pass_hours(24)
    await deployment.start("new", NINE)
    await deployment.pass_hours(24)
    assert deployment.ticks == ["new 01 09", "old 02 10", "new 03 09"]


async def test_a_rollback_brings_the_old_schedule_back_and_stops_the_new_one(deployment):
    for version, schedule in (("old", TEN), ("new", NINE)):
        await deployment.start(version, schedule)
        assert deployment.listed() == [schedule]
        await deployment.stop(version)
    await deployment.start("old", TEN)
    await deployment.pass_hours(48)
    assert (deployment.listed(), deployment.ticks) == ([TEN], ["old 01 10", "old 02 10"])


async def test_an_edit_that_takes_a_schedule_out_again_stops_it(deployment):
    for schedule in (None, NINE):
        await deployment.start("same", schedule)
        await deployment.stop("same")
    await deployment.start("same")
    await deployment.pass_hours(48)
    assert (deployment.listed(), deployment.ticks) == ([], [])


async def test_a_dropped_schedule_goes_with_the_last_worker_that_has_it_and_stays_away(deployment):
    await deployment.start("old", NINE)
    await deployment.start("new")
    await deployment.pass_hours(12)
    await deployment.stop("old")
    await deployment.pass_hours(24)
    await deployment.start("old", NINE)
    await deployment.pass_hours(24)
    assert (deployment.listed(), deployment.ticks) == ([], ["old 01 09"])


async def test_a_running_worker_does_not_bring_back_a_purged_schedule(deployment):
    engine = await deployment.start("only", NINE)
    await engine.purge("report", confirm="report")
    await deployment.pass_hours(24)
    assert (deployment.listed(), deployment.ticks) == ([], [])


async def test_a_saved_flow_sets_the_schedule_of_a_worker_that_has_only_its_file(deployment):
    text = "name: report\nschedule: '{}'\nsteps: {{{}: {{use: value}}}}".format
    file = yaml_flow(text(TEN, "filed"))
    server = await deployment.start_on("server", file, slots=0)
    await deployment.start_on("worker", file)
    library = Library(server._runtime, [file])
    for schedule in (NINE, "0 8 * * *", NINE):
        await asyncio.to_thread(library.save, text(schedule, "saved"))
        assert deployment.listed() == [schedule]
    await deployment.stop("server", "worker")
    worker = await deployment.start_on("worker", file)
    await deployment.pass_hours(12)
    assert await worker.read(
        lambda db: db.execute("SELECT name, state FROM sf_journal WHERE state IS NOT NULL").fetchall()
    ) == [("saved", "success")]
    await deployment.stop("worker")
    await deployment.start_on("worker", yaml_flow(text(TEN, "deployed")))
    assert deployment.listed() == [TEN]


async def test_a_saved_flow_with_no_file_fires_on_the_server_that_works_on_it(deployment):
    text = "name: saved\nschedule: {}\nsteps: {{tick: {{use: value}}}}".format
    server = await deployment.start("unrelated")
    library = Library(server._runtime, [])
    for schedule, listed in ((f"'{TEN}'", [TEN]), (f"'{NINE}'", [NINE]), ("[]", [])):
        await asyncio.to_thread(library.save, text(schedule))
        await deployment.pass_hours(24)
        assert deployment.listed() == listed
    ticks = await server.read(lambda db: db.execute("SELECT scheduled_for FROM sf_runs ORDER BY id").fetchall())
    assert [(tick - START.timestamp()) / HOUR for (tick,) in ticks] == [10, 24 + 9]


async def test_a_fork_keeps_its_tick(deployment):
    engine = await deployment.start("only", NINE)
    await deployment.pass_hours(12)
    run = engine.get(await engine.read(lambda db: db.execute("SELECT id FROM sf_runs").fetchone()[0]))
    for _ in range(2):
        original, run = run, await run.fork("only")
        await original.delete()
        await run.result()
    core = engine._runtime.core
    case = core.store.read(lambda tx: capture(tx, run_views.exactly(tx, run.id)))
    assert (deployment.ticks, case["scheduledFor"]) == (["only 01 09"] * 3, "2030-01-01T09:00:00+00:00")
