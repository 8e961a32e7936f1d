"""Worker processes under growth, idleness and long load. It reads /proc, so it needs Linux."""

import argparse
import asyncio
import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import history
import psycopg
import scratch
import sessions
import workloads
from workloads import SHORT_RUN, short

from surefoot import Context, Engine, Flow

_IN_FLIGHT = "SELECT COUNT(*) FROM sf_tasks WHERE owner IS NOT NULL"

waiting = Flow("waiting")
waiting.add("approval", "wait")
slow = Flow("slow")


@slow.step
async def call(ctx: Context) -> str:
    ctx.note("calling")
    return str(await ctx.aonce("reply", lambda: asyncio.sleep(5, "x" * 1000)))


class Worker:
    def __init__(self, pid: int) -> None:
        self._proc = Path(f"/proc/{pid}")

    def cpu_seconds(self) -> float:
        fields = (self._proc / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        return int((self._proc / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

    async def idle_share(self) -> float:
        await asyncio.sleep(2)
        before = self.cpu_seconds()
        await asyncio.sleep(20)
        return (self.cpu_seconds() - before) / 20


@contextlib.contextmanager
def worker(url: str, *options: str) -> Iterator[Worker]:
    command = [sys.executable, "-m", "surefoot", "worker", __file__, "--db", url, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield Worker(process.pid)
        finally:
            process.kill()


async def remote(kind: str) -> str:
    with scratch.database(kind) as url, worker(url) as other:
        async with Engine(url, slots=0) as client:
            await client.run(short)
            latency = await workloads.latency_ms(client, 100)
        idle = await other.idle_share()
    return f"through another process {latency:.1f} ms at p50; an idle worker uses {idle:.1%} of a core"


async def growth(kind: str) -> str:
    async def ratio(small: tuple[str, int], large: tuple[str, int], workload: str) -> float:
        rounds = [[await workloads.measure(url, workload, size, 3) for url, size in (small, large)] for _ in range(5)]
        return statistics.median(before / after for before, after in rounds)

    with scratch.database(kind) as young, scratch.database(kind) as old:
        chain, fanout = (
            await ratio((young, 200), (old, 2000), "chain"),
            await ratio((young, 500), (old, 5000), "fanout"),
        )
    with scratch.database(kind) as young, scratch.database(kind) as old:
        await history.fill(young, 50_000)
        await history.fill(old, 500_000)
        stored = await ratio((young, 500), (old, 500), "many")
    return f"cost of a step at ten times the chain {chain:.2f}×, the fan-out {fanout:.2f}×, the history {stored:.2f}×"


async def waits(kind: str) -> str:
    with scratch.database(kind) as url:
        async with Engine(url, slots=0) as client:
            with worker(url) as other:
                sizes = []
                for count in range(1000, 100_001, 1000):
                    await asyncio.gather(*(client.submit(waiting) for _ in range(1000)))
                    busy = "SELECT 1 FROM sf_tasks WHERE queued_at IS NOT NULL LIMIT 1"
                    while await client.read(lambda db, sql=busy: db.execute(sql).fetchone()):
                        await asyncio.sleep(0.05)
                    sizes += [other.megabytes()] if count in (5000, 100_000) else []
                idle = await other.idle_share()
                held = await client.read(lambda db: db.execute("SELECT COUNT(owner) FROM sf_tasks").fetchall()[0][0])
    return (
        f"at 5,000 and 100,000 waiting runs: {sizes[0]:.0f} and {sizes[1]:.0f} MB; {held} slots; {idle:.1%} of a core"
    )


async def soak(kind: str) -> str:
    with scratch.database(kind) as url, worker(url, "--slots", "1000") as other:
        async with Engine(url, slots=0) as client:
            until, done, sizes = time.monotonic() + 600, 0, []

            async def keep_busy() -> None:
                nonlocal done
                while time.monotonic() < until:
                    await client.run(slow)
                    done += 1

            load = asyncio.gather(*(keep_busy() for _ in range(1200)))
            for _ in range(10):
                await asyncio.sleep(60)
                held = await client.read(lambda db: db.execute(_IN_FLIGHT).fetchall()[0][0])
                sizes.append(f"{other.megabytes():.0f} ({held})")
            await load
    return f"{done:,} runs; MB (and steps in flight) by the minute: {', '.join(sizes)}"


async def workers(kind: str) -> str:
    figures = []
    for count in (1, 2, 4):
        with scratch.database(kind) as url, contextlib.ExitStack() as stack:
            crew = [stack.enter_context(worker(url)) for _ in range(count)]
            async with Engine(url, slots=0) as client:
                await asyncio.sleep(5)
                before = sum(each.cpu_seconds() for each in crew)
                taken = [await workloads.seconds(client, short, SHORT_RUN, 2000) for _ in range(3)]
                per_step = (sum(each.cpu_seconds() for each in crew) - before) / (3 * 2000 * SHORT_RUN)
        figures.append(
            f"{count}: {2000 * SHORT_RUN / statistics.median(taken):,.0f} steps/s, {per_step * 1e3:.2f} ms of CPU each"
        )
    return "by workers, " + "; ".join(figures)


async def wal(kind: str) -> str:
    """The server's whole log is counted, so nothing else may write to it meanwhile."""
    if kind == "sqlite":
        return "the WAL is measured on PostgreSQL only"
    figures = []
    for workload, size, passes in (("chain", 200, 100), ("fanout", 500, 40), ("many", 500, 8)):
        with scratch.database(kind) as url, psycopg.connect(url, autocommit=True) as db:
            await workloads.measure(url, workload, size, 1)
            ((start, stored),) = db.execute("SELECT pg_current_wal_insert_lsn(), pg_database_size(current_database())")
            await workloads.measure(url, workload, size, passes)
            sql = "SELECT pg_current_wal_insert_lsn() - %s::pg_lsn, pg_database_size(current_database()) - %s"
            ((logged, grown),) = db.execute(sql, [start, stored])
            figures.append(f"{workload} {logged / 20_000:,.0f} and {grown / 20_000:,.0f}")
    return "bytes of WAL and of disk for each of 20,000 steps: " + "; ".join(figures)


if __name__ == "__main__":
    every = (remote, growth, waits, sessions.conversation, sessions.past_waits, soak, workers, wal)
    checks = {check.__name__: check for check in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", choices=scratch.KINDS, nargs="+", default=scratch.KINDS)
    parser.add_argument("--only", choices=checks, nargs="+", default=checks)
    given = parser.parse_args()
    for name in given.only:
        for kind in given.db:
            print(f"{kind}: {asyncio.run(checks[name](kind))}", flush=True)
