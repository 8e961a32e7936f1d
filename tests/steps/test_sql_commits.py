"""A worker that dies around a `sql` step's commit never repeats the write by itself."""

import json

import pytest

from tests.processes import Cli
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
@pytest.mark.parametrize("users_url", ["sqlite"], indirect=True)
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
