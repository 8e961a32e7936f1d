"""Agents in the real Pydantic AI, OpenAI Agents SDK and LangGraph."""

import itertools
import json
from collections import Counter
from pathlib import Path

import pytest

from surefoot import Flow
from surefoot.service.engine import service_of
from surefoot.testing import ClockedEngine
from tests.ai.sdk.launcher import ONE_OF_EACH, Launcher
from tests.provider import KEY, Say

APIS = {
    "pydantic_ai": ["responses", "chat", "messages"],
    "openai_agents": ["responses", "chat"],
    "langgraph": ["chat", "responses", "messages"],
}
FORMS = ["awaited", "streamed", "blocking"]
EVERY_AGENT = [f"{name} {api} {form}" for name, apis in APIS.items() for api in apis for form in FORMS]
USUAL_AGENTS = [f"{name} {apis[0]} {form}" for name, apis in APIS.items() for form in FORMS]
QUESTION = {"question": "Where is it?"}
PAID = {"answer": "Done: Paid 40."}


@pytest.fixture
def frameworks(provider):
    """They take seconds to import, which collecting the tests should not cost."""
    from tests.ai.sdk import frameworks

    provider.answer = frameworks.model
    return frameworks


@pytest.fixture(scope="module")
def launch():
    yield (launcher := Launcher())
    launcher.close()


def open_approvals(engine):
    return service_of(engine).approvals.list().items


@pytest.mark.parametrize("agent", EVERY_AGENT)
async def test_an_approval_outlasts_a_restart_and_an_edited_prompt(frameworks, provider, sqlite_url, agent):
    async with ClockedEngine(sqlite_url) as engine:
        run = await engine.submit(frameworks.deploy(agent, provider.root), QUESTION)
        await engine.settle()
        (asked,) = open_approvals(engine)
        assert "refund" in json.dumps(asked["request"]) and frameworks.effects() == frameworks.FIRST_EFFECTS
    async with ClockedEngine(sqlite_url, flows=[frameworks.deploy(agent, provider.root, system="Be bold.")]) as engine:
        service_of(engine).approvals.approve(asked["id"])
        await engine.settle()
        run = await engine.get(run.id).describe()
    assert (run["output"], frameworks.effects()) == (PAID, frameworks.ALL_EFFECTS)
    assert ["Be bold" in json.dumps(body) for body in provider.requests] == [False, False, True]
    assert "The carrier is down" in json.dumps(provider.requests[-1])
    assert provider.usage.items() <= run["usage"].items() and run["usage"]["costUsd"] > 0


@pytest.mark.parametrize("agent", EVERY_AGENT)
async def test_a_rejection_goes_back_to_the_model(frameworks, provider, db_url, agent):
    async with ClockedEngine(db_url) as engine:
        run = await engine.submit(frameworks.deploy(agent, provider.root), QUESTION)
        await engine.settle()
        service_of(engine).approvals.reject(open_approvals(engine)[0]["id"], reason="It was found.")
        assert "It was found." in (await run.result())["answer"]
    assert (frameworks.effects(), len(provider.requests)) == (frameworks.FIRST_EFFECTS, 3)


@pytest.mark.parametrize("agent", USUAL_AGENTS)
async def test_a_budget_pauses_the_agent_and_a_larger_one_lets_it_go_on(frameworks, provider, sqlite_url, agent):
    def costly_at_first(body):
        said = frameworks.model(body)
        said.tokens = None if provider.bills else (100, 16_000)
        return said

    provider.answer = costly_at_first
    async with ClockedEngine(sqlite_url) as engine:
        run = await engine.submit(frameworks.deploy(agent, provider.root), QUESTION, budget_usd=0.001)
        for calls, budget in ((0, 0.2), (1, 1)):
            await engine.settle()
            assert ((await run.describe())["state"], len(provider.requests)) == ("paused", calls)
            await run.resume(budget_usd=budget)
        await engine.settle()
        service_of(engine).approvals.approve(open_approvals(engine)[0]["id"])
        assert await run.result() == PAID
        assert (await run.describe())["steps"][0]["attempts"] == 1
    assert (frameworks.effects(), len(provider.requests)) == (frameworks.ALL_EFFECTS, 3)


@pytest.mark.parametrize("point", ["before_commit", "after_commit"])
@pytest.mark.parametrize("agent", ONE_OF_EACH)
def test_killed_at_every_commit_only_what_was_in_flight_is_repeated(
    frameworks, provider, launch, tmp_path, agent, point
):
    for nth in itertools.count():
        (folder := tmp_path / str(nth)).mkdir()
        provider.requests.clear()
        if launch(folder, "finish", agent, provider.root, point, nth)[0] == 0:
            break
        calls, done = len(provider.requests), frameworks.effects(folder)
        status, printed = launch(folder, "finish", agent, provider.root)
        assert status == 0 and (run := json.loads(printed))["output"] == PAID
        # A call is repeated only if it was the last thing to happen, and then the ledger shows the first as unknown.
        turns = [frameworks.turn_of(body)[0] for body in provider.requests]
        is_last = len(done) == {1: 0, 2: 4, 3: 5}.get(calls)
        assert turns == [0, 1, 2] or (is_last and turns == sorted([0, 1, 2, calls - 1]))
        assert run["usage"]["unknownCalls"] >= len(turns) - 3
        # A tool is repeated only if the model had not been told its result.
        in_flight = {1: frameworks.FIRST_EFFECTS, 2: ["refund 40"]}.get(calls, [])
        happened = Counter(frameworks.effects(folder))
        assert Counter(frameworks.ALL_EFFECTS) <= happened <= Counter(frameworks.ALL_EFFECTS + in_flight)
    assert nth >= 10


