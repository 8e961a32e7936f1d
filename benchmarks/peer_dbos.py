"""The workloads on DBOS, with sync or async workflows.

A SQLite file is switched to WAL first, which DBOS does not do itself. The fan-out is always concurrent async steps in
one workflow. An agent is a workflow that calls a step for each turn, so DBOS stores the replies but not the requests.
"""

import asyncio
import sqlite3
from contextlib import closing
from functools import partial
from typing import Any

from dbos import DBOS
from harness import SHORT_RUN, TURNS, Figures, Options, expect, main, measure, model, run_agents


@DBOS.step()
def step(i: int) -> dict[str, int]:
    return {"i": i + 1}


@DBOS.step()
async def step_async(i: int) -> dict[str, int]:
    return {"i": i + 1}


@DBOS.workflow()
def chain(steps: int) -> int:
    i = 0
    for _ in range(steps):
        i = step(i)["i"]
    return i


@DBOS.workflow()
async def chain_async(steps: int) -> int:
    i = 0
    for _ in range(steps):
        i = (await step_async(i))["i"]
    return i


@DBOS.workflow()
async def fanout(width: int) -> int:
    await step_async(0)
    results = await asyncio.gather(*(step_async(i) for i in range(width)))
    await step_async(0)
    return len(results)


@DBOS.step()
def ask(messages: list[dict[str, str]]) -> dict[str, str]:
    return model.reply(messages)


@DBOS.step()
async def ask_async(messages: list[dict[str, str]]) -> dict[str, str]:
    return model.reply(messages)


@DBOS.workflow()
def agent(question: str) -> int:
    messages = [{"role": "user", "content": question}]
    for _ in range(TURNS):
        messages.append(ask(messages))
    return sum(len(message["content"]) for message in messages)


@DBOS.workflow()
async def agent_async(question: str) -> int:
    messages = [{"role": "user", "content": question}]
    for _ in range(TURNS):
        messages.append(await ask_async(messages))
    return sum(len(message["content"]) for message in messages)


async def bench(options: Options) -> Figures:
    def chosen(blocking: Any, coroutine: Any) -> Any:
        return coroutine if options.variant == "async" else partial(asyncio.to_thread, blocking)

    async def run_chain(steps: int) -> None:
        expect(await chosen(chain, chain_async)(steps), steps)

    async def run_fanout(width: int) -> None:
        expect(await fanout(width), width)

    async def run_many(runs: int) -> None:
        await asyncio.gather(*(run_chain(SHORT_RUN) for _ in range(runs)))

    runners = {"fanout": run_fanout, "many": run_many, "agents": partial(run_agents, chosen(agent, agent_async))}
    return await measure(options, runners.get(options.workload, run_chain))


def launched(options: Options) -> Any:
    """Launch DBOS before the event loop starts, as a script that uses it does."""
    if options.sqlite_path:
        with closing(sqlite3.connect(options.sqlite_path)) as db:
            db.execute("PRAGMA journal_mode = WAL")
    DBOS(config={"name": "bench", "system_database_url": options.db, "log_level": "ERROR", "enable_otlp": False})
    DBOS.launch()
    return bench(options)


if __name__ == "__main__":
    try:
        main(__doc__, launched, ["sync", "async"])
    finally:
        DBOS.destroy()
