"""What a step changes by itself leaves its key alone. The same change from anywhere else does not."""

import threading

import pytest

from surefoot import Flow
from surefoot.cache import reach
from tests.cache.programs import loaded

# Each has a program, and an edit that the running process makes to it.
EDITS = {
    "dict beside a row that a helper fills": (
        "C = {'m': 'old'}\ndef fill(row, c): row[c['m']] = 1; return row\ndef text(): return [*fill({}, C)][0]",
        "C['m'] = 'new'",
    ),
    "list beside one that a helper appends to": (
        "L = ['old']\ndef add(to, of): to.append(of[-1]); return to\ndef text(): return add([], L)[0]",
        "L.append('new')",
    ),
    "attribute that another object has too": (
        "class A: pass\nC = A()\nC.m = 'old'\ndef tag(a): a.m = C.m; return a\ndef text(): return tag(A()).m",
        "C.m = 'new'",
    ),
    "original of a copy": (
        "L = ['old']\ndef text():\n l = L\n l = l[:]\n l.append(1)\n return l[-2]",
        "L.append('new')",
    ),
    "method named like a dict's": (
        "class A:\n l = ['old']\n def update(self, p): self.l.append(p)\na = A()\na.l = ['old']\n"
        "def text(): {}.update(); return a.l[-1]",
        "a.update('new')",
    ),
    "memoized settings": (
        "@functools.cache\ndef settings(): return {'m': 'old'}\ndef text(): return settings()['m']",
        "settings()['m'] = 'new'",
    ),
    "settings in a bounded memo": (
        "@functools.lru_cache\ndef settings(): return {'m': 'old'}\ndef text(): return settings()['m']",
        "settings()['m'] = 'new'",
    ),
    "settings that a memo keeps by name": (
        "@functools.lru_cache\ndef settings(name): return {'m': 'old'}\ndef text(): return settings('a')['m']",
        "settings('a')['m'] = 'new'",
    ),
    "list that a memo keeps by name": (
        "@functools.cache\ndef examples(name): return ['old']\ndef text(): return examples('a')[-1]",
        "examples('a').append('new')",
    ),
    "object that a memo keeps by name": (
        "class A: m = 'old'\n@functools.cache\ndef made(name): return A()\ndef text(): return made('a').m",
        "made('a').m = 'new'",
    ),
    "settings in a property": (
        "class A:\n @functools.cached_property\n def s(self): return ['old']\na = A()\ndef text(): return a.s[0]",
        "a.s[0] = 'new'",
    ),
    "global that is set at first use": (
        "P = None\ndef text():\n global P\n if P is None: P = ['old']\n return P[0]",
        "P = ['new']",
    ),
    "number that a fallback would set": (
        "import time\nclass A:\n t = 0.0\n def ask(self):\n  if time.time() < 0: self.t = 1.0\n"
        "  return 'new' if self.t else 'old'\na = A()\na.t = 0.0\ntext = a.ask",
        "a.t = 0.5",
    ),
    "number that a retry would raise": (
        "T = 0\ndef text():\n global T\n if not sys: T += 1\n return ['old', 'new'][T]",
        "T = 1",
    ),
    "dict that is given a default": (
        "P = {}\ndef text(): P.setdefault('n', 1); return P.get('m', 'old')",
        "P['m'] = 'new'",
    ),
    "list that a call adds to and takes from": (
        "M = ['old']\ndef text(): M.append('q'); said = M[-2]; M.pop(); return said",
        "M.append('new')",
    ),
    "index that loads itself": (
        "D = []\ndef text():\n if not D: D.extend(['old'])\n return [each for each in D][-1]",
        "D.append('new')",
    ),
    "library's object": (
        "import configparser\nC = configparser.ConfigParser()\nC.read_dict({'a': {'m': 'old'}})\n"
        "def text(): return C['a']['m']",
        "C.read_dict({'a': {'m': 'new'}})",
    ),
}


def flow_of(program, **options):
    flow = Flow("program")
    flow.add("ask", program["ask"], cache=True, **options)
    return flow


@pytest.mark.parametrize("case", EDITS)
async def test_an_edit_between_runs_is_noticed_and_reaches_no_other_process(engine, case):
    source, edit = EDITS[case]
    source += "\ndef ask(q): calls.append(q); return text()"
    flow = flow_of(program := loaded(source))
    outputs = [(await engine.run(flow, {"q": 1}))["ask"] for _ in range(2)]
    exec(edit, program)
    outputs += [(await engine.run(flow, {"q": q}))["ask"] for q in (1, 1, 2)]
    assert (outputs, program["calls"]) == (["old", "old", "new", "new", "new"], [1, 1, 2])
    flow = flow_of(restarted := loaded(source))
    assert [(await engine.run(flow, {"q": q}))["ask"] for q in (1, 2)] == ["old", "old"]
    assert restarted["calls"] == [2]


