"""A call that failed or was given up, and that the step went on after."""

import asyncio
import contextlib
import http
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from surefoot import PermanentError, ai
from surefoot.worker.history.order import PATIENCE_SECONDS
from tests.agents import flow_of, output_of, state_of


@pytest.mark.parametrize("way", ["model", "tool", "thread", "pool"])
async def test_a_call_that_timed_out_times_out_again_and_is_not_repeated(engine, model, way):
    begun = []

    async def stall():
        begun.append(way)
        await asyncio.sleep(60)

    @ai.tool
    def slow() -> str:
        begun.append(way)
        time.sleep(0.6)
        return "in time"

    async def in_a_pool():
        return ThreadPoolExecutor().submit(slow).result(timeout=0.3)

    async def act(ctx):
        calls = {"model": lambda: model(ctx, "Well?", before=stall), "tool": ai.tool(stall), "pool": in_a_pool}
        try:
            said = await asyncio.wait_for(calls.get(way, lambda: asyncio.to_thread(slow))(), 0.3)
        except TimeoutError:
            said = "too late"
        await ctx.asleep(60)
        await ctx.asleep(60)
        return said

    run = await engine.submit(flow_of(act))
    await engine.advance(130)
    assert (await output_of(engine, run), begun) == ("too late", [way])


async def test_a_deadline_around_several_calls_passes_again(engine, model):
    async def act(ctx):
        said = []
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS + 1.5):
                said.append(await model(ctx, "One", before=lambda: asyncio.sleep(PATIENCE_SECONDS + 0.5)))
                said.append(await model(ctx, "Two", before=lambda: asyncio.sleep(60)))
        await ctx.aconfirm(said, timeout=60)
        return said

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    assert await output_of(engine, run) == ["One #1"]


async def test_a_time_out_that_ended_the_attempt_is_tried_again(engine, model):
    delays = iter([60])

    async def act(ctx):
        return await asyncio.wait_for(model(ctx, "Well?", before=lambda: asyncio.sleep(next(delays, 0))), 1)

    assert await output_of(engine, await engine.submit(flow_of(act))) == "Well? #1"


async def test_a_deploy_that_takes_the_time_out_away_pauses_the_run(engine, model):
    limits = iter([0.1])

    async def act(ctx):
        try:
            await asyncio.wait_for(model(ctx, "Well?", before=lambda: asyncio.sleep(60)), next(limits, None))
        except TimeoutError:
            await ctx.aconfirm("Send the fallback?", timeout=60)

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    assert await state_of(engine, run) == "paused" and "gave up a model call" in (await run.why())["summary"]


def refused():
    request = httpx2.Request("POST", "http://shop.test")
    httpx2.Response(404, headers={"retry-after": "7"}, json={"why": "gone"}, request=request).raise_for_status()


class Shop:
    class Gone(Exception):
        def __init__(self):
            self.code = http.HTTPStatus.GONE

    def fail(self):
        raise self.Gone


@pytest.mark.parametrize(
    ("fail", "read", "expected"),
    [
        (refused, lambda error: [error.response.status_code, error.response.json()], [404, {"why": "gone"}]),
        (refused, lambda error: error.response.headers.get("Retry-After"), "7"),
        (Shop().fail, lambda error: [isinstance(error, Shop.Gone), error.code.name], [True, "GONE"]),
        (lambda: Path("/absent").read_text(), lambda error: [error.errno, error.filename], [2, "/absent"]),
        (
            lambda: subprocess.run("echo no >&2; exit 3", shell=True, check=True, capture_output=True),
            lambda error: [error.returncode, error.stderr.decode()],
            [3, "no\n"],
        ),
    ],
)
async def test_a_replayed_error_has_what_code_reads_of_it(engine, fail, read, expected):
    calls = []

    def act(ctx):
        try:
            ai.tool(lambda: calls.append(1) or fail())()
        except Exception as error:
            said = read(error)
        ctx.sleep(60)
        return said

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    assert (await output_of(engine, run), calls) == (expected, [1])


async def test_a_fault_in_handling_an_old_error_does_not_repeat_the_tool(engine):
    calls, faults = [], iter([False, True])

    @ai.tool
    def post():
        calls.append(1)
        raise OSError("No reply.")

    def act(ctx):
        try:
            post()
        except OSError:
            if next(faults, False):
                raise PermanentError("A slip.") from None
        return bool(ctx.confirm("Go on?", timeout=60))

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    await run.retry()
    await engine.advance(61)
    assert (await output_of(engine, run), calls) == (False, [1])
