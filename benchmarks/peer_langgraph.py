"""The workloads on LangGraph, sync or async, with its SQLite or PostgreSQL checkpointer and durability="sync".

A chain is one node that loops on itself, which is its cheapest form. Graphs are compiled outside the timing.

An agent is a node that loops over `MessagesState`, so each turn's checkpoint holds the whole conversation. The
"-delta" variants use `DeltaChannel` instead, which is in beta and stores only what a turn adds.
"""

import asyncio
import operator
import os
import uuid
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated, Any, TypedDict

from harness import SHORT_RUN, TURNS, WARM_UP, Figures, Options, expect, main, measure, model, run_agents
from langchain_core.messages import convert_to_messages
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Send

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"


class Chain(TypedDict):
    i: int


class Fan(TypedDict):
    i: int
    results: Annotated[list[dict[str, int]], operator.add]


def append(messages: list[Any], writes: Any) -> list[Any]:
    return [*messages, *(message for write in writes for message in convert_to_messages(write))]


class Deltas(TypedDict):
    messages: Annotated[list, DeltaChannel(append)]


def node(body: Any, use_async: bool) -> Any:
    """Async graphs get coroutine nodes, which spares them a thread hop for each step."""

    async def wrapper(state: Any) -> Any:
        return body(state)

    return wrapper if use_async else body


def chain(steps: int, use_async: bool) -> Any:
    def step(state: Any) -> Any:
        return Command(update={"i": state["i"] + 1}, goto="step" if state["i"] + 1 < steps else END)

    return StateGraph(Chain).add_node("step", node(step, use_async)).add_edge(START, "step")


def fanout(width: int, use_async: bool) -> Any:
    graph = StateGraph(Fan)
    graph.add_node("split", node(lambda _: Command(goto=[Send("leaf", {"i": i}) for i in range(width)]), use_async))
    graph.add_node("leaf", node(lambda state: {"results": [{"i": state["i"] + 1}]}, use_async))
    graph.add_node("join", node(lambda state: {"i": len(state["results"])}, use_async))
    return graph.add_edge(START, "split").add_edge("leaf", "join")


def agent(schema: type, use_async: bool) -> Any:
    def turn(state: Any) -> Any:
        messages = state["messages"]
        return Command(update={"messages": [model.reply(messages)]}, goto="turn" if len(messages) < TURNS else END)

    return StateGraph(schema).add_node("turn", node(turn, use_async)).add_edge(START, "turn")


async def open_saver(options: Options, use_async: bool, stack: AsyncExitStack) -> Any:
    target = options.sqlite_path or options.db
    if use_async:
        kind = AsyncSqliteSaver if options.sqlite_path else AsyncPostgresSaver
        saver = await stack.enter_async_context(kind.from_conn_string(target))
        await saver.setup()
    else:
        saver = stack.enter_context((SqliteSaver if options.sqlite_path else PostgresSaver).from_conn_string(target))
        saver.setup()
    return saver


async def bench(options: Options) -> Figures:
    use_async = options.variant.startswith("async")
    build = fanout if options.workload == "fanout" else chain
    schema = Deltas if options.variant.endswith("-delta") else MessagesState
    async with AsyncExitStack() as stack:
        saver = await open_saver(options, use_async, stack)
        sizes = {WARM_UP, SHORT_RUN, options.size}
        graphs = {size: build(size, use_async).compile(checkpointer=saver) for size in sizes}
        conversation = agent(schema, use_async).compile(checkpointer=saver)

        async def invoke(graph: Any, state: Any, steps: int) -> Any:
            config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": steps + 10}
            if use_async:
                return await graph.ainvoke(state, config, durability="sync")
            return await asyncio.to_thread(graph.invoke, state, config, durability="sync")

        async def run_one(size: int) -> None:
            expect((await invoke(graphs[size], {"i": 0}, size))["i"], size)

        async def run_many(runs: int) -> None:
            await asyncio.gather(*(run_one(SHORT_RUN) for _ in range(runs)))

        async def run_agent(question: str) -> int:
            state = await invoke(conversation, {"messages": [{"role": "user", "content": question}]}, TURNS)
            return sum(len(message.content) for message in state["messages"])

        runners = {"many": run_many, "agents": partial(run_agents, run_agent)}
        return await measure(options, runners.get(options.workload, run_one))


if __name__ == "__main__":
    main(__doc__, bench, ["sync", "async", "sync-delta", "async-delta"])
