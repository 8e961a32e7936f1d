"""A step that comes back from a batch: each call gets its own reply, however its branches and its prompts vary."""

import asyncio
import contextlib
import itertools
import time
from datetime import datetime, timedelta
from functools import partial

import pytest

from surefoot import PermanentError, RunFailed, ai
from surefoot.worker.history.bookmark import Bookmark
from tests.ai.batching import ECHOES, WORDS, made, once, one, one_step
from tests.ai.conftest import QUICK
from tests.provider import Refuse

pytestmark = one
# For a step whose branches ask side by side, so that their calls share a batch.
gathered = pytest.mark.parametrize("gather_seconds", [QUICK["batch_gather_seconds"]], ids=["gathered"])


@pytest.fixture
def gather_seconds():
    """A call that is made alone has nothing to wait for."""
    return 0.01


@pytest.fixture(params=["fixed", "with the time"])
def ask(request, host):
    """Asks in a batch. The reply is the first word of the instructions, and the prompt."""
    clock = itertools.count() if request.param == "with the time" else itertools.repeat(0)
    host.answer, host.finishes_at_once = told, True

    async def asking(ctx, system, prompt="doc", batch=True):
        return (await ai.aask(ctx, prompt, system=f"{system} at {next(clock)}", batch=batch)).text

    return asking


def told(body):
    system, prompt = body["messages"][0]["content"].split()[0], body["messages"][-1]["content"]
    return Refuse(400, "No.") if system == "Refuse" else f"{system} {prompt}"


async def ended(run):
    return (await once(run.describe, lambda found: found["state"] in ("paused", "finished", "error")))["state"]


async def output(run):
    assert await ended(run) == "finished", await run.why()
    return (await run.result())["step"]


@gathered
async def test_a_later_call_does_not_get_the_reply_of_a_branch_that_is_slow_to_ask(batch_engine, host, ask):
    published = []

    async def slow(ctx):
        await asyncio.to_thread(time.sleep, 0.3)
        return await ask(ctx, "Translate")

    async def quick(ctx):
        await ask(ctx, "Plan", "title")
        summary = await ask(ctx, "Summarize")
        await ctx.aonce("publish", lambda: published.append(summary))

    async def step(ctx):
        return (await asyncio.gather(slow(ctx), quick(ctx)))[0]

    assert await output(await batch_engine.submit(one_step(step))) == "Translate doc"
    assert published == ["Summarize doc"] and len(host.bills) == 3


@pytest.mark.parametrize("lateness", [0, 0.2])
@pytest.mark.parametrize(("then", "batch"), [("Shorten", True), ("Shorten", False), ("Report", False)])
@gathered
async def test_a_call_that_has_lost_a_race_takes_no_part_in_what_follows(
    batch_engine, host, ask, lateness, then, batch
):
    host.finishes_at_once = False

    async def report(ctx):
        await asyncio.sleep(lateness)
        return await ask(ctx, "Report")

    async def step(ctx):
        task = asyncio.create_task(report(ctx))
        await ctx.await_for("hurry")
        task.cancel()
        first = await ask(ctx, then, batch=batch)
        await ctx.asleep(0.2)
        return [first, await ask(ctx, "Check", first, batch=False)]

    run = await batch_engine.submit(one_step(step))
    await made(host)
    await run.signal("hurry")
    if batch:
        await made(host, 2)
        host.finishes_at_once = True
    assert await output(run) == [f"{then} doc", f"Check {then} doc"]
    assert len(host.bills) == 2 + batch


@gathered
async def test_a_call_that_takes_the_place_of_a_slower_one_pauses_the_run(batch_engine, host, ask):
    passes, published = itertools.count(), []

    async def branch(ctx, system, is_late):
        if is_late:  # Work that the engine cannot see, so it does not wait for it.
            await asyncio.wait([asyncio.Future()], timeout=1)
        reply = await ask(ctx, system)
        await ctx.aonce(system, lambda: published.append(reply))

    async def step(ctx):
        is_first = not next(passes)
        await asyncio.gather(branch(ctx, "Translate", is_first), branch(ctx, "Summarize", not is_first))

    run = await batch_engine.submit(one_step(step))
    assert await ended(run) == "paused" and not published
    assert "differ only in their instructions" in str(await run.why())


