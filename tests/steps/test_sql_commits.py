"""A worker that dies around a `sql` step's commit never repeats the write by itself."""

import json
import sqlite3

import pytest

from tests.processes import Cli, until
from tests.steps.test_sql_session import rows, run

DYING = """
import sqlalchemy
from surefoot.steps.sql import sql

commit = sqlalchemy.Connection.commit

def dying(connection):
    mark("commit")
    dies = len(Path("commit.marks").read_text().split()) == 2
    if not dies or {committed}:
        commit(connection)
    if dies:
        os.kill(os.getpid(), signal.SIGKILL)

sqlalchemy.Connection.commit = dying

@flow.step(backoff=0)
async def twice(ctx: Context):
    return [(await sql(ctx, {url!r}, "INSERT INTO paid VALUES (1) RETURNING n"))["rows"] for _ in range(2)]
"""


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("users_url", ["postgres"], indirect=True)
async def test_postgres_is_asked_whether_it_committed(tmp_path, sqlite_url, users_url, committed):
    await run(users_url, "CREATE TABLE paid (n int)")
    with Cli(tmp_path, sqlite_url) as cli:
        file = cli.flow(DYING.format(url=users_url, committed=committed))
        assert cli("run", file).returncode == -9
        finished = cli.json("run", file)
        attempts = cli.json("show", finished["id"], "--step", "twice")
    assert finished["output"] == {"twice": [[[1]], [[1]]]}
    assert await rows(users_url, "SELECT count(*) FROM paid") == [[2]]
    assert "may have been applied" not in str(attempts)
    assert [record["name"] for each in attempts for record in each["records"]] == ["sql call"] * 2


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("users_url", ["sqlite", "mysql"], indirect=True)
async def test_a_commit_in_doubt_fails_until_the_run_is_retried(tmp_path, sqlite_url, users_url, committed):
    await run(users_url, "CREATE TABLE paid (n int)")
    with Cli(tmp_path, sqlite_url) as cli:
        file = cli.flow(DYING.format(url=users_url, committed=committed))
        assert cli("run", file).returncode == -9
        failed = json.loads(cli("run", file, "--json").stdout)
        assert "may have been applied" in str(failed["error"])
        assert await rows(users_url, "SELECT count(*) FROM paid") == [[2 if committed else 1]]
        if not committed:
            assert cli("retry", failed["id"]).returncode == 0
            assert cli.json("run", file)["id"] == failed["id"]
            assert await rows(users_url, "SELECT count(*) FROM paid") == [[2]]


READ_MEANWHILE = """
import sqlite3
from surefoot.steps.sql import sql

@flow.step(backoff=0, attempts=2)
async def pay(ctx: Context):
    mark("pay")
    reader = sqlite3.connect("paid.db")
    if len(Path("pay.marks").read_text().split()) == 1:
        reader.executescript("CREATE TABLE paid (n int); BEGIN; SELECT * FROM paid")
    try:
        await sql(ctx, "sqlite:///paid.db", "INSERT INTO paid VALUES (1)", timeout=2)
        return reader.execute("SELECT count(*) FROM paid").fetchone()[0]
    finally:
        reader.close()
"""


def test_a_commit_that_a_reader_blocked_is_not_in_doubt(tmp_path, sqlite_url):
    with Cli(tmp_path, sqlite_url) as cli:
        assert cli.json("run", cli.flow(READ_MEANWHILE))["output"] == {"pay": 1}
    assert len((tmp_path / "pay.marks").read_text().split()) == 2


# The first commit is made, and then the worker dies.
DIES_ONCE = """
import sqlalchemy
from surefoot.steps.sql import sql

commit = sqlalchemy.Connection.commit

def dying(connection):
    commit(connection)
    if not Path("died.marks").exists():
        mark("died")
        os.kill(os.getpid(), signal.SIGKILL)

sqlalchemy.Connection.commit = dying

async def pay(ctx: Context):
    await sql(ctx, "sqlite:///paid.db", "INSERT INTO paid VALUES (1)")
"""


