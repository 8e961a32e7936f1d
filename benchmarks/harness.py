"""The command line, sizes, timing and fake model that every engine's script shares.

The peers run in environments of their own, so this imports nothing of Surefoot.
"""

import argparse
import asyncio
import json
import random
import sqlite3
import statistics
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import psycopg

# Steps in the chain, steps in the fan-out, runs at once, latency samples, and agents at once.
SIZES = {"chain": 200, "fanout": 500, "many": 500, "latency": 20, "agents": 100}
SHORT_RUN = 5  # steps in each run of "many" and "latency"
WARM_UP = 3  # the size of the first pass, which is not timed
TURNS = 20  # model calls that each agent makes
MESSAGE_LENGTH = 2048
CONVERSATION_LENGTH = (TURNS + 1) * MESSAGE_LENGTH  # the question, and a reply for each turn
LETTERS = b"abcdefghijklmnopqrstuvwxyz      " * 8  # one for each value of a byte

# Does the work once at the size given, and raises unless all of it was done.
Workload = Callable[[int], Awaitable[object]]
Figures = dict[str, float]


@dataclass(frozen=True)
class Options:
    db: str
    workload: str
    size: int
    repeat: int
    variant: str = ""

    @property
    def sqlite_path(self) -> str | None:
        return self.db.removeprefix("sqlite:///") if self.db.startswith("sqlite:") else None


def expect(actual: object, wanted: object) -> None:
    if actual != wanted:
        raise RuntimeError(f"The work was not all done: expected {wanted!r}, got {actual!r}.")


def text() -> str:
    """Random words, new each time, so that neither compression nor storing by hash makes them vanish."""
    return random.randbytes(MESSAGE_LENGTH).translate(LETTERS).decode()


class Model:
    """Replies at once. It notes how long each conversation was, which shows a call that was skipped or repeated."""

    def __init__(self) -> None:
        self.lengths: list[int] = []

    def reply(self, messages: Sequence[object]) -> dict[str, str]:
        self.lengths.append(len(messages))
        return {"role": "assistant", "content": text()}


model = Model()


async def run_agents(agent: Callable[[str], Awaitable[int]], count: int) -> None:
    """Start `count` agents at once. Each is given a question, and returns the characters in its conversation."""
    model.lengths.clear()
    expect(await asyncio.gather(*(agent(text()) for _ in range(count))), [CONVERSATION_LENGTH] * count)
    expect(sorted(model.lengths), sorted([*range(1, TURNS + 1)] * count))


def stored_bytes(options: Options) -> int:
    if options.sqlite_path:
        # The page count includes what is still in the WAL, so this is the file's size after a checkpoint.
        with closing(sqlite3.connect(options.sqlite_path)) as db:
            return db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
    with psycopg.connect(options.db) as db:
        return db.execute("SELECT pg_database_size(current_database())").fetchone()[0]


async def seconds(run: Workload, size: int) -> float:
    began = time.perf_counter()
    await run(size)
    return time.perf_counter() - began


async def latency_ms(run: Workload, samples: int) -> float:
    taken = []
    for _ in range(samples):
        await asyncio.sleep(random.uniform(0.02, 0.07))  # so that each starts on an idle system
        taken.append(await seconds(run, SHORT_RUN))
    return 1000 * statistics.median(taken)


async def measure(options: Options, run: Workload) -> Figures:
    """`value` is the median pass's rate, or its latency. For agents, `bytes` is the database's growth in a pass."""
    size, passes = options.size, range(options.repeat)
    await run(WARM_UP)
    if options.workload == "latency":
        return {"value": statistics.median([await latency_ms(run, size) for _ in passes])}
    if options.workload != "agents":
        return {"value": statistics.median([size / await seconds(run, size) for _ in passes])}
    before = stored_bytes(options)
    rate = statistics.median([size * TURNS / await seconds(run, size) for _ in passes])
    return {"value": rate, "bytes": (stored_bytes(options) - before) / options.repeat}


def main(
    description: str | None,
    bench: Callable[[Options], Coroutine[Any, Any, Figures]],
    variants: Sequence[str] = ("default",),
    sizes: dict[str, int] = SIZES,
) -> None:
    """Measure the workload that the command line names, and print its figures as one line of JSON."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--db", required=True, help="a scratch database: sqlite:///FILE or postgresql://...")
    parser.add_argument("--workload", choices=sizes, required=True)
    parser.add_argument("--size", type=int, help="steps, runs, samples or agents")
    parser.add_argument("--repeat", type=int, default=3, help="report the median of this many passes")
    parser.add_argument("--variant", choices=variants, default=variants[0])
    given = parser.parse_args()
    given.size = given.size or sizes[given.workload]
    figures = asyncio.run(bench(Options(**vars(given))))
    print(json.dumps({name: round(figure, 2) for name, figure in figures.items()}))
