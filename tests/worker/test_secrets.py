import asyncio
import base64
import contextlib
import dataclasses
import decimal
import json
import random
from urllib.parse import quote

import pydantic
import pytest

from surefoot import Engine, Flow, InputError, RunFailed, SurefootError
from surefoot.model import values
from surefoot.model.settings import load_settings
from surefoot.testing import run_step
from surefoot.worker.secrets import Secrets, reveal
from tests.cases.bench import Bench
from tests.flows.written import ended, eventually, state

SHOP = "https://shop.example"


@pytest.fixture(autouse=True)
def secrets(isolated, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_SHOP_URL", SHOP)
    monkeypatch.setenv("SUREFOOT_SECRET_PASSWORD", "admin")


def everything_stored(db):
    listing = {
        "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table'",
        "postgresql": "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
    }
    return str([db.execute(f"SELECT * FROM {name}").fetchall() for (name,) in db.execute(listing[db.dialect])])


def test_masking_and_revealing_give_any_value_back(monkeypatch):
    given = {"A": 'pa"ss/wö\\rd', "B": "admin", "C": "u0001", "D": "2025", "E": "secret"}
    secrets, settings, rng = Secrets({}, "salt"), load_settings(), random.Random(1)
    for name, secret in given.items():
        monkeypatch.setenv(f"SUREFOOT_SECRET_{name}", secret)
        secrets.read(name)
    parts = [*given.values(), quote(given["A"], safe=""), "[secret B]", "\x01", "\ud800", "中", '"', "\\", "\x1e"]

    def text():
        return "".join(rng.choices(parts, k=rng.randrange(4)))

    for _ in range(1000):
        value = {
            text(): [text(), 2025, 2025.0, -2025, 12025, 1e-2025, {2025: 2025}, {text(), text()}]
            for _ in range(rng.randrange(4))
        }
        stored = secrets.pack(value, "It")
        assert "admin" not in stored and "ss/w" not in json.dumps(values.decode(stored))
        assert reveal(stored, settings, "It")[0] == values.pack(value)


async def test_code_gets_values_whole_and_nothing_stored_or_shown_holds_a_secret(engine):
    got, flow, child = {}, Flow("paging"), Flow("child")
    value = {"next": f"{SHOP}/orders?from={quote(SHOP, safe='')}", "administrators": ["x" * 600, "sysadmin"]}

    async def page(ctx):
        ctx.secret("PASSWORD")
        got[f"once {ctx.attempt}"] = await ctx.aonce("page", lambda: value)
        got[f"transact {ctx.attempt}"] = await ctx.atransact("save", lambda db: value)
        got[f"call {ctx.attempt}"] = await ctx.acall("shop", value, lambda bill: value)
        ctx.note(SHOP, **value)
        ctx.set_var("kept", value)
        assert ctx.attempt == 2, value
        return value

    def take(ctx, page):
        got[f"{ctx.step} {len(got)}"] = page
        return page

    child.add("in_child", take)
    flow.add("page", page, backoff=0, set={"copied": "{{ result }}"})
    flow.add("edge", take, undo=lambda result: got.update(undo=result))
    flow.add("context", lambda ctx, page: got.update(results=ctx.results["page"], vars=ctx.vars["kept"]))
    flow.add("template", lambda page: page, after="page", args={"page": "{{ vars.copied }}"}, cache=True)
    flow.add("each", take, after="page", for_each="[steps.page]", args={"page": "{{ item }}"})
    flow.add("nested", child, after="page", args={"page": "{{ steps.page }}"})
    run = await engine.submit(flow)
    output = await run.result()
    assert output == {"edge": value, "context": None, "template": value, "each": [value], "nested": {"in_child": value}}
    fork = await run.fork("template")
    assert (await fork.result())["template"] == value and {"cached": True} in [e["data"] for e in await fork.events()]
    assert len(got) == 11 and [way for way, each in got.items() if each != value] == []
    shown = await run.describe()
    assert shown["output"]["edge"]["next"] == "[secret SHOP_URL]/orders?from=[secret SHOP_URL]"
    for text in (
        json.dumps([shown, await run.events(), await run.attempts("page")]),
        await engine.read(everything_stored),
    ):
        assert "shop.example" not in text and "admin" not in text


@dataclasses.dataclass
class Card:
    pin: int
    limit: float
    code: decimal.Decimal


async def test_a_secret_that_became_a_number_is_masked_whole_and_code_gets_the_number(engine, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_PIN", "073915528")
    flow, pin, mask = Flow("numbers"), 73915528, "[secret PIN]"

    @flow.step
    def card(ctx) -> Card:
        number = ctx.once("pin", lambda: int(ctx.secret("PIN")))
        ctx.note("read", pin=number)
        ctx.set_var("pin", number)
        return Card(number, float(number), decimal.Decimal(number))

    @flow.step
    def typed(card: Card):
        return repr(card) == repr(Card(pin, float(pin), decimal.Decimal(pin)))

    flow.add("template", "value", after="card", args=["{{ secrets.PIN | int }}", "{{ vars.pin - 28 }}"])
    run = await engine.submit(flow)
    assert await run.result() == {"typed": True, "template": [pin, pin - 28]}
    assert (await run.describe())["output"]["template"] == [mask, pin - 28]
    assert (await run.attempts("card"))[0]["notes"][0]["data"] == {"pin": mask}
    assert str(pin) not in await engine.read(everything_stored)
    assert await asyncio.to_thread(run_step, flow, "card") == {"pin": pin, "limit": pin, "code": str(pin)}


async def test_a_number_that_only_holds_a_secrets_digits_is_not_masked(engine, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_PIN", "0482")
    flow, others = Flow("digits"), [1482, 4820, -482, 0.482, 482.5, "482"]
    flow.add("make", lambda ctx: [int(ctx.secret("PIN")), *others])
    run = await engine.submit(flow)
    assert await run.result() == {"make": [482, *others]}
    assert (await run.describe())["output"] == {"make": ["[secret PIN]", *others]}


def test_a_case_replays_a_reply_that_holds_a_secret_as_a_number(db_url, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_PIN", "73915528")
    flow = Flow("numbers")

    @flow.step
    async def ask(ctx):
        pin = int(ctx.secret("PIN"))
        return [pin, await ctx.acall("bank", pin, lambda bill: pin) == pin]

    with contextlib.closing(Bench(db_url)) as bench:
        assert "73915528" not in json.dumps(bench.record(flow))
        assert bench.one(flow)["verdict"] == "passed"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
async def test_a_secret_in_base64_is_masked_at_any_alignment(engine, monkeypatch, encode):
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", token := "t0k?>~n???>>>~~~x")
    texts = [f"{user}{token}{rest}" for user in ("", "a:", "ab:", "abc:") for rest in ("", ":", ":x")]
    flow, encoded = Flow("basic"), [encode(text.encode()).decode() for text in texts]
    flow.add("make", lambda ctx: ctx.secret("TOKEN") and encoded)
    flow.add("take", lambda make: make)
    run = await engine.submit(flow)
    assert await run.result() == {"take": encoded}
    shown, stored = (await run.describe())["output"]["take"], await engine.read(everything_stored)
    assert shown[0] == "[secret TOKEN]" and all("[secret TOKEN]" in each for each in shown)
    assert [each for each in encoded if each[8:20] in stored] == []


@pytest.mark.parametrize("secret", ['pa"ss word/90817263<x', "it's{a}^90817263 é"])
async def test_a_secret_is_masked_in_a_parsed_url_and_in_json_that_is_escaped_again(engine, monkeypatch, secret):
    monkeypatch.setenv("SUREFOOT_SECRET_ODD", secret)
    url = str(pydantic.HttpUrl(f"https://shop.example/{secret}?t={secret}"))
    texts, flow = [url, repr(json.dumps(secret)), json.dumps(json.dumps(secret))], Flow("spelled")
    flow.add("spell", lambda ctx: ctx.secret("ODD") and texts)
    run = await engine.submit(flow)
    assert await run.result() == {"spell": texts}
    assert "90817263" not in json.dumps(await run.describe())


async def test_text_that_looks_like_a_mask_stays_text(engine):
    flow = Flow("lookalike")
    flow.add("make", lambda text: [text, SHOP])
    flow.add("take", lambda make: make)
    assert await engine.run(flow, {"text": "[secret SHOP_URL]"}) == {"take": ["[secret SHOP_URL]", SHOP]}


async def test_a_fork_masks_an_edited_output_and_refuses_one_that_is_copied_with_its_mask(engine):
    flow = Flow("edited")
    flow.add("make", lambda: f"{SHOP}/orders")
    flow.add("take", lambda make: make)
    run = await engine.submit(flow)
    shown = (await ended(run))["output"]["take"]
    with pytest.raises(InputError, match='mask of secret "SHOP_URL"'):
        await run.fork(outputs={"make": shown + "/2"})
    assert await (await run.fork(outputs={"make": f"{SHOP}/2"})).result() == {"take": f"{SHOP}/2"}
    assert "shop.example" not in await engine.read(everything_stored)


async def test_a_secret_is_masked_in_a_stream_that_sends_it_in_pieces(engine):
    flow = Flow("streaming")
    flow.add("write", lambda ctx: [ctx.stream(each) for each in (f"See {SHOP[:12]}", f"{SHOP[12:]}, or http")])
    run = await engine.submit(flow)
    await run.result()
    sent = [event["data"]["text"] for event in await run.events() if event["kind"] == "step.tokens"]
    assert sent[0] == "See " and "".join(sent) == "See [secret SHOP_URL], or http"


async def test_a_secret_is_stored_neither_in_a_name_nor_in_parts(engine, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_KEY_FILE", '{"kind": "key", "private": "a-long-private-key"}')
    flow = Flow("names")
    flow.add("variable", lambda ctx: ctx.set_var(SHOP, 1), default="refused")
    flow.add("signal", lambda ctx: ctx.wait_for(SHOP), default="refused")
    flow.add("part", "value", args="{{ (secrets.KEY_FILE | fromjson).private }}")
    assert await engine.run(flow) == {"variable": "refused", "signal": "refused", "part": "a-long-private-key"}
    stored = await engine.read(everything_stored)
    assert "shop.example" not in stored and "private-key" not in stored


async def test_a_secret_that_has_changed_is_never_put_in_the_old_ones_place(engine, monkeypatch):
    flow = Flow("rotating")
    flow.add("make", lambda: f"{SHOP}/orders")
    flow.add("gate", "wait")
    flow.add("take", lambda make, gate: make)
    run = await engine.submit(flow)

    async def is_waiting():
        return await state(run) == "waiting"

    await eventually(is_waiting)
    monkeypatch.setenv("SUREFOOT_SECRET_SHOP_URL", "https://elsewhere.example")
    await run.signal("gate")
    with pytest.raises(RunFailed, match='step "make" holds secret "SHOP_URL", which has another value here'):
        await run.result()
    monkeypatch.setenv("SUREFOOT_SECRET_SHOP_URL_OLD", SHOP)
    await run.retry()
    assert await run.result() == {"take": f"{SHOP}/orders"}
    monkeypatch.delenv("SUREFOOT_SECRET_SHOP_URL_OLD")
    with pytest.raises(SurefootError, match='secret "SHOP_URL'):
        await run.result()


async def test_a_recorded_call_is_not_made_again_when_a_secret_in_its_request_is_rotated(engine, monkeypatch):
    calls, flow = [], Flow("rotating")

    @flow.step(backoff=0)
    async def pay(ctx):
        reply = await ctx.acall("shop", {"url": ctx.secret("SHOP_URL")}, lambda bill: calls.append(1) or "paid")
        monkeypatch.setenv("SUREFOOT_SECRET_SHOP_URL", "https://elsewhere.example")
        assert ctx.attempt == 2
        return reply

    assert (await engine.run(flow), calls) == ({"pay": "paid"}, [1])


async def test_a_secret_that_only_a_recorded_call_read_is_still_masked_in_the_next_attempt(engine):
    calls, flow = [], Flow("names")

    @flow.step(backoff=0)
    def work(ctx):
        ctx.once("login", lambda: len(ctx.secret("PASSWORD")))
        ctx.once("mail the admin", lambda: calls.append(1))
        assert ctx.attempt == 2

    await engine.run(flow)
    assert calls == [1]


async def test_a_short_secret_does_not_mangle_the_engines_own_keys(engine, monkeypatch):
    flow = Flow("keys")

    @flow.step
    async def work(ctx, name: str):
        ctx.secret(name)
        ctx.note("working", step=1)
        return await ctx.acall("shop", 1, lambda bill: 2)

    for word in ("attempt", "reply", "text", "usage"):
        monkeypatch.setenv(f"SUREFOOT_SECRET_{word.upper()}", word)
        run = await engine.submit(flow, {"name": word})
        assert (await ended(run))["output"] == {"work": 2}
        assert (await run.attempts("work"))[0]["notes"][0]["text"] == "working"


async def test_a_cached_step_runs_again_when_a_secret_that_it_read_has_changed(engine, monkeypatch):
    flow = Flow("cached")
    flow.add("size", lambda ctx: len(ctx.secret("PASSWORD")), cache=True)
    assert await engine.run(flow) == {"size": 5}
    monkeypatch.setenv("SUREFOOT_SECRET_PASSWORD", "another")
    assert await engine.run(flow) == {"size": 7}


async def test_a_blocking_run_gives_its_output_whole(db_url):
    flow = Flow("blocking")
    flow.add("make", lambda: f"{SHOP}/orders")
    assert await asyncio.to_thread(flow.run, db=db_url) == {"make": f"{SHOP}/orders"}
    async with Engine(db_url, slots=0) as engine:
        assert "shop.example" not in await engine.read(everything_stored)


def test_a_case_replays_replies_that_hold_a_secret_and_will_not_send_a_mask(cli):
    file = cli.flow("""
    @flow.step
    async def follow(ctx, name):
        first = await ctx.acall("shop", ctx.secret("SHOP_URL"), lambda bill: ctx.secret("SHOP_URL") + "/2")
        assert first.startswith("https://")
        return await ctx.acall("shop", first, lambda bill: mark("asked") or first)
    """)
    run = cli.json("run", file, "--input", json.dumps({"name": SHOP}))
    assert run["output"] == {"follow": "[secret SHOP_URL]/2"}
    cli.json("case", "add", file, "paging", "--from-run", run["id"])
    assert cli.json("case", "run", file, env={"SUREFOOT_SECRET_SHOP_URL": ""})["passed"]
    (case,) = cli.json("case", "run", file, "--live", status=1)["cases"]
    assert (case["verdict"], len(cli.marks("asked"))) == ("failed_precheck", 1) and "SHOP_URL" in case["message"]
