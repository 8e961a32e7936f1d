"""A secret in an input or a signal is masked when it is submitted, and steps get it whole."""

import contextlib
import json

import httpx2
import pytest
from pydantic import BaseModel, Field

from surefoot import Conflict, Engine, Flow, InputError, RunFailed
from surefoot.server import create_app
from tests.cases.bench import Bench
from tests.flows.written import ended
from tests.processes import until
from tests.worker.test_secrets import everything_stored

TOKEN, ACCOUNT, MASK = "sk-0f9e8d7c6b5a4321", 739155280417, "[secret TOKEN]"


@pytest.fixture(autouse=True)
def secrets(isolated, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", TOKEN)
    monkeypatch.setenv("SUREFOOT_SECRET_ACCOUNT", str(ACCOUNT))


class Login(BaseModel):
    token: str = Field(pattern="^sk-")
    account: int = ACCOUNT
    page: int = 1


def logging_in(calls=None, **options):
    flow = Flow("login", input=Login, **options)

    @flow.step(cache=calls is not None)
    def login(token: str, account: int, page: int):
        if calls is not None:
            calls.append(1)
        return [token[::-1], account - 17, page]

    return flow


def logged_in(page=1, token=TOKEN):
    return {"login": [token[::-1], ACCOUNT - 17, page]}


async def assert_no_leak(engine):
    stored = await engine.read(everything_stored)
    assert TOKEN not in stored and str(ACCOUNT) not in stored


async def test_an_input_is_masked_and_keys_and_the_cache_go_by_its_value(engine, monkeypatch):
    flow = logging_in(calls := [])
    run = await engine.submit(flow, {"token": TOKEN}, key="k")
    assert await run.result() == logged_in() == await engine.run(flow, {"token": TOKEN})
    assert (await run.describe())["input"] == {"token": MASK, "account": "[secret ACCOUNT]", "page": 1}
    await assert_no_leak(engine)
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", other := "sk-another-long-token")
    assert (await engine.submit(flow, {"token": TOKEN}, key="k")).id == run.id
    with pytest.raises(Conflict):
        await engine.submit(flow, {"token": other}, key="k")
    assert await engine.run(flow, {"token": other}) == logged_in(token=other)
    assert len(calls) == 2


async def test_input_and_signals_that_come_over_http_are_masked(db_url):
    flow = Flow("gated")
    flow.add("gate", lambda ctx, token: [token == TOKEN, ctx.wait_for("go") == {"token": TOKEN}])
    async with Engine(db_url, flows=[flow]) as engine:
        transport = httpx2.ASGITransport(create_app(engine))
        async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            id = (await client.post("/api/runs", json={"flow": "gated", "input": {"token": TOKEN}})).json()["id"]
            sent = await client.post(f"/api/runs/{id}/signal", json={"name": "go", "data": {"token": TOKEN}})
        assert sent.is_success and await engine.get(id).result() == {"gate": [True, True]}
        await assert_no_leak(engine)


async def test_a_schedules_input_is_masked(engine):
    flow = logging_in(schedule={"cron": "@daily", "input": {"token": TOKEN}})
    await engine.run(flow, {"token": "sk-"})
    await engine.advance(86_400)
    newest = await engine.read(lambda db: db.execute("SELECT id FROM sf_runs WHERE key IS NOT NULL").fetchone())
    assert await engine.get(newest[0]).result() == logged_in()
    await assert_no_leak(engine)


async def test_a_fork_checks_the_whole_input_and_masks_the_new_one(engine):
    run = await engine.submit(logging_in(), {"token": TOKEN})
    shown = (await ended(run))["input"]
    assert await (await run.fork(input={"page": 2})).result() == logged_in(2)
    assert await (await run.fork(input=shown | {"page": 3})).result() == logged_in(3)
    assert await (await run.fork(input={"token": TOKEN + "2"})).result() == logged_in(token=TOKEN + "2")
    with pytest.raises(InputError, match='mask of secret "TOKEN"'):
        await run.fork(input={"token": f"sk-{MASK}"})
    await assert_no_leak(engine)


async def test_without_the_secret_a_step_fails_by_name_and_a_fork_can_replace_it(engine, monkeypatch):
    run = await engine.submit(logging_in(), {"token": TOKEN})
    await run.result()
    monkeypatch.delenv("SUREFOOT_SECRET_TOKEN")
    with pytest.raises(RunFailed, match='The input holds secret "TOKEN", which is not set here'):
        await (await run.fork("login")).result()
    with pytest.raises(InputError, match='holds secret "TOKEN"'):
        await run.fork(input={"page": 2})
    assert await (await run.fork(input={"token": "sk-new"})).result() == logged_in(token="sk-new")


def test_a_case_of_a_run_with_a_secret_in_its_input_replays(db_url):
    flow = logging_in()
    with contextlib.closing(Bench(db_url)) as bench:
        case = json.dumps(bench.record(flow, {"token": TOKEN}))
        assert TOKEN not in case and str(ACCOUNT) not in case and "masks" not in case
        assert bench.one(flow)["verdict"] == "passed"
        assert TOKEN not in str(bench.sql("SELECT input FROM sf_runs"))


def test_the_command_line_masks_and_picks_up_an_interrupted_run(cli):
    file = cli.flow("""
    @flow.step
    def use(ctx, token):
        mark("use")
        gate("use")
        return [token, ctx.wait_for("go")] == [ctx.secret("TOKEN")] * 2
    """)
    command = ("run", file, "--input", json.dumps({"token": TOKEN}))
    first = cli.start(*command)
    until(lambda: cli.marks("use"))
    first.kill()
    first.wait()
    (run,) = cli.json("runs")
    cli.json("signal", run["id"], "go", "--data", json.dumps(TOKEN))
    assert TOKEN not in str(cli.sql("SELECT * FROM sf_signals"))
    cli.open("use")
    again = cli.json(*command)
    assert (again["id"], again["input"], again["output"]) == (run["id"], {"token": MASK}, {"use": True})


@pytest.mark.parametrize("place", ["key", "variables", "args"])
async def test_a_secret_that_could_not_be_masked_is_refused(engine, place):
    given = {name: f"Bearer {TOKEN}" if name == place else "none" for name in ("key", "variables", "args")}
    flow = Flow("pasted", variables={"token": given["variables"]})
    flow.add("use", lambda token: len(token), args={"token": given["args"]})
    with pytest.raises(InputError, match='must not hold secret "TOKEN"') as refusal:
        await engine.run(flow, key=given["key"])
    assert TOKEN not in str(refusal.value)


async def test_a_flow_may_spell_out_an_address_that_is_also_a_secret(engine, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_SHOP_URL", "https://shop.example")
    flow = Flow("shopping")
    flow.add("use", lambda url: url, args={"url": "https://shop.example/orders"})
    assert await engine.run(flow) == {"use": "https://shop.example/orders"}
