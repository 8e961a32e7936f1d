import asyncio
import threading

import pytest

from surefoot import Conflict, Context, Flow, InputError, NotFound, PermanentError
from surefoot.engine.runs import control, retry
from surefoot.model.usage import Budget
from tests.cases.bench import verdicts
from tests.processes import until


class Moods:
    """A flow that does as each case's input says."""

    def __init__(self):
        self.flow, self.seen, self.release = Flow("moods"), [], threading.Event()

        @self.flow.step
        async def act(mood: str):
            self.seen.append(mood)
            while mood.endswith("hang") and not self.release.is_set():
                await asyncio.sleep(0.01)
            return mood

        @self.flow.step
        def beside(ctx: Context, mood: str):
            if mood.startswith("fail"):
                until(lambda: mood in self.seen)
                raise PermanentError("It broke.")
            return ctx.wait_for("never") if mood == "wait" else None

        self.flow.add("extra", lambda act: 1, when=lambda act: act == "extra")

    def add(self, bench, *moods):
        for number, mood in enumerate(moods):
            bench.add(self.flow, f"{number} {mood}", input={"mood": mood})

    def hanging(self, bench, *moods):
        self.add(bench, *moods)
        id = bench.batches.start(self.flow).id
        until(lambda: any(mood.endswith("hang") for mood in self.seen))
        return id, next(case["runId"] for case in bench.batches.report(id)["cases"] if case["verdict"] is None)


@pytest.fixture
def moods():
    return Moods()


def terminate(bench, run_id):
    bench.runtime.apply(lambda txn: control.terminate(txn, run_id))


def test_each_case_gets_the_verdict_of_its_cause(each_bench, moods):
    bench, flow, fine = each_bench, moods.flow, {"mood": "fine"}
    bench.add(flow, "a", input={})
    bench.add(flow, "b", input=fine, expect={"path": ["act", "besides"]})
    bench.add(flow, "c", input={"mood": "fail"}, expect={"output": {}})
    bench.add(flow, "d", input={"mood": "wait"})
    bench.add(flow, "e", input={"mood": "extra"}, expect={"path": ["beside", "act"], "output": {}})
    bench.add(flow, "f", input=fine, expect={"output": {"beside": False}})
    bench.add(flow, "g", input=fine, expect={"path": ["beside", "act"], "output": {"beside": None}})
    report = bench.run(flow)
    assert [(case["verdict"], (case["failedAt"] or {}).get("step")) for case in report["cases"]] == [
        ("failed_precheck", None),
        ("failed_precheck", None),
        ("failed_step", "beside"),
        ("deadlock", "beside"),
        ("wrong_result", "extra"),
        ("wrong_result", "beside"),
        ("passed", None),
    ]
    told = ["mood: missing", 'Did you mean "beside"', "It broke.", 'signal "never"', "+ extra", "- false\n+ null"]
    assert all(part in case["message"] for part, case in zip(told, report["cases"], strict=False))
    assert (report["passed"], moods.seen) == (False, ["fail", "wait", "extra", "fine", "fine"])


def test_a_batch_is_visible_while_it_runs_one_case_at_a_time(bench, moods):
    id, _ = moods.hanging(bench, "fine", "hang", "last", "removed")
    (report,) = bench.batches.unfinished()
    assert (report["id"], report["passed"], verdicts(report)) == (id, None, ["passed", None, None, None])
    assert [bool(case["runId"]) for case in report["cases"]] == [True, True, False, False]
    assert bench.batches.start(moods.flow) == (id, False) and moods.seen == ["fine", "hang"]
    bench.cases.remove("moods", "1 hang", "3 removed")
    moods.release.set()
    assert verdicts(bench.batches.report(bench.wait(id))) == ["passed"] * 3 + ["failed_precheck"]
    assert bench.batches.unfinished() == [] and [each["id"] for each in bench.batches.newest("moods")] == [id]


@pytest.mark.parametrize("target", ["case", "batch"])
def test_terminating_stops_the_batch(each_bench, moods, target):
    id, run_id = moods.hanging(each_bench, "fine", "hang", "last")
    terminate(each_bench, run_id if target == "case" else id)
    report = each_bench.batches.report(each_bench.wait(id))
    assert (verdicts(report), report["passed"]) == (["passed", "terminated", "not_run"], False)
    assert moods.seen == ["fine", "hang"]


@pytest.mark.parametrize("target", ["case", "batch"])
def test_canceling_a_case_lets_the_batch_go_on(each_bench, moods, target):
    id, run_id = moods.hanging(each_bench, "hang", "last")
    each_bench.batches.cancel(run_id if target == "case" else id)
    assert verdicts(each_bench.batches.report(each_bench.wait(id))) == ["canceled", "passed"]
    for each in (id, run_id):
        with pytest.raises(Conflict):
            each_bench.batches.cancel(each)


@pytest.mark.parametrize(("action", "rest"), [("terminate", "not_run"), ("cancel", "passed")])
def test_a_failed_step_outranks_what_the_user_does_afterwards(bench, moods, action, rest):
    id, run_id = moods.hanging(bench, "fail and hang", "last")
    until(lambda: bench.sql("SELECT 1 FROM sf_runs WHERE ending = 'error'"))
    terminate(bench, run_id) if action == "terminate" else bench.batches.cancel(run_id)
    assert verdicts(bench.batches.report(bench.wait(id))) == ["failed_step", rest]


