"""An offline case repeats no effect."""

import asyncio
import contextlib
import datetime

from surefoot import Flow, ai
from surefoot.engine.history import approvals
from tests.agents import first_of, flow_of
from tests.processes import until


def approve(bench):
    ((id,),) = until(lambda: bench.sql("SELECT id FROM sf_approvals WHERE state = 'open'"))
    bench.runtime.apply(lambda txn: approvals.decide(txn, id, True))


def test_once_and_tools_are_answered_from_the_recording_and_run_when_live(each_bench, outside):
    done, wanted = [], ["cache"]

    @ai.tool(approval=True)
    def erase(what: str) -> datetime.date:
        done.append(what)
        return datetime.date(2030, 1, 1)

    def refuse():
        done.append("refused")
        raise KeyError("no")

    def act(ctx):
        with contextlib.suppress(KeyError):
            ctx.once("refused", refuse)
        day = ctx.once(
            f"mail {ctx.run_id}", lambda: done.append("mail") or datetime.date(2030, 1, 2), returns=datetime.date
        )
        return (day - erase(wanted[0])).days

    id = each_bench.submit(flow := flow_of(act))
    approve(each_bench)
    each_bench.keep(flow, id)
    done.clear()
    assert each_bench.one(flow)["verdict"] == "passed" and done == []
    assert each_bench.one(flow, live=True)["verdict"] == "passed" and done == ["refused", "mail", "cache"]
    wanted[0] = "orders"
    assert '- "cache"\n+ "orders"' in each_bench.one(flow)["message"] and "orders" not in done


def test_a_once_that_the_case_lacks_is_not_called(bench):
    done = []
    bench.add(flow := flow_of(lambda ctx: ctx.once("mail", lambda: done.append(1)), default=0), "empty")
    case = bench.one(flow)
    assert (case["verdict"], done) == ("failed_step", []) and "no value for ctx.once('mail')" in case["message"]


def test_an_approval_answers_only_the_request_that_was_recorded(bench):
    amount = [10]
    id = bench.submit(flow := flow_of(lambda ctx: bool(ctx.confirm({"pay": amount[0]}))))
    approve(bench)
    bench.keep(flow, id)
    assert (case := bench.one(flow))["verdict"] == "passed", case["message"]
    amount[0] = 1000
    assert "- 10\n+ 1000" in bench.one(flow)["message"]


def test_races_have_the_winners_that_they_had(bench):
    async def act(ctx):
        first = await first_of(idle=ctx.asleep(0.1), message=ctx.await_for("message"))
        return first + await first_of(idle=ctx.asleep(3600), message=ctx.await_for("message"))

    id = bench.submit(flow := flow_of(act))
    until(lambda: bench.sql("SELECT 1 FROM sf_checkpoints WHERE name = '[\"timer\",2]'"))
    bench.service.runs.signal(id, "message", "hi", None)
    assert bench.keep(flow, id)["expect"]["output"] == {"act": [["idle", None], ["message", "hi"]]}
    assert (case := bench.one(flow))["verdict"] == "passed", case["message"]


def test_each_child_that_code_starts_has_its_own_recordings(bench, outside):
    child = Flow("child")
    child.add("ask", lambda ctx, n: outside.ask(ctx, "the same"))

    async def act(ctx):
        return await asyncio.gather(*(ctx.arun(child, {"n": n}) for n in (1, 2, 2)))

    bench.record(flow := flow_of(act))
    assert bench.one(flow)["verdict"] == "passed" and len(outside.asked) == 3


def test_approvals_that_lost_a_race_or_were_answered_out_of_turn_replay(bench):
    async def act(ctx):
        twins = await asyncio.gather(ctx.aconfirm("Pay?"), ctx.aconfirm("Pay?"))
        ((who, _),) = await first_of(ann=ctx.aconfirm("Ann?"), bob=ctx.aconfirm("Bob?"))
        return [*map(bool, twins), who]

    id, approvals = bench.submit(flow := flow_of(act)), bench.service.approvals
    first, second = until(lambda: len(asked := approvals.list().items) == 2 and asked)
    approvals.reject(second["id"])
    until(lambda: bench.sql("""SELECT 1 FROM sf_checkpoints WHERE name LIKE '["decision%'"""))
    approvals.approve(first["id"])
    approvals.approve(until(lambda: len(asked := approvals.list().items) == 2 and asked)[1]["id"])
    assert bench.keep(flow, id)["expect"]["output"] == {"act": [True, False, "bob"]}
    assert bench.one(flow)["verdict"] == "passed"


def test_a_tool_that_was_canceled_is_canceled_again(bench):
    begun = []

    @ai.tool
    async def export() -> None:
        begun.append(1)
        await asyncio.sleep(60)

    async def act():
        try:
            await asyncio.wait_for(export(), 0.5)
        except TimeoutError:
            return "too late"

    bench.keep(flow := flow_of(act), bench.submit(flow))
    assert (bench.one(flow)["verdict"], begun) == ("passed", [1])
