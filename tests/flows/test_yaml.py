import json
import sys
from importlib import resources
from pathlib import Path

import jsonschema
import pytest

from surefoot import Flow, InputError, RunFailed
from surefoot.flows.options import OPTIONS
from surefoot.flows.yaml_flow import KEYS
from surefoot.flows.yaml_text import Document
from surefoot.testing import run_step
from tests.flows.written import ended, yaml_flow

TYPED = """name: 审批
steps:
  no:
    use: value
    with: {code: 000001, day: 2025-01-31, answer: yes, time: 12:30, rate: 1e3, n: 1_000}
  on:
    use: value
    after: [no]
    with:
      code: {{ steps.no.code }}
  汇总:
    use: value
    after: no, on
    with: ["{{ steps.no }}", "代码 {{ steps.on.code }}"]
"""
AS_TYPED = {"code": "000001", "day": "2025-01-31", "answer": "yes", "time": "12:30", "rate": 1000.0, "n": 1000}


def faults(text):
    with pytest.raises(InputError) as refusal:
        yaml_flow(text)
    return refusal.value.faults


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_as_people_save_it_gives_the_same_flow(encoding, newline):
    Path("saved.YML").write_text("---\n" + TYPED, encoding=encoding, newline=newline)
    assert Flow.load("saved.YML")._definition().graph == yaml_flow(TYPED)._definition().graph


async def test_words_dates_and_codes_stay_as_typed(engine):
    assert await engine.run(yaml_flow(TYPED)) == {"汇总": [AS_TYPED, "代码 000001"]}


def test_every_fault_is_listed_at_once_with_its_line():
    Path("child.yaml").write_text("steps:\n  a: {use: valeu}\n")
    found = faults("""
    name: broken
    input:
      ticket: {type: text}
    schedule: {cron: "61 * * * *"}
    steps:
      approval: {use: wait, with: {timeout: soon}}
      reply:
        use: value
        after:
          - aproval
        retries: 2
        with: {a: "{{ ticket }}", b: "{{ 1 + }}"}
      nested: {use: flow, with: {file: child.yaml}}
      own: {use: "no_such_module:f"}
      own: {use: value}
    """)
    expected = [
        ':3: input "ticket": there is no type "text"',
        ":4: schedule:",
        ':6: step "approval": argument "timeout"',
        ':10: step "reply" comes after "aproval", which does not exist. Did you mean "approval"?',
        ':11: step "reply": there is no option "retries". Did you mean "attempts"?',
        ':12: step "reply": with uses "ticket", which is unknown. Write input.ticket',
        ':12: step "reply": with is not a valid template',
        ':13: step "nested": child.yaml:2: step "a": there is no step kind "valeu". Did you mean "value"?',
        ':14: step "own": "no_such_module:f" cannot be imported',
        ':15: "own" is already given on line 14',
    ]
    assert [
        fault.removeprefix("flow.yaml")[: len(start)] for fault, start in zip(found, expected, strict=True)
    ] == expected


BOMB = "x-0: &a0 [x, x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "a flow is a mapping"),
        ("name: x\nsteps:\n\ta: 1", "Indent with plain spaces"),
        ("name：x", "full-width"),
        ("steps:\n  - use: value", "not be a list"),
        ("steps:\n  a:\n  use: value", "indented under it"),
        ("steps: {a: {use: value, with: !!python/object:os.system x}}", "means nothing here"),
        ("steps: {a: {use: value}}\n---\nsteps: {}", "second document"),
        ("steps: &s {a: *s}", "contains itself"),
        ("steps: " + "[" * 5000, "levels deep"),
        (BOMB, "aliases written out"),
        ("steps: {a: {use: value}, b: {use: value, with: '{{ steps.a }}'}}", 'Add "a" to after'),
        ("steps: {a: {use: value, for_each: [1], when: item}}", "filter them in for_each"),
        ("steps: {a: {use: value, until: result}}", "states its maximum"),
        ("steps: {a: {use: value, rate: {max: 1}}}", 'needs "per"'),
        ("steps: {a: {use: value, when: '{{ input.a }} and {{ input.b }}'}}", "one expression"),
        ("steps: {a: {use: value, when: '{% if input.a %}true{% else %}false{% endif %}'}}", "one expression"),
        ("steps: {a: {use: value, until: '{{ result }} > 2', max_rounds: 2}}", "one expression"),
        ("""steps: {a: {use: value, when: "'{{ input.a }}' == 'x'"}}""", "one expression"),
        ("""steps: {a: {use: value, for_each: "['{{ input.a }}']"}}""", "one expression"),
        ("steps: {a: {use: value, when: input.a != null}}", "Write none"),
        ("steps: {a: {use: value, with: [{'{{ input.a }}': 1}]}}", "a key cannot be a template"),
        ("steps: {a: {use: value, default: {b: '{{ input.a }}'}}}", "cannot be a template"),
        ("variables: {left: '{{ input.n }}'}\nsteps: {a: {use: value}}", "cannot be a template"),
        ("steps: {a: {use: wait, timeout: 60}}", "Put timeout in with"),
        ("steps: {a: {use: approval, timeout: 60, with: {request: Pay}}}", "Put timeout in with"),
        ("steps: {a: {use: flow, with: {file: flow.yaml, input: {k: '{{ secrets.K }}'}}}}", "Read it where it is used"),
        ("steps: {a: {use: sleep}}", "either seconds or until"),
        ("steps: {a: {use: value, attempts: [1], queue: {}, join: [], limit: x}}", "attempts must be"),
        ("schedule: {cron: '@daily', timezone: shanghai}\nsteps: {a: {use: value}}", '"Asia/Shanghai"'),
    ],
    ids=lambda each: each[:20],
)
def test_a_wrong_file_is_refused_with_the_reason(text, said):
    assert said in "\n".join(faults(text))