@pytest.mark.parametrize("batch", [True, False])
@pytest.mark.parametrize("prompt", ["doc", "other"])
async def test_a_failure_that_the_step_went_on_after_comes_again(batch_engine, host, ask, batch, prompt):
    async def step(ctx):
        try:
            first = await ask(ctx, "Refuse", batch=batch)
        except PermanentError:
            first = None
        second = await ask(ctx, "Summarize", prompt, batch=batch)
        await ctx.asleep(0.2)
        return [first, second]

    assert await output(await batch_engine.submit(one_step(step))) == [None, f"Summarize {prompt}"]
    assert len(host.requests) == 2


@pytest.mark.parametrize("shape", ["gather", "task group"])
@gathered
async def test_only_the_call_that_expired_is_paid_for_in_the_next_attempt(batch_engine, host, ask, shape):
    host.finishes_at_once = False

    async def step(ctx):
        if shape == "gather":
            return await asyncio.gather(*(ask(ctx, "echo:", word) for word in WORDS))
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(ask(ctx, "echo:", word)) for word in WORDS]
        return [task.result() for task in tasks]

    run = await batch_engine.submit(one_step(step, attempts=2))
    await made(host)
    host.finish_batches(expire=1)
    host.finishes_at_once = True
    assert await output(run) == ECHOES and len(host.bills) == 5


@gathered
async def test_a_pass_that_leaves_no_bookmark_loses_no_reply(batch_engine, host, ask, monkeypatch):
    """As after a crash, the step's history has grown since its bookmark."""
    changed_text = Bookmark.changed_text
    monkeypatch.setattr(Bookmark, "changed_text", lambda self: None if self.is_stored else changed_text(self))

    async def step(ctx):
        replies = await asyncio.gather(*(ask(ctx, word) for word in WORDS))
        await ai.aask(ctx, "last", system="Check", batch=True)
        return replies

    assert await output(await batch_engine.submit(one_step(step))) == [f"{word} doc" for word in WORDS]
    assert len(host.bills) == 6


async def test_a_reply_to_instructions_that_hold_the_time_is_repaired(batch_engine, host):
    host.finishes_at_once, clock = True, itertools.count()
    host.script("seven", "[7]")
    flow = one_step(lambda ctx: ai.ask(ctx, "Count", system=f"It is {next(clock)}.", schema=list[int], batch=True).data)
    assert await output(await batch_engine.submit(flow)) == [7] and len(host.bills) == 2


async def test_a_call_that_is_in_a_batch_is_not_made_again_when_a_deploy_turns_batching_off(batch_engine, host):
    batches = [True]
    run = await batch_engine.submit(one_step(lambda ctx: ai.ask(ctx, "Hi", batch=batches[-1]).text))
    await made(host)
    batches.append(False)
    host.finishes_at_once = True
    assert await output(run) == "echo: Hi" and len(host.bills) == 1


@pytest.mark.parametrize("ending", ["error", "timeout"])
async def test_the_attempt_after_the_steps_own_failure_may_ask_something_else(batch_engine, host, ending):
    host.finishes_at_once = True

    async def step(ctx):
        reply = await ai.aask(ctx, f"Try {ctx.attempt}", batch=True)
        if ctx.attempt == 1:
            assert ending == "timeout"
            await asyncio.sleep(60)
        return reply.text

    assert await output(await batch_engine.submit(one_step(step, attempts=2, timeout=2))) == "echo: Try 2"


async def test_a_prompt_that_the_provider_refused_can_be_mended(batch_engine, host):
    host.answer, host.finishes_at_once, asked = told, True, [("Refuse", "doc")]
    run = await batch_engine.submit(
        one_step(lambda ctx: ai.ask(ctx, asked[-1][1], system=asked[-1][0], batch=True).text)
    )
    with pytest.raises(RunFailed, match="No"):
        await run.result()
    asked.append(("Summarize", "mended"))
    await run.retry()
    assert await output(run) == "Summarize mended"


@pytest.mark.parametrize("form", ["%c", "%Y-%m-%d", "%A, %d %B %Y"])
async def test_calls_one_after_another_keep_their_replies_when_the_date_changes(batch_engine, host, form):
    host.answer, host.finishes_at_once, passes = told, True, itertools.count()

    def step(ctx):
        now = datetime(2026, 12, 31, 23) + min(next(passes), 1) * timedelta(minutes=90)
        return [ai.ask(ctx, "doc", system=f"{to}, on {now:{form}}.", batch=True).text for to in ("French", "German")]

    assert await output(await batch_engine.submit(one_step(step))) == ["French, doc", "German, doc"]
    assert len(host.bills) == 2


