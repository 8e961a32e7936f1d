import asyncio
import functools
from pathlib import Path

import pytest

from surefoot import Flow


def asked():
    with Path("asked.log").open("a+") as log:
        log.write("x")
    return Path("asked.log").read_text()


def reading(q):
    asked()
    return Path("prompt.txt").read_text() + q


async def reading_aside(q):
    return await asyncio.to_thread(reading, q)


@pytest.mark.parametrize("fn", [reading, reading_aside])
async def test_a_cached_step_runs_again_once_a_file_that_it_read_has_changed(engine, fn):
    flow, outputs = Flow("asking"), []
    flow.add("ask", fn, cache=True)
    for prompt in ("old", "old", "new", "new"):
        Path("prompt.txt").write_text(prompt)
        outputs.append((await engine.run(flow, {"q": "?"}))["ask"])
    assert (outputs, Path("asked.log").read_text()) == (["old?", "old?", "new?", "new?"], "xx")


async def test_a_file_that_is_read_once_and_kept_counts_for_later_calls_too(engine):
    prompt, flow = functools.cache(lambda: Path("prompt.txt").read_text()), Flow(f"kept in {Path.cwd().name}")
    flow.add("ask", lambda q: prompt() + q, cache=True)
    Path("prompt.txt").write_text("old")
    assert [(await engine.run(flow, {"q": q}))["ask"] for q in "12"] == ["old1", "old2"]
    Path("prompt.txt").write_text("new")
    prompt.cache_clear()  # as a restart does
    assert await engine.run(flow, {"q": "2"}) == {"ask": "new2"}
