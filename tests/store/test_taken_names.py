"""A user's own tables and schemas are never taken for ours, and never give a traceback or a false "ok"."""

import contextlib
import sqlite3
from pathlib import Path

import httpx2
import psycopg
import pytest

from surefoot import Engine, Flow, SurefootError
from surefoot.server import create_app
from surefoot.store.migrations.runner import engine_tables


def outside(url, *statements):
    """As another program would, with no migration."""
    is_sqlite = url.startswith("sqlite")
    with contextlib.closing(
        sqlite3.connect(url.removeprefix("sqlite:///")) if is_sqlite else psycopg.connect(url)
    ) as db:
        cursor = [db.execute(each) for each in statements][-1]
        found = cursor.fetchall() if cursor.description else None
        db.commit()
    return found


def own_table(url, name):
    outside(url, f"CREATE TABLE {name} (name TEXT, version INTEGER)", f"INSERT INTO {name} VALUES ('mine', 7)")


def is_untouched(url, name):
    return outside(url, f"SELECT * FROM {name}") == [("mine", 7)]


def findings(report, status):
    return " ".join(check["detail"] for check in report["checks"] if check["status"] == status)


@pytest.fixture(autouse=True)
def one_step(isolated):
    Path("one.yaml").write_text("steps: {a: {use: value, with: 1}}")


def test_the_tasks_view_gives_way_to_a_users_table(cli):
    own_table(cli.db_url, "workflow_tasks")
    assert cli.json("run", "one.yaml")["output"] == {"a": 1}
    assert "workflow_tasks" in findings(cli.json("doctor"), "warning")
    assert is_untouched(cli.db_url, "workflow_tasks")


@pytest.mark.parametrize("name", ["sf_schemas", "sf_steps_queued"])
def test_a_name_that_the_engine_needs_is_refused_by_name(cli, name):
    own_table(cli.db_url, name)
    error = cli.json("runs", status=2)["error"]
    assert error["code"] == "store" and f'"{name}"' in error["message"] and "Rename" in error["message"]
    assert f'"{name}"' in findings(cli.json("doctor", status=1), "failed")
    assert is_untouched(cli.db_url, name)


def test_a_dropped_table_is_named_by_doctor_and_by_run(cli):
    cli.json("run", "one.yaml")
    outside(cli.db_url, "DROP TABLE sf_flows")
    assert '"sf_flows"' in findings(cli.json("doctor", status=1), "failed")
    assert '"sf_flows"' in cli.json("run", "one.yaml", status=2)["error"]["message"]


async def test_a_table_that_is_dropped_under_an_open_engine_is_named(engine, db_url):
    flow = Flow("one")
    flow.add("a", lambda: 1)
    await engine.run(flow)
    outside(db_url, "DROP TABLE sf_flows")
    with pytest.raises(SurefootError, match=r'lacks .* "sf_flows"'):
        await engine.run(flow)


def test_every_table_of_the_engine_is_looked_for(cli):
    cli.json("run", "one.yaml")
    dialect = cli.db_url.partition(":")[0]
    sqlite, postgres = "SELECT name FROM sqlite_master WHERE type = 'table'", "SELECT tablename FROM pg_tables"
    made = {name for (name,) in outside(cli.db_url, sqlite if dialect == "sqlite" else postgres)}
    assert {name for name in made if name.startswith("sf_")} == {"sf_schemas", *engine_tables(dialect)}


async def test_a_name_that_an_application_needs_stops_only_that_application(cli):
    names = {"data_sources": "/api/data/sources", "knowledge_topics": "/api/knowledge/topics"}
    for name in names:
        own_table(cli.db_url, name)
    failed = findings(cli.json("doctor", status=1), "failed")
    assert '"data_sources"' in cli.json("data", "list", status=2)["error"]["message"]
    assert cli.json("run", "one.yaml")["state"] == "finished"
    async with Engine(cli.db_url) as engine:
        transport = httpx2.ASGITransport(create_app(engine))
        async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            assert [(await client.get(path)).status_code for path in ("/api/ready", "/api/runs")] == [200, 200]
            for name, path in names.items():
                assert name in (await client.get(path)).json()["detail"] and name in failed
                assert is_untouched(cli.db_url, name)


def test_doctor_reads_a_mixed_case_schema_and_fails_a_missing_one(postgres_cli):
    cli, env = postgres_cli, {"SUREFOOT_DB": f"{postgres_cli.db_url}?options=-csearch_path%3D%22MyJobs%22"}
    assert "MyJobs" in findings(cli.json("doctor", status=1, env=env), "failed")
    outside(cli.db_url, 'CREATE SCHEMA "MyJobs"')
    assert cli.json("doctor", env=env)["ok"]
    assert outside(cli.db_url, "SELECT count(*) FROM pg_tables WHERE schemaname = 'MyJobs'") == [(0,)]
    cli.json("run", "one.yaml", env=env)
    assert "up to date" in findings(cli.json("doctor", env=env), "ok")
