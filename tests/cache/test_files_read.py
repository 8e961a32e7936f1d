import asyncio
import functools
import importlib
import os
import pickle
import sys
from pathlib import Path

import pytest

from surefoot import Flow
from tests.cache.programs import started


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


ENVIRONMENT = "jinja2.Environment(loader=jinja2.FileSystemLoader('.'))"
LOADERS = {
    "cache": "@functools.cache\ndef prompt(): return pathlib.Path('p.txt').read_text()",
    "bounded cache": "def text(name): return pathlib.Path(name).read_text()\n"
    "@functools.lru_cache(8)\ndef named(name): return text(name)\ndef prompt(): return named('p.txt')",
    "global": "P = None\ndef prompt():\n global P\n P = P or pathlib.Path('p.txt').read_text()\n return P",
    "object": "class A:\n p = None\n def get(self):\n  self.p = self.p or pathlib.Path('p.txt').read_text()\n"
    "  return self.p\nprompt = A().get",
    "read by another function": "M = {}\ndef keep(text): M['p'] = text\n"
    "def prompt():\n if not M: keep(pathlib.Path('p.txt').read_text())\n return M['p']",
    "property": "class A:\n @functools.cached_property\n def p(self): return pathlib.Path('p.txt').read_text()\n"
    "a = A()\ndef prompt(): return a.p",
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


@pytest.mark.parametrize("memo", ["functools.cache", "cachetools.cached({})"])
async def test_an_output_from_text_memoized_before_an_edit_is_not_stored(engine, memo, caplog):
    source = f"import cachetools\n@{memo}\ndef text(name): return pathlib.Path(name).read_text()\n"
    flow, _ = started(source + "def ask(q): return text.cache_clear() if q == 0 else text('p.txt')", "ask")
    Path("p.txt").write_text("old")
    await engine.run(flow, {"q": 1})
    Path("p.txt").write_text("new")
    assert await engine.run(flow, {"q": 2}) == {"ask": "old"}
    assert "p.txt has changed since this process read it" in caplog.text
    await engine.run(flow, {"q": 0})
    assert await engine.run(flow, {"q": 2}) == {"ask": "new"}


async def test_one_inputs_file_does_not_affect_anothers_output(engine):
    source = "class A:\n n = 0\n def ask(self, q):\n  self.n += 1\n  self.last = q\n  calls.append(q)\n"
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
        "return (D / 'a.md').read_text() if (D / 'a.md').exists() else ''",
        "return 'a' * os.path.isfile('examples/a.md')",
        "return 'a' * os.access('examples/a.md', os.R_OK)",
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


async def outputs_around_an_edit(engine, source, edit, arguments=None):
    """Two runs before the edit and two after it, and how many of them computed the step."""
    flow, calls = started(source, "ask")
    outputs = [(await engine.run(flow, arguments))["ask"] for _ in range(2)]
    edit()
    return [*outputs, *[(await engine.run(flow, arguments))["ask"] for _ in range(2)]], len(calls)


@pytest.mark.parametrize(
    "body",
    [
        "return 'old' if os.path.getsize('p.txt') == 3 else 'newer'",
        "with open('p.txt', 'r+') as file: return file.read()",
        "text = P.read_text(); P.write_text(text); return text",
        "with futures.ThreadPoolExecutor() as pool: return pool.submit(P.read_text).result()",
        "return THREADS.map(pathlib.Path.read_text, [P])[0]",
        "return POOL.submit(P.read_text).result()",
        "got = []; t = threading.Thread(target=lambda: got.append(P.read_text())); t.start(); t.join(); return got[0]",
    ],
)
async def test_an_edit_is_noticed_however_the_step_gets_at_the_file(engine, body):
    source = "P, POOL = pathlib.Path('p.txt'), futures.ThreadPoolExecutor(1)\nPOOL.submit(int).result()\n"
    source += "import multiprocessing.dummy\nTHREADS = multiprocessing.dummy.Pool(1)\n"
    Path("p.txt").write_text("old")
    seen = await outputs_around_an_edit(
        engine, f"{source}def ask():\n calls.append(1)\n {body}", lambda: Path("p.txt").write_text("newer")
    )
    assert seen == (["old", "old", "newer", "newer"], 2)


async def test_a_folder_that_was_missing_counts_once_it_is_there(engine):
    def edit():
        Path("examples").mkdir()
        Path("examples/a.md").touch()

    source = "def ask(): calls.append(1); return len(list(pathlib.Path('examples').glob('*.md')))"
    assert await outputs_around_an_edit(engine, source, edit) == ([0, 0, 1, 1], 2)


async def test_a_file_that_an_argument_names_counts_though_native_code_reads_it(engine):
    source = "from lxml import etree\ndef ask(path): calls.append(1); return etree.ElementTree(file=path).getroot().tag"
    Path("a.xml").write_text("<old/>")
    seen = await outputs_around_an_edit(engine, source, lambda: Path("a.xml").write_text("<new/>"), {"path": "a.xml"})
    assert seen == (["old", "old", "new", "new"], 2)


async def test_a_file_that_a_library_keeps_in_memory_counts_for_every_call(engine, monkeypatch):
    library = Path("site-packages").absolute()
    library.mkdir()
    (library / "texts.py").write_text("import functools\n@functools.cache\ndef get(name): return open(name).read()")
    monkeypatch.syspath_prepend(library)
    flow, _ = started("import texts\ndef ask(q): return texts.get('p.txt')", "ask")
    Path("p.txt").write_text("old")
    for q in (1, 2):
        await engine.run(flow, {"q": q})
    Path("p.txt").write_text("new")
    sys.modules.pop("texts").get.cache_clear()  # as a restart does
    assert await engine.run(flow, {"q": 2}) == {"ask": "new"}


@pytest.mark.parametrize(("most", "computed"), [(200, [1, 0, 1]), (100, [1, 1, 1])])
async def test_a_memo_of_many_files_is_cached_up_to_a_limit(engine, monkeypatch, most, computed):
    monkeypatch.setattr("surefoot.cache.memoized_files.MOST_SHARED", most)
    source = "@functools.cache\ndef text(n): return pathlib.Path(f'p{n}.txt').read_text()\n"
    source += "def first(): return [text(n) for n in range(120)]\ndef ask(): calls.append(1); return first()[-1]"
    for n in range(120):
        Path(f"p{n}.txt").write_text("old")
    seen = []
    for text in ("old", "old", "new"):
        Path("p119.txt").write_text(text)
        flow, calls = started(source, "first", "ask")
        seen.append(((await engine.run(flow))["ask"], len(calls)))
    assert seen == list(zip(["old", "old", "new"], computed, strict=True))


@pytest.mark.parametrize("write", ["P.write_text(q)", "(t := pathlib.Path('t')).write_text(q); t.replace(P)"])
async def test_a_step_is_computed_again_once_the_file_that_it_wrote_is_no_longer_as_it_left_it(engine, write):
    flow, calls = started(f"P = pathlib.Path('draft.md')\ndef ask(q): calls.append(q); {write}", "ask")
    for q in ("goats", "goats", "sheep", "goats"):
        await engine.run(flow, {"q": q})
        assert Path("draft.md").read_text() == q
    Path("draft.md").unlink()
    await engine.run(flow, {"q": "goats"})
    assert calls == ["goats", "sheep", "goats", "goats"]


async def test_a_prompt_in_the_steps_own_installed_package_counts(engine, monkeypatch):
    package, flow = Path("site-packages/own_app").absolute(), Flow("installed")
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("def ask():\n with open(__path__[0] + '/p.txt') as file: return file.read()")
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.delitem(sys.modules, "own_app", raising=False)
    flow.add("ask", importlib.import_module("own_app").ask, cache=True)
    for text in ("old", "new"):
        (package / "p.txt").write_text(text)
        assert await engine.run(flow) == {"ask": text}


async def test_text_that_cannot_be_a_path_may_be_tested_for_being_one(engine):
    flow, calls = started("def ask(): calls.append(1); return os.path.isfile('a' + chr(0))", "ask")
    assert [await engine.run(flow) for _ in range(2)] == [{"ask": False}] * 2 and calls == [1]


@pytest.mark.parametrize(
    "text",
    [
        "def text(): return 'new' if 'APP_TONE' in os.environ else None",
        "def text(): return {k: v for k, v in os.environ.items() if k.startswith('APP_T')}.get('APP_TONE')",
        "def text(part='tone'): return os.environ.get(f'APP_{part.upper()}')",
        "@functools.cache\ndef text(part='tone'): return os.getenv(key=f'APP_{part.upper()}')",
    ],
)
async def test_an_environment_variable_that_the_step_asked_for_counts(engine, monkeypatch, text):
    seen = []
    for name in ("APP_UNRELATED", "APP_OTHER", "APP_TONE"):
        monkeypatch.setenv(name, "new")
        flow, calls = started(f"{text}\ndef first(): text()\ndef ask(): calls.append(1); return text()", "first", "ask")
        seen.append(((await engine.run(flow))["ask"], len(calls)))
    assert seen == [(None, 1), (None, 0), ("new", 1)]


async def test_a_log_that_every_call_appends_to_does_not_defeat_the_cache(engine):
    source = "def ask(q, to):\n calls.append(q)\n pathlib.Path('logs').mkdir(exist_ok=True)\n"
    flow, calls = started(source + " with open('logs/a.log', 'a') as log: log.write('x')", "ask")
    for q in (1, 2, 1, 2):
        await engine.run(flow, {"q": q, "to": "logs/a.log"})
    assert calls == [1, 2]


@pytest.mark.parametrize("name", ["'APP_TONE'", "'app_tone'.upper()"])
async def test_a_variable_that_the_step_sets_counts_as_it_was_before(engine, monkeypatch, name):
    source, seen = f"def ask(q): calls.append(q); return os.environ.setdefault({name}, 'old')", []
    for preset in (None, None, "new"):
        monkeypatch.setenv("APP_TONE", preset or "")
        if preset is None:
            monkeypatch.delenv("APP_TONE")
        flow, calls = started(source, "ask")
        seen.append(([(await engine.run(flow, {"q": q}))["ask"] for q in (1, 2, 1)], calls))
    assert seen == [(["old"] * 3, [1, 2]), (["old"] * 3, []), (["new"] * 3, [1, 2])]


async def test_what_the_hooks_wrap_can_still_be_sent_to_another_process(engine):
    await engine.run(started("def ask(): pass", "ask")[0])
    assert pickle.loads(pickle.dumps(os.stat)) is os.stat
