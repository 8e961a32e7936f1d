"""Notices reach a webhook at least once, whatever becomes of the worker."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from surefoot import Client
from tests.processes import until

FAILS = """
@flow.step(for_each=[1, 2])
def load(ctx: Context):
    raise PermanentError("<!channel> no luck with " + os.environ.get("SUREFOOT_SECRET_KEY", ""))
"""
NEEDS_PEOPLE = """
from surefoot import Usage

@flow.step
async def act(ctx: Context):
    async def reply(bill):
        return {}

    question = {"messages": [{"role": "user", "content": open("question").read()}]}
    await ctx.acall("model", question, reply, worst=Usage("m", 50, 50, 0.0))
    await ctx.aconfirm({"pay": 250, "link": "https://bank.test/?key=" + ctx.secret("BANK")})
"""


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        self.got, self.status, self.answering = [], 200, threading.Event()
        self.answering.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status = hook.status
                hook.got.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                hook.answering.wait()
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)

    def handle_error(self, *_):
        """A sender that was killed takes no reply."""


@pytest.fixture
def hook(cli):
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cli.env["SUREFOOT_NOTICE_URL"] = f"http://127.0.0.1:{server.server_port}/hooks/T0PS3CRET"
        cli.env["SUREFOOT_CONSOLE_URL"] = "https://jobs.test/surefoot/"
        yield server
        server.answering.set()
        server.shutdown()


def test_a_command_tells_of_a_failure_once_before_it_exits(cli, hook):
    run = cli.json("run", cli.flow(FAILS), status=1, env={"SUREFOOT_SECRET_KEY": "correct-horse-battery"})
    (notice,) = hook.got
    link = f"https://jobs.test/surefoot/runs/{run['id']}"
    assert (notice["kind"], notice["runId"], notice["step"], notice["url"]) == ("run.failed", run["id"], "load", link)
    assert "no luck with [secret KEY]" in notice["text"] and link in notice["text"] and "<!" not in notice["text"]
    assert cli.python("-c", "import flow; flow.flow.run()").returncode == 1
    assert len(hook.got) == 2 and cli.sql("SELECT * FROM sf_notices") == []


def test_a_person_is_told_of_a_budget_an_approval_and_a_divergence(cli, hook, tmp_path):
    (tmp_path / "question").write_text("one")
    cli.env["SUREFOOT_SECRET_BANK"] = "abcdef0123456789"
    cli.worker(cli.flow(NEEDS_PEOPLE))
    with Client(cli.db_url) as jobs:
        run = jobs.submit("test", budget_tokens=10)
        until(lambda: hook.got)
        run.resume(budget_tokens=1000)
        asked = until(lambda: hook.got[1:])[0]
        assert asked["url"].endswith(f"/approvals?id={asked['approvalId']}")
        assert "250" in asked["text"] and "abcdef" not in asked["text"]
        run.pause()
        run.resume()
        (tmp_path / "question").write_text("two")
        jobs.approve(asked["approvalId"])
        until(lambda: hook.got[2:])
    assert [each["kind"] for each in hook.got] == ["run.over_budget", "approval.asked", "run.diverged"]


def test_a_notice_outlasts_a_refusal_and_a_kill(cli, hook):
    hook.status, cli.env["SUREFOOT_LEASE_SECONDS"] = 500, "2"
    failed = cli("run", cli.flow(FAILS))
    told = cli("doctor").stdout
    assert "1 undelivered" in told and "500" in told
    assert "T0PS3CRET" not in failed.stderr + told + str(cli.sql("SELECT * FROM sf_notices"))
    hook.answering.clear()
    tries, worker = len(hook.got), cli.worker()
    until(lambda: len(hook.got) > tries)
    worker.kill()
    worker.wait()
    hook.status = 200
    hook.answering.set()
    cli.worker()
    until(lambda: not cli.sql("SELECT * FROM sf_notices"))
    assert len(hook.got) >= 3 and all(each == hook.got[0] for each in hook.got)
    assert "undelivered" not in cli("doctor").stdout


def test_an_unsent_notice_goes_with_its_run(cli, hook):
    hook.status = 500
    run = cli.json("run", cli.flow(FAILS), status=1)
    assert cli.sql("SELECT * FROM sf_notices")
    with Client(cli.db_url) as jobs:
        jobs.get(run["id"]).delete()
    assert cli.sql("SELECT * FROM sf_notices") == []


def test_nothing_is_kept_for_test_cases_or_with_no_webhook(cli, hook):
    url = cli.env.pop("SUREFOOT_NOTICE_URL")
    cli.json("case", "add", cli.flow(FAILS), "bad", "--from-run", cli.json("run", "flow.py", status=1)["id"])
    assert cli("case", "run", "flow.py", env={"SUREFOOT_NOTICE_URL": url}).returncode == 1
    assert (hook.got, cli.sql("SELECT * FROM sf_notices")) == ([], [])
