"""A value is the same at the end of each way that it can take through a run."""

import datetime
import decimal
import uuid
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import pydantic
import pytest

from surefoot import Conflict, Flow, InputError, RunFailed
from surefoot.flows.expressions import TemplateFailed, render
from surefoot.model import values
from surefoot.testing import run_step
from tests.flows.written import ended, yaml_flow
from tests.model.samples import Accepted, Appealed, Cents, Price, Refused, Request, exactly
from tests.steps.site import Site, reply

Whole = tuple[datetime.datetime, Price, Accepted | Refused, Request]
OPENING = datetime.datetime(2027, 3, 27, 8, 30, tzinfo=ZoneInfo("Europe/Berlin"))
# The long text takes it out of its row, to where large values are kept.
VALUE = (OPENING, Price(cents=3), Appealed(reason="no " * 300), Request({"since": OPENING.date()}, {1: OPENING}))


async def test_typed_values_arrive_whole_by_every_way(engine):
    got, flow, child = {}, Flow("ways", variables={"first": VALUE}), Flow("child")

    def take(ctx, make: Whole):
        got[ctx.step] = make
        return make

    def in_child(given: Whole):
        got["child"] = given
        return given

    def item(item: Whole):
        got["item"] = item
        return item

    def gathered(each: list[Whole], nested: dict[str, Whole], given: Whole, signal: Whole, fallback: Whole):
        got.update(each=each[0], nested=nested["echo"], input=given, signal=signal, default=fallback)

    def recorded(ctx):
        got[f"once {ctx.attempt}"] = ctx.once("once", lambda: VALUE, returns=Whole)
        got[f"transact {ctx.attempt}"] = ctx.transact("transact", lambda db: VALUE, returns=Whole)
        assert ctx.attempt == 2

    child.add("echo", in_child)
    flow.add("make", lambda: VALUE, set={"kept": "{{ result }}"})
    flow.add("edge", take)
    flow.add("written", take, args={"make": VALUE})
    flow.add("template", take, after="make", args={"make": "{{ steps.make }}"})
    flow.add("parts", take, after="make", args={"make": [f"{{{{ steps.make[{n}] }}}}" for n in range(4)]})
    flow.add("variable", take, after="make", args={"make": "{{ vars.kept }}"})
    flow.add("first", take, args={"make": "{{ vars.first }}"})
    flow.add("each", item, for_each=lambda: [VALUE])
    flow.add("nested", child, after="make", args={"given": "{{ steps.make }}"})
    flow.add("signal", "wait")
    flow.add("fallback", lambda: 1 / 0, attempts=1, default=VALUE)
    flow.add("gathered", gathered)
    flow.add("recorded", recorded, backoff=0)
    run = await engine.submit(flow, {"given": VALUE})
    await run.signal("signal", VALUE)
    output = await run.result()
    assert len(got) == 17 and [way for way, each in got.items() if exactly(each) != exactly(VALUE)] == []
    assert output["edge"][:2] == ["2027-03-27T08:30:00+01:00", {"cents": 300}]
    got.clear()
    await (await run.fork("edge")).result()
    await (await run.fork(outputs={"make": VALUE})).result()
    assert got and all(exactly(each) == exactly(VALUE) for each in got.values())


def test_a_step_that_is_tested_alone_is_given_typed_values_too():
    def dollars(quote: Price):
        return quote.dollars

    flow = Flow("alone")
    flow.add("quote", lambda: None)
    flow.add("dollars", dollars)
    assert run_step(flow, "dollars", results={"quote": Price(cents=3)}) == 3


async def test_a_cached_output_keeps_its_type_and_arguments_of_two_types_share_no_entry(engine):
    flow = Flow("cached")

    @flow.step(cache=True)
    def echo(decision: Accepted | Refused):
        return decision

    @flow.step
    def name(echo: Accepted | Refused):
        return type(echo).__name__

    for kind in (Accepted, Refused, Refused):
        assert await engine.run(flow, {"decision": kind(reason="x")}) == {"name": kind.__name__}


async def test_a_key_does_not_take_an_input_of_one_class_for_that_of_another(engine):
    flow = Flow("deciding")
    flow.add("take", lambda decision: None)
    first = await engine.submit(flow, {"decision": Accepted(reason="x")}, key="k")
    for same in (Accepted(reason="x"), {"reason": "x"}):
        assert (await engine.submit(flow, {"decision": same}, key="k")).id == first.id
    with pytest.raises(Conflict, match="other input"):
        await engine.submit(flow, {"decision": Refused(reason="x")}, key="k")


class Order(pydantic.BaseModel):
    cents: Cents
    price: Price
    note: str = ""