@pytest.mark.parametrize("agent", ONE_OF_EACH)
def test_a_case_replays_with_no_key_no_provider_and_no_effect(frameworks, provider, launch, tmp_path, agent):
    run = json.loads(launch(tmp_path, "finish", agent, provider.root)[1])
    source = f"from tests.ai.sdk.frameworks import deploy\nflow = deploy({agent!r}, {provider.root!r}, key='unset')"
    (tmp_path / "support.py").write_text(source)
    database = ("--db", "sqlite:///test.db")
    assert launch(tmp_path, "command", "case", "add", "support.py", "real", "--from-run", run["id"], *database)[0] == 0
    status, printed = launch(tmp_path, "command", "case", "run", "support.py", *database)
    assert status == 0, printed
    assert (frameworks.effects(), len(provider.requests)) == (frameworks.ALL_EFFECTS, 3)
    assert launch(tmp_path, "command", "case", "export", "support.py", "cases", *database)[0] == 0
    (case,) = (path.read_text() for path in tmp_path.rglob("*.case.json"))
    assert '"Let me look."' in case and KEY not in case


async def test_a_deploy_that_renames_a_tool_which_was_called_pauses_the_run(
    frameworks, provider, sqlite_url, monkeypatch
):
    async with ClockedEngine(sqlite_url) as engine:
        run = await engine.submit(frameworks.deploy(USUAL_AGENTS[0], provider.root), QUESTION)
        await engine.settle()
    monkeypatch.setattr(frameworks, "TOOLS", frameworks.TOOLS[1:])
    async with ClockedEngine(sqlite_url, flows=[frameworks.deploy(USUAL_AGENTS[0], provider.root)]) as engine:
        await engine.approve(open_approvals(engine)[0]["id"])
        await engine.settle()
        assert '"look_up", which is no longer offered' in (await engine.get(run.id).why())["summary"]
    assert (frameworks.effects(), len(provider.requests)) == (frameworks.FIRST_EFFECTS, 2)


@pytest.mark.parametrize("name", ["pydantic_ai", "openai_agents"])
async def test_what_a_tool_has_put_in_the_frameworks_context_is_there_after_a_wait(frameworks, provider, name):
    provider.script(
        Say(tools=[("choose", {"account": "savings"})], tag="a"), Say(tools=[("draw", {})], tag="b"), "Done."
    )
    async with ClockedEngine() as engine:
        run = await engine.submit(frameworks.banker(name, provider.root))
        await engine.settle()
        await engine.approve(open_approvals(engine)[0]["id"])
        await run.result()
    assert frameworks.effects() == ["drew from savings"]


async def test_a_graphs_branches_keep_their_results_when_a_tool_reads_its_runtime(frameworks):
    async with ClockedEngine() as engine:
        run = await engine.submit(frameworks.balances())
        await engine.advance(61)
        assert await run.result() == {"answer": ["balance of ann", "balance of bob"]}


async def test_a_graphs_own_checkpointer_that_outlives_the_pass_pauses_the_run(frameworks, provider):
    provider.script(Say(tools=[("refund", {"dollars": 40})], tag="a"))
    async with ClockedEngine() as engine:
        run = await engine.submit(frameworks.with_a_checkpointer(provider.root))
        await engine.settle()
        await engine.approve(open_approvals(engine)[0]["id"])
        await engine.settle()
        assert [each["code"] for each in (await run.why())["reasons"]] == ["diverged"]
    assert (frameworks.effects(), len(provider.requests)) == ([], 1)


@pytest.mark.parametrize("name", APIS)
async def test_the_examples(provider, monkeypatch, name):
    for variable, value in {
        "OPENAI_BASE_URL": provider.url,
        "OPENAI_API_KEY": KEY,
        "LANGSMITH_TRACING": "false",
    }.items():
        monkeypatch.setenv(variable, value)
    calls = [("look_up", {"order": "A7"})], [("refund", {"order": "A7", "dollars": 40})]
    provider.script(Say(tools=calls[0], tag="a"), Say(tools=calls[1], tag="b"), "Refunded.")
    async with ClockedEngine() as engine:
        flow = Flow.load(Path(__file__).parents[3] / f"examples/support_{name}.py")
        run = await engine.submit(flow, {"question": "Where is order A7?"}, budget_usd=1)
        await engine.settle()
        service_of(engine).approvals.approve(open_approvals(engine)[0]["id"])
        assert await run.result() == {"answer": "Refunded."}
    assert len(provider.requests) == 3 and "Paid $40 for order A7." in json.dumps(provider.requests[-1])
