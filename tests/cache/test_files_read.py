import asyncio
import functools
import runpy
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


def started(source, *steps):
    """Loads a program afresh, as a restart does. Its steps run one after the other."""
    Path("program.py").write_text(f"import functools, pathlib, jinja2\ncalls = []\n{source}\n")
    program, flow = runpy.run_path("program.py"), Flow("program")
    for before, name in zip((None, *steps), steps, strict=False):
        flow.add(name, program[name], cache=name != "uncached", after=[before] if before else [])
    return flow, program["calls"]


ENVIRONMENT = "jinja2.Environment(loader=jinja2.FileSystemLoader('.'))"
LOADERS = {
    "cache": "@functools.cache\ndef prompt(): return pathlib.Path('p.txt').read_text()",
    "bounded cache": "def text(name): return pathlib.Path(name).read_text()\n"
    "@functools.lru_cache(8)\ndef named(name): return text(name)\ndef prompt(): return named('p.txt')",
    "global": "P = None\ndef prompt():\n global P\n P = P or pathlib.Path('p.txt').read_text()\n return P",
    "object": "class A:\n p = None\n def get(self):\n  self.p = self.p or pathlib.Path('p.txt').read_text()\n"
    "  return self.p\nprompt = A().get",
    "jinja": f"E = {ENVIRONMENT}\ndef prompt(): return E.get_template('p.txt').render()",
    "jinja at first use": f"@functools.cache\ndef made(): return {ENVIRONMENT}\n"
    "def prompt(): return made().get_template('p.txt').render()",
}


@pytest.mark.parametrize("first", ["cached", "uncached", "import"])
@pytest.mark.parametrize("loader", LOADERS)
async def test_an_edit_is_noticed_whoever_first_loaded_the_file(engine, loader, first):
    source = (
        f"{LOADERS[loader]}\ndef cached(): prompt()\nuncached = cached\ndef ask(): calls.append(1); return prompt()"
    )
    program = (f"{source}\nprompt()", "ask") if first == "import" else (source, first, "ask")
    seen = []
    for text in ("old", "old", "new"):
        Path("p.txt").write_text(text)
        flow, calls = started(*program)
        seen.append(((await engine.run(flow))["ask"], len(calls)))
    assert seen == [("old", 1), ("old", 0), ("new", 1)]


async def test_an_output_from_text_memoized_before_an_edit_serves_only_its_own_process(engine, monkeypatch):
    source = f"{LOADERS['cache']}\ndef ask(q): calls.append(q); return prompt()"
    flow, calls = started(source, "ask")
    Path("p.txt").write_text("old")
    await engine.run(flow, {"q": 1})
    Path("p.txt").write_text("new")
    assert [(await engine.run(flow, {"q": 2}))["ask"] for _ in range(2)] == ["old", "old"] and calls == [1, 2]
    monkeypatch.setattr("surefoot.cache.files_read._THIS_PROCESS", "another")
    assert await engine.run(started(source, "ask")[0], {"q": 2}) == {"ask": "new"}


async def test_one_inputs_file_does_not_affect_anothers_output(engine):
    source = "class A:\n n = 0\n def ask(self, q):\n  self.n += 1\n  calls.append(q)\n"
    flow, calls = started(source + "  return pathlib.Path(f'{q}.txt').read_text()\nask = A().ask", "ask")
    for q in (1, 2, 3):
        Path(f"{q}.txt").write_text("old")
    for q in (1, 2):
        await engine.run(flow, {"q": q})
    Path("1.txt").write_text("new")
    for q in (2, 3, 3, 1, 1):
        await engine.run(flow, {"q": q})
    assert calls == [1, 2, 3, 1]


@pytest.mark.parametrize(
    "body",
    [
        "D.mkdir(exist_ok=True); return ''.join(each.read_text() for each in D.glob('*.md'))",
        "(D / 'log').write_text(''); return ''.join(each.read_text() for each in D.glob('*.md'))",
        "try: return (D / 'a.md').read_text()\n except OSError: return ''",
    ],
)
async def test_a_cached_step_runs_again_once_a_file_that_it_looked_for_is_there(engine, body):
    flow, calls = started(f"D = pathlib.Path('examples')\ndef ask():\n calls.append(1)\n {body}", "ask")
    Path("examples").mkdir()
    outputs = [(await engine.run(flow))["ask"] for _ in range(2)]
    Path("examples/a.md").write_text("a")
    outputs += [(await engine.run(flow))["ask"] for _ in range(2)]
    assert (outputs, len(calls)) == (["", "", "a", "a"], 2)
