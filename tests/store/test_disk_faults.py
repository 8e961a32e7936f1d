"""With a damaged page or a full disk, everything names the real cause, and no step is blamed."""

import contextlib
import json
import os
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

import httpx2
import psycopg
import pytest

from surefoot import Engine, Flow
from surefoot.monitoring import doctor
from surefoot.server import create_app, middleware
from surefoot.store.connect import open_store
from tests.processes import Cli, step, until
from tests.servers import Postgres

GATED = """
@flow.step(attempts=1)
def big():
    mark("big")
    gate("big")
    return os.urandom(150_000).hex()
"""


@contextlib.contextmanager
def small_disk(folder, megabytes):
    folder.mkdir()
    mounting = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("a small disk takes the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with contextlib.suppress(OSError), (folder / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def overwrite(path, offset, size):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * size)


def damage(path, table):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        ((page,),) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
    overwrite(path, (page - 1) * 4096, 4096)


def failure(cli):
    return " ".join(each["detail"] for each in cli.json("doctor", status=1)["checks"] if each["status"] == "failed")


def refusals(cli, *commands):
    """Started together, since each waits a while for room."""
    messages = []
    for process in [cli.start(*command, "--json") for command in commands]:
        assert process.wait() == 2 and "Traceback" not in process.err.read_text(), process.err.read_text()
        error = json.loads(process.out.read_text())["error"]
        assert error["code"] == "store" and "\n" not in error["message"]
        messages.append(error["message"])
    return messages


def reason(cli, run):
    return cli.json("why", run)["reasons"][0]


def outlasts_a_full_disk(cli, disk):
    run = cli.json("submit", cli.flow(GATED))["id"]
    worker = cli.worker()
    until(lambda: cli.marks("big"))
    fill(disk)
    cli.open("big")
    until(lambda: "store.repeating" in worker.err.read_text())
    assert "space" in worker.err.read_text()
    assert "disk is full" in failure(cli)
    found = reason(cli, run)
    assert found["code"] == "database_unwritable" and "disk is full" in found["remedy"]
    large = json.dumps({"text": os.urandom(50_000).hex()})
    Path("other.yaml").write_text("input: {text: {type: string}}\nsteps: {a: {use: value, with: 1}}")
    commands = [(verb, "other.yaml", "--input", large) for verb in ("submit", "run")]
    assert all("space" in each for each in refusals(cli, *commands, ("signal", run, "go", "--data", large)))
    (disk / "filler").unlink()
    assert (cli.ended(run)["state"], len(cli.marks("big"))) == ("finished", 1)
    assert cli.json("doctor")["ok"] and len(cli.json("runs")) == 1


def test_a_full_disk_is_named_and_waited_out_on_sqlite(tmp_path):
    with small_disk(tmp_path / "disk", 8) as disk, Cli(tmp_path, f"sqlite:///{disk}/test.db") as cli:
        outlasts_a_full_disk(cli, disk)


def test_a_full_tablespace_is_named_and_waited_out_on_postgresql(tmp_path):
    with Postgres() as server, small_disk(server.folder / "disk", 24) as disk:
        os.chown(disk, (server.folder / "data").stat().st_uid, -1)
        with psycopg.connect(server.url, autocommit=True) as admin:
            admin.execute(f"CREATE TABLESPACE small LOCATION '{disk}'")
            admin.execute("CREATE DATABASE jobs TABLESPACE small")
        with Cli(tmp_path, server.url.removesuffix("postgres") + "jobs") as cli:
            outlasts_a_full_disk(cli, disk)


def test_a_file_that_cannot_be_opened_on_its_disk_says_why(tmp_path):
    with small_disk(tmp_path / "disk", 8) as disk, Cli(tmp_path, f"sqlite:///{disk}/test.db") as cli:
        cli.json("runs")
        fill(disk)
        assert all("disk is full" in each for each in [failure(cli), *refusals(cli, ["runs"])])
        (disk / "filler").unlink()
        subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        assert all("read-only" in each for each in [failure(cli), *refusals(cli, ["runs"])])


async def test_a_request_does_not_wait_for_ever_on_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(middleware, "PATIENCE_SECONDS", 0.5)
    flow = Flow("plain")
    flow.add("only", lambda text: 1)
    with small_disk(tmp_path / "disk", 8) as disk:
        async with Engine(f"sqlite:///{disk}/test.db", flows=[flow]) as engine:
            transport = httpx2.ASGITransport(create_app(engine))
            async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
                await client.get("/api/runs")
                fill(disk)
                reply = await client.post("/api/runs", json={"flow": "plain", "input": {"text": "x" * 100_000}})
                (disk / "filler").unlink()
    assert reply.status_code == 503 and "disk is full" in reply.json()["detail"]


@pytest.fixture
def cli(tmp_path, sqlite_url):
    with Cli(tmp_path, sqlite_url) as running:
        yield running


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limiting another process takes Linux")
def test_a_limit_that_only_the_worker_has_is_named(cli):
    run = cli.json("submit", cli.flow(GATED))["id"]
    worker = cli.worker()
    until(lambda: cli.marks("big"))
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    cli.open("big")
    until(lambda: "ulimit" in worker.err.read_text())
    assert f"Process {worker.pid} cannot write" in reason(cli, run)["remedy"]
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert cli.ended(run)["state"] == "finished"


def test_a_damaged_page_is_named_and_costs_no_attempt(cli):
    run = cli.json("submit", cli.flow(GATED))["id"]
    cli.open("big")
    shutil.copy("test.db", "backup.db")
    damage(Path("test.db"), "sf_values")
    worker = cli.worker()
    until(lambda: "heartbeat.failed" in worker.err.read_text() or "commit.failed" in worker.err.read_text())
    worker.kill()
    assert "is damaged" in worker.err.read_text() and "Traceback" not in worker.err.read_text()
    assert all("is damaged" in each for each in refusals(cli, ["worker", "flow.py"], ["run", "flow.py"]))
    assert "restore a backup" in failure(cli)
    assert reason(cli, run)["code"] == "database_damaged"
    assert (step(cli.json("show", run), "big")["status"], len(cli.marks("big"))) == ("RUNNING", 1)
    for each in Path().glob("test.db-[ws][ah][lm]"):
        each.unlink()
    shutil.copy("backup.db", "test.db")
    assert cli.json("run", "flow.py")["state"] == "finished"


def test_a_run_in_the_foreground_stops_at_damage(cli):
    cli.json("submit", cli.flow(GATED), "--key", "earlier")
    cli.open("big")
    damage(Path("test.db"), "sf_values")
    assert "is damaged" in refusals(cli, ["run", "flow.py"])[0]


@pytest.mark.parametrize("fault", ["page", "cut short", "no database"])
def test_a_file_that_cannot_be_read_gives_one_line(cli, fault):
    run, path = cli.json("submit", cli.flow(GATED))["id"], Path("test.db")
    if fault == "page":
        damage(path, "sf_runs")
    else:
        path.write_bytes(path.read_bytes()[:50_000] if fault == "cut short" else b"name,amount\n" * 1000)
    for said in [failure(cli), *refusals(cli, ["runs"], ["why", run], ["terminate", run])]:
        assert "test.db" in said and "damaged" in said and "restore a backup" in said


def test_a_value_that_was_overwritten_inside_is_named_as_damage(cli):
    run, path = cli.json("run", cli.flow("flow.add('long', lambda: 'x' * 1000)"))["id"], Path("test.db")
    overwrite(path, path.read_bytes().index(b"x" * 1000), 100)
    assert "is damaged" in refusals(cli, ["show", run])[0]


@pytest.mark.parametrize("relation", ["sf_journal", "sf_tasks_queued"])
def test_a_damaged_page_is_named_on_postgresql(tmp_path, relation):
    with Postgres() as server, Cli(tmp_path, server.url) as cli:
        run = cli.json("submit", cli.flow(GATED))["id"]
        with psycopg.connect(server.url, autocommit=True) as admin:
            ((file,),) = admin.execute("SELECT pg_relation_filepath(%s)", [relation])
            admin.execute("CHECKPOINT")
        server.stop()
        path = server.folder / "data" / file
        overwrite(path, path.stat().st_size - 8192, 8192)
        server.start()
        assert f'"{relation}"' in failure(cli)
        assert reason(cli, run)["code"] == "database_damaged"


def test_a_step_is_not_blamed_for_damage_on_postgresql(tmp_path):
    with Postgres() as server, Cli(tmp_path, server.url) as cli:
        cli.open("big")
        cli.json("run", cli.flow(GATED))
        with psycopg.connect(server.url, autocommit=True) as admin:
            ((file,),) = admin.execute("SELECT pg_relation_filepath('sf_values_pkey')")
            admin.execute("CHECKPOINT")
        server.stop()
        overwrite(server.folder / "data" / file, 8192, 8192)
        server.start()
        assert "corrupt" in refusals(cli, ["run", "flow.py"])[0]
        assert cli.sql("SELECT status FROM workflow_tasks ORDER BY 1") == [("RUNNING",), ("SUCCEEDED",)]


def test_doctor_says_what_it_had_no_time_to_check(db_url, monkeypatch):
    with contextlib.closing(open_store(db_url)) as store:
        numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)"
        store.write(lambda tx: tx.run(f"{numbers} INSERT INTO sf_values SELECT '', CAST(i AS text), '' FROM n"))
    monkeypatch.setattr(doctor, "_SCAN_SECONDS", 0)
    details = {each.status: each.detail for each in doctor.examine(db_url)}
    assert "not known to be sound" in details["warning"] and "no damage" not in details["ok"]
