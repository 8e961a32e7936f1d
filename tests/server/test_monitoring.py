"""Metrics, traces and logs."""

import asyncio
import json
import math
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx2
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from surefoot import Engine, Flow
from surefoot.model.errors import StoreError
from surefoot.model.states import Role
from surefoot.store.base import give_up_at
from surefoot.web import Caller
from tests.processes import Cli, until
from tests.server.served import Served, problem
from tests.servers import Postgres, free_port, program

MONITORING = Path(__file__).parents[2] / "monitoring"
EVENTFUL = """
from surefoot import Usage

@flow.step(stage="THINKING")
def think(ctx: Context):
    if ctx.attempt == 1:
        os._exit(9)
    paid = Usage("m", 3, 4, 0.5)
    ctx.block_on(ctx.acall("model", "hi", lambda bill: bill(paid), worst=paid))
    gate("go")

flow.add("cached", lambda think: 1, cache=True)
flow.add("bad", lambda cached: 1 / 0, attempts=1)
wide = Flow("wide")
for n in range(150):
    wide.add(f"s{n}", lambda: 1)
"""


def samples(text):
    return {
        (sample.name.removeprefix("surefoot_"), *(sample.labels[name] for name in sorted(sample.labels))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_count_what_happened_with_bounded_labels_and_fit_the_dashboard(cli):
    cli.env["SUREFOOT_LEASE_SECONDS"] = "3"
    api, port = Served(cli, cli.flow(EVENTFUL), "--no-worker"), free_port()
    run = api.act("/runs", flow="test")
    assert samples(api.get("/metrics").text)["queue_depth", "default"] == 1
    cli.start("worker", "flow.py").wait()
    until(lambda: api.read("/recoveries"))
    assert samples(api.get("/metrics").text)["workflow_recovery_total", "THINKING", "think"] == 1
    cli.worker("flow.py", "--metrics-port", port)

    def scraped():
        return httpx2.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text

    until(lambda: samples(scraped())["workflow_lease_renewal_total", "renewed"])
    cli.open("go")
    api.until(run, "error")
    until(lambda: ("workflow_task_total", "failed", "bad") in samples(scraped()))
    expected = {
        ("workflow_task_total", "succeeded", "think"): 1,
        ("workflow_task_duration_seconds_count", "succeeded", "cached"): 1,
        ("model_tokens_total", "output", "m"): 4,
        ("model_cost_usd_total", "m"): 0.5,
        ("cache_requests_total", "miss"): 1,
        ("dead_letters",): 1,
    }
    assert samples(scraped()).items() >= expected.items()
    api.until(api.act("/runs", flow="wide"), "finished")
    until(lambda: samples(scraped()).get(("workflow_task_total", "succeeded", "other")) == 53)
    exported = {f"surefoot_{name}" for name, *_ in samples(scraped()) | samples(api.get("/metrics").text)}
    assert set(re.findall(r"surefoot_\w+", "".join(path.read_text() for path in MONITORING.iterdir()))) <= exported


def test_promtool_accepts_the_alerts_their_tests_and_the_dashboards_queries(tmp_path):
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "5m") for panel in panels for target in panel["targets"]]
    rules = [{"record": f"panel_{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    for check in (["check", "rules", "alerts.yml", tmp_path / "panels.yml"], ["test", "rules", "alerts.test.yml"]):
        done = subprocess.run([program("promtool"), *check], cwd=MONITORING, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_one_trace_links_a_run_across_processes_and_logs_name_run_and_step(cli):
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            spans.extend(span for each in sent.resource_spans for scope in each.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    cli.flow("""
    import logging
    from opentelemetry import trace

    flow.add("here", lambda: logging.getLogger("mine").warning("hello"))
    flow.add("there", lambda here: trace.get_tracer("mine").start_span("inner").end(), queue="other")
    """)
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        cli.env |= {"SUREFOOT_TRACING": "true", "SUREFOOT_LOG_FORMAT": "json", "OTEL_BSP_SCHEDULE_DELAY": "50"}
        cli.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{collector.server_port}"
        here, _ = cli.worker("flow.py", "--queue", "default"), cli.worker("flow.py", "--queue", "other")
        run = cli.ended(cli.json("submit", "flow.py")["id"])
        until(lambda: len(spans) == 4)
        collector.shutdown()
    named = {span.name: span for span in spans}
    assert set(named) == {"here", "there", "inner", "run test"} and len({span.trace_id for span in spans}) == 1
    assert named["inner"].parent_span_id == named["there"].span_id
    lines = [json.loads(line) for line in here.err.read_text().splitlines() if line.startswith("{")]
    assert [(line["run"], line["step"]) for line in lines if line["message"] == "hello"] == [(run["id"], "here")]


def test_with_its_database_away_the_server_is_alive_but_not_ready(tmp_path):
    with Postgres() as server, Cli(tmp_path, server.url) as cli:
        api = Served(cli)
        assert api.get("/api/ready").status_code == 200
        server.stop()
        assert api.get("/api/health").status_code == 200 and problem(api.get("/api/ready")) == (503, "store")
        assert samples(api.get("/metrics").text)["database_up",] == 0
        # By now the background refresh of saved flows is waiting too, and must not hold requests up.
        with ThreadPoolExecutor() as pool:
            stranger = pool.submit(api.get, "/api/me", headers={"Authorization": "Bearer unknown"})
            assert problem(api.get("/api/flows")) == problem(stranger.result()) == (503, "store")
        assert "127.0.0.1" not in stranger.result().text
        server.start()
        until(lambda: api.get("/api/ready").status_code == 200)


async def test_a_submission_that_meets_an_outage_is_answered(tmp_path):
    flow = Flow("one")
    flow.add("a", lambda: 1)
    with Postgres() as server:
        async with Engine(server.url, flows=[flow], slots=0) as engine:
            server.stop()
            give_up_at.set(0)
            with pytest.raises(StoreError, match="may yet start"):
                await asyncio.to_thread(Caller("local", Role.ADMIN, engine, None).submit, flow)
            give_up_at.set(math.inf)
            server.start()
