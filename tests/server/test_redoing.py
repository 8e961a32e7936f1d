"""Failed items and diverged steps, from the command line and over HTTP."""

from tests.processes import until
from tests.server.served import Served, problem

BATCH = """
import os

@flow.step(for_each=[0, 1, 2], collect=True, attempts=1)
def extract(item):
    mark("reads")
    if item and not os.path.exists(f"mended{item}"):
        raise ValueError("a bad scan")
    return item

@flow.step
def count(extract):
    return sum(each["error"] is None for each in extract)
"""
AGENT = """
import os

@flow.step
async def act(ctx: Context):
    question = {"messages": [{"role": "user", "content": open("question").read()}]}

    async def reply(bill):
        return {}

    await ctx.acall("model", question, reply)
    await ctx.aonce("send mail", lambda: mark("mails"))
    await ctx.await_for("go")
    await ctx.await_for("end")
"""


def test_failed_items_are_retried_by_command_and_by_request(cli, tmp_path):
    cli.flow(BATCH)
    run = cli.json("run", "flow.py")
    (tmp_path / "mended1").touch()
    assert cli.json("retry", run["id"], "--failed-items", "--with", "flow.py")["output"] == {"count": 2}
    (tmp_path / "mended2").touch()
    api = Served(cli, "flow.py")
    assert problem(api.post(f"/api/runs/{run['id']}/retry")) == (409, "conflict")
    api.act(f"/runs/{run['id']}/retry", failedItems=True)
    assert api.until(run, "finished")["output"] == {"count": 3}
    assert len(cli.marks("reads")) == 6


def test_restarting_a_step_lists_the_effects_that_happen_again(cli, tmp_path):
    cli.flow(AGENT)
    (tmp_path / "question").write_text("one")
    api = Served(cli, "flow.py")
    first, second = (api.until(api.act("/runs", flow="test"), "waiting") for _ in range(2))
    (tmp_path / "question").write_text("two")
    for run in (first, second):
        api.act(f"/runs/{run['id']}/signal", name="go")
        api.until(run, "paused")
    for _ in range(2):
        sent = {"json": {"restartStep": True}, "headers": {"Idempotency-Key": "k"}}
        assert api.post(f"/api/runs/{first['id']}/resume", **sent).json()["repeats"] == ["act: send mail"]
    assert "act: send mail" in cli("resume", second["id"], "--restart-step").stderr
    until(lambda: len(cli.marks("mails")) == 4)
