"""The manual's own example of mounting, under a real uvicorn."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys

import httpx2
import pytest

from tests.processes import Cli, until
from tests.test_docs import examples

# An app with a handler of its own, which hides the server's.
OWN_HANDLER = """
import signal

@app.get("/listen")
async def listen():
    servers = signal.getsignal(signal.SIGTERM)
    signal.signal(signal.SIGTERM, lambda *given: [print("own handler", flush=True), servers(*given)])
"""


@contextlib.contextmanager
def mounted(cli, token, addition=""):
    (example,) = (each for each in examples("docs/api.md") if "app.mount(" in each)
    (cli.folder / "mine.py").write_text(example + addition)
    with (log := cli.folder / "uvicorn.log").open("w") as out:
        command = [sys.executable, "-m", "uvicorn", "mine:app", "--port", "0"]
        process = subprocess.Popen(command, cwd=cli.folder, env=os.environ | cli.env, stdout=out, stderr=out)
    try:
        said = until(lambda: re.search(r"running on (http://\S+)", log.read_text()) or process.poll())
        assert isinstance(said, re.Match), log.read_text()
        headers = {"Authorization": f"Bearer {token}", "Accept": "text/event-stream"}
        with httpx2.Client(base_url=said[1], headers=headers, timeout=60, trust_env=False) as client:
            yield process, client, log
    finally:
        process.kill()
        process.wait()


def events(reply):
    return (json.loads(line[6:]) for line in reply.iter_lines() if line.startswith("data: "))


@pytest.mark.parametrize(
    ("number", "addition"),
    [(signal.SIGTERM, ""), (signal.SIGINT, ""), (signal.SIGTERM, OWN_HANDLER)],
    ids=["SIGTERM", "SIGINT", "behind the app's handler"],
)
def test_it_exits_while_streams_are_open_and_a_client_goes_on_from_its_cursor(tmp_path, sqlite_url, number, addition):
    with Cli(tmp_path, sqlite_url) as cli:
        token = cli.json("token", "create", "me", "--role", "viewer")["token"]
        run = cli.json("submit", cli.flow('flow.add("one", lambda: 1)'))
        path = f"/jobs/api/runs/{run['id']}/events"
        with mounted(cli, token, addition) as (process, client, log):
            client.get("/listen")
            with client.stream("GET", path) as one, client.stream("GET", path) as two:
                streams = [events(one), events(two)]
                first, _ = map(next, streams)
                process.send_signal(number)
                # A stream that was cut off, and not ended, would raise here.
                seen, _ = [first, *streams[0]], list(streams[1])
            process.wait(60)
            assert "Application shutdown complete" in log.read_text() and "Traceback" not in log.read_text()
            assert ("own handler" in log.read_text()) is bool(addition)

        cli.worker()
        cli.ended(run["id"])
        cursor = {"Last-Event-ID": str(seen[-1]["seq"])}
        with mounted(cli, token) as (_, client, _), client.stream("GET", path, headers=cursor) as reply:
            rest = list(events(reply))
            assert rest and seen + rest == client.get(path, headers={"Accept": "application/json"}).json()
