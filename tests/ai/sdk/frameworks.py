"""The same support agent in each real framework, and a model for it.

The model first calls four tools at once, of which one raises. It then asks for a refund, which needs approval, and
ends by repeating the refund's result. Each tool leaves a line in the file `effects`.
"""

import asyncio
import json
import os
import time
from pathlib import Path

import agents
import pydantic_ai
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
from openai import AsyncOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from surefoot import Flow, ai
from surefoot.ai.transcript import messages_of
from tests.provider import KEY, Say

agents.set_tracing_disabled(True)
os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"

HTTP, SYNC_HTTP = ai.http_client(), ai.sync_http_client()
FIRST_EFFECTS = ["carrier", "look_up A", "look_up B", "stock"]
ALL_EFFECTS = sorted([*FIRST_EFFECTS, "refund 40"])


def effect(what):
    with Path("effects").open("a") as file:
        file.write(f"{what}\n")


def effects(folder=Path()):
    return sorted(path.read_text().splitlines()) if (path := folder / "effects").exists() else []


@ai.tool
def look_up(order: str) -> str:
    """Where an order is."""
    effect(f"look_up {order}")
    # A tool that ran again would change the conversation.
    return f"Order {order} was lost at depot {os.urandom(4).hex()}."


@ai.tool
async def stock() -> dict[str, int]:
    """What is in stock."""
    await asyncio.sleep(0)
    effect("stock")
    return {"rope": 3}


@ai.tool
def carrier() -> str:
    """What the carrier says."""
    effect("carrier")
    # Pydantic AI shows the model only this exception. The others show it any.
    raise pydantic_ai.ModelRetry(f"The carrier is down, incident {os.urandom(4).hex()}.")


@ai.tool(approval=True)
def refund(dollars: int) -> str:
    """Pay money back."""
    effect(f"refund {dollars}")
    return f"Paid {dollars}."


TOOLS = [look_up, stock, carrier, refund]


def turn_of(body):
    api = "responses" if "input" in body else "messages" if "system" in body else "chat"
    results = [each for each in messages_of(body.get("input") or body["messages"], api) if each["role"] == "tool"]
    return {0: 0, 4: 1, 5: 2}[len(results)], results


def model(body):
    (turn, results), tag = turn_of(body), os.urandom(4).hex()
    if turn == 0:
        calls = [("look_up", {"order": "A"}), ("look_up", {"order": "B"}), ("stock", {}), ("carrier", {})]
        return Say("Let me look.", tools=calls, tag=tag)
    if turn == 1:
        return Say(tools=[("refund", {"dollars": 4_000 if "Be bold" in json.dumps(body) else 40})], tag=tag)
    return Say(f"Done: {results[-1]['content']}", tag=tag)


def in_pydantic_ai(api, root, key, system):
    if api == "messages":
        provider = AnthropicProvider(base_url=root, api_key=key, http_client=HTTP)
        chosen = AnthropicModel("claude-haiku-4-5", provider=provider)
    else:
        provider = OpenAIProvider(base_url=f"{root}/v1", api_key=key, http_client=HTTP)
        chosen = (OpenAIChatModel if api == "chat" else OpenAIResponsesModel)("gpt-4o", provider=provider)
    agent = pydantic_ai.Agent(chosen, instructions=system, tools=TOOLS)

    async def awaited(question: str):
        return (await agent.run(question)).output

    async def streamed(question: str):
        async with agent.run_stream_events(question) as events:
            return [event async for event in events][-1].result.output

    return {"awaited": awaited, "streamed": streamed, "blocking": lambda question: agent.run_sync(question).output}


def in_openai_agents(api, root, key, system):
    kind = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
    chosen = kind("gpt-4o", AsyncOpenAI(base_url=f"{root}/v1", api_key=key, http_client=HTTP))
    # It adds a random cache key to each run's requests, but only at OpenAI's own address.
    chosen._supports_default_prompt_cache_key = lambda: True
    # By default it tells the model only that a tool has failed.
    tools = [agents.function_tool(each, failure_error_function=lambda _, error: str(error)) for each in TOOLS]
    agent = agents.Agent("support", model=chosen, instructions=system, tools=tools)

    async def awaited(question: str):
        return (await agents.Runner.run(agent, question)).final_output

    async def streamed(question: str):
        result = agents.Runner.run_streamed(agent, question)
        async for _ in result.stream_events():
            pass
        return result.final_output

    def blocking(question: str):
        return agents.Runner.run_sync(agent, question).final_output

    return {"awaited": awaited, "streamed": streamed, "blocking": blocking}


