import asyncio
import contextlib
import itertools
import json
from datetime import datetime
from functools import partial

import pytest

from surefoot import Context, Flow, PermanentError, Throttled, WaitTimeout
from surefoot.engine.runs import pruner, submit
from tests.processes import until


def asking(outside, words, **options):
    """`words` is a list, so that a test can change the code's request."""
    flow = Flow("asking")

    @flow.step(**options)
    async def ask(ctx: Context, topic: str = "goats"):
        return await outside.ask(ctx, {"prompt": f"{words[0]} {topic}"})

    flow.add("shout", lambda ask: ask.upper())
    return flow


def test_a_run_replays_offline_and_free(each_bench, outside):
    flow = asking(outside, ["About"])
    case = each_bench.record(flow, {"topic": "山羊\0\ud800"})
    assert case["expect"] == {"path": ["ask", "shout"], "output": {"shout": "REPLY 1"}}
    ledger = each_bench.sql("SELECT * FROM sf_spend")
    report = each_bench.run(flow)
    assert (report["passed"], report["counts"], report["usage"]["costUsd"]) == (True, {"passed": 1}, 0)
    assert len(outside.asked) == 1 and each_bench.sql("SELECT * FROM sf_spend") == ledger


@pytest.mark.parametrize("options", [{}, {"default": "reply 1"}, {"cache": True}])
def test_a_changed_request_fails_with_a_diff_and_is_not_sent(bench, outside, options):
    flow = asking(outside, words := ["About"], **options)
    bench.record(flow)
    words[0] = "Against"
    case = bench.one(flow)
    assert (case["verdict"], case["failedAt"]) == (
        "failed_step",
        {"runId": case["runId"], "step": "ask", "path": "ask"},
    )
    assert 'step "ask"' in case["message"] and '@ prompt\n- "About goats"\n+ "Against goats"' in case["message"]
    assert len(outside.asked) == 1
    assert bench.sql(f"SELECT state, token FROM sf_tasks WHERE id = '{case['runId']}-00000'") == [("failed", 1)]


def test_no_except_or_catch_or_collect_makes_a_pass_of_a_changed_request(bench, outside):
    child, flow, words = Flow("child"), Flow("parent"), ["old"]

    @child.step(default=1)
    async def swallow(ctx: Context, item: int):
        with contextlib.suppress(BaseException):
            await outside.ask(ctx, words[0] if item else "same")
        return 1

    flow.add("each", child, for_each=[0, 1], collect=True)
    flow.add("rescue", lambda: 1, catch="each")
    bench.keep(flow, bench.submit(flow))
    bench.add(flow, "case", recordings=bench.cases.get("parent")[0]["recordings"])
    assert bench.one(flow)["verdict"] == "passed"
    words[0] = "new"
    case = bench.one(flow)
    assert (case["verdict"], case["failedAt"]["path"], len(outside.asked)) == ("failed_step", "each[1]/swallow", 2)
    assert bench.sql(f"SELECT flow, item FROM sf_runs WHERE id = '{case['failedAt']['runId']}'") == [("child", 1)]


def test_like_requests_get_their_own_replies_in_every_place(each_bench, outside):
    async def twice(ctx: Context):
        return [await outside.ask(ctx, "same"), await outside.ask(ctx, "same")]

    child, flow = Flow("child"), Flow("tree")
    child.add("items", twice, for_each=[0, 1])
    flow.add("one", child)
    flow.add("many", child, for_each=[0, 1])
    flow.add("rounds", twice, until=lambda index: index == 1, max_rounds=3)
    case = each_bench.record(flow)
    places = [f"{start}/items[{n}]" for start in ("one", "many[0]", "many[1]") for n in (0, 1)]
    assert list(case["recordings"]) == [*places, "rounds[0]", "rounds[1]"]
    replayed = each_bench.one(flow)
    assert (replayed["verdict"], len(outside.asked)) == ("passed", 16)
    assert each_bench.keep(flow, replayed["runId"]) == case


def test_a_case_with_no_recordings_is_recorded_only_when_asked(bench, outside):
    flow = asking(outside, ["About"])
    bench.add(flow, "case", input={"topic": "bees"})
    case = bench.one(flow)
    assert (case["verdict"], outside.asked) == ("failed_step", []) and "run the case live" in case["message"]
    live = bench.run(flow, live=True)
    assert (live["passed"], live["usage"]["costUsd"], bench.one(flow)["verdict"]) == (True, 0.01, "failed_step")
    assert bench.one(flow, live=True, record=True)["updated"] and bench.cases.get("asking")[0]["expect"] == {}
    assert bench.one(flow, accept=True)["updated"] and not bench.one(flow, accept=True)["updated"]
    assert bench.cases.get("asking")[0]["expect"]["output"] == {"shout": "REPLY 2"}
    assert (bench.one(flow)["verdict"], len(outside.asked)) == ("passed", 2)
    assert bench.one(flow, live=True, record=True)["verdict"] == "wrong_result"