@gathered
async def test_branches_of_different_depths_keep_their_replies(batch_engine, host, ask):
    async def chain(ctx):
        return [await ask(ctx, "Translate"), await ask(ctx, "Check")]

    async def side(ctx):
        return (await asyncio.gather(ask(ctx, "Tag", batch=False), ctx.asleep(0.2)))[0]

    async def step(ctx):
        return await asyncio.gather(chain(ctx), ask(ctx, "Triage", batch=False), side(ctx))

    expected = [["Translate doc", "Check doc"], "Triage doc", "Tag doc"]
    assert await output(await batch_engine.submit(one_step(step))) == expected and len(host.bills) == 4


@pytest.mark.parametrize("batch", [True, False])
async def test_a_step_that_has_acted_on_a_failure_does_not_act_on_a_reply_as_well(batch_engine, host, ask, batch):
    host.script(Refuse(400, "No."))
    done = []

    async def step(ctx):
        try:
            way = await ask(ctx, "Decide", batch=batch)
        except PermanentError:
            way = "by hand"
        await ctx.aonce(way, lambda: done.append(way))
        await ctx.asleep(0.2)

    await output(await batch_engine.submit(one_step(step)))
    assert done == ["by hand"] and len(host.requests) == 1


@pytest.mark.parametrize("batch", [True, False])
@pytest.mark.parametrize("mended", ["Summarize", "Mended"])
async def test_a_failure_that_was_raised_at_the_end_is_asked_again_once(batch_engine, host, ask, batch, mended):
    host.script(Refuse(400, "No."))
    systems = ["Summarize"]

    async def step(ctx):
        replies = []
        for system, prompt in ((systems[-1], "one"), ("Summarize", "two")):
            with contextlib.suppress(PermanentError):
                replies.append(await ask(ctx, system, prompt, batch=batch))
                await ctx.aonce(prompt, lambda: None)
        assert len(replies) == 2
        await ctx.asleep(0.2)
        return replies

    run = await batch_engine.submit(one_step(step, attempts=1))
    assert await ended(run) == "error"
    systems.append(mended)
    await run.retry()
    assert await output(run) == [f"{mended} one", "Summarize two"] and len(host.requests) == 3


async def test_a_call_that_is_repeated_after_it_expired_keeps_its_reply(batch_engine, host, ask):
    host.finishes_at_once = False

    async def step(ctx):
        return await ask(ctx, "Check", await ask(ctx, "Summarize"))

    run = await batch_engine.submit(one_step(step, attempts=2))
    await made(host)
    host.finish_batches(expire=1)
    host.finishes_at_once = True
    assert await output(run) == "Check Summarize doc" and len(host.bills) == 2


@gathered
async def test_a_call_keeps_its_reply_when_finished_work_before_it_is_passed_over(batch_engine, host, ask):
    async def step(ctx):
        first = await ask(ctx, "Plan")
        inner = [partial(ask, ctx, "Tag", batch=False), partial(ask, ctx, "Check")]
        return [first, *await asyncio.gather(*map(ctx.aonce, "ab", inner))]

    assert await output(await batch_engine.submit(one_step(step))) == ["Plan doc", "Tag doc", "Check doc"]
    assert len(host.bills) == 3


@pytest.mark.parametrize("batch", [True, False])
async def test_another_question_in_place_of_a_failure_that_was_acted_on_pauses_the_run(batch_engine, host, batch):
    host.finishes_at_once, done = True, []
    host.script(Refuse(400, "No."))

    async def step(ctx):
        try:
            way = (await ai.aask(ctx, "Decide again" if done else "Decide", batch=batch)).text
        except PermanentError:
            way = "by hand"
        await ctx.aonce(way, lambda: done.append(way))
        await ctx.asleep(0.2)

    run = await batch_engine.submit(one_step(step))
    assert (await ended(run), done, len(host.requests)) == ("paused", ["by hand"], 1)
    assert '+ "Decide again"' in str(await run.why())
