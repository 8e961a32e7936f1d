"""A real `surefoot serve`, and a client for it."""

import json
import re

import httpx2

from tests.processes import until


class Served(httpx2.Client):
    def __init__(self, cli, *args, env=None):
        self.process = cli.start("serve", *args, "--port", "0", env=env)
        said = until(lambda: re.search(r"serving on \S+:(\d+)", self.process.err.read_text()) or self.process.poll())
        assert isinstance(said, re.Match), self.process.err.read_text()
        super().__init__(base_url=f"http://127.0.0.1:{said[1]}", timeout=60, trust_env=False)

    @property
    def sign_in_link(self):
        return until(lambda: re.search(r"http\S+#token=\S+", self.process.err.read_text()))[0]

    def read(self, path, **params):
        return self.get(f"/api{path}", params=params).raise_for_status().json()

    def act(self, path, **body):
        return self.post(f"/api{path}", json=body).raise_for_status().json()

    def until(self, run, *states):
        return until(lambda: (now := self.read(f"/runs/{run['id']}"))["state"] in states and now)

    def pages(self, path):
        while path:
            reply = self.get(path).raise_for_status()
            yield reply.json()
            path = reply.links.get("next", {}).get("url")

    def events(self, run, after=None):
        headers = {"Accept": "text/event-stream"} | ({} if after is None else {"Last-Event-ID": str(after)})
        with self.stream("GET", f"/api/runs/{run['id']}/events", headers=headers) as reply:
            yield from (json.loads(line[6:]) for line in reply.iter_lines() if line.startswith("data: "))


def problem(reply):
    assert reply.headers["content-type"] == "application/problem+json" and reply.json()["status"] == reply.status_code
    return reply.status_code, reply.json()["code"]
