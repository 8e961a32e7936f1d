"""Seeded nonsense is refused in words, never with a crash; and so is what passes a limit, in little memory."""

import contextlib
import json
import random
from pathlib import Path

from surefoot import Flow, InputError, PermanentError
from surefoot.flows.expressions import render
from surefoot.flows.options import OPTIONS
from surefoot.model import values
from tests.apps.research.invented import findings_of, write
from tests.apps.research.test_tables import COLUMNS, PLAIN, ROWS
from tests.processes import Cli

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
ODD_VALUES = [
    "",
    "~",
    "[]",
    "{}",
    "[[1]]",
    "{a: {}}",
    "-1",
    "1e999",
    "true",
    "no",
    "'{{'",
    "{{ x }}",
    "*a",
    "&a x",
    "中",
    '"\\0"',
    '"\\ud800"',
    "[a, a]",
    "9" * 30,
]


def damaged(rng, text, odd):
    lines = text.splitlines()
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(lines))
        line, cut = lines[at], rng.randrange(len(lines[at]) + 1)
        lines[at] = rng.choice(
            ["", line[:cut], line[cut:], f"{line}\n{line}", line[:cut] + rng.choice(odd) + line[cut:]]
        )
    return "\n".join(lines)


def test_a_damaged_flow_loads_or_is_refused_with_a_line():
    rng, outcomes = random.Random(1), set()
    for _ in range(400):
        if rng.random() < 0.4:
            text = damaged(rng, rng.choice(EXAMPLES).read_text(), ODD_VALUES)
        else:
            top = f"{rng.choice(['name', 'input', 'variables', 'schedule', 'x-'])}: {rng.choice(ODD_VALUES)}\n"
            options = "".join(
                f"    {name}: {rng.choice(ODD_VALUES)}\n" for name in rng.sample(OPTIONS[1:], rng.randint(0, 2))
            )
            kind = rng.choice(["value", "wait", "flow", "http", "sql", "llm", "script"])
            text = f"{top}steps:\n  a:\n    use: {kind}\n{options}"
        Path("flow.yaml").write_text(text)
        try:
            outcomes.add(type(Flow.load("flow.yaml")))
        except InputError as refusal:
            outcomes.add(InputError)
            assert all(fault.startswith("flow.yaml:") for fault in refusal.faults), text
    assert outcomes == {Flow, InputError}


def test_a_damaged_table_is_read_or_refused_by_name():
    rng, outcomes = random.Random(3), set()
    prices = "Date,Close\n2024-01-02,10.5\n2024-01-03,11\n"
    odd = [",", "\t", '"', "万", "-", "(", "e999", "%", "\0", "/", "9" * 400, "NaN", "年"]
    for _ in range(250):
        text = damaged(rng, rng.choice([ROWS, COLUMNS, PLAIN, prices]), odd)
        try:
            outcomes.add(bool(findings_of(write(Path("files"), {"table.csv": text, "other.csv": PLAIN})).financials))
        except PermanentError as refusal:
            outcomes.add(False)
            assert ".csv" in str(refusal), text
    assert True in outcomes


def random_expression(rng, depth=0):
    if depth > 3 or rng.random() < 0.25:
        return rng.choice(
            ["input", "input.n", "input.items", "input.no", "'a'", "0", "-1.5", "none", "[]", "range(3)", "10 ** 9"]
        )
    a, b = random_expression(rng, depth + 1), random_expression(rng, depth + 1)
    filter_ = rng.choice(["length", "first", "int", "sum", "sort", "tojson", "fromjson", "list", "string", "items"])
    taking = rng.choice(["join", "default", "batch", "indent", "round", "truncate", "format", "attr"])
    member = rng.choice(["keys()", "upper()", "__class__", "append(1)", "split", "zfill(9)"])
    operator = rng.choice(["+", "*", "/", "%", "**", "~", "in", "<", "and"])
    return rng.choice(
        [
            f"({a} {operator} {b})",
            f"({a} | {filter_})",
            f"({a} | {taking}({b}))",
            f"({a}).{member}",
            f"({a})[{b}]",
            f"[{a}, {b}]",
        ]
    )


def test_an_expression_gives_json_or_fails_its_step_and_changes_nothing():
    rng, given, stored = random.Random(2), {"input": {"n": 2, "items": [1, "b"]}}, 0
    for _ in range(1000):
        with contextlib.suppress(PermanentError):
            result = render(f"{{{{ {random_expression(rng)} }}}}", given, "step")
            assert json.loads(values.encode(result)) == result
            stored += 1
    assert stored > 200 and given == {"input": {"n": 2, "items": [1, "b"]}}


PAST_THE_LIMITS = """
import resource, sys
from pathlib import Path
from surefoot import Flow
from surefoot import SurefootError
from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.sources.files import Entry
from surefoot.apps.research.ingestion.recognition import recognise
from surefoot.flows.expressions import render
from surefoot.model import values

def sparse(size):
    with open("large.csv", "wb") as file:
        file.truncate(size)
    return Entry("large.csv", Path("large.csv")).read()

def load(text):
    Path("flow.yaml").write_text(text)
    Flow.load("flow.yaml")

def doubled(value, times):
    for _ in range(times):
        value = [value, value]
    return value

def wide(steps, before):
    flow, names = Flow("wide"), [f"s{n}" for n in range(before)]
    for n in range(steps):
        flow.add(f"s{n}", len, after=names if n >= before else ())
    flow._definition()

resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
for attempt in (
    lambda: load("#" * 20_000_000),
    lambda: load("x: " + "[" * 1_000_000),
    lambda: load("x-0: &a0 [x]\\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\\n" for n in range(1, 90))),
    lambda: load("steps: {a: {use: value, with: '{{ " + "(" * 5000 + " }}'}}"),
    lambda: render("{{ ['x' * 9999999] * 9999999 }}", {}, "a"),
    lambda: render("{% for n in range(99999) %}{{ 'x' * 9999999 }}{% endfor %}", {}, "a"),
    lambda: values.encode(doubled("x" * 100_000, 60)),
    lambda: values.encode(doubled(0, 500)),
    lambda: wide(50_001, 0),
    lambda: wide(2_100, 1_000),
    lambda: sparse(1 << 30),
    lambda: recognise("prices.csv", b"Date,Close\\n" + b"2024-01-02,1\\n" * 3_000_000),
):
    try:
        attempt()
    except (SurefootError, UnusableFile) as refusal:
        print(repr(str(refusal))[-400:])
"""


def test_what_passes_a_limit_is_refused_under_a_memory_cap(tmp_path, sqlite_url):
    with Cli(tmp_path, sqlite_url) as cli:
        done = cli.python("-c", PAST_THE_LIMITS)
    said = [
        "4,000,000 characters",
        "100 levels",
        "aliases",
        "nested too deeply",
        "64 MB",
        "64 MB",
        "64 MB",
        "200 levels",
        "50,000",
        "1,000,000",
        "100 MiB",
        "5,000,000 cells",
    ]
    assert done.returncode == 0, done.stderr[-2000:]
    assert [
        limit if limit in line else line for limit, line in zip(said, done.stdout.splitlines(), strict=True)
    ] == said
