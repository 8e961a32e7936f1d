"""Model calls through the providers' batch APIs."""

import asyncio
import json

import pytest

from surefoot import Engine, Flow, RunFailed, ai
from surefoot.worker import batch_errand
from tests.ai.batching import (
    ECHOES,
    WORDS,
    both,
    failed_beside_a_batch,
    gathering,
    left_over,
    made,
    once,
    one,
    one_step,
    sizes,
    texts,
)
from tests.ai.conftest import QUICK, at
from tests.ai.test_files import picture
from tests.processes import Cli, until
from tests.provider import Refuse, Say

LOOP = """
name: loop
input: {words: {type: array}}
steps:
  each:
    use: llm
    for_each: input.words
    attempts: 2
    backoff: 0
    with: {prompt: "{{ item }}", max_tokens: 100, batch: true}
"""


@pytest.fixture
def loop(tmp_path):
    def load(more=""):
        (tmp_path / "loop.yaml").write_text(LOOP + more)
        return Flow.load(tmp_path / "loop.yaml")

    return load


@both
async def test_a_loops_calls_share_a_batch_hold_no_slot_and_cost_half(db_url, host, loop):
    async with Engine(db_url, **host.settings(), **QUICK, slots=1) as engine:
        run = await engine.submit(loop(), {"words": WORDS})
        await made(host)
        why = await once(run.why, lambda why: host.batches[0].id in why["summary"])
        assert (why["reasons"][0]["code"], why["reasons"][0]["count"]) == ("batch", 5)
        host.finish_batches()
        assert texts(await run.result()) == ECHOES and sizes(host) == [5]
        usage = (await run.describe())["usage"]
        assert host.usage.items() <= usage.items() and usage["unknownCalls"] == 0
        direct = await engine.run(one_step(lambda ctx: sum(ai.ask(ctx, word).usage.cost_usd for word in WORDS)))
        assert usage["costUsd"] == pytest.approx(direct["step"] / 2)
        await once(lambda: engine.read(left_over), lambda rows: not rows)


@at("OpenAI", "Anthropic")
async def test_files_tools_repairs_and_thinking_work_in_a_batch(batch_engine, host):
    def stock(item: str) -> int:
        return 7

    host.finishes_at_once = True
    host.script(Say(tools=[("stock", {"item": "rope"})]), "seven", "[7]")
    flow = one_step(lambda ctx: ai.ask(ctx, [ai.File(picture())], tools=[stock], schema=list[int], batch=True).data)
    assert await batch_engine.run(flow) == {"step": [7]}
    assert sizes(host) == [1, 1, 1] and host.files == [("image/png", picture())]


@both
async def test_only_the_items_that_failed_fail_and_only_those_are_asked_again(batch_engine, host, loop):
    host.answer = lambda body: Refuse(400, "Too long.") if "tar" in str(body) else "Fine."
    run = await batch_engine.submit(loop("    collect: true\n"), {"words": WORDS})
    await made(host)
    host.finish_batches(expire=1)
    host.finishes_at_once = True
    items = (await run.result())["each"]
    assert ["Too long" in json.dumps(each) for each in items] == [False, False, True, False, False]
    assert sizes(host) == [5, 1] and len(host.bills) == 4
    host.answer = lambda body: "Fine."
    await run.retry(failed_items=True)
    await run.result()
    assert sizes(host) == [5, 1, 1] and host.usage.items() <= (await run.describe())["usage"].items()


@one
async def test_several_failures_in_one_step_use_one_attempt(batch_engine, host):
    async def step(ctx):
        return len(await asyncio.gather(*(ai.aask(ctx, f"word {n}", batch=True) for n in range(20))))

    run = await batch_engine.submit(one_step(step, attempts=2))
    await made(host)
    host.finish_batches(expire=10)
    host.finishes_at_once = True
    assert await run.result() == {"step": 20} and sizes(host) == [20, 10]


@one
@pytest.mark.parametrize("again", ["retry", "fork"])
async def test_what_a_failed_run_had_in_a_batch_is_not_paid_for_again(batch_engine, host, again):
    run = await failed_beside_a_batch(batch_engine, host, one_step(gathering))
    assert (await run.describe())["usage"]["unknownCalls"] == 5
    host.finish_batches()
    usage = (await once(run.describe, lambda found: not found["usage"]["unknownCalls"]))["usage"]
    assert host.usage.items() <= usage.items()
    assert (await ((await getattr(run, again)()) or run).result())["step"] == ECHOES and sizes(host) == [5]


@one
@pytest.mark.parametrize("shape", ["loop", "gathered"])
async def test_no_more_is_sent_than_the_budget_has_room_for(batch_engine, host, loop, shape):
    flow, given = (loop(), {"words": WORDS}) if shape == "loop" else (one_step(gathering), {})
    run = await batch_engine.submit(flow, given, budget_tokens=100)
    await once(run.describe, lambda found: found["state"] == "paused")
    assert not host.batches
    await run.resume(budget_tokens=800)
    await made(host)
    host.finishes_at_once = True
    await run.result()
    # On a busy machine, the gathering may end before the third call has come.
    assert 0 < sizes(host)[0] <= 3 and sum(sizes(host)) == 5


@one
async def test_a_dollar_budget_refuses_a_model_with_no_price_before_it_is_queued(batch_engine, host):
    with pytest.raises(RunFailed, match="no known price"):
        await batch_engine.run(one_step(lambda ctx: ai.ask(ctx, "Hello", model="mine", batch=True)), budget_usd=1)
    assert not host.batches


