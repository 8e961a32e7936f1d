import contextlib
import itertools
import json
from datetime import datetime, timedelta, timezone

import httpx2
from fastapi import FastAPI

from surefoot import Engine, Flow
from surefoot.server import create_app
from tests.processes import Cli, until
from tests.server.served import Served, problem

CHAIN = """
name: 审批/chain
input: {n: {type: integer}}
steps:
  each: {use: value, for_each: "range(input.n)", with: "{{ item }}"}
  approval: {use: wait, after: each}
  said: {use: value, after: approval, with: "{{ steps.approval }}"}
"""


def test_a_run_is_submitted_once_for_a_key_and_every_action_reaches_it(cli, tmp_path):
    (tmp_path / "chain.yaml").write_text(CHAIN)
    api, start = Served(cli, "chain.yaml"), {"flow": "审批/chain", "input": {"n": 3}, "breakpoints": ["each"]}
    first, again = (api.post("/api/runs", json=start, headers={"Idempotency-Key": "k_1"}) for _ in range(2))
    run, at = first.json(), f"/runs/{first.json()['id']}"
    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, run["id"])
    assert problem(api.post("/api/runs", json=start | {"input": {"n": 4}, "key": "k_1"})) == (409, "conflict")
    assert api.post("/api/runs", json=start | {"input": {}}).json()["faults"] == ["n: missing."]
    assert api.read(f"{at}/next")[0]["input"] == {"n": 3}
    api.post(f"/api{at}/step").raise_for_status()
    until(lambda: api.read(at)["steps"][1]["held"])
    api.act(f"{at}/resume")
    until(lambda: api.read(f"{at}/why")["reasons"][0]["code"] == "signal")
    assert api.act(f"{at}/pause")["state"] == "paused"
    odd = {"text": "a\0b\ud800<script>"}
    api.post(
        f"/api{at}/signal",
        content=json.dumps({"name": "approval", "data": odd}),
        headers={"Content-Type": "application/json"},
    )
    api.post(f"/api{at}/resume").raise_for_status()
    assert api.until(run, "finished")["output"] == {"said": odd}
    assert [[child["item"] for child in page] for page in api.pages(f"/api{at}/children?limit=2")] == [[0, 1], [2]]
    assert [child["item"] for child in api.read(f"{at}/children", q="#1")] == [1]
    assert api.read(f"{at}/attempts", step="said")[0]["output"] == odd
    fork = api.act(f"{at}/fork", **{"from": "approval"})
    assert api.act(f"/runs/{fork['id']}/terminate")["state"] == "terminated"
    assert [[each["id"] for each in api.read("/runs", q=q)] for q in ("K_1", "k%1")] == [[run["id"]], []]
    actions = [event["kind"] for event in api.read(f"{at}/events") if event["data"].get("by") == "local"]
    assert actions == ["submitted", "stepped", "resumed", "pausing", "signaled", "resumed", "step.signaled"]
    api.act("/cases", flow="审批/chain", name="approved", fromRun=run["id"])
    batch = api.act("/batches", flow="审批/chain")
    assert (
        until(lambda: api.read(f"/batches/{batch['id']}")["endedAt"]) and api.read(f"/batches/{batch['id']}")["passed"]
    )
    assert problem(api.delete("/api/flows/审批/chain?confirm=yes")) == (422, "invalid")
    api.delete("/api/flows/审批/chain?confirm=审批/chain").raise_for_status()
    assert api.read("/runs") == [] and api.read("/audit")[0].items() >= {"action": "flow.purged", "by": "local"}.items()


def test_runs_are_listed_between_two_moments_across_pages(cli):
    api = Served(cli, cli.flow("flow.add('one', lambda: 1)"))
    ids, moments = [], []
    for _ in range(5):
        moments.append(datetime.now(timezone(timedelta(hours=8))).isoformat())
        ids.append(api.until(api.act("/runs", flow="test"), "finished")["id"])
    query = httpx2.QueryParams(since=moments[1], until=moments[4], limit=2)
    assert [[run["id"] for run in page] for page in api.pages(f"/api/runs?{query}")] == [[ids[3], ids[2]], [ids[1]]]
    assert problem(api.get("/api/runs?since=2025-01-01T00:00")) == (422, "invalid")


def test_a_run_needs_no_viewer_and_a_reconnect_gets_each_missed_event_once(cli):
    cli.flow("""
    @flow.step
    def talk(ctx: Context):
        ctx.stream("Hello, ")
        gate("go")
        ctx.stream("world")
    """)
    api = Served(cli, "flow.py")
    run = api.act("/runs", flow="test")
    with contextlib.closing(api.events(run)) as stream:
        seen = list(itertools.takewhile(lambda event: event["kind"] != "step.started", stream))
    cli.open("go")
    api.until(run, "finished")
    seen += api.events(run, after=seen[-1]["seq"])
    assert seen == api.read(f"/runs/{run['id']}/events") and list(api.events(run, after=seen[-1]["seq"])) == []
    assert "".join(event["data"]["text"] for event in seen if event["kind"] == "step.tokens") == "Hello, world"


def test_stopping_ends_open_streams_and_hands_steps_back(cli):
    api = Served(cli, cli.flow("flow.add('slow', lambda: gate('never'))"), env={"SUREFOOT_GRACE_SECONDS": "0"})
    run = api.act("/runs", flow="test")
    for event in api.events(run):
        if event["kind"] == "step.started":
            api.process.terminate()
    assert api.process.wait() == 0 and cli.show(run["id"])["steps"][0]["attempts"] == 0


def test_four_workers_and_the_server_share_one_file(sqlite_url, tmp_path):
    with Cli(tmp_path, sqlite_url) as cli:
        cli.flow("flow.add('a', book)\nflow.add('b', book, after='a')")
        api, workers = Served(cli, "flow.py"), [cli.worker() for _ in range(4)]
        for run in [api.act("/runs", flow="test") for _ in range(200)]:
            assert api.until(run, "finished", "error")["errorCount"] == 0
        assert cli.sql("SELECT COUNT(*), MAX(fencing_token) FROM workflow_tasks") == [(400, 1)]
        assert not any("WARNING" in each.err.read_text() for each in (api.process, *workers))


async def test_the_app_can_be_mounted_in_ones_own(sqlite_url):
    flow = Flow("mounted")
    flow.add("twice", lambda n=1: 2 * n)
    engine, own = Engine(sqlite_url, flows=[flow]), FastAPI()
    own.mount("/jobs", create_app(engine))
    async with (
        engine,
        httpx2.AsyncClient(transport=httpx2.ASGITransport(own), base_url="http://localhost/jobs") as client,
    ):
        ids = [(await client.post("/api/runs", json={"flow": "mounted"})).json()["id"] for _ in range(2)]
        assert await engine.get(ids[0]).result() == {"twice": 2}
        assert (await client.get("/api/runs?limit=1")).links["next"]["url"].startswith("/jobs/api/runs?")
        assert '<base href="/jobs/">' in (await client.get(f"/runs/{ids[0]}")).text
        assert (await client.get("/api/flows/mounted")).json()["inputSchema"]["properties"]["n"]["default"] == 1
        assert problem(await client.get("/api/me", headers={"Host": "elsewhere.example"})) == (403, "forbidden")
