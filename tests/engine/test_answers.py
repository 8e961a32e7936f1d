"""An answer reaches the wait that it was meant for, once, and the audit trail says what it was."""

import asyncio

import pytest

from surefoot import Conflict, Flow, InputError, WaitTimeout
from tests.flows.written import ended, states
from tests.processes import step


def two_gates():
    flow = Flow("contract")
    for name in ("legal", "finance"):
        flow.add(name, "wait", args={"signal": "approved"})
    return flow


def asking_twice():
    flow = Flow("twice")
    flow.add("gate", lambda ctx: [ctx.wait_for("approved"), ctx.wait_for("approved")])
    return flow


async def waiting(engine, flow):
    run = await engine.submit(flow)
    await engine.settle()
    return run


async def told(run, kind):
    return [(event["step"], event["data"]) for event in await run.events() if event["kind"] == kind]


async def test_an_answer_to_one_step_leaves_the_other_waiting(engine):
    run = await waiting(engine, two_gates())
    await run.signal("approved", "yes", step="finance")
    await engine.settle()
    assert await states(run) == {"legal": "waiting", "finance": "success"}
    with pytest.raises(Conflict, match="answered already"):
        await run.signal("approved", "again", step="finance")
    await run.signal("approved", "no", step="legal")
    assert await run.result() == {"legal": "no", "finance": "yes"}


async def test_an_answer_for_a_step_that_is_not_asking_is_refused_and_not_kept(engine):
    flow = Flow("gates")
    flow.add("first", "wait", args={"signal": "approved"})
    flow.add("second", "wait", args={"signal": "approved"}, after="first")
    run = await waiting(engine, flow)
    with pytest.raises(Conflict, match="turn has not come"):
        await run.signal("approved", step="second")
    with pytest.raises(Conflict, match='waits for signal "approved", not "aproved"'):
        await run.signal("aproved", step="first")
    with pytest.raises(InputError, match="first"):
        await run.signal("approved", step="frist")
    await run.signal("approved", step="first")
    await engine.settle()
    assert await states(run) == {"first": "success", "second": "waiting"}
    assert len(await told(run, "signaled")) == 1


async def test_of_several_answers_to_one_question_one_is_taken(engine):
    run = await waiting(engine, asking_twice())
    seen = step(await run.describe(), "gate")["waitId"]
    sent = (run.signal("approved", n, step="gate", wait=seen) for n in range(6))
    outcomes = await asyncio.gather(*sent, return_exceptions=True)
    assert sorted(type(each).__name__ for each in outcomes) == ["Conflict"] * 5 + ["NoneType"]
    await engine.settle()
    with pytest.raises(Conflict, match="now waits for another answer"):
        await run.signal("approved", "late", step="gate", wait=seen)
    await run.signal("approved", "second", step="gate", wait=step(await run.describe(), "gate")["waitId"])
    assert await run.result() == {"gate": [outcomes.index(None), "second"]}


@pytest.mark.parametrize("to", [None, "gate"])
async def test_a_signal_that_is_repeated_with_its_key_passes_no_second_gate(engine, to):
    run = await waiting(engine, asking_twice())
    await asyncio.gather(*(run.signal("approved", 1, step=to, key="k") for _ in range(4)))
    await engine.settle()
    await run.signal("approved", 1, step=to, key="k")
    with pytest.raises(Conflict, match="another request"):
        await run.signal("approved", 2, step=to, key="k")
    await engine.settle()
    assert await states(run) == {"gate": "waiting"}
    await run.signal("approved", 2, step=to, key="other")
    assert await run.result() == {"gate": [1, 2]}
    await run.signal("approved", 2, step=to, key="other")  # a lost reply may be made up for after the run's end


async def test_an_answer_after_the_time_is_up_reaches_no_later_wait(engine):
    flow = Flow("patient")

    @flow.step
    def gate(ctx):
        try:
            return ctx.wait_for("approved", timeout=60)
        except WaitTimeout:
            return ["escalated", ctx.wait_for("approved")]

    run = await waiting(engine, flow)
    seen = step(await run.describe(), "gate")["waitId"]
    await engine.advance(61)
    with pytest.raises(Conflict):
        await run.signal("approved", step="gate", wait=seen)
    assert await states(run) == {"gate": "waiting"}


async def test_the_trail_of_a_child_and_of_its_parent_say_who_answered_what(engine, monkeypatch):
    monkeypatch.setenv("USER", "ada")
    flow = Flow("each")
    flow.add("review", lambda ctx, item: ctx.wait_for("approved"), for_each=["a", "b"])
    run = await waiting(engine, flow)
    first, second = [engine.get(child["id"]) for child in await run.children()]
    with pytest.raises(Conflict, match="child run that asks"):
        await run.signal("approved", step="review")
    await second.signal("approved", {"approved": False}, step="review")
    await run.signal("approved", {"approved": True})
    assert await run.result() == {"review": [{"approved": True}, {"approved": False}]}

    def answers(events):
        return [(data["by"], data["step"], data["data"]["approved"]) for _, data in events]

    refusal, approval = ("ada (Python)", "review", False), ("ada (Python)", "review", True)
    assert answers(await told(run, "signaled")) == [refusal, approval]
    assert [answers(await told(child, "signaled")) for child in (first, second)] == [[approval], [refusal]]
    assert await told(second, "step.signaled") == [
        ("review", {"by": "ada (Python)", "name": "approved", "data": {"approved": False}})
    ]


async def test_the_parents_trail_says_who_terminated_a_child(engine, monkeypatch):
    monkeypatch.setenv("USER", "ada")
    flow = Flow("each")
    flow.add("review", lambda ctx, item: ctx.wait_for("approved"), for_each=["a"])
    run = await waiting(engine, flow)
    child = engine.get((await run.children())[0]["id"])
    await child.terminate()
    ((_, data),) = await told(run, "child_terminating")
    assert (data["by"], data["runId"], data["item"]) == ("ada (Python)", child.id, 0)


async def test_an_approval_of_what_was_undone_does_not_pass_for_what_replaces_it(engine):
    prices, paid, flow = iter([100, 9000]), [], Flow("buy")
    flow.add("quote", lambda: next(prices), undo=lambda: None)
    flow.add("approval", "wait", after="quote")
    flow.add("pay", lambda quote, approval: paid.append(quote) or 1 / (quote - 100), attempts=1)
    run = await waiting(engine, flow)
    await run.signal("approval", step="approval")
    await ended(run)
    await run.retry()
    await engine.settle()
    assert ((await states(run))["approval"], paid) == ("waiting", [100])


@pytest.mark.parametrize("in_child", [False, True])
async def test_an_approval_that_was_never_read_does_not_outlive_an_undo(engine, in_child):
    starts, flow = [], Flow("buy")

    def approval(ctx):
        starts.append(ctx.run_id)
        # Woken by the answer, it fails before it can read it.
        assert len(starts) != 2
        return ctx.wait_for("approved")

    flow.add("quote", lambda: 1, undo=lambda: None)
    flow.add("approval", approval, after="quote", attempts=1, **({"for_each": [1]} if in_child else {}))
    run = await waiting(engine, flow)
    await run.signal("approved")
    await ended(run)
    await run.retry()
    await engine.settle()
    assert ((await states(run))["approval"], len(starts)) == ("waiting", 3)