def test_ids_that_differ_in_every_run_do_not_count_as_changes(bench, outside):
    flow, outside.answer = Flow("ids"), lambda request: request
    other = bench.submit(asking(outside, ["x"]))

    @flow.step(for_each=[0])
    async def first(ctx: Context):
        return f"ORDER0{ctx.run_id}"

    @flow.step
    async def send(ctx: Context, first: list, earlier: str):
        echo = await outside.ask(ctx, {"key": ctx.idempotency_key, "run": ctx.run_id, "of": first, "earlier": earlier})
        assert (echo["key"], echo["run"]) == (ctx.idempotency_key, ctx.run_id)
        return echo

    case = bench.record(flow, {"earlier": other})
    held = {"key": "<<idempotency key>>", "run": "<<run id>>", "of": ["ORDER0<<run id>>"], "earlier": other}
    assert (case["expect"]["output"], bench.one(flow)["verdict"]) == ({"send": held}, "passed")


def test_a_wildcard_matches_what_cannot_be_known(bench, outside):
    flow, clock = Flow("polling"), itertools.count()

    @flow.step
    async def poll(ctx: Context):
        return {"at": next(clock), "got": [await outside.ask(ctx, f"at {next(clock)} sharp") for _ in "ab"]}

    calls = [{"kind": "model", "request": "at <<any>> sharp", "reply": reply} for reply in "ab"]
    expect = {"output": {"poll": {"at": "<<any>>", "got": ["a", "b"]}}}
    bench.add(flow, "case", expect=expect, recordings={"poll": {"calls": calls}})
    assert (bench.one(flow)["verdict"], outside.asked) == ("passed", [])
    bench.one(flow, accept=True)
    assert bench.cases.get("polling")[0]["expect"]["output"] == expect["output"]


def test_nothing_is_waited_out(bench):
    flow, tries = Flow("slow"), itertools.count()

    @flow.step(backoff=3600)
    def flaky(ctx: Context):
        ctx.sleep(3600)
        if (number := next(tries)) < 2:
            raise Throttled(3600) if number else OSError("later")

    flow.add("rated", lambda item: item, for_each=[1, 2, 3], rate={"max": 1, "per": 3600})
    flow.add("unanswered", "wait", args={"timeout": 3600}, default="nobody")
    bench.add(flow, "case", expect={"output": {"flaky": None, "rated": [1, 2, 3], "unanswered": "nobody"}})
    assert bench.one(flow)["verdict"] == "passed"


def test_recorded_signals_and_timeouts_answer_waits(each_bench):
    flow, timed_out = Flow("approval"), []

    @flow.step
    def approve(ctx: Context):
        try:
            return ctx.wait_for("ok", 0.01)
        except WaitTimeout:
            timed_out.append(True)
            return [ctx.wait_for("ok"), ctx.wait_for("ok")]

    run_id = each_bench.submit(flow)
    until(lambda: timed_out)
    for data in ("yes", None):
        each_bench.service.runs.signal(run_id, "ok", data, None)
    case = each_bench.keep(flow, run_id)
    assert case["expect"]["output"] == {"approve": ["yes", {}]}
    assert each_bench.one(flow, live=True, record=True)["verdict"] == each_bench.one(flow)["verdict"] == "passed"
    assert each_bench.cases.get("approval") == [case]
    case["recordings"]["approve"]["signals"][-1]["data"] = None
    each_bench.cases.put(flow.name, [case], replace=True)
    assert each_bench.one(flow)["verdict"] == "passed"


def test_a_call_that_failed_fails_again_in_the_same_way(bench, outside):
    flow, words = Flow("failing"), ["gone"]

    def refuse(request):
        raise json.JSONDecodeError("Not JSON", "", 0) if request == "bad" else PermanentError("404")

    @flow.step
    async def handles(ctx: Context):
        try:
            await outside.ask(ctx, "bad")
        except json.JSONDecodeError as error:
            return str(error)

    @flow.step
    async def fetch(ctx: Context):
        await outside.ask(ctx, words[0], "http")

    @flow.step(catch="fetch")
    def rescue(ctx: Context):
        return [ctx.errors["fetch"][key] for key in ("type", "message")]

    outside.answer = refuse
    output = bench.record(flow)["expect"]["output"]
    assert output == {"handles": "Not JSON: line 1 column 1 (char 0)", "rescue": ["PermanentError", "404"]}
    assert (bench.one(flow)["verdict"], len(outside.asked)) == ("passed", 2)
    words[0] = "moved"
    assert bench.one(flow)["verdict"] == "failed_step"


