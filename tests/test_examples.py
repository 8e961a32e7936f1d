"""The flows under examples/."""

import http.server
import threading
from pathlib import Path

import pytest

from surefoot import Flow, RunFailed
from surefoot.testing import ClockedEngine, run_step
from tests.provider import Provider

EXAMPLES = Path(__file__).parents[1] / "examples"


async def test_refund(engine):
    flow = Flow.load(EXAMPLES / "refund.yaml")
    runs = [await engine.submit(flow, {"order": "A", "amount": n}) for n in (50, 250, 300, 350)]
    await engine.advance(0)
    asked = {each["request"]["refund"]: each["id"] for each in await engine.approvals()}
    await engine.approve(asked[250])
    await engine.reject(asked[300], data={"approved": True})
    await runs[3].signal("approval", {"approved": "no"})
    await engine.advance(86_401)
    assert [(await run.result())["decision"]["refund"] for run in runs] == [50, 250, 0, 0]


def test_one_step_of_an_example_runs_alone():
    given = {"input": {"order": "A", "amount": 250}, "results": {"approval": {"approved": True}}}
    assert run_step(Flow.load(EXAMPLES / "refund.yaml"), "decision", **given) == {"order": "A", "refund": 250}
    given["results"]["approval"]["approved"] = "no"
    assert run_step(Flow.load(EXAMPLES / "refund.yaml"), "decision", **given)["refund"] == 0


async def test_order(engine):
    flow = Flow.load(EXAMPLES / "order.py")
    await engine.run(flow, {"item": "rope", "card": "good"})
    with pytest.raises(RunFailed, match="expired"):
        await engine.run(flow, {"item": "tent", "card": "expired"})
    assert await engine.read(lambda db: db.execute("SELECT item FROM shop_reserved").fetchall()) == [("rope",)]


def test_link_check():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        urls = [f"http://127.0.0.1:{server.server_port}/{path}" for path in ("", "gone")]
        try:
            # Not on a worker, which would take up the example's schedule.
            output = Flow.load(EXAMPLES / "link_check.yaml").run({"urls": urls})
        finally:
            server.shutdown()
    assert output["report"].startswith(urls[1]) and output["report"].endswith("1 of 2 work.\n")


async def test_shorten(monkeypatch):
    with Provider() as provider:
        provider.script("still far too long", "short")
        for name, value in provider.env().items():
            monkeypatch.setenv(name, value)
        async with ClockedEngine() as engine:
            output = await engine.run(Flow.load(EXAMPLES / "shorten.yaml"), {"text": "a long text", "words": 2})
    assert (output, len(provider.bills)) == ({"short": "short"}, 2)
