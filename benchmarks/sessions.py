"""Steps that live long: a conversation of 500 turns, and 1,000 waits. `scaling.py` runs these."""

import asyncio
import os
import subprocess
import sys
import time

import scratch

from surefoot import Context, Engine, Flow

TURNS, WAITS = 500, 1_000
_MEASURED = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
_MEASURED += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"


async def conversation(kind: str) -> str:
    flow, passes = Flow("conversation"), []

    @flow.step
    async def talk(ctx: Context) -> None:
        began, messages = time.perf_counter(), [{"role": "system", "content": "Be brief."}]
        for turn in range(TURNS):
            messages.append({"role": "user", "content": await ctx.aonce(f"tool {turn}", lambda: os.urandom(750).hex())})
            reply = {"message": {"role": "assistant", "content": os.urandom(250).hex()}}
            messages.append((await ctx.acall("model", {"messages": messages}, lambda _, it=reply: it))["message"])
        passes.append(time.perf_counter() - began)
        await ctx.asleep(0.1)

    with scratch.database(kind) as url:
        async with Engine(url, flows=[flow]) as engine:
            empty = await engine.read(_stored_bytes)
            await (run := await engine.submit(flow)).result()
            stored = await engine.read(_stored_bytes) - empty
        show = [sys.executable, "-m", "surefoot", "show", run.id, "--step", "talk", "--db", url]
        peak = int(await asyncio.to_thread(subprocess.check_output, [sys.executable, "-c", _MEASURED, *show]))
    return (
        f"{TURNS} turns of 2 KB: {stored / 1e6:.1f} MB stored; `show` peaks at {peak / 1024:.0f} MB; "
        f"a replay takes {passes[1] / passes[0]:.2f} of the first pass, which took {passes[0]:.1f} s"
    )


def _stored_bytes(db) -> int:
    on_sqlite = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    sql = on_sqlite if db.dialect == "sqlite" else "SELECT pg_database_size(current_database())"
    return int(db.execute(sql).fetchall()[0][0])


async def past_waits(kind: str) -> str:
    flow, passes = Flow("poller"), []

    @flow.step
    def poll(ctx: Context, seconds: float) -> None:
        began = time.perf_counter()
        for _ in range(WAITS):
            ctx.sleep(seconds)
        passes.append(time.perf_counter() - began)
        ctx.sleep(0.1)

    with scratch.database(kind) as url:
        async with Engine(url, flows=[flow]) as engine:
            await engine.run(flow, {"seconds": 0})
            first, replay = passes
            began = time.perf_counter()
            await engine.run(flow, {"seconds": 0.005})
            whole = time.perf_counter() - began
    return (
        f"replaying {WAITS:,} waits takes {replay / first:.3f} of making them, or {replay * 1e3:.0f} ms; "
        f"a step that really sleeps {WAITS:,} times for 5 ms takes {whole:.0f} s"
    )
