"""A client has no worker and no flow code. The workers here are real processes."""

import os
import re
import threading
from pathlib import Path

import psycopg
import pytest
import sqlalchemy
from psycopg.rows import dict_row
from sqlalchemy.orm import Session

from surefoot import Client, Conflict, InputError, NotFound, RunFailed, SurefootError
from tests.processes import until
from tests.server.served import Served

GREET = """
@flow.step
def greet(ctx: Context, name: str, times: int = 1):
    return " ".join([name] * times) + ctx.wait_for("end")["with"]
"""
ECHO = """
@flow.step
def echo(text: str):
    return text
"""
ORDERS = """
import uuid
from pydantic import BaseModel, Field, field_validator

class Order(BaseModel):
    item: str
    count: int = Field(1, ge=1)
    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    token: str = os.environ.get("PARTNER_TOKEN", "")

    @field_validator("item")
    @classmethod
    def known(cls, item):
        if item == "gold":
            raise ValueError("we do not sell it")
        return item.upper() + "!"

flow = Flow("orders", input=Order)
flow.add("pack", lambda item, count, id: [item, count, id])
flow.add("bill", lambda id: id)
"""
NOTE = """
name: note
input: {to: {type: string, default: WHO}}
steps:
  say: {use: value, with: "{{ input.to }}"}
"""
# With this, only a notification can tell a worker of a run.
NO_SWEEPS = {"SUREFOOT_SWEEP_SECONDS": "3600"}


def stop(worker):
    worker.terminate()
    worker.wait()


def test_it_submits_lists_signals_and_waits(cli):
    cli.worker(cli.flow(GREET))
    with Client(cli.db_url) as jobs:
        first = jobs.submit("test", {"name": "Ada", "times": 2}, key="a", priority=3, budget_usd=1)
        second = jobs.submit("test", {"name": "Bo"})
        assert jobs.submit("test", {"name": "Ada", "times": 2}, key="a").id == first.id
        with pytest.raises(Conflict, match="other input"):
            jobs.submit("test", {"name": "Eve"}, key="a")
        with pytest.raises(TimeoutError):
            first.result(timeout=0.05)
        first.signal("end", {"with": "!"})
        assert first.result() == jobs.get(first.id).result(timeout=0) == {"greet": "Ada Ada!"}
        assert (first.describe()["priority"], first.describe()["budget"]["usd"]) == (3, 1)
        assert [each["id"] for each in jobs.runs(flow="test")] == [second.id, first.id]
        assert [each["id"] for each in jobs.runs(before=second.id)] == [first.id]
        assert [each["id"] for each in jobs.runs(state="finished")] == [first.id]
        second.terminate()
        with pytest.raises(RunFailed):
            second.result()
        assert "(Python)" in next(each for each in second.stream() if each["kind"] == "terminating")["data"]["by"]
        with pytest.raises(NotFound):
            jobs.get("0" * 26).result()
    with pytest.raises(SurefootError, match="closed"):
        first.describe()


def test_it_answers_approvals(cli):
    cli.worker(cli.flow("flow.add('pay', lambda ctx: [(d.approved, d.by) for d in map(ctx.confirm, [1, 2])])"))
    with Client(cli.db_url) as jobs:
        run = jobs.submit("test")
        jobs.approve(first := until(jobs.approvals)[0]["id"], by="ada")
        jobs.reject(until(lambda: jobs.approvals(run=run.id))[0]["id"], by="bo")
        assert run.result() == {"pay": [[True, "ada"], [False, "bo"]]}
        with pytest.raises(Conflict):
            jobs.reject(first)


def test_the_manuals_example_runs(cli):
    flow, program = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/client.md").read_text(), re.S
    )[:2]
    (cli.folder / "support.py").write_text(flow)
    cli.worker("support.py")
    assert cli.python("-c", program).stdout == "Looking up order 7.{'answer': 'It ships today.'}\n"


def test_bad_input_and_unknown_names_store_nothing(cli):
    stop(cli.worker(cli.flow(GREET)))
    with Client(cli.db_url) as jobs:
        with pytest.raises(NotFound, match='Did you mean "test"'):
            jobs.submit("tset")
        for input, fault in [
            ({}, "'name' is a required"),
            ({"name": 1}, "name: it is not"),
            ({"name": "", "time": 2}, "times"),
        ]:
            with pytest.raises(InputError, match=fault):
                jobs.submit("test", input)
        assert jobs.runs() == []
        cli.json("purge", "test", "--confirm", "test")
        with pytest.raises(NotFound, match="Start a worker"):
            jobs.submit("test", {"name": "Ada"})