def test_a_reply_that_was_forgotten_is_replayed_unless_a_later_one_was_kept(bench, outside):
    flow = Flow("picky")

    async def picky(ctx: Context, good: int):
        reply = await outside.ask(ctx, "again")
        if ctx.attempt < good and reply != "good":
            await ctx.aforget("model", "again")
            raise ValueError(reply)
        return reply

    flow.add("never", picky, args={"good": 9}, backoff=0, default="gave up")
    flow.add("second", picky, args={"good": 2}, backoff=0, after="never")
    outside.answer = lambda _: "good" if len(outside.asked) == 5 else "bad"
    steps = bench.record(flow)["recordings"]
    assert [[call["reply"] for call in step["calls"]] for step in steps.values()] == [["bad"], ["good"]]
    assert (bench.one(flow)["verdict"], len(outside.asked)) == ("passed", 5)


@pytest.mark.parametrize("reuse", ["cache", "fork"])
def test_a_step_that_was_reused_replays_from_the_run_that_did_it(each_bench, outside, reuse):
    bench, words = each_bench, ["About"]
    flow = Flow("reusing")

    async def ask(ctx: Context):
        ctx.set_var("seen", 7)
        return await outside.ask(ctx, words[0])

    flow.add("ask", ask, cache=reuse == "cache")
    flow.add("last", "value", args=["{{ steps.ask }}", "{{ vars.seen }}"], after="ask")
    first = bench.wait(bench.submit(flow))
    second = bench.submit(flow) if reuse == "cache" else bench.service.runs.fork(first, ["last"], {}, None)
    assert len(bench.keep(flow, second)["recordings"]["ask"]["calls"]) == 1
    assert bench.one(flow)["verdict"] == "passed"
    words[0] = "Against"
    assert bench.one(flow)["verdict"] == "failed_step"
    bench.runtime.apply(lambda txn: pruner.delete(txn, first))
    assert bench.keep(flow, second)["recordings"] == {"ask": {"output": "reply 1", "variables": {"seen": 7}}}
    assert (bench.one(flow)["verdict"], len(outside.asked)) == ("passed", 1)


@pytest.mark.parametrize(
    ("outputs", "input", "shout"), [({"ask": "edited"}, None, "EDITED"), ({}, {"topic": "bees"}, "REPLY 1")]
)
def test_an_output_that_a_fork_was_given_stands_in_for_its_step(bench, outside, outputs, input, shout):
    flow = asking(outside, ["About"])
    fork = bench.service.runs.fork(bench.wait(bench.submit(flow)), ["shout"], outputs, input)
    assert bench.keep(flow, fork)["expect"]["output"] == {"shout": shout}
    assert bench.cases.summaries("asking")[0]["standIns"] == ["ask"]
    assert (bench.one(flow)["verdict"], len(outside.asked)) == ("passed", 1)


def test_calls_made_together_and_across_a_sleep_keep_their_replies(bench, outside):
    flow = Flow("together")

    @flow.step
    async def fan(ctx: Context):
        before = await asyncio.gather(*(outside.ask(ctx, number % 10) for number in range(40)))
        await ctx.asleep(0.01)
        return [before, await outside.ask(ctx, 0)]

    bench.record(flow)
    assert (bench.one(flow)["verdict"], len(outside.asked)) == ("passed", 41)


def test_a_failed_run_makes_a_case_that_passes_once_the_code_is_mended(bench, outside):
    flow, divisor = asking(outside, ["About"]), [0]
    flow.add("divide", lambda shout: 1 / divisor[0], attempts=1)
    assert bench.record(flow)["expect"] == {}
    assert bench.one(flow)["message"] == "ZeroDivisionError: division by zero"
    divisor[0] = 1
    assert (bench.one(flow)["verdict"], len(outside.asked)) == ("passed", 1)


def test_a_scheduled_run_keeps_its_tick(bench, monkeypatch):
    flow = Flow("ticking")
    flow.add("when", "value", args="{{ run.scheduled_for }}")
    tick = "2030-01-31T09:00:00+00:00"
    with monkeypatch.context() as patch:
        patch.setattr(submit, "create", partial(submit.create, scheduled_for=datetime.fromisoformat(tick).timestamp()))
        case = bench.keep(flow, bench.submit(flow))
    assert (case["expect"]["output"], bench.one(flow)["verdict"]) == ({"when": tick}, "passed")
