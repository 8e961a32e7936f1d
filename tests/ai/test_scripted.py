"""Testing a step with a scripted model, signals and decisions."""

import asyncio
import time

import pytest
from pydantic import BaseModel

from surefoot import Context, Decision, Flow, InputError, RunFailed, ai
from surefoot.testing import ClockedEngine, ScriptedCall, ScriptedModel, run_step
from tests.ai.sdk.callers import every_api, openai_client, say, streamed_or_not
from tests.test_docs import examples


class Ticket(BaseModel):
    kind: str


def alone(step, **given):
    flow = Flow("one")
    flow.add("step", step)
    return run_step(flow, "step", **given)


def test_it_gives_text_data_and_calls_and_lists_the_requests():
    def step(ctx: Context):
        text = ai.ask(ctx, "Hello", system="Be kind.").text
        kind = ai.ask(ctx, "Classify.", schema=Ticket).data.kind
        calls = ai.ask(ctx, "Look.", tools=[{"name": "look_up"}]).tool_calls
        ctx.sleep(3_600)
        return [text, kind, [call.arguments for call in calls], ai.ask(ctx, "Echo").text]

    calls = [ScriptedCall("look_up", {"order": order}) for order in "AB"]
    model = ScriptedModel("Hi", Ticket(kind="bug"), calls, lambda request: request.messages[-1]["content"])
    assert alone(step, model=model) == ["Hi", "bug", [{"order": "A"}, {"order": "B"}], "Echo"]
    assert model.requests[0].messages == [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "Hello"},
    ]
    assert [request.tools for request in model.requests] == [[], [], ["look_up"], []]


@every_api
@streamed_or_not
def test_it_answers_the_sdks_and_nothing_is_sent(provider, wire, stream):
    model = ScriptedModel("Hi")
    assert alone(lambda: asyncio.run(say(provider, wire, stream=stream)), model=model) == "Hi"
    assert (model.requests[0].messages, provider.requests) == ([{"role": "user", "content": "Hello"}], [])


def test_embeddings_use_up_no_reply(provider):
    async def step():
        made = await openai_client(provider).embeddings.create(model="any", input=["a", "b", "a"], dimensions=4)
        return [each.embedding for each in made.data]

    first, second, third = alone(step, model=ScriptedModel())
    assert first == third != second and len(first) == 4 and not provider.requests


@pytest.mark.parametrize("wire", ["ask", "chat", "messages"])
def test_a_script_that_runs_out_says_so(provider, wire):
    async def step(ctx: Context):
        for text in ("First", "Second"):
            await (ai.aask(ctx, text) if wire == "ask" else say(provider, wire, text))

    with pytest.raises(RunFailed, match=r"has 1 reply, and got call 2. Its last message is from the user: 'Second'"):
        alone(step, model=ScriptedModel("Hi"))


@pytest.mark.parametrize("agent", ["pydantic_ai responses", "openai_agents responses", "langgraph messages"])
def test_it_drives_a_frameworks_agent(provider, agent):
    from tests.ai.sdk.frameworks import deploy, effects

    model = ScriptedModel(ScriptedCall("stock"), ScriptedCall("refund", {"dollars": 5}), "Done.")
    flow = deploy(f"{agent} streamed", provider.root)
    assert run_step(flow, "answer", input={"question": "Well?"}, model=model, decisions=[True]) == "Done."
    assert (effects(), model.requests[-1].messages[-1]["content"]) == (["refund 5", "stock"], "Paid 5.")
    assert not provider.requests


def test_data_reaches_an_agent_that_takes_it_through_a_tool(provider):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(
        OpenAIChatModel("gpt-4o", provider=OpenAIProvider(openai_client=openai_client(provider))), output_type=Ticket
    )
    assert alone(lambda: agent.run_sync("Classify.").output.kind, model=ScriptedModel({"kind": "bug"})) == "bug"


async def test_each_engine_has_its_own_script_and_its_calls_count_against_a_budget():
    flow = Flow("one")
    flow.add("step", lambda ctx: ai.ask(ctx, "Hello").text)
    async with ClockedEngine(model=ScriptedModel("one")) as one, ClockedEngine(model=ScriptedModel("two")) as two:
        poor = await one.submit(flow, budget_usd=0.001)
        await one.settle()
        assert (await poor.describe())["state"] == "paused"
        assert [await two.run(flow), await one.run(flow)] == [{"step": "two"}, {"step": "one"}]


def test_signals_come_before_their_timeouts_and_in_order():
    def step(ctx: Context):
        return [ctx.wait_for("say", timeout=60), ctx.wait_for("say"), ctx.wait_for("stop")]

    assert alone(step, signals=[("stop", [1]), ("say", "a"), ("say", "b")]) == ["a", "b", [1]]
    assert alone(lambda ctx: ctx.wait_for("say"), signals={"say": ["a"]}) == ["a"]


def test_decisions_answer_approvals_in_the_order_of_asking():
    def step(ctx: Context):
        answers = [ctx.confirm({"pay": dollars}, timeout=60) for dollars in range(5)]
        return [[bool(each), each.expired] for each in answers], answers[2]

    mine = Decision(False, by="ada", reason="Too much.", data={"most": 1})
    outcomes, third = alone(step, decisions=[True, Decision(False, expired=True), mine, False])
    assert outcomes == [[True, False], [False, True], [False, False], [False, False], [False, True]]
    assert (third["by"], third["reason"], third["data"]) == ("ada", "Too much.", {"most": 1})


def test_decisions_answer_a_loops_items_in_their_order():
    flow = Flow("each")
    flow.add("ask", lambda ctx, item: time.sleep(0.05 * (3 - item)) or bool(ctx.confirm(item)), for_each=[0, 1, 2])
    assert run_step(flow, "ask", decisions=[True, False, False]) == [True, False, False]


def test_a_missing_or_mistyped_decision_is_an_error():
    with pytest.raises(InputError, match=r"cannot end alone.*decisions="):
        alone(lambda ctx: ctx.confirm("Pay?"))
    with pytest.raises(InputError, match="True, False or a Decision, not 'no'"):
        alone(lambda ctx: ctx.confirm("Pay?"), decisions=["no"])


def test_the_manuals_examples_run(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", provider.key)
    agent, scripted = examples("docs/agents.md")
    exec(scripted, {})
    exec(agent, names := {})
    assert names["support"].run({"question": "Hello"}) == {"answer": "echo: Hello"}
