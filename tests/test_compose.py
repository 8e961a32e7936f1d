import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx2

from surefoot.model.settings import load_settings
from tests import servers
from tests.apps.research.invented import FACTS, filing, write
from tests.apps.research.test_model import honest
from tests.processes import Cli
from tests.provider import Provider
from tests.server.served import Served

FILE = Path(__file__).resolve().parents[1] / "compose.yaml"
PASSWORDS = {"POSTGRES_PASSWORD": "a1", "REDIS_PASSWORD": "b2", "RABBITMQ_PASSWORD": "c3"}
CHOSEN = PASSWORDS | {"SUREFOOT_FLOWS": "a.py b.py"}


def config(folder, env):
    """Of a copy in `folder`, which keeps a developer's own .env out."""
    plugin = shutil.which("docker") and not subprocess.run(["docker", "compose"], capture_output=True).returncode
    compose = ["docker", "compose"] if plugin else [shutil.which("docker-compose") or servers.missing("Docker Compose")]
    command = [*compose, "-f", shutil.copy(FILE, folder), "config", "--format", "json"]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


def services(folder, env):
    done = config(folder, env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def environment(service):
    return {name: value for name, value in service["environment"].items() if value is not None}


def test_the_stack_gives_workers_settings_that_production_accepts(tmp_path, monkeypatch):
    worker = services(tmp_path, CHOSEN | {"SUREFOOT_MODEL_KEY": "k", "SUREFOOT_SECRET_DATA_KEY": "d"})["worker"]
    for name, value in environment(worker).items():
        monkeypatch.setenv(name, value)
    settings = load_settings()
    assert (settings.profile, settings.db) == ("production", "postgresql://surefoot:a1@postgres/surefoot")
    assert (settings.model_key, os.environ["SUREFOOT_SECRET_DATA_KEY"]) == ("k", "d")
    assert worker["command"][:4] == ["worker", "a.py", "b.py", "--for-server"]


def test_the_stack_has_one_server_on_the_workers_database_published_on_loopback(tmp_path):
    stack = services(tmp_path, CHOSEN)
    server = stack["server"]
    assert server["command"] == ["serve", "a.py", "b.py", "--no-worker", "--host", "0.0.0.0"]
    assert server["environment"] == stack["worker"]["environment"] and server["deploy"]["replicas"] == 1
    assert [(each["host_ip"], each["target"]) for each in server["ports"]] == [("127.0.0.1", 8000)]


def test_the_stack_has_no_default_password(tmp_path):
    assert "choose a password" in config(tmp_path, CHOSEN | {"POSTGRES_PASSWORD": ""}).stderr


def container(root, service, own):
    """A folder stands for a container's disk, and links for its volumes. `own` has this test's addresses."""
    for mount in service["volumes"]:
        (source := root.parent / mount["source"]).mkdir(exist_ok=True)
        (target := root / mount["target"].lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        if not target.exists():
            target.symlink_to(source)
    cli = Cli(root / service["working_dir"].lstrip("/"), own["SUREFOOT_DB"])
    cli.env = environment(service) | own | {"HOME": str(root / "home/surefoot"), "XDG_CONFIG_HOME": ""}
    return cli, [word.replace("0.0.0.0", "127.0.0.1") for word in service["command"]]


def test_after_the_manuals_first_steps_probes_metrics_secrets_and_both_applications_work(
    tmp_path, postgres_url, redis_url
):
    folder = write(tmp_path / "flows/ACME", {"facts": FACTS, "10-K.htm": filing()})
    with closing(sqlite3.connect(shop := tmp_path / "shop.db")) as database:
        database.executescript("CREATE TABLE teas (name TEXT); INSERT INTO teas VALUES ('oolong')")
    own = {"SUREFOOT_DB": postgres_url, "SUREFOOT_REDIS_URL": redis_url, "SUREFOOT_AMQP_URL": ""}
    with Provider() as provider:
        provider.answer = honest
        chosen = PASSWORDS | provider.env() | {"SUREFOOT_SECRET_CRM": "a long secret"}
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in chosen.items()))
        stack, metrics_port = services(tmp_path, {}), str(servers.free_port())
        server, serve = container(tmp_path / "server", stack["server"], own)
        worker, work = container(tmp_path / "worker", stack["worker"], own)
        assert worker.env["SUREFOOT_SECRET_CRM"] == "a long secret"
        with server, worker, Served(server, *serve[1:]) as api:
            worker.worker(*(word.replace("9464", metrics_port) for word in work[1:]))
            *_, probe = stack["server"]["healthcheck"]["test"]
            subprocess.run([sys.executable, "-c", probe.replace("8000", str(api.base_url.port))], check=True)
            assert "surefoot_workers" in httpx2.get(f"http://127.0.0.1:{metrics_port}", trust_env=False).text
            assert [api.get(path).status_code for path in ("/api/health", "/api/me", "/metrics")] == [200, 401, 401]
            token = server("token", "create", "me", "--role", "admin").stdout.strip()
            api.headers["Authorization"] = f"Bearer {token}"
            assert "surefoot_workers 1" in api.get("/metrics").text

            # The server stores the source's URL under a key, and a worker reads it.
            added = api.act("/data/sources", name="shop", url=f"sqlite:///{shop}")
            assert api.until(added, "finished", "error")["error"] is None
            assert api.until(api.act("/research/runs", subject=str(folder)), "finished", "error")["error"] is None
            assert api.read("/research/companies")[0]["writtenBy"] == "model"
            assert server.json("research", "export", "ACME")["files"][0] == "reports/ACME/report.html"
            assert (tmp_path / "reports/ACME/report.html").exists()