def test_a_failure_in_a_child_is_traced_to_its_step(bench):
    child, flow = Flow("child"), Flow("parent")
    child.add("divide", lambda item: 1 / item, attempts=1, undo=lambda: None)
    flow.add("each", child, for_each=[1, 0], concurrency=1)
    bench.add(flow, "case")
    case = bench.one(flow)
    assert (case["message"], case["failedAt"]["path"]) == ("ZeroDivisionError: division by zero", "each[1]/divide")
    assert bench.sql(f"SELECT flow, item FROM sf_runs WHERE id = '{case['failedAt']['runId']}'") == [("child", 1)]


def test_a_deadlock_or_an_endless_recursion_ends_one_case_only(bench):
    child, flow = Flow("child"), Flow("stuck")
    child.add("inner", lambda: 1, single_flight="lock")
    flow.add("outer", child, single_flight="lock", when=lambda how: how == "lock")
    flow.add("again", flow, args={"how": "recurse"}, when=lambda how: how == "recurse")
    for name, how in zip("abc", ("lock", "recurse", "neither"), strict=True):
        bench.add(flow, name, input={"how": how})
    assert verdicts(bench.run(flow)) == ["deadlock", "failed_step", "passed"]


def test_a_live_batch_keeps_to_its_budget(bench, outside):
    flow = Flow("paid")

    @flow.step
    async def ask(ctx: Context):
        return await outside.ask(ctx, "anything")

    for name in "ab":
        bench.add(flow, name)
    id = bench.batches.start(flow, live=True, budget=Budget(25, None)).id
    until(lambda: bench.batches.report(id)["state"] == "paused")
    assert (verdicts(bench.batches.report(id)), len(outside.asked)) == (["passed", None], 1)
    report = bench.run(flow, live=True, budget=Budget(50, None))
    assert (report["id"], report["passed"], len(outside.asked)) == (id, True, 2)


@pytest.mark.parametrize("name", ["short", "long" * 50])
def test_cases_outlive_versions_and_go_with_a_purge(each_bench, name):
    old, new, other = Flow(name), Flow(name), Flow("other")
    for flow in (old, new, other):
        flow.add("one", "value", args=1, attempts=5 if flow is new else 1)
    each_bench.record(old), each_bench.record(other)
    assert each_bench.run(new)["passed"] and each_bench.run(other)["passed"]
    assert each_bench.service.purge(name, name)["cases"] == 1
    left = each_bench.sql("SELECT flow FROM sf_runs UNION SELECT name FROM sf_flows UNION SELECT flow FROM sf_cases")
    assert sorted(left) == [("other",), ("other (test cases)",)]


def test_what_cannot_be_done_is_refused(bench, moods):
    with pytest.raises(NotFound, match="has no cases"):
        bench.batches.start(moods.flow)
    moods.add(bench, "fine")
    with pytest.raises(NotFound, match='Did you mean "0 fine"'):
        bench.batches.start(moods.flow, ["0 fin"])
    with pytest.raises(InputError, match="--live"):
        bench.batches.start(moods.flow, record=True)
    with pytest.raises(Conflict, match="already has"):
        bench.cases.put("moods", [{"name": "0 a"}, {"name": "0 fine"}])
    assert [case["name"] for case in bench.cases.summaries("moods")] == ["0 fine"]
    run_id = bench.submit(moods.flow, {"mood": "hang"})
    with pytest.raises(Conflict, match="once it has ended"):
        bench.cases.from_run("moods", "early", run_id)
    with pytest.raises(InputError, match='of flow "moods"'):
        bench.cases.from_run("other", "wrong", run_id)
    for action in (bench.batches.report, bench.batches.cancel):
        with pytest.raises(NotFound, match="not a batch"):
            action(run_id)


def test_a_verdict_is_not_that_of_a_later_case_of_its_name(each_bench, moods):
    bench = each_bench
    moods.add(bench, "kept", "deleted", "replaced", "accepted")
    id = bench.run(moods.flow)["id"]
    bench.cases.remove("moods", "1 deleted")
    moods.add(bench, "kept", "deleted")
    bench.add(moods.flow, "2 replaced", input={"mood": "fail"})
    accepted = bench.run(moods.flow, "3 accepted", accept=True)
    assert [case["current"] for case in bench.batches.report(id)["cases"]] == [True, False, False, False]
    assert accepted["cases"][0]["current"]


def test_a_case_is_made_from_a_run_whose_child_was_replaced(bench, moods):
    flow = Flow("parent")
    flow.add("each", moods.flow, for_each=[{"mood": "hang"}])
    id = bench.submit(flow)
    until(lambda: moods.seen)
    terminate(bench, bench.sql("SELECT id FROM sf_runs WHERE parent_id IS NOT NULL")[0][0])
    bench.wait(id), moods.release.set()
    bench.runtime.apply(lambda txn: retry.retry(txn, id))
    until(lambda: bench.sql(f"SELECT 1 FROM sf_runs WHERE id = '{id}' AND state = 'finished'"))
    bench.keep(flow, id)
    assert bench.run(flow)["passed"]