def test_an_id_or_a_filter_that_the_database_would_refuse_is_a_clear_error(cli):
    with Client(cli.db_url) as jobs:
        with pytest.raises(NotFound):
            jobs.get("a\0").result(30)
        for call in (
            lambda: jobs.get(None),
            lambda: jobs.runs(search="a\0"),
            lambda: jobs.approvals(limit=2**70),
            lambda: jobs.get("A").events(after="3"),
        ):
            with pytest.raises(InputError):
                call()


def test_the_workers_validators_and_defaults_apply_once_before_any_step(cli):
    stop(cli.worker(cli.flow(ORDERS), env={"PARTNER_TOKEN": "hunter2", "SUREFOOT_LEASE_SECONDS": "1"}))
    assert "hunter2" not in str(cli.sql("SELECT * FROM sf_published"))
    with Client(cli.db_url) as jobs:
        with pytest.raises(InputError, match="count"):
            jobs.submit("orders", {"item": "tea", "count": 0})
        run, bad, gone = (jobs.submit("orders", {"item": item}) for item in ("tea", "gold", "jam"))
        until(lambda: run.why()["reasons"][0]["code"] == "no_worker")
        # None of these may let a step start on input that is unchecked.
        run.pause()
        run.resume()
        with pytest.raises(Conflict, match="accepted"):
            run.fork()
        gone.terminate()
        gone.delete()
        cli.worker(env=NO_SWEEPS)
        output = run.result()
        assert output["pack"] == ["TEA!", 1, output["bill"]] and run.describe()["input"]["id"] == output["bill"]
        for _ in range(2):
            with pytest.raises(RunFailed, match="we do not sell it"):
                bad.result()
            assert bad.attempts("pack") == []
            bad.retry()
        assert run.fork("pack").result() == output
    until(lambda: not cli.sql("SELECT * FROM sf_intake"))


def test_secrets_are_masked_in_the_input(cli, monkeypatch):
    monkeypatch.setenv("SUREFOOT_SECRET_TOKEN", "correct-horse-battery")
    cli.worker(cli.flow(ECHO))
    with Client(cli.db_url) as jobs:
        run = jobs.submit("test", {"text": "correct-horse-battery"})
        assert run.result() == {"echo": "correct-horse-battery"}
    assert "horse" not in str(cli.sql("SELECT input FROM sf_runs"))


def test_it_follows_deploys_and_pins_the_children(cli):
    source = """
    child = Flow("child")
    child.add("{0}", lambda: 1)
    flow.add("{0}", child)
    """
    old = cli.worker(cli.flow(source.format("old"), "old.py") + ":flow")
    with Client(cli.db_url) as jobs:
        assert jobs.submit("test").result() == {"old": {"old": 1}}
        stop(old)
        cli.worker(cli.flow(source.format("new")) + ":flow", env={"SUREFOOT_LEASE_SECONDS": "3"})
        until(lambda: '"declared":["' in str(cli.sql("SELECT serves FROM sf_workers")))
        stop(cli.worker("old.py:flow"))  # An old worker restarts during the deploy, and is then retired.
        assert jobs.submit("test").result() == {"new": {"new": 1}}
    assert all('"child"' in pins for (pins,) in cli.sql("SELECT pins FROM sf_runs WHERE parent_id IS NULL"))


def test_a_saved_flow_stands_in_for_its_file(cli, tmp_path):
    (tmp_path / "note.yaml").write_text(NOTE.replace("WHO", "file"))
    api = Served(cli, "note.yaml")
    with Client(cli.db_url) as jobs:
        assert jobs.submit("note").result() == {"say": "file"}
        api.act("/flows", source=NOTE.replace("WHO", "saved"))
        assert jobs.submit("note").result() == {"say": "saved"}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_use_its_parents_client(postgres_cli):
    postgres_cli.worker(postgres_cli.flow(ECHO))
    code = """if True:
        import os, surefoot
        jobs = surefoot.Client()
        jobs.runs()
        if not (child := os.fork()):
            print(jobs.submit("test", {"text": "child"}).result(30), flush=True)
            jobs.close()
            os._exit(0)
        os.waitpid(child, 0)
        print(jobs.submit("test", {"text": "parent"}).result(30))
    """
    assert postgres_cli.python("-c", code).stdout.split("\n")[:2] == ["{'echo': 'child'}", "{'echo': 'parent'}"]