def ordering():
    flow = Flow("order", input=Order)

    @flow.step
    def pay(cents: Cents, price: Price, note: str):
        return [cents, price.cents, note]

    return flow


async def test_an_inputs_validators_apply_once_also_in_a_fork(engine):
    flow, given = ordering(), {"cents": 3, "price": {"cents": 4}}
    assert await engine.run(flow, Order(**given)) == {"pay": [300, 400, ""]}
    run = await engine.submit(flow, given)
    assert await run.result() == {"pay": [300, 400, ""]}
    shown = (await run.describe())["input"]
    for options, paid in [
        ({"from_step": "pay", "onto": flow}, [300, 400, ""]),
        ({"input": shown | {"note": "again"}}, [300, 400, "again"]),
        ({"input": {"cents": 5}}, [500, 400, ""]),
        ({"input": {"price": {"cents": 6}}, "onto": flow}, [300, 600, ""]),
    ]:
        assert await (await run.fork(**options)).result() == {"pay": paid}


def test_a_fork_needs_the_flow_to_change_an_input_that_its_validators_change(cli):
    Path("order.py").write_text("from tests.flows.test_handing_over import ordering\nflow = ordering()")
    cli.env["PYTHONPATH"] = str(Path(__file__).parents[2])
    run = cli.json("run", "order.py", "--input", '{"cents": 3, "price": {"cents": 4}}')
    assert "--onto" in cli.json("fork", run["id"], "--input", '{"cents": 5}', status=2)["error"]["message"]
    assert cli.json("fork", run["id"], "--input", '{"note": "x"}')["input"]["cents"] == 300
    assert cli.json("fork", run["id"], "--input", '{"cents": 5}', "--onto", "order.py")["input"]["cents"] == 500
    cli.json("case", "add", "order.py", "paid", "--from-run", run["id"])
    assert cli.json("case", "run", "order.py")["passed"]


class Session(pydantic.BaseModel):
    token: Annotated[str, pydantic.Field(exclude=True)] = ""


@pytest.mark.parametrize("loops", [False, True])
async def test_the_step_that_returns_what_cannot_arrive_whole_fails_at_once(engine, loops):
    def use(login):
        raise AssertionError("reached")

    use.__annotations__["login"] = list[dict[str, Session]] if loops else dict[str, Session]
    flow = Flow("lossy")
    flow.add("login", lambda: {"ada": Session(token="t")}, for_each=[1] if loops else None)
    flow.add("use", use)
    run = await engine.submit(flow)
    described = await ended(run)
    assert (described["error"]["step"], described["steps"][0]["attempts"]) == ("login", 1)
    assert """['ada'] is a Session whose "token" is not stored""" in described["error"]["message"]
    assert [child["state"] for child in await run.children()] == ["error"] * loops


async def test_what_nobody_takes_as_its_type_is_stored_as_json(engine):
    flow = Flow("untyped")
    flow.add("login", lambda: Session(token="t"))
    flow.add("use", lambda login: login)
    assert await engine.run(flow) == {"use": {}}


async def test_a_record_that_cannot_come_back_whole_is_not_written(engine):
    flow = Flow("recording")
    flow.add("login", lambda ctx: ctx.once("login", lambda: Session(token="t"), returns=Session))
    run = await engine.submit(flow)
    with pytest.raises(RunFailed, match='"token" is not stored'):
        await run.result()
    assert [each["records"] for each in await run.attempts("login")] == [[]]


class Release(pydantic.BaseModel):
    version: str


def echo(text: str):
    return text


def several(texts: list[str], release: Release, maybe: str | None, exact: decimal.Decimal, number: float, loose):
    return [texts, release.version, maybe, str(exact), number, loose]


def version(item: str):
    return item


async def test_a_yaml_number_reaches_a_text_parameter_as_it_was_typed(engine):
    here = "tests.flows.test_handing_over"
    flow = yaml_flow(f"""
    input:
      choice: {{type: string, enum: [3.9, 3.10], default: 3.10}}
    variables: {{release: 2.10}}
    x-use: &use {{use: "{here}:echo"}}
    steps:
      decimal: {{<<: *use, with: {{text: 2.10}}, timeout: 1e3, priority: +1, limit: 1_000}}
      phone: {{<<: *use, with: {{text: +15550100}}}}
      commit: {{<<: *use, with: {{text: 41e3}}}}
      grouped: {{<<: *use, with: {{text: 1_000}}}}
      variable: {{<<: *use, with: {{text: "{{{{ vars.release }}}}"}}}}
      inside: {{<<: *use, with: {{text: "v{{{{ vars.release }}}} {{{{ vars.release + 1 }}}}"}}}}
      choice: {{<<: *use, with: {{text: "{{{{ input.choice }}}}"}}}}
      rendered: {{<<: *use, for_each: [3.9, 3.10], with: {{text: "{{{{ item }}}}"}}}}
      items: {{use: "{here}:version", for_each: [3.9, 3.10]}}
      several:
        use: "{here}:several"
        with: {{texts: [1.50, 2], release: {{version: 1.1}}, maybe: -0, exact: 0.10, number: 2.10, loose: 2.10}}
    """)
    assert await engine.run(flow) == {
        **{"decimal": "2.10", "phone": "+15550100", "commit": "41e3", "grouped": "1_000", "variable": "2.10"},
        **{"inside": "v2.10 3.1", "choice": "3.10", "rendered": ["3.9", "3.10"], "items": ["3.9", "3.10"]},
        "several": [["1.50", "2"], "1.1", "-0", "0.10", 2.1, 2.1],
    }


