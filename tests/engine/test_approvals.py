"""An approval is answered once, and its answer reaches only the question that the person saw."""

import asyncio

import pytest

from surefoot import Conflict, Flow, InputError, PermanentError
from tests.agents import Deploys, decide, flow_of, open_approvals, output_of, state_of


async def test_each_of_several_approvals_gets_its_own_answer_once(engine):
    async def act(ctx):
        decisions = await asyncio.gather(*(ctx.aconfirm({"pay": amount}) for amount in (10, 20)))
        return [[bool(each), each.reason] for each in decisions]

    run = await engine.submit(flow_of(act))
    await engine.settle()
    asked, (reason,) = await open_approvals(engine), (await run.why())["reasons"]
    assert reason["code"] == "approval" and '{"pay":10}' in reason["cause"] and asked['{"pay":10}'] in reason["remedy"]
    await decide(engine, asked['{"pay":20}'], False, "Too much.")
    with pytest.raises(Conflict, match="rejected already"):
        await decide(engine, asked['{"pay":20}'])
    assert await open_approvals(engine) == {'{"pay":10}': asked['{"pay":10}']}
    await decide(engine, asked['{"pay":10}'])
    assert await output_of(engine, run) == [[True, None], [False, "Too much."]]


async def test_a_changed_request_is_a_new_question(db_url):
    deploys = Deploys(db_url)
    async with deploys(lambda ctx: bool(ctx.confirm({"erase": "cache"}))):
        (id,) = (await open_approvals(deploys.engine)).values()
    async with deploys(lambda ctx: bool(ctx.confirm({"erase": "orders"}))) as run:
        await decide(deploys.engine, id)
        assert await state_of(deploys.engine, run) == "waiting"
        assert list(await open_approvals(deploys.engine)) == ['{"erase":"orders"}']


async def test_a_signal_cannot_approve_and_a_late_answer_is_refused(engine):
    run = await engine.submit(flow_of(lambda ctx: [bool(d := ctx.confirm("Pay?", timeout=60)), d.expired]))
    await engine.settle()
    (id,) = (await open_approvals(engine)).values()
    with pytest.raises(Conflict, match="which a signal cannot give"):
        await run.signal("approval", {"approved": True}, step="act")
    await engine.advance(61)
    with pytest.raises(Conflict, match="expired"):
        await decide(engine, id)
    assert await output_of(engine, run) == [False, True]


async def test_a_retry_asks_again_what_nobody_answered_but_not_what_was_rejected(engine):
    def act(ctx):
        if not ctx.confirm("Pay?", timeout=60):
            raise PermanentError("No.")

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    await run.retry()
    await engine.settle()
    await decide(engine, *(await open_approvals(engine)).values(), False)
    await run.retry()
    assert await state_of(engine, run) == "error" and not await open_approvals(engine)


@pytest.mark.parametrize("ending", ["terminated", "outrun"])
async def test_a_question_that_nothing_waits_for_is_withdrawn(engine, ending):
    async def act(ctx):
        asking = asyncio.ensure_future(ctx.aconfirm("Pay?"))
        await ctx.await_for("never mind")
        asking.cancel()
        await ctx.await_for("end")

    run = await engine.submit(flow_of(act))
    await engine.settle()
    (id,) = (await open_approvals(engine)).values()
    await (run.terminate() if ending == "terminated" else run.signal("never mind"))
    await engine.settle()
    with pytest.raises(Conflict, match="withdrawn"):
        await decide(engine, id)


async def test_the_approval_kind_shows_no_secret_and_outputs_the_decision(engine, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_BANK", "hunter2-hunter2")
    flow = Flow("kind")
    flow.add("act", "approval", args={"request": {"pay": "{{ 2 * 3 }}", "with": "{{ secrets.bank }}"}})
    run = await engine.submit(flow)
    await engine.settle()
    await decide(engine, (await open_approvals(engine))['{"pay":6,"with":"[secret BANK]"}'], False, "no")
    answer = {"approved": False, "by": None, "reason": "no", "data": None, "expired": False}
    assert await output_of(engine, run) == answer


async def test_an_approval_of_what_was_undone_is_asked_again_even_in_the_same_words(engine):
    prices, paid, flow = iter([100, 9000]), [], Flow("buy")
    flow.add("quote", lambda: next(prices), undo=lambda: None)
    flow.add("sign", lambda ctx: bool(ctx.confirm("Buy at the quoted price?")), after="quote")
    flow.add("pay", lambda quote, sign: paid.append(quote) or 1 / (quote - 100), attempts=1)
    run = await engine.submit(flow)
    await engine.settle()
    await decide(engine, *(await open_approvals(engine)).values())
    await run.retry()
    assert (await state_of(engine, run), len(await open_approvals(engine)), paid) == ("waiting", 1, [100])


def gated(paid, **options):
    flow = Flow("refund")
    flow.add("sign", "approval", args={"request": "Pay?", "timeout": 60})
    flow.add("pay", lambda: paid.append(1), after="sign", **options)
    return flow


@pytest.mark.parametrize(
    ("options", "approved", "state"),
    [({}, True, "finished"), ({}, False, "error"), ({"when": "steps.sign.approved"}, False, "finished")],
)
async def test_a_rejection_that_no_step_reads_stops_the_run(engine, options, approved, state):
    run = await engine.submit(gated(paid := [], **options))
    await engine.settle()
    await decide(engine, *(await open_approvals(engine)).values(), approved)
    assert (await state_of(engine, run), paid) == (state, [1] if approved else [])


async def test_silence_that_no_step_reads_stops_the_run_and_a_retry_asks_again(engine):
    run = await engine.submit(gated(paid := []))
    await engine.advance(61)
    assert "Nobody answered" in (await run.describe())["error"]["message"]
    await run.retry()
    assert (await state_of(engine, run), len(await open_approvals(engine)), paid) == ("waiting", 1, [])


@pytest.mark.parametrize("when", ["steps.sign", "steps.sign is not none", "not steps['sign']"])
async def test_a_condition_that_a_rejection_would_pass_is_refused(engine, when):
    with pytest.raises(InputError, match=r"Write steps\.sign\.approved"):
        await engine.submit(gated([], when=when))