def alchemy(url):
    return sqlalchemy.create_engine(
        url.replace("postgresql://", "postgresql+psycopg://"), poolclass=sqlalchemy.NullPool
    )


def execute(connection, sql):
    return connection.execute(sql if isinstance(connection, psycopg.Connection) else sqlalchemy.text(sql))


@pytest.mark.parametrize(
    "connect",
    [
        lambda url: psycopg.connect(url, row_factory=dict_row),
        lambda url: alchemy(url).connect(),
        lambda url: Session(alchemy(url).connect()),
    ],
    ids=["psycopg", "connection", "session"],
)
def test_the_run_commits_or_rolls_back_with_the_callers_write(postgres_cli, connect):
    cli, text = postgres_cli, "100% :sure? It's a \\ ü" * 40
    cli.worker(cli.flow(ECHO), env=NO_SWEEPS)
    cli.write("CREATE SCHEMA shop")
    cli.write("CREATE TABLE shop.orders (id INTEGER)")
    with Client(cli.db_url) as jobs, connect(cli.db_url) as mine:
        execute(mine, "SET search_path = shop")
        mine.commit()
        lost = jobs.submit("test", {"text": "lost"}, key="k", connection=mine)
        execute(mine, "INSERT INTO orders VALUES (1)")
        mine.rollback()
        execute(mine, "INSERT INTO orders VALUES (2)")
        kept = jobs.submit("test", {"text": text}, key="k", connection=mine)
        assert jobs.submit("test", {"text": text}, key="k", connection=mine).id == kept.id
        with pytest.raises(Conflict):
            jobs.submit("test", {"text": "other"}, key="k", connection=mine)
        execute(mine, "INSERT INTO orders VALUES (3)")
        assert jobs.runs() == [] and cli.sql("SELECT * FROM shop.orders") == []
        mine.commit()
        assert kept.result(60) == {"echo": text}
        alone = jobs.submit("test", {"text": "alone"}, connection=mine)
        mine.commit()
        assert alone.result(60) == {"echo": "alone"}
        assert len(execute(mine, "SELECT * FROM orders").fetchall()) == 2
        with pytest.raises(NotFound):
            lost.describe()


def test_two_transactions_that_submit_one_key_get_one_run(postgres_cli):
    cli, found = postgres_cli, []
    cli.worker(cli.flow(ECHO))
    with Client(cli.db_url) as jobs, psycopg.connect(cli.db_url) as one, psycopg.connect(cli.db_url) as other:
        first = jobs.submit("test", {"text": ""}, key="k", connection=one)
        thread = threading.Thread(
            target=lambda: found.append(jobs.submit("test", {"text": ""}, key="k", connection=other))
        )
        thread.start()
        until(lambda: cli.sql(f"SELECT 1 FROM pg_locks WHERE NOT granted AND pid = {other.info.backend_pid}"))
        one.commit()
        thread.join()
        assert [each.id for each in found] == [first.id]


def test_a_connection_that_cannot_share_the_commit_is_refused(postgres_cli, sqlite_url):
    cli = postgres_cli
    stop(cli.worker(cli.flow(ECHO)))
    with (
        Client(cli.db_url) as jobs,
        Client(sqlite_url) as local,
        psycopg.connect(cli.db_url, dbname="postgres") as elsewhere,
        psycopg.connect(cli.db_url, autocommit=True) as automatic,
        sqlalchemy.create_engine("sqlite://").connect() as lite,
    ):
        for client, connection, reason in [
            (jobs, elsewhere, "not to Surefoot's database"),
            (jobs, automatic, "autocommit"),
            (jobs, lite, "must be"),
            (jobs, os.devnull, "must be"),
            (local, automatic, "on SQLite"),
        ]:
            with pytest.raises(InputError, match=reason):
                client.submit("test", {"text": ""}, connection=connection)
        assert elsewhere.execute("SELECT 1").fetchone() == (1,) and jobs.runs() == []
        with automatic.transaction():
            jobs.submit("test", {"text": ""}, connection=automatic)
        assert len(jobs.runs()) == 1