async def test_a_yaml_number_is_sent_in_a_query_as_it_was_typed(engine):
    with Site() as site:
        site.replies = [reply(200, {})]
        await engine.run(yaml_flow(f"steps: {{get: {{use: http, with: {{url: '{site.url}', params: {{v: 2.10}}}}}}}}"))
    assert "v=2.10" in str(site.requests[0])


async def test_an_input_does_not_replace_what_a_loop_bound_into_its_steps(engine):
    flow = Flow("mail")
    flow.add("subject", lambda to: f"For {to}")
    for person in ("ada", "bo"):
        flow.add(person, lambda to=person, subject=person, copies=1: [to, subject, copies])
    output = await engine.run(flow, {"to": "cy", "copies": 2})
    assert output == {"subject": "For cy", "ada": ["ada", "ada", 2], "bo": ["bo", "bo", 2]}


async def test_an_input_that_two_functions_default_differently_is_refused(engine):
    flow = Flow("limits")
    flow.add("few", lambda limit=1: limit)
    flow.add("many", lambda limit=100: limit)
    assert await engine.run(flow) == {"few": 1, "many": 100}
    with pytest.raises(InputError, match='steps "few" and "many" have different defaults'):
        await engine.run(flow, {"limit": 5})
    declared = Flow("declared", input={"limit": "integer"})
    declared.add("few", lambda limit=1: limit)
    declared.add("many", lambda limit=100: limit)
    assert await engine.run(declared, {"limit": 5}) == {"few": 5, "many": 5}


class Ticket(pydantic.BaseModel):
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)


async def test_every_step_sees_the_same_default_in_an_input(engine):
    def read(tickets: list[Ticket]):
        return tickets[0].id

    flow = Flow("tickets")
    flow.add("charge", read)
    flow.add("ship", read)
    assert len(set((await engine.run(flow, {"tickets": [{}]})).values())) == 1


async def test_a_template_that_passes_a_value_on_does_not_validate_it_again(engine):
    def take(cents: Cents):
        return cents

    flow = Flow("cents")
    flow.add("quote", lambda: Price(cents=3))
    flow.add("passed", take, after="quote", args={"cents": "{{ steps.quote.cents }}"})
    flow.add("written", take, args={"cents": 3})
    assert await engine.run(flow) == {"passed": 300, "written": 300}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("v.small + v.large + 1", "110.50"),
        ("[v.small > v.large, v.small == 9.5, v.small == '9.50', not v.small * 0]", [False, True, True, True]),
        (
            "[[v.small, v.large] | max, [v.small, v.large] | sum, (v.large / 3) | round(2)]",
            ["100.00", "109.50", "33.33"],
        ),
        ("['$' + v.small, v.small + '$', v.small | float]", ["$9.50", "9.50$", 9.5]),
        ("[v.tokyo < v.london, v.tokyo > '2025']", [True, True]),
        ("[v.years[2024], v.years.get(2024, 0), v.years['2024'], 2025 in v.years]", [5, 5, 5, False]),
        ("v.tokyo + v.week", "Compute with times in a step"),
    ],
)
def test_a_template_computes_with_decimals_and_times_and_not_with_their_text(template, expected):
    given = {"small": decimal.Decimal("9.50"), "large": decimal.Decimal("100.00"), "years": {2024: 5}}
    given |= {"tokyo": datetime.datetime(2025, 1, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo")), "week": datetime.timedelta(7)}
    given |= {"london": datetime.datetime(2025, 1, 1, 1, tzinfo=datetime.UTC)}
    try:
        found = render(f"{{{{ {template} }}}}", {"v": values.unpack(values.pack(given))}, "step")
    except TemplateFailed as error:
        assert expected in str(error)
    else:
        assert values.decode(values.encode(found)) == expected