def rendered(template, **input):
    flow = Flow("rendering")
    flow.add("only", "value", args=template)
    return run_step(flow, "only", input=input)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ input.a.items }}", [1, 2]),
        (" {{ input.a.items | length }}\n", 2),
        ("{{ input.a.keys() }}", ["items", "text"]),
        ("{{ input.a.items | map('string') }}", ["1", "2"]),
        ("got {{ input.a.items }} {{ '中' | tojson }}", 'got [1, 2] "中"'),
        ("{{ input.a.text }}!", "{{ 7 * 7 }}!"),
        ("{{ input.nothing | default(3) }}", 3),
        ("{{ '%.2f' % 1 ~ '{:>3}'.format(1) }}", "1.00  1"),
    ],
)
def test_templates_keep_types_and_leave_a_runs_text_alone(template, expected):
    assert rendered(template, a={"items": [1, 2], "text": "{{ 7 * 7 }}"}) == expected


@pytest.mark.parametrize(
    "template",
    [
        "{{ input.nothing }}",
        "{{ {'x': input.a.nothing} }}",
        "{{ input.a.values }}",
        "{{ ''.__class__.__mro__ }}",
        "{{ input.a.update({}) }}",
        "{{ secrets }}",
        "{{ 9 ** 9999999 }}",
        "{{ 'x' * 10 ** 10 }}",
        "{{ '%9999999999d' % 1 }}",
        "{{ '{:9999999999}'.format(1) }}",
        "{{ ('x' * 99999) | replace('x', 'x' * 99999) }}",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
    ],
)
def test_a_template_that_cannot_be_evaluated_fails_its_step_by_name(template):
    with pytest.raises(RunFailed, match='Step "only" cannot evaluate'):
        rendered(template, a={})


async def test_input_is_checked_against_its_schema_and_defaults_are_filled(engine):
    flow = yaml_flow("""
    input: {n: {type: integer}, unit: {default: kg}, note: {type: string, required: false}}
    steps: {all: {use: value, with: "{{ input }}"}}
    """)
    assert await engine.run(flow, {"n": 1}) == {"all": {"n": 1, "unit": "kg", "note": None}}
    with pytest.raises(InputError) as refusal:
        await engine.submit(flow, {"n": "s3cret", "units": "g"})
    assert refusal.value.faults == ["n: it is not of type 'integer'.", 'units: no step takes it. Did you mean "unit"?']


async def test_an_importable_function_gets_its_arguments_by_their_hints(engine, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    Path("yaml_test_jobs.py").write_text(
        "import datetime\ndef year(ctx, day: datetime.date, first, n=5): return [ctx.step, day.year, first, n]"
    )
    flow = yaml_flow("""
    steps:
      first: {use: value, with: 1}
      own: {use: "yaml_test_jobs:year", after: first, with: {day: 2025-01-31}}
    """)
    assert await engine.run(flow, {"n": 6}) == {"own": ["own", 2025, 1, 5]}


async def test_a_secret_reaches_the_step_and_nothing_that_is_stored(engine, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", secret := 'pa"ss/wörd')
    seen, flow = [], Flow("secretive")

    def leak(ctx, token):
        seen.append(token)
        ctx.note(token, **{token: token})
        ctx.set_var("v", token)
        ctx.once(token, lambda: token)
        if ctx.attempt == 1:
            raise ValueError(f"bad {token!r}")
        return {"echo": f"Bearer {token}"}

    flow.add(
        "leak", leak, args={"token": "{{ secrets.TOKEN }}"}, backoff=0, limit={"key": "{{ secrets.TOKEN }}", "max": 1}
    )
    flow.add("unset", "value", args="{{ secrets.OTHER }}", after="leak")
    run = await engine.submit(flow)
    described = await ended(run)
    assert seen == [secret] * 2 and described["steps"][0]["output"] == {"echo": "Bearer [secret TOKEN]"}
    assert "SUREFOOT_SECRET_OTHER" in described["error"]["message"]
    assert "ss/w" not in json.dumps([described, await run.events(), await run.attempts("leak")])


def test_the_published_schema_has_the_loaders_options_and_fits_the_examples():
    schema = json.loads(resources.files("surefoot.flows").joinpath("flow.schema.json").read_text())
    assert set(schema["properties"]) == set(KEYS)
    assert set(schema["$defs"]["step"]["properties"]) == {*OPTIONS, "description"}
    examples = list((Path(__file__).parents[2] / "examples").glob("*.yaml"))
    assert examples
    for path in examples:
        jsonschema.validate(Document(path.read_text()).value, schema)