@pytest.fixture
def paid():
    db = sqlite3.connect("paid.db")
    db.execute("CREATE TABLE paid (n int)")
    yield lambda: db.execute("SELECT count(*) FROM paid").fetchone()[0]
    db.close()


def retried(cli, run, status):
    assert cli("retry", run["id"]).returncode == 0
    return cli.json("run", "flow.py", status=status)


@pytest.mark.parametrize("loop", ["", ", for_each='{{ [1] }}'"])
def test_a_retry_repeats_a_write_only_after_the_doubt_was_reported(tmp_path, sqlite_url, paid, loop):
    with Cli(tmp_path, sqlite_url) as cli:
        file = cli.flow(f"{DIES_ONCE}flow.add('pay', pay, attempts=1{loop})")
        assert cli("run", file).returncode == -9
        crashed = cli.json("run", file, status=1)
        assert "may have been applied" not in str(crashed["error"])
        assert ("may have been applied" in str(retried(cli, crashed, 1)["error"]), paid()) == (True, 1)
        assert (retried(cli, crashed, 0)["id"], paid()) == (crashed["id"], 2)


def test_an_undo_in_doubt_is_made_again_after_a_retry(tmp_path, sqlite_url, paid):
    steps = "flow.add('first', lambda: 1, undo=pay)\nflow.add('fails', lambda first: 1 / 0, attempts=1)"
    with Cli(tmp_path, sqlite_url) as cli:
        assert cli("run", cli.flow(DIES_ONCE + steps)).returncode == -9
        failed = cli.json("run", "flow.py", status=1)
        assert ("may have been applied" in str(failed["error"]["undoFailures"]), paid()) == (True, 1)
        assert ("undoFailures" in retried(cli, failed, 1)["error"], paid()) == (False, 2)


def test_a_commit_that_a_foreign_key_refused_is_not_in_doubt(tmp_path, sqlite_url):
    db = sqlite3.connect("paid.db", isolation_level=None)
    db.execute("CREATE TABLE owed (n int PRIMARY KEY)")
    db.execute("CREATE TABLE paid (n int REFERENCES owed DEFERRABLE INITIALLY DEFERRED)")
    with Cli(tmp_path, sqlite_url) as cli:
        mark = "mark('died')\nflow.add('pay', pay)"
        failed = cli.json("run", cli.flow(DIES_ONCE + mark), status=1)
        assert "FOREIGN KEY" in failed["error"]["message"]
        db.execute("INSERT INTO owed VALUES (1)")
        retried(cli, failed, 0)
    assert db.execute("SELECT count(*) FROM paid").fetchall() == [(1,)]
    db.close()


ENGINE_AWAY = """
import sqlalchemy
from surefoot.steps.sql import commits as sql_commits
from surefoot.steps.sql import session as sql_session
from surefoot.steps.sql import sql

sql_commits._RECORD_SECONDS = 0.2
close, run = sqlalchemy.Connection.close, sql_session.Session.run

def closing(connection):
    close(connection)
    mark("closed")

def running(session, *args, **more):
    mark("began")
    gate("began")
    return run(session, *args, **more)

sqlalchemy.Connection.close, sql_session.Session.run = closing, running

@flow.step(attempts=1)
async def pay(ctx: Context):
    return (await sql(ctx, {url!r}, "UPDATE paid SET n = n + 1"))["changed"]
"""


