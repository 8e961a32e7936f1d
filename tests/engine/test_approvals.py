"""An approval is answered once, and its answer reaches only the question that the person saw."""

import asyncio
from typing import Any

import pytest

from surefoot import Conflict, Flow, PermanentError
from tests.agents import Deploys, decide, flow_of, open_approvals, output_of, state_of
from tests.flows.written import yaml_flow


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


PAY = "pay: {use: value, after: [sign], with: paid}"
UNREAD = {
    "no condition": ("", PAY),
    "another step reads it": ("", PAY + ", tell: {use: value, after: [sign], when: not steps.sign.approved}"),
    "only who answered": ("", "pay: {use: value, after: [sign], with: 'paid for {{ steps.sign.by }}'}"),
    "that it ran": ("", "pay: {use: value, after: [sign], when: steps.sign is not none, with: paid}"),
    "its truth": ("", "pay: {use: value, after: [sign], with: \"{{ 'paid' if steps.sign else 'no' }}\"}"),
    "a loop": (", for_each: [1, 2], collect: true", PAY),
}


async def answered(engine, flow, approved):
    run = await engine.submit(flow)
    await engine.settle()
    for each in await engine.approvals():
        await decide(engine, each["id"], approved)
    return run


@pytest.mark.parametrize(("options", "following"), UNREAD.values(), ids=UNREAD)
async def test_a_step_that_does_not_read_the_answer_runs_only_after_a_yes(engine, options, following):
    flow = yaml_flow(f"steps: {{sign: {{use: approval, with: {{request: Pay}}{options}}}, {following}}}")
    assert (await (await answered(engine, flow, True)).result())["pay"].startswith("paid")
    error = (await (await answered(engine, flow, False)).describe())["error"]
    assert error["step"] == "pay" and "was not approved" in error["message"]


async def test_a_no_that_ends_a_child_flow_stops_its_parent(engine):
    child, flow, paid = Flow("signing"), Flow("refund"), []
    child.add("sign", "approval", args={"request": "Pay?"})
    flow.add("signed", child)
    flow.add("pay", lambda ctx: paid.append(len(ctx.results)), after="signed")
    assert (await state_of(engine, await answered(engine, flow, False)), paid) == ("error", [])


@pytest.mark.parametrize("asking", [{"fn": "approval", "args": {"request": 1}}, {"fn": lambda ctx: ctx.confirm(1)}])
async def test_a_no_is_false_in_the_steps_that_read_it(engine, asking):
    flow = Flow("refund")
    flow.add("sign", asking["fn"], args=asking.get("args"))
    flow.add("unhinted", lambda sign: [bool(sign), sign["approved"]])

    def hinted(sign: dict[str, Any]) -> bool:
        return bool(sign)

    flow.add("hinted", hinted)
    flow.add("by_function", lambda: "paid", when=lambda sign: sign)
    flow.add("by_template", lambda: "paid", after="sign", when="steps.sign")
    flow.add("by_field", lambda: "paid", after="sign", when="steps.sign.approved")
    assert await (await answered(engine, flow, False)).result() == {"unhinted": [False, False], "hinted": False}


async def test_a_yes_is_not_cached_for_the_next_run(engine):
    flow = flow_of(lambda ctx: bool(ctx.confirm("Pay?")), cache=True)
    assert [await (await answered(engine, flow, said)).result() for said in (True, False)] == [
        {"act": True},
        {"act": False},
    ]


@pytest.mark.parametrize("in_child", [False, True])
async def test_a_fork_with_another_input_cannot_reuse_a_yes(engine, in_child):
    flow = Flow("refund")
    flow.add("sign", lambda ctx, amount=5: bool(ctx.confirm(amount)), **({"for_each": [1]} if in_child else {}))
    flow.add("pay", lambda sign, amount=5: amount)
    run = await answered(engine, flow, True)
    with pytest.raises(Conflict, match="--from sign"):
        await run.fork("pay", input={"amount": 9_000})
    assert await (await run.fork("pay")).result() == {"pay": 5}
