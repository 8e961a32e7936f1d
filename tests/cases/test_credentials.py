"""Cases that were written by hand, or by an earlier release, and hold a token whole."""

import json

import pytest

from surefoot import Flow
from surefoot.engine.views import run_views
from tests.cases.bench import verdicts

PASSWORD, TOKEN, OTHER = "hunter2-hunter2", "tok_1234567890", "tok_0987654321"


def login(said="token"):
    flow = Flow("login")
    body = {"password": "{{ input.password }}"}
    flow.add("enter", "http", args={"url": "http://127.0.0.1/login", "json": body})
    use = {"url": "http://127.0.0.1/use", "json": {said: "{{ steps.enter.body.access_token }}"}}
    flow.add("use", "http", args=use, after="enter")
    flow.add("kept", "value", args="{{ steps.enter.body.access_token }}", after=["enter", "use"], join="all")
    return flow


def call(path, body, reply):
    request = {"method": "POST", "url": f"http://127.0.0.1/{path}", "json": body}
    return {"calls": [{"kind": "http", "request": request, "reply": {"status": 200, "body": reply}}]}


def add(bench, flow, expected=TOKEN):
    recordings = {
        "enter": call("login", {"password": PASSWORD}, {"access_token": TOKEN}),
        "use": call("use", {"token": TOKEN}, {"access_token": OTHER}),
    }
    bench.add(flow, "case", input={"password": PASSWORD}, expect={"output": {"kept": expected}}, recordings=recordings)


def require_none(shown):
    assert not any(each in json.dumps(shown, default=str) for each in (PASSWORD, TOKEN, OTHER))


def test_a_token_is_masked_when_a_case_is_read_or_run_and_both_forms_replay(each_bench):
    bench, flow = each_bench, login()
    add(bench, flow)
    require_none(exported := bench.cases.get("login"))
    report, core = bench.run(flow), bench.runtime.core
    assert report["passed"]

    def look(tx):
        batch, run = run_views.exactly(tx, report["id"]), run_views.exactly(tx, report["cases"][0]["runId"])
        return [run_views.attempts(tx, batch, "cases"), run_views.whole(tx, run)]

    require_none(core.store.read(look))
    bench.cases.put("login", exported, replace=True)
    assert bench.run(flow)["passed"] and bench.cases.get("login") == exported


@pytest.mark.parametrize(
    ("said", "expected", "verdict"), [("key", TOKEN, "failed_step"), ("token", OTHER, "wrong_result")]
)
def test_masking_hides_no_failure_and_no_verdict_shows_a_token(bench, said, expected, verdict):
    add(bench, flow := login(said), expected)
    require_none(report := bench.run(flow))
    assert verdicts(report) == [verdict]
