"""A run's stream with the tokens of its children."""

import json
from collections import defaultdict

import pytest

from surefoot import Client, InputError
from tests.server.served import Served

TALK = """
part = Flow("part")

@part.step(for_each=["a", "b"])
def say(ctx: Context, item):
    ctx.stream(f"{ctx.input['item']}{item}")
    gate("end")

flow.add("parts", part, for_each=["1", "2"])
flow.add("sum", lambda ctx: ctx.stream("done"), after="parts")
"""


def texts(events):
    found = defaultdict(str)
    for event in (each for each in events if each["kind"] == "step.tokens"):
        found[event["runId"], event["step"]] += event["data"]["text"]
    return sorted((step, text) for (_, step), text in found.items())


def test_childrens_tokens_come_live_in_order_and_from_any_cursor(cli):
    api = Served(cli, cli.flow(TALK) + ":flow")
    said = [("say", each) for each in ("1a", "1b", "2a", "2b")]
    with Client(cli.db_url) as jobs:
        run, events = jobs.submit("test"), []
        for event in run.stream(children=True):
            events.append(event)
            if texts(events) == said:
                cli.open("end")
        assert texts(events) == [*said, ("sum", "done")]
        assert [each for each in events if each["kind"] == "step.tokens"][-1]["step"] == "sum"
        assert events[-1]["kind"] == "finished"
        for at, event in enumerate(events, 1):
            assert list(run.stream(after=event["cursor"], children=True)) == events[at:]
        assert texts(run.stream()) == [("sum", "done")]
        assert texts(jobs.get(run.children()[0]["id"]).stream(children=True)) == said[:2]
        with pytest.raises(InputError):
            next(run.stream(after="soon"))

        def over_http(cursor):
            headers = {"Accept": "text/event-stream", "Last-Event-ID": cursor}
            return api.get(f"/api/runs/{run.id}/events?children=true", headers=headers)

        middle = next(at for at, each in enumerate(events) if each["runId"] != run.id)
        lines = over_http(events[middle]["cursor"]).text.splitlines()
        assert [json.loads(line[6:]) for line in lines if line.startswith("data: ")] == events[middle + 1 :]
        assert [line[4:] for line in lines if line.startswith("id: ")][-1] == events[-1]["cursor"]
        assert over_http(events[-1]["cursor"]).status_code == 204
        run.delete()
    assert cli.sql("SELECT * FROM sf_child_tokens") == []


def test_a_quiet_stream_times_out(cli):
    cli.worker(cli.flow("flow.add('wait', lambda ctx: ctx.wait_for('never'))"))
    with Client(cli.db_url) as jobs, pytest.raises(TimeoutError):
        list(jobs.submit("test").stream(timeout=0.2))
