"""Approvals as a program lists and answers them."""

import pytest

from surefoot import Conflict, Flow, InputError, NotFound, withholding
from surefoot.service.engine import service_of
from surefoot.testing import ClockedEngine


def asking(name="pay"):
    flow = Flow(name)

    @flow.step
    def ask(ctx, request, timeout=None):
        decision = ctx.confirm(request, timeout=timeout)
        return [decision.approved, decision.by, decision.reason, decision.data]

    return flow


async def asked(engine, flow, request, **more):
    run = await engine.submit(flow, {"request": request, **more})
    await engine.advance(0)
    (approval,) = await engine.approvals(run=run.id)
    return run, approval


async def test_an_answer_reaches_its_step_once_with_who_gave_it(engine):
    run, approval = await asked(engine, asking(), {"pay": 250})
    assert (approval["runId"], approval["step"], approval["request"]) == (run.id, "ask", {"pay": 250})
    assert (await run.describe())["steps"][0]["approvalId"] == approval["id"]
    answer = {"reason": "Checked", "data": {"limit": 3}, "by": "Ada", "key": "mail-1"}
    first, again = [await engine.approve(approval["id"], **answer) for _ in range(2)]
    assert first == again and (first["state"], first["decision"]["by"]) == ("approved", "Ada")
    with pytest.raises(Conflict, match="approved already"):
        await engine.reject(approval["id"])
    with pytest.raises(Conflict, match="another request"):
        await engine.reject(approval["id"], key="mail-1")
    assert await run.result() == {"ask": [True, "Ada", "Checked", {"limit": 3}]}
    assert [each["action"] for each in service_of(engine).audit_trail(None, 10).items] == ["approval.approved"]


async def test_lists_are_filtered_and_paged_oldest_first(engine):
    pay, parent = asking(), Flow("parent")
    parent.add("each", lambda ctx, item: bool(ctx.confirm(item)), for_each=["a"])
    _, late = await asked(engine, pay, "late", timeout=60)
    rejected_run, rejected = await asked(engine, pay, "rejected")
    stopped, _ = await asked(engine, pay, "stopped")
    top, of_child = await asked(engine, parent, None)
    await asked(engine, pay, "open")
    await engine.reject(rejected["id"])
    await stopped.terminate()
    await engine.advance(61)

    async def requests(**wanted):
        return [each["request"] for each in await engine.approvals(**wanted)]

    assert await requests() == ["a", "open"] and service_of(engine).approvals.count() == 2
    assert [await requests(state=each) for each in ("expired", "rejected", "withdrawn")] == [
        ["late"],
        ["rejected"],
        ["stopped"],
    ]
    assert await requests(state="all", after=late["id"], limit=2) == ["rejected", "stopped"]
    assert await requests(flow="pay") == ["open"] and await requests(flow="\0") == []
    assert of_child["rootId"] == top.id != of_child["runId"]
    assert await requests(state="all", run=top.id) == await requests(run=of_child["runId"]) == ["a"]
    assert await requests(state="all", run=rejected_run.id) == ["rejected"]
    with pytest.raises(Conflict, match="expired"):
        await engine.approve(late["id"])
    with pytest.raises(InputError, match="one of open"):
        await engine.approvals(state="pending")


async def test_a_run_s_id_or_a_bad_answer_decides_nothing(engine):
    run, approval = await asked(engine, asking(), "it")
    with pytest.raises(NotFound, match="id of a run"):
        await engine.approve(run.id)
    for bad in ({"reason": 7}, {"reason": "x" * 4001}, {"data": object()}, {"by": ""}):
        with pytest.raises(InputError):
            await engine.approve(approval["id"], **bad)
    assert await engine.approvals() == [approval]


async def test_a_secret_in_an_answer_is_not_stored(sqlite_url, tmp_path):
    key = "sk-test-0123456789abcdef"
    async with ClockedEngine(sqlite_url, model_key=key) as engine:
        _, approval = await asked(engine, asking(), "it")
        closed = await engine.reject(approval["id"], reason=f"It has {key}", data={"saw": key})
        await engine.advance(0)
    assert closed["decision"]["reason"].startswith("It has [secret")
    assert not any(key.encode() in path.read_bytes() for path in tmp_path.glob("test.db*") if path.is_file())


async def test_a_withheld_request_is_not_shown_and_can_only_be_rejected(engine):
    flow = Flow("reads")

    @flow.step
    async def ask(ctx):
        await withholding.note_reading(ctx, [["salaries"]], spares=[])
        return bool(await ctx.aconfirm({"raise": 91_234}))

    run, approval = await asked(engine, flow, None)
    await engine.write(lambda db: withholding.update(db, withheld=[["salaries"]], released=[]))
    (listed,) = await engine.approvals()
    assert listed["withheld"] and "91234" not in str([listed, await run.why(), await run.describe()])
    with pytest.raises(Conflict, match="can only be rejected"):
        await engine.approve(approval["id"])
    assert "91234" not in str(await engine.reject(approval["id"], reason="91234 is too much"))
