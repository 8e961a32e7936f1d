"""A cached step's key follows all that its function reaches in the user's code, and nothing else."""

import importlib
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from surefoot import Flow
from surefoot.cache import cells
from surefoot.cache.source import source_hash

IMPORTS = """\
import collections, contextlib, dataclasses, datetime, decimal, enum, functools, importlib, itertools, json, logging
import contextvars, pathlib, re, string, sys, threading, types, typing
import httpx2, jinja2, numpy, pandas, pydantic
"""
PROMPTS = "SYSTEM = 'OLD'\nOTHER = 'UNRELATED'\ndef build(): return SYSTEM\n"

# In each, OLD matters to `step` and UNRELATED does not.
REACHED = {
    "constant": "P = 'OLD'\ndef step(): return P",
    "nested data": "P = {'a': [({'OLD', 'b', 'c', 1},)]}\ndef step(): return P['a']",
    "set in the code": "def step(q=1): return q in {'OLD', 'b', 'c'}",
    "ordered dict": "P = collections.OrderedDict(a='OLD')\ndef step(): return P",
    "template": "P = string.Template('OLD $q')\ndef step(): return P.substitute(q=1)",
    "jinja template": "P = jinja2.Template('OLD {{ q }}')\ndef step(): return P.render()",
    "jinja loader": "E = jinja2.Environment(loader=jinja2.DictLoader({'a': 'OLD'}))\n"
    "def step(): return E.get_template('a').render()",
    "long pattern": "P = re.compile('a' * 300 + 'OLD')\ndef step(): return P.match('')",
    "pattern's method": "match = re.compile('OLD').match\ndef step(): return match('')",
    "text's method": "render = 'OLD {}'.format\ndef step(): return render(1)",
    "path": "P = pathlib.Path(__file__).parent / 'OLD'\ndef step(): return P, __name__",
    "array": "P = numpy.array(['OLD'] * 2000)\ndef step(): return P",
    "table": "P = pandas.DataFrame({'a': [1.5], 'b': ['OLD']})\ndef step(): return P",
    "array in a table": "P = pandas.Series([numpy.array(['a'] * 999 + ['OLD'] + ['a'] * 999)])\ndef step(): return P",
    "context variable": "P = contextvars.ContextVar('p', default='OLD')\ndef step(): P.set(P.get() + '!')",
    "metrics": "import prometheus_client as p\nN, P = p.Histogram('n', '', registry=None), 'OLD'\n"
    "def step(): N.observe(1); return P",
    "tracer": "from opentelemetry.sdk.trace import TracerProvider\nT, P = TracerProvider().get_tracer('t'), 'OLD'\n"
    "def step(): return T, P",
    "connection pool": "import redis\nR = redis.Redis(client_name='OLD')\ndef step(): return R",
    "progress bar": "import io, tqdm\nB = tqdm.tqdm(['OLD'], file=io.StringIO())\ndef step(): B.update(1)",
    "namespace": "P = types.SimpleNamespace(a='OLD')\ndef step(): return P.a",
    "named tuple": "class C(typing.NamedTuple):\n a: str = 'OLD'\ndef step(): return C()",
    "dataclass": "class T: pass\n@dataclasses.dataclass(frozen=True, slots=True)\nclass C:\n a: str\n b: T = T()\n"
    "P = C('OLD')\ndef step(): return P.a",
    "default factory": "@dataclasses.dataclass\nclass C:\n a: list = "
    "dataclasses.field(default_factory=lambda: ['OLD'])\ndef step(): return C()",
    "model": "class C(pydantic.BaseModel):\n a: str\nP = C(a='OLD')\ndef step(): return P.model_dump()",
    "schema": "class A(pydantic.BaseModel):\n a: str = pydantic.Field(description='OLD')\n"
    "class B(pydantic.BaseModel):\n b: list[A] | None\ndef step(): return B.model_json_schema()",
    "schema's docstring": "class A(pydantic.BaseModel):\n 'OLD'\ndef step(): return A.model_json_schema()",
    "validator": "class A(pydantic.BaseModel):\n OLD: int = 1\n @pydantic.field_validator('*')\n @classmethod\n"
    " def v(cls, x): return x\ndef step(): return A()",
    "adapter": "P = pydantic.TypeAdapter(typing.Literal['OLD'])\ndef step(): return P.json_schema()",
    "hint as text": "class A(typing.TypedDict):\n OLD: int\ndef step() -> 'list[A]': return []",
    "enum": "class E(enum.Enum):\n A = 'OLD'\n B = 'b'\nP = {E.A, E.B}\ndef step(): return P",
    "flags": "class E(enum.Flag):\n OLD = 1\n B = 2\ndef step(): return ~E(3) | E(1)",
    "helpers": "def a(n): return b(n - 1) if n else 'OLD'\ndef b(n): return a(n)\ndef step(): return b(2)",
    "inherited method": "class A:\n def m(self): return 'OLD'\nclass B(A): pass\ndef step(): return B().m()",
    "class attribute": "class A:\n P = 'OLD'\ndef step(): return A.P",
    "property": "P = 'OLD'\nclass A:\n @functools.cached_property\n def p(self): return P\n"
    "a = A()\ndef step(): return a.p",
    "memoized helper": "@functools.lru_cache\ndef h(): return 'OLD'\ndef step(): return h()",
    "memo of no file": "@functools.cache\ndef h(q): return 'OLD'\nh('UNRELATED')\ndef step(): return h(1)",
    "library's decorator": "@contextlib.contextmanager\ndef h(): yield 'OLD'\ndef step(): return h()",
    "own decorator": "def d(f): return lambda: f() + 'OLD'\n@d\ndef step(): return ''",
    "dispatch": "@functools.singledispatch\ndef h(x): pass\n@h.register\ndef _(x: int): return 'OLD'\n"
    "def step(): return h(1)",
    "partial": "def h(a): return a\nstep = functools.partial(h, a=['OLD'])",
    "default": "P = ['OLD']\ndef step(a=P): return a",
    "keyword default": "def h(*, a='OLD'): return a\ndef step(): return h()",
    "closure": "def make(p): return lambda: p\nstep = make({'a': 'OLD'})",
    "nested function": "P = 'OLD'\ndef step():\n def inner(): return [P for _ in 'a']\n return inner()",
    "callable object": "class A:\n def __init__(self): self.p, self.n = 'OLD', 0\n"
    " def __call__(self): self.n += 1; return self.p\nstep = A()",
    "library's object": "C = httpx2.Client(base_url='http://localhost/OLD')\nL = logging.getLogger(__name__)\n"
    "K = threading.Lock()\ndef step(): return C, L, K",
    "deep in a library's object": "C = httpx2.Client(headers={'a': 'OLD'})\ndef step(): return C",
    "mapped class": "import sqlalchemy as s\nfrom sqlalchemy import orm\n"
    "class B(orm.DeclarativeBase): pass\nclass U(B):\n __tablename__ = 'OLD'\n"
    " id = s.Column(s.Integer, primary_key=True)\nE = s.create_engine('sqlite://')\nB.metadata.create_all(E)\n"
    "orm.configure_mappers()\n"
    "def step():\n with orm.Session(E) as session: return session.scalars(s.select(U)).all()",
    "query": "import sqlalchemy as s\nE, Q = s.create_engine('sqlite://'), s.select(s.literal('OLD'))\n"
    "def step():\n with E.connect() as db: return db.scalar(Q)",
    "library's objects in a cycle": "import argparse\nP = argparse.ArgumentParser('p')\n"
    "P.add_argument('-a', default='OLD')\ndef step(): return P.parse_args([])",
    "seeded generator": "import random\nR = random.Random('OLD')\ndef step(): return R.random(), random.random()",
    "XML element": "import xml.etree.ElementTree as e\nP = e.XML('<a>OLD</a>')\ndef step(): return P.text",
    "subclass": "class A: pass\nclass B(A): P = 'OLD'\ndef step(): return [c.P for c in A.__subclasses__()]",
    "environment": "import os\nos.environ.update(TONE='OLD', MOOD='UNRELATED')\ndef step(): return os.getenv('TONE')",
    "jinja option": "E = jinja2.Environment(line_comment_prefix='OLD')\ndef step(): return E.from_string('').render()",
    "partial method": "class A:\n def m(self, p): return p\n ask = functools.partialmethod(m, 'OLD')\n"
    "def step(): return A().ask()",
    "dispatching method": "class A:\n @functools.singledispatchmethod\n def m(self, x): pass\n @m.register\n"
    " def _(self, x: int): return 'OLD'\n @m.register\n def _(self, x: str): pass\ndef step(): return A().m(1)",
    "rotation": "M = itertools.cycle(['OLD', 'b'])\ndef step(): return next(M)",
    "cycle": "P = ['OLD']\nP += [P, P]\ndef step(): return P",
    "deep": "P = 'OLD'\nfor _ in range(5000): P = (P, P)\ndef step(): return len(P)",
    "large": "P = {n: str(n) for n in range(50_000)} | {7: 'OLD'}\ndef step(): return P[1]",
    "beside a counter": "S = {'p': 'OLD', 'n': 0}\ndef step(): S['n'] += 1; return S['p']",
    "first value of a log": "M = ['OLD']\ndef step(): M.append(1); return len(M)",
    "part of a log": "M = {'a': ['OLD']}\ndef step():\n m = M['a']\n m.append(1)\n return len(m)",
    "filled at first use": "P = None\ndef step():\n global P\n P = P or 'OLD'\n return P",
    "globals": "OLD = 1\ndef step(): return len(globals())",
    "module's member": "import prompts\ndef step(): return prompts.SYSTEM",
    "imported helper": "from prompts import build\ndef step(): return build()",
    "import inside": "def step():\n import prompts as p\n return p.SYSTEM",
    "member imported inside": "def step():\n from prompts import SYSTEM\n return SYSTEM",
    "package imported inside": "def step():\n import kit.prompts\n return kit.prompts.build()",
    "submodule imported inside": "def step():\n from kit import prompts\n return prompts.SYSTEM",
    "member by name": "import prompts\ndef step(name='SYSTEM'): return getattr(prompts, name)",
    "module by name": "def step(): return importlib.import_module('prompts').SYSTEM",
}
WHOLE_MODULE = ("globals", "member by name", "module by name")

