"""Actions that arrive twice, and what the views say of waits and of failures that are over."""

import re
from concurrent.futures import ThreadPoolExecutor

from tests.processes import step, until
from tests.server.served import Served, problem

GATES = """
name: test
steps:
  legal: {use: wait, with: {signal: approved}}
  finance: {use: wait, with: {signal: approved}}
  board: {use: wait, after: [legal, finance], with: {signal: approved}}
"""
LOOP = """
@flow.step(for_each=[1, 2], attempts=1, backoff=0, {options})
def each(ctx: Context, item):
    if item == 1:
        {first}
    return item
"""


def asking(api, run, name):
    return until(lambda: step(api.read(f"/runs/{run['id']}"), name)["waitId"])


def children(api, run):
    return api.read(f"/runs/{run['id']}/children")


def test_two_operators_answer_one_step_and_the_command_line_answers_another(cli, tmp_path):
    (tmp_path / "gates.yaml").write_text(GATES)
    api = Served(cli, "gates.yaml")
    run = api.until(api.act("/runs", flow="test"), "waiting")
    answer = {"name": "approved", "step": "finance", "wait": asking(api, run, "finance"), "data": {"approved": False}}
    with ThreadPoolExecutor() as pool:
        replies = pool.map(lambda _: api.post(f"/api/runs/{run['id']}/signal", json=answer), range(4))
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]
    assert step(api.read(f"/runs/{run['id']}"), "legal")["state"] == "waiting"

    send = ("signal", run["id"], "approved", "--data", "1")
    cli.json(*send, "--step", "legal", "--key", "k")
    asking(api, run, "board")
    cli.json(*send, "--step", "legal", "--key", "k")
    refused = cli(*send, "--step", "legal")
    assert refused.returncode != 0 and "answered already" in refused.stderr
    assert step(api.read(f"/runs/{run['id']}"), "board")["state"] == "waiting"
    sent = [
        (each["step"], each["data"]) for each in api.read(f"/runs/{run['id']}/events") if each["kind"] == "signaled"
    ]
    assert [(name, data["data"], data["by"].split()[-1]) for name, data in sent] == [
        ("finance", {"approved": False}, "local"),
        ("legal", 1, "line)"),
    ]


def test_an_action_that_is_repeated_with_its_key_is_done_once(cli):
    api = Served(cli, cli.flow("flow.add('a', lambda: mark('a'))\nflow.add('b', lambda a: mark('b'))"))
    run = api.act("/runs", flow="test", singleStep=True)

    def post(verb, key, **body):
        return api.post(f"/api/runs/{run['id']}/{verb}", json=body, headers={"Idempotency-Key": key})

    post("step", "one").raise_for_status()
    until(lambda: step(api.read(f"/runs/{run['id']}"), "b")["held"])
    assert step(post("step", "one").json(), "b")["held"]
    assert problem(post("terminate", "one")) == (409, "conflict")
    with ThreadPoolExecutor() as pool:
        forks = {reply.json()["id"] for reply in pool.map(lambda _: post("fork", "two"), range(4))}
    assert {each["id"] for each in api.read("/runs")} == {run["id"], *forks} and len(forks) == 1
    assert problem(post("fork", "two", budgetUsd=1)) == (409, "conflict")


def test_a_terminated_child_is_still_listed_after_its_parent_is_retried(cli):
    api = Served(cli, cli.flow(LOOP.format(options="", first="ctx.wait_for('go')")))
    run = api.until(api.act("/runs", flow="test"), "waiting")
    child = children(api, run)[0]
    assert api.read(f"/runs/{child['id']}")["endsParent"]
    api.act(f"/runs/{child['id']}/terminate")
    api.until(run, "error")
    api.act(f"/runs/{run['id']}/retry")
    api.act(f"/runs/{run['id']}/signal", name="go")
    assert api.until(run, "finished")["output"] == {"each": [1, 2]}
    listed = [(each["parentStep"], each["item"], each["state"]) for each in children(api, run)]
    assert listed == [("each", 0, "terminated"), ("each", 1, "finished"), ("each", 0, "finished")]
    for deep in (False, True):
        searches = ("each", "FINISHED #0", "each nothing")
        assert [len(api.read(f"/runs/{run['id']}/children", deep=deep, q=q)) for q in searches] == [3, 1, 0]
    assert api.until(api.act(f"/runs/{run['id']}/fork"), "finished")["output"] == {"each": [1, 2]}
    api.act("/cases", flow="test", name="kept", fromRun=run["id"])
    batch = api.act("/batches", flow="test")
    assert until(lambda: (now := api.read(f"/batches/{batch['id']}"))["endedAt"] and now)["passed"]


def test_a_child_whose_failure_is_collected_does_not_end_its_parent(cli):
    api = Served(cli, cli.flow(LOOP.format(options="collect=True", first="ctx.wait_for('go')")))
    run = api.until(api.act("/runs", flow="test"), "waiting")
    child = children(api, run)[0]
    assert not api.read(f"/runs/{child['id']}")["endsParent"]
    api.act(f"/runs/{child['id']}/terminate")
    api.until(run, "finished")