@pytest.mark.parametrize("case", ["dict beside a row that a helper fills", "global that is set at first use"])
async def test_an_edit_is_noticed_while_another_call_is_running(engine, case):
    source, edit = EDITS[case]
    program = loaded(f"{source}\ndef ask(q): q or (B.wait(), B.wait()); return text()")
    barrier = program["B"] = threading.Barrier(2, timeout=30)
    flow = flow_of(program)
    assert await engine.run(flow, {"q": 1}) == {"ask": "old"}
    slow = await engine.submit(flow, {"q": 0})
    barrier.wait()
    exec(edit, program)
    assert await engine.run(flow, {"q": 1}) == {"ask": "new"}
    barrier.wait()
    await slow.result()


HISTORIES = {
    "list": "H = []\ndef ask(q): H.append(q); return ' '.join(H)",
    "text": "H = ''\ndef ask(q):\n global H\n H += f' {q}'\n return H.strip()",
    "attribute": "class A:\n def __init__(self): self.h = []\n def said(self): return ' '.join(self.h)\n"
    " def ask(self, q): self.h.append(q); return self.said()\nask = A().ask",
    "argument": "H = []\ndef chat(h, q): h.append(q); return ' '.join(h)\ndef ask(q): return chat(H, q)",
    "session": "S = {}\ndef ask(q, user=1):\n h = S.setdefault(user, [])\n h.append(q)\n return ' '.join(h)",
}


@pytest.mark.parametrize("case", HISTORIES)
async def test_a_step_that_keeps_a_conversation_is_not_cached(engine, case, caplog):
    for name in ("Ann", "Bob", "Ann"):
        flow = flow_of(loaded(HISTORIES[case]))
        assert [(await engine.run(flow, {"q": q}))["ask"] for q in (name, "who?")] == [name, f"{name} who?"]
    assert "depends on earlier calls" in caplog.text


@pytest.mark.parametrize(
    "source",
    [
        "class A:\n def ask(self, q): calls.append(q); self.h = []; self.h.append(q); return self.h[:]\nask = A().ask",
        "import time\nT = []\ndef ask(q): calls.append(q); T.append(time.time()); return len([t for t in T if t])",
        "@functools.lru_cache(1)\ndef fetch(q): return {'q': q}\ndef ask(q): calls.append(fetch(q)['q'])",
        "C = []\ndef ask(q): calls.append(q); C.append(0.1); assert sum(C) < 9",
    ],
)
async def test_a_fresh_conversation_a_rate_limit_a_memo_and_a_sum_are_no_history(engine, source):
    for computed in ([1, 2], []):
        flow = flow_of(program := loaded(source))
        for q in (1, 2, 1):
            await engine.run(flow, {"q": q})
        assert program["calls"] == computed


CLIENT = """
import time
class Client:
    def __init__(self): self.spent, self.memo, self.at, self.key = 0, {}, 0.0, None
    def ask(self, q):
        self.spent += 1
        self.at, self.last = max(self.at, time.monotonic()), [q]
        return self.memo.setdefault(q, str(q)) if self.spent < 100 else None
client = Client()
def ask(q): calls.append(q); return client.ask(q)
"""


async def test_a_client_that_uncached_code_uses_too_does_not_defeat_the_cache(engine):
    for computed in ([1, 2, 3], []):
        flow = flow_of(program := loaded(CLIENT))
        for q in (1, 2, 3, 1):
            await engine.run(flow, {"q": q})
            program["client"].ask(-q)
        assert program["calls"] == computed


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_what_a_failed_attempt_has_set_up_does_not_defeat_the_cache(engine, kind):
    source = EDITS["global that is set at first use"][0]
    source += f"\n{kind} ask(ctx): calls.append(text()); return 1 // (ctx.attempt - 1)"
    for computed in (2, 0):
        await engine.run(flow_of(program := loaded(source), backoff=0))
        assert len(program["calls"]) == computed


async def test_a_large_memo_is_not_read_again_as_it_grows(engine, monkeypatch):
    flow = flow_of(loaded("M = {}\ndef ask(q): return len(M.setdefault(q, [[n] for n in range(1000)]))"))
    for q in range(3):
        await engine.run(flow, {"q": q})
    read, parts = [], reach.Reach.parts
    monkeypatch.setattr(reach.Reach, "parts", lambda self, seen: read.append(1) or parts(self, seen))
    await engine.run(flow, {"q": 3})
    assert 0 < len(read) < 100