# In each, `step` changes something that says nothing about its output.
STATE = {
    "counter": "n = 0\ndef step():\n global n\n n += 1\n return n",
    "log": "calls = []\ndef step(): calls.append(1); return len(calls)",
    "alias": "calls = []\ndef step():\n log = calls\n log += [1]",
    "bound method": "calls = []\nlog = calls.append\ndef step(): log(1)",
    "tally": "calls = collections.Counter()\ndef step(q='a'): calls[q] += 1; return calls[q]",
    "nested tally": "calls = {'a': [0]}\ndef step(): calls['a'][0] += 1; return calls",
    "grouped log": "calls = {}\ndef step(): calls.setdefault('a', []).append(1); return calls",
    "nonlocal": "def make():\n n = 0\n def step():\n  nonlocal n\n  n += 1\n  return n\n return step\nstep = make()",
    "passed on": "calls = [1]\ndef h(a, log): log.append(a)\ndef step(): h(1 if sys else 2, log=calls)",
    "passed to a closure": "calls = []\ndef h(log): (lambda: log.append(1))()\ndef step(): h(calls)",
    "passed to a class": "calls = []\nclass A:\n def __init__(self, log): self.log = log\n"
    " def ask(self): self.log.append(1)\ndef step(): A(calls).ask()",
    "default": "def step(calls=[]): calls.append(1)",
    "partial": "def h(calls): calls['n'] += 1\nstep = functools.partial(h, {'n': 0})",
    "attribute": "S = types.SimpleNamespace(n=0)\ndef step(): S.n += 1",
    "own object": "class A:\n def __init__(self): self.n, self.log = 0, []\n"
    " def ask(self): self.n += 1; self.log.append(1); self.last = 1\nstep = A().ask",
    "class attribute": "class A:\n n = 0\n def ask(self): type(self).n += 1\ndef step(): A().ask()",
    "function's attribute": "def step(): step.n += 1\nstep.n = 0",
    "other module": "import prompts\nprompts.n, prompts.log = 0, []\ndef step(): prompts.n += 1; prompts.log.append(1)",
    "iterator": "n = itertools.count()\ndef step(): return next(n)",
    "mock": "import unittest.mock\nask = unittest.mock.Mock()\ndef step(): ask(1)",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a program afresh, each time from a folder of its own."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("TONE", "MOOD"):
        monkeypatch.setenv(name, "")
    folders = (tmp_path / str(number) for number in range(100))

    def forget():
        for name in ("program", "prompts", "kit", "kit.prompts"):
            sys.modules.pop(name, None)

    def loaded(source, edit=lambda text: text):
        forget()
        sys.path.insert(0, str(write(next(folders), source, edit)))
        return importlib.import_module("program")

    yield loaded
    forget()


def call(step):
    """As a worker does, once it has looked the step up."""
    cells.calls.add(running := cells.Call(step))
    step()
    source_hash(step)
    cells.calls.discard(running)


def write(folder, source, edit=lambda text: text):
    (folder / "kit").mkdir(parents=True)
    program = f"{IMPORTS}def unrelated(): return 'UNRELATED'\n{source}\n"
    for name, text in {"program.py": program, "prompts.py": PROMPTS, "kit/prompts.py": PROMPTS}.items():
        (folder / name).write_text(edit(text))
    return folder


@pytest.mark.parametrize("case", REACHED)
def test_an_edit_changes_the_key_only_if_the_step_reaches_it(load, case):
    program = load(REACHED[case])
    first = source_hash(program.step)
    call(program.step)
    assert source_hash(program.step) == first
    assert source_hash(load(REACHED[case], lambda text: text.replace("OLD", "NEW")).step) != first
    if case not in WHOLE_MODULE:
        moved = load(REACHED[case], lambda text: "# A comment.\n" + text.replace("UNRELATED", "CHANGED"))
        assert source_hash(moved.step) == first


@pytest.mark.parametrize("case", STATE)
def test_counting_and_logging_do_not_change_the_key(load, case):
    program, keys = load(STATE[case]), set()
    for _ in range(3):
        keys.add(source_hash(program.step).digest)
        call(program.step)
    assert len(keys) == 1


def test_a_count_that_is_never_read_is_no_part_of_the_key(load):
    source = "n, calls, by = 0, [], {'a': 0}\ndef step():\n global n\n n += 1\n calls.append(1)\n by['a'] += 1"
    used = load(source)
    used.step()
    assert source_hash(used.step) == source_hash(load(source).step)


@pytest.mark.parametrize(
    "change",
    [
        "P = 'new'",
        "prompts.SYSTEM = 'new'",
        "S['p'] = 'new'",
        "RULES.append('new')",
        "bot.tune('new')",
        "helper = lambda: 'new'",
        "MANY[7] = -1",
        "ARRAY[7] = -1",
        "TABLE.loc[7, 'a'] = -1",
        "client.base_url = 'http://localhost/new'",
        "template.template = 'new'",
    ],
)
def test_a_change_from_outside_in_the_running_process_changes_the_key(load, change):
    program = load(
        textwrap.dedent("""
        import prompts
        P, S, RULES, calls = "old", {"p": "old", "n": 0}, ["old"], []
        class Bot:
            def __init__(self): self.p, self.n = "old", 0
            def tune(self, p): self.p = p
            def ask(self, log): self.n += 1; log.append(1); return self.p
        bot, helper = Bot(), lambda: "old"
        MANY = list(range(30_000))
        ARRAY, TABLE = numpy.array(MANY), pandas.DataFrame({"a": MANY})
        client, template = httpx2.Client(), string.Template("old")
        def step():
            S["n"] += 1
            print(MANY[7], ARRAY[7], TABLE.a[7], client.base_url, template.substitute())
            return P, prompts.SYSTEM, S["p"], " ".join(RULES), bot.ask(calls), helper()
        """)
    )
    first = source_hash(program.step)
    call(program.step)
    assert source_hash(program.step) == first
    exec(change, vars(program))
    assert source_hash(program.step) != first


def test_a_large_table_is_not_taken_apart_again_while_it_is_unchanged(load, monkeypatch):
    program, reads = load("P = pandas.DataFrame({'a': range(30_000)})\ndef step(): return P"), []
    first = source_hash(program.step)
    for name in ("items", "to_csv"):
        monkeypatch.setattr(program.pandas.DataFrame, name, lambda table: reads.append(table))
    assert source_hash(program.step) == first and not reads


async def test_a_miss_logs_what_tells_one_process_from_another(engine, load, caplog):
    caplog.set_level("DEBUG", "surefoot")
    for start in (1, 2):
        flow = Flow("timed")
        flow.add("ask", load(f"P, START = 'p', {start}\ndef step(): return [P, START]").step, cache=True)
        await engine.run(flow)
    first, second = (each.args[-1] for each in caplog.records if each.msg.startswith("cache.miss"))
    assert [name for name in first if first[name] != second[name]] == ["step:START"]


def test_the_key_is_of_the_loaded_code_and_not_of_its_file(load):
    expected = source_hash(load(REACHED["helpers"]).step)
    program = load(REACHED["helpers"])
    Path(program.__file__).write_text("def step(): return 'NEW'")
    assert source_hash(program.step) == expected


def test_the_key_is_the_same_in_any_process_and_folder_and_in_a_script(tmp_path):
    show = "\nfrom surefoot.cache.source import source_hash\nprint({!r}, source_hash(step).digest)\n"
    source = "".join(text + show.format(case) for case, text in REACHED.items() if case != "globals")
    outputs = [
        subprocess.check_output(
            [sys.executable, *how], cwd=write(tmp_path / seed, source), env={"PYTHONHASHSEED": seed}, text=True
        ).splitlines()
        for seed, how in [("1", ["program.py"]), ("2", ["-c", "import program"])]
    ]
    assert outputs[0] == outputs[1] and len(outputs[0]) == len(REACHED) - 1


async def test_a_cached_step_runs_again_once_its_prompt_has_changed(engine, load):
    program = load("import prompts\ncalls = []\ndef step(q): calls.append(q); return prompts.build() + q")
    flow = Flow("asking")
    flow.add("ask", program.step, cache=True)
    outputs = []
    for prompt in ("old", "old", "new", "old"):
        program.prompts.SYSTEM = prompt
        outputs.append((await engine.run(flow, {"q": "?"}))["ask"])
    assert (outputs, program.calls) == (["old?", "old?", "new?", "old?"], ["?", "?"])