def test_the_summary_tells_waits_from_work_and_open_failures_from_past_ones(cli):
    file = cli.flow(
        LOOP.format(options="collect=True", first="raise ConnectionError('down')")
        + "flow.add('ask', 'wait', after='each')\nflow.add('work', lambda: mark('work') or gate('work'))"
    )
    api = Served(cli, file)
    run = api.act("/runs", flow="test")
    asking(api, run, "ask")
    until(lambda: cli.marks("work"))

    def names(**wanted):
        return [task["taskType"] for task in api.read("/workflows", **wanted)]

    assert api.read("/workflows/summary")["byWaitAndStage"] == {"signal": {"SIGNAL_WAIT": 1}}
    assert (names(waitsFor="signal"), names(status="RUNNING", waitsFor="nothing")) == (["ask"], ["work"])
    cli.open("work")
    api.act(f"/runs/{run['id']}/signal", name="ask")
    api.until(run, "finished")
    summary = api.read("/workflows/summary")
    assert (summary["counts"]["DEAD_LETTER"], summary["unresolved"]["DEAD_LETTER"]) == (1, 0)
    assert names(unresolved=True) == [] and "surefoot_dead_letters 0.0" in api.get("/metrics").text


def test_a_steps_input_has_its_with_as_it_was_rendered(cli, tmp_path):
    (tmp_path / "mail.yaml").write_text("""
        input: {to: {type: string}}
        steps:
          draft: {use: "mail:draft", with: {to: "{{ input.to }}", n: "{{ 1 + 1 }}", pin: "{{ secrets.PIN[::-1] }}"}}
          plain: {use: value, with: {to: nobody}}
          each: {use: value, for_each: [a], with: "for {{ item }}"}
    """)
    (tmp_path / "mail.py").write_text("def draft(to, n, pin): ...")
    api = Served(cli, "mail.yaml", env={"SUREFOOT_SECRET_PIN": "hunter2hunter2"})
    run = api.until(api.act("/runs", flow="mail", input={"to": "ada"}), "finished")

    def given(run, name):
        return api.read(f"/runs/{run['id']}/attempts", step=name)[0]["input"]["with"]

    assert given(run, "draft") == {"to": "ada", "n": 2, "pin": "{{ secrets.PIN[::-1] }}"}
    assert api.read(f"/workflows/{step(run, 'draft')['id']}")["payload"]["with"] == given(run, "draft")
    assert (given(run, "plain"), given(children(api, run)[0], "each")) == ({"to": "nobody"}, "for a")


def test_what_a_page_is_told_names_no_command(cli):
    api = Served(cli, cli.flow(LOOP.format(options="", first="ctx.wait_for('go')")))
    run, held = api.until(api.act("/runs", flow="test"), "waiting"), api.act("/runs", flow="test", singleStep=True)
    api.act(f"/runs/{held['id']}/pause")
    child = children(api, run)[0]
    refusals = [
        api.delete(f"/api/runs/{run['id']}"),
        api.post(f"/api/runs/{child['id']}/pause"),
        api.post(f"/api/runs/{held['id']}/step"),
    ]
    said = [reply.json()["detail"] for reply in refusals]
    for each in (run, held, child):
        said += [f"{reason['cause']} {reason['advice']}" for reason in api.read(f"/runs/{each['id']}/why")["reasons"]]
        said += [step["waitingInWords"] for step in api.read(f"/runs/{each['id']}")["steps"]]
    assert [text for text in said if re.search(r"surefoot \w|--\w", text)] == []
    assert f"surefoot terminate {run['id']}" in cli("delete", run["id"]).stderr


def test_only_a_failure_that_no_run_has_got_past_is_unresolved(cli):
    file = cli.flow("""
    inner = Flow("inner")
    inner.add("deep", lambda: 1 / 0, attempts=1)
    middle = Flow("middle")
    middle.add("call", inner)
    flow.add("collected", middle, for_each=[1], collect=True)
    flow.add("caught", lambda: 1 / 0, attempts=1, after="collected")
    flow.add("handler", "wait", catch="caught")
    flow.add("stopped", "wait")
    flow.add("fatal", inner, after="handler")
    """)
    api = Served(cli, file)
    run = api.act("/runs", flow="test")
    asking(api, run, "handler")
    assert api.read("/workflows/summary")["failedOrDeadLetter"] == 3 and api.read("/workflows", unresolved=True) == []
    api.act(f"/runs/{run['id']}/signal", name="handler")
    api.until(run, "error")
    assert api.read("/workflows/summary")["unresolved"] == {"DEAD_LETTER": 2, "FAILED": 1}
    for only in ({}, {"run": run["id"]}):
        names = [task["taskType"] for task in api.read("/workflows", unresolved=True, **only)]
        assert names == ["deep", "fatal", "caught"][len(only) :]
