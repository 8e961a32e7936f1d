"""How long the API takes to answer, at the 95th percentile, with a million stored steps."""

import argparse
import asyncio
import random
import re
import statistics
import subprocess
import sys
import time

import history
import httpx2
import scratch

_REQUESTS = 100


def report(url: str) -> None:
    serve = [sys.executable, "-m", "surefoot", "serve", "--port", "0", "--db", url]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr or () if (found := re.search(r"http://\S+", line)))
            with httpx2.Client(base_url=f"{address}/api", trust_env=False, timeout=60) as api:
                _time_routes(api)
        finally:
            server.terminate()


def _time_routes(api: httpx2.Client) -> None:
    print(f"{api.get('/workflows/summary').json()['total']:,} tasks")
    deep = f"cursor={1.7e9 + 5000}_0"
    tasks = api.get(f"/workflows?limit=1000&{deep}").json()
    filters = [
        "",
        deep,
        "status=DEAD_LETTER",
        "stage=ANALYZING",
        "type=last",
        "flow=failing",
        "flow=none",
        "run={runId}",
    ]
    routes = [f"/workflows?{each}" for each in filters] + ["/workflows/summary", "/workflows/{id}"]
    routes += [
        "/runs",
        f"/runs?{deep}",
        "/runs?state=error",
        "/runs?state=paused",
        "/runs?q={runId}",
        "/runs?q=none",
        "/runs/{runId}",
    ]
    for route in routes:
        taken = []
        for _ in range(_REQUESTS):
            began = time.perf_counter()
            api.get(route.format(**random.choice(tasks))).raise_for_status()
            taken.append(1000 * (time.perf_counter() - began))
        print(f"  {statistics.quantiles(taken, n=20)[-1]:7.1f} ms  {route}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", choices=scratch.KINDS, nargs="+", default=scratch.KINDS)
    parser.add_argument("--steps", type=int, default=1_000_000)
    given = parser.parse_args()
    for kind in given.db:
        with scratch.database(kind) as url:
            asyncio.run(history.fill(url, given.steps))
            print(kind, end=": ")
            report(url)