@both
@pytest.mark.parametrize("moment", ["made", "waiting"])
def test_a_kill_never_submits_a_batch_twice(tmp_path, db_url, host, loop, moment):
    loop()
    with Cli(tmp_path, db_url) as cli:
        cli.env |= host.env() | {f"SUREFOOT_{name.upper()}": str(value) for name, value in QUICK.items()}
        first = cli.worker("loop.yaml")
        # The provider has made the batch, and its answer never reaches the worker.
        host.on_batch_created = (lambda: [first.kill(), first.wait()]) if moment == "made" else None
        run = cli.json("submit", "loop.yaml", "--input", json.dumps({"words": WORDS}))
        until(
            lambda: (
                host.batches and (moment == "made" or cli.sql("SELECT 1 FROM sf_model_batches WHERE remote_id > ''"))
            )
        )
        first.kill(), first.wait()
        cli.worker("loop.yaml"), cli.worker("loop.yaml")
        until(lambda: cli.sql("SELECT 1 FROM sf_model_batches WHERE remote_id > '' OR problem LIKE '%not known%'"))
        host.finish_batches()
        run = cli.ended(run["id"])
    assert texts(run["output"]) == ECHOES and sizes(host) == [5] and host.usage.items() <= run["usage"].items()


@both
async def test_an_error_in_sending_is_tried_again_only_if_no_batch_was_made(batch_engine, host, monkeypatch):
    monkeypatch.setattr(batch_errand, "_LONGEST_PAUSE_SECONDS", 0.01)
    host.finishes_at_once = True
    host.refuse_next("POST", "/batches", Refuse(429, headers={"retry-after-ms": "10"}))
    host.refuse_next("POST", "/batches", Refuse(500))
    host.on_batch_created = lambda: host.finish_batches() or Refuse(504)
    assert await batch_engine.run(one_step(gathering)) == {"step": ECHOES} and sizes(host) == [5]


@both
async def test_a_batch_that_the_provider_refuses_fails_its_calls_at_no_cost(batch_engine, host):
    host.refuse_next("POST", "/batches", Refuse(401, "Bad key."))
    run = await batch_engine.submit(one_step(gathering))
    with pytest.raises(RunFailed, match="refused the key"):
        await run.result()
    await once(lambda: batch_engine.read(left_over), lambda rows: not rows)
    assert not host.batches and (await run.describe())["usage"]["unknownCalls"] == 0
    host.finishes_at_once = True
    await run.retry()
    assert await run.result() == {"step": ECHOES}


@one
async def test_a_batch_over_the_accounts_queue_is_sent_in_parts(batch_engine, host, monkeypatch):
    monkeypatch.setattr(batch_errand, "_LONGEST_POLL_SECONDS", 0.1)
    host.finishes_at_once, host.enqueued_limit = True, 20
    assert await batch_engine.run(one_step(gathering, attempts=1)) == {"step": ECHOES} and len(host.bills) == 5


@both
@pytest.mark.parametrize("is_sent", [False, True])
async def test_a_terminated_run_leaves_nothing_to_pay_for(sqlite_url, host, is_sent):
    settings = QUICK | {"batch_gather_seconds": 0.5 if is_sent else 60}
    async with Engine(sqlite_url, **host.settings(), **settings) as engine:
        run = await engine.submit(one_step(gathering))
        await (made(host) if is_sent else once(run.why, lambda why: "being gathered" in why["summary"]))
        await run.terminate()
        await once(lambda: engine.read(left_over), lambda rows: not rows)
        assert (await run.describe())["usage"]["unknownCalls"] == 0
    assert [batch.is_canceled for batch in host.batches] == [True] * is_sent and not host.bills


@one
async def test_a_call_that_lost_a_race_does_not_win_it_in_a_replay(batch_engine, host):
    async def step(ctx):
        asking = asyncio.ensure_future(ai.aask(ctx, "Hello", batch=True))
        patience = asyncio.ensure_future(ctx.await_for("enough"))
        await asyncio.wait([asking, patience], return_when=asyncio.FIRST_COMPLETED)
        winner = "model" if asking.done() else "signal"
        asking.cancel()
        await ctx.await_for("go")
        return winner

    run = await batch_engine.submit(one_step(step))
    await made(host)
    await run.signal("enough")
    await once(run.why, lambda why: '"go"' in why["summary"])
    host.finish_batches()
    await once(lambda: batch_engine.read(left_over), lambda rows: not rows)
    await run.signal("go")
    assert await run.result() == {"step": "signal"}


@one
async def test_a_secret_in_a_batched_prompt_is_sent_and_never_stored(batch_engine, host, tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_CODE", "s3cr3t-c0de")
    host.finishes_at_once = True
    flow = one_step(lambda ctx: ai.ask(ctx, ctx.secret("code"), batch=True).text == "echo: s3cr3t-c0de")
    assert await batch_engine.run(flow) == {"step": True}
    assert b"s3cr3t" not in b"".join(path.read_bytes() for path in tmp_path.glob("test.db*") if path.is_file())


@one
async def test_a_loop_longer_than_its_default_concurrency_is_one_batch(batch_engine, host, loop, monkeypatch):
    monkeypatch.setattr("surefoot.engine.loops._DEFAULT_CONCURRENCY", 2)
    host.finishes_at_once = True
    for more in ("", "    concurrency: 3\n"):
        assert texts(await batch_engine.run(loop(more), {"words": WORDS})) == ECHOES
    assert sizes(host) == [5, 3, 2]


@at("DeepSeek")
async def test_a_provider_with_no_batch_api_is_refused(batch_engine, host):
    with pytest.raises(RunFailed, match="has no batch API"):
        await batch_engine.run(one_step(gathering))
    assert not host.requests
