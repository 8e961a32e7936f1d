"""Listing and answering approvals from the command line."""

import os
import pty
import re
import subprocess
import sys

import pytest

from tests.processes import until


@pytest.fixture
def db_url(sqlite_url):
    return sqlite_url


def waiting(cli, request):
    process = cli.start("run", cli.flow(f"flow.add('ask', lambda ctx: ctx.confirm({request}).reason)"), "--json")
    return process, until(lambda: re.search(r"Approval (\w{26})", process.err.read_text()))[1]


def test_run_says_what_is_asked_and_goes_on_once_it_is_answered(cli):
    process, id = waiting(cli, "{'pay': 250}")
    said = until(lambda: f"surefoot approve {id}" in (text := process.err.read_text()) and text)
    assert '"pay": 250' in said
    (listed,) = cli.json("approvals")
    assert (listed["id"], listed["step"], listed["request"]) == (id, "ask", {"pay": 250})
    assert "--run" in cli.json("approve", listed["runId"], status=2)["error"]["message"]
    assert cli.json("reject", id[:-2].lower(), "--reason", "Too much")["decision"]["by"].endswith("(command line)")
    assert process.wait() == 0 and "Too much" in process.out.read_text()
    assert cli.json("approve", id, status=2)["error"]["code"] == "conflict"
    assert "Nothing waits" in cli("approvals").stdout and "Too much" in cli("approvals", "--state", "all").stdout
    assert "no metered calls" in cli("show", listed["runId"]).stdout
    assert cli.json("show", listed["runId"])["metered"] is False


def test_nothing_in_a_request_can_hide_or_drive_the_terminal(cli):
    _, id = waiting(cli, r"{'to': 'a\x1b[2K\r\u202eb\u200b\U000e0041\x9b', 'note': 'x\n  \"pay\": 1'}")
    for shown in (cli("approvals").stdout, cli("approvals", id).stdout):
        assert r'"a\u001b[2K\r\u202eb\u200b\udb40\udc41\u009b"' in shown and '\n  "pay"' not in shown


def test_a_long_request_is_read_whole_before_it_is_approved(cli):
    _, id = waiting(cli, "{'text': 'x' * 5000, 'then': 'erase the orders'}")
    listed = cli("approvals").stdout
    assert "surefoot approve " not in listed and f"Read it all with: surefoot approvals {id}" in listed
    assert "erase the orders" in cli("approvals", id).stdout
    for typed, state in ((b"\n", "open"), (b"y\n", "approved")):
        ours, theirs = pty.openpty()
        command = [sys.executable, "-m", "surefoot", "approve", id]
        options = {"env": os.environ | cli.env, "stdin": theirs, "stderr": theirs, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(command, **options):
            os.close(theirs)
            seen = b""
            while b"[y/N]" not in seen:
                seen += os.read(ours, 10_000)
            os.write(ours, typed)
        os.close(ours)
        assert b"erase the orders" in seen and cli.json("approvals", id)["state"] == state