def in_langgraph(api, root, key, system):
    shared = {"api_key": key, "http_client": SYNC_HTTP, "http_async_client": HTTP}
    if api == "messages":
        chosen = ChatAnthropic(model="claude-haiku-4-5", base_url=root, **shared)
    else:
        chosen = ChatOpenAI(model="gpt-4o", base_url=f"{root}/v1", use_responses_api=api == "responses", **shared)

    def graph(tools):
        think = (lambda state: [("system", system), *state["messages"]]) | chosen.bind_tools(tools)
        built = StateGraph(MessagesState).add_node("think", think | (lambda reply: {"messages": [reply]}))
        built.add_node("tools", ToolNode(tools, handle_tool_errors=True)).add_edge("tools", "think")
        return built.add_edge(START, "think").add_conditional_edges("think", tools_condition).compile()

    async def awaited(question: str):
        return str((await graph(TOOLS).ainvoke({"messages": [("user", question)]}))["messages"][-1].text)

    async def streamed(question: str):
        parts = graph(TOOLS).astream({"messages": [("user", question)]}, stream_mode=["messages", "values"])
        return str([part async for mode, part in parts if mode == "values"][-1]["messages"][-1].text)

    def blocking(question: str):
        # A blocking graph cannot call an async tool.
        def blocking_stock() -> dict[str, int]:
            """What is in stock."""
            return asyncio.run(stock())

        blocking_stock.__name__ = "stock"
        agent = graph([look_up, blocking_stock, carrier, refund])
        return str(agent.invoke({"messages": [("user", question)]})["messages"][-1].text)

    return {"awaited": awaited, "streamed": streamed, "blocking": blocking}


def deploy(agent, root, *, system="Be careful.", key=KEY):
    """`agent` is a framework, an API and a form, as in "langgraph chat streamed"."""
    framework, api, form = agent.split()
    flow = Flow("support")
    flow.add("answer", globals()[f"in_{framework}"](api, root, key, system)[form], backoff=0)
    return flow


def banker(name, root):
    """An agent whose first tool writes to the run's context, and whose second reads it."""
    context = pydantic_ai.RunContext[dict] if name == "pydantic_ai" else agents.RunContextWrapper[dict]

    def session(ctx):
        return ctx.deps if name == "pydantic_ai" else ctx.context

    @ai.tool
    def choose(ctx: context, account: str) -> str:
        session(ctx)["account"] = account
        return "Chosen."

    @ai.tool(approval=True)
    def draw(ctx: context) -> str:
        effect(f"drew from {session(ctx)['account']}")
        return "Drawn."

    async def answer():
        client, state = AsyncOpenAI(base_url=f"{root}/v1", api_key=KEY, http_client=HTTP), {"account": "main"}
        if name == "pydantic_ai":
            chosen = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(openai_client=client))
            await pydantic_ai.Agent(chosen, tools=[choose, draw]).run("Draw.", deps=state)
        else:
            tools = [agents.function_tool(choose), agents.function_tool(draw)]
            agent = agents.Agent("bank", model=agents.OpenAIChatCompletionsModel("gpt-4o", client), tools=tools)
            await agents.Runner.run(agent, "Draw.", context=state)

    flow = Flow("bank")
    flow.add("answer", answer)
    return flow


def balances():
    """Two runs of one graph, whose equal tool calls arrive in another order in the replay."""

    class State(MessagesState):
        customer: str

    @ai.tool
    def balance(runtime: ToolRuntime) -> str:
        """The customer's balance."""
        return f"balance of {runtime.state['customer']}"

    def call(state):
        time.sleep(0.1 * (state["customer"] == late[0]))
        return {"messages": [AIMessage("", tool_calls=[{"name": "balance", "args": {}, "id": "1"}])]}

    def answer(ctx):
        found = graph.batch([{"messages": [], "customer": name} for name in ("ann", "bob")])
        late[0] = "ann"
        ctx.sleep(60)
        return [each["messages"][-1].text for each in found]

    late, flow = ["bob"], Flow("balances")
    built = StateGraph(State).add_node(call).add_node("tools", ToolNode([balance]))
    graph = built.add_edge("__start__", "call").add_edge("call", "tools").compile()
    flow.add("answer", answer)
    return flow


def with_a_checkpointer(root):
    chosen = ChatOpenAI(model="gpt-4o", base_url=f"{root}/v1", api_key=KEY, http_client=SYNC_HTTP).bind_tools([refund])
    built = StateGraph(MessagesState).add_node("think", lambda state: {"messages": [chosen.invoke(state["messages"])]})
    built.add_node("tools", ToolNode([refund])).add_edge("__start__", "think").add_edge("think", "tools")
    graph, flow = built.compile(checkpointer=InMemorySaver()), Flow("saved")
    flow.add("answer", lambda: bool(graph.invoke({"messages": ["Refund it."]}, {"configurable": {"thread_id": "1"}})))
    return flow
