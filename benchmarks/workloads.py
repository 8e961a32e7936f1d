"""The workloads on Surefoot, with default settings."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

import harness
from harness import SHORT_RUN, TURNS, WARM_UP, Figures, Options, expect, model, run_agents

from surefoot import Context, Engine, Flow, Usage

WORST = Usage("fake", input_tokens=12_000, output_tokens=1000, cost_usd=0.05)


async def follow(ctx: Context) -> dict[str, int]:
    return {"i": 1 + sum(result["i"] for result in ctx.results.values())}


async def count(ctx: Context) -> dict[str, int]:
    return {"i": len(ctx.results)}


def chain(length: int) -> Flow:
    flow = Flow(f"chain of {length}")
    for n in range(length):
        flow.add("last" if n == length - 1 else f"s{n}", follow, after=[f"s{n - 1}"] if n else [])
    return flow


def fanout(width: int) -> Flow:
    flow = Flow(f"fan-out of {width}")
    flow.add("split", follow)
    for n in range(width):
        flow.add(f"s{n}", follow, after="split")
    flow.add("last", count, after=[f"s{n}" for n in range(width)])
    return flow


short = chain(SHORT_RUN)
agent = Flow("agent")


@agent.step
async def converse(ctx: Context, question: str) -> int:
    messages = [{"role": "user", "content": question}]

    async def ask(bill: Callable[[Usage], None]) -> dict[str, str]:
        bill(Usage("fake", input_tokens=500 * len(messages), output_tokens=500, cost_usd=0.01))
        return model.reply(messages)

    for _ in range(TURNS):
        messages.append(await ctx.acall("model", {"messages": messages}, ask, worst=WORST))
    return sum(len(message["content"]) for message in messages)


async def seconds(engine: Engine, flow: Flow, size: int, runs: int = 1) -> float:
    """How long `runs` runs at once take, of a chain or a fan-out of this size."""
    began = time.perf_counter()
    for output in await asyncio.gather(*(engine.run(flow) for _ in range(runs))):
        expect(output, {"last": {"i": size}})
    return time.perf_counter() - began


async def latency_ms(engine: Engine, samples: int) -> float:
    return await harness.latency_ms(partial(seconds, engine, short), samples)


async def bench(options: Options) -> Figures:
    if options.workload in ("chain", "fanout"):
        build = chain if options.workload == "chain" else fanout
        flows = {size: build(size) for size in (WARM_UP, options.size)}
    else:
        flows = {WARM_UP: chain(WARM_UP), SHORT_RUN: short}
    async with Engine(options.db, flows=[*flows.values(), agent]) as engine:

        async def run_one(size: int) -> None:
            await seconds(engine, flows[size], size)

        async def run_agent(question: str) -> int:
            return (await engine.run(agent, {"question": question}))["converse"]

        runners = {"many": partial(seconds, engine, short, SHORT_RUN), "agents": partial(run_agents, run_agent)}
        return await harness.measure(options, runners.get(options.workload, run_one))


async def measure(url: str, workload: str, size: int, passes: int) -> float:
    return (await bench(Options(db=url, workload=workload, size=size, repeat=passes)))["value"]


if __name__ == "__main__":
    harness.main(__doc__, bench)