async def test_nothing_is_committed_or_kept_locked_while_the_engines_database_is_away(tmp_path, sqlite_url, users_url):
    await run(users_url, "CREATE TABLE paid (n int)", "INSERT INTO paid VALUES (1)")
    with Cli(tmp_path, sqlite_url) as cli:
        process = cli.start("run", cli.flow(ENGINE_AWAY.format(url=users_url)), "--json")
        until(lambda: cli.marks("began"))
        blocker = sqlite3.connect("test.db", isolation_level=None, timeout=60)
        blocker.execute("BEGIN IMMEDIATE")
        cli.open("began")
        until(lambda: cli.marks("closed"))
        # This would wait if the step still held its lock.
        assert await rows(users_url, "UPDATE paid SET n = n * 10", "SELECT n FROM paid") == [[10]]
        blocker.close()
        assert process.wait() == 0
        (attempt,) = cli.json("show", json.loads(process.out.read_text())["id"], "--step", "pay")
    assert [record["name"] for record in attempt["records"]] == ["sql call"]
    assert await rows(users_url, "SELECT n FROM paid") == [[11]]


# Both writes are committed but not answered, and both second attempts are under way before either fails.
TWO_IN_DOUBT = """
import asyncio
import sqlalchemy
from surefoot.steps.sql import sql
from surefoot.steps.sql.session import SqlError

commit, both = sqlalchemy.Connection.commit, asyncio.Barrier(2)
is_first_process = not Path("began.marks").exists()

def unanswered(connection):
    commit(connection)
    if is_first_process:
        raise SqlError("the connection was lost")

sqlalchemy.Connection.commit = unanswered

async def pay(ctx, n):
    mark("began")
    if is_first_process:
        await both.wait()
    await sql(ctx, "sqlite:///paid.db", "INSERT INTO paid VALUES (:n)", {"n": n})

async def pay_0(ctx: Context):
    await pay(ctx, 0)

async def pay_1(ctx: Context):
    await pay(ctx, 1)

async def pay_item(ctx: Context, item: int):
    await pay(ctx, item)
"""


@pytest.mark.parametrize(
    "steps",
    [
        "flow.add('pay_0', pay_0, backoff=0)\nflow.add('pay_1', pay_1, backoff=0)",
        "flow.add('pay', pay_item, backoff=0, for_each='{{ [0, 1] }}', concurrency=2)",
    ],
    ids=["steps", "items"],
)
async def test_a_retry_repeats_only_the_write_that_the_runs_error_named(tmp_path, sqlite_url, paid, steps):
    with Cli(tmp_path, sqlite_url) as cli:
        failed = cli.json("run", cli.flow(TWO_IN_DOUBT + steps), status=1)
        named = int(failed["error"]["step"] == "pay_1" or "Item 1" in failed["error"]["message"])
        assert ("may have been applied" in failed["error"]["message"], paid()) == (True, 2)
        assert "may have been applied" in retried(cli, failed, 1)["error"]["message"]
        assert await rows("sqlite:///paid.db", f"SELECT n FROM paid WHERE n <> {named}") == [[1 - named]]


def test_a_failure_that_was_caught_does_not_cost_a_second_retry(tmp_path, sqlite_url, paid):
    steps = "flow.add('fails', lambda: 1 / 0, attempts=1)\nflow.add('pay', pay, backoff=0, catch=['fails'])"
    with Cli(tmp_path, sqlite_url) as cli:
        assert cli("run", cli.flow(DIES_ONCE + steps)).returncode == -9
        failed = cli.json("run", "flow.py", status=1)
        assert ("may have been applied" in failed["error"]["message"], paid()) == (True, 1)
        assert (retried(cli, failed, 0)["id"], paid()) == (failed["id"], 2)


def forked(cli, *arguments):
    fork = cli.json("fork", *arguments)["id"]
    until(lambda: cli.json("show", fork)["state"] == "finished")
    return fork


def test_a_fork_makes_its_own_write_and_reuses_one_that_succeeded(tmp_path, sqlite_url, paid):
    with Cli(tmp_path, sqlite_url) as cli:
        file = cli.flow(f"{DIES_ONCE}flow.add('pay', pay)\nflow.add('last', lambda pay: 1)")
        assert cli("run", file).returncode == -9
        failed = cli.json("run", file, status=1)
        cli.start("worker", file)
        fork = forked(cli, failed["id"])
        assert paid() == 2
        forked(cli, fork, "--from", "last")
        assert paid() == 2
