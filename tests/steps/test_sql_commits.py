"""A worker that dies around a `sql` step's commit never repeats the write unnoticed."""

import pytest

from surefoot.steps.sql_address import dialect_of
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
@pytest.mark.parametrize("users_url", ["sqlite", "postgres"], indirect=True)
async def test_a_write_is_not_repeated_unless_the_run_says_so(tmp_path, sqlite_url, users_url, committed):
    await run(users_url, "CREATE TABLE paid (n int)")
    with Cli(tmp_path, sqlite_url) as cli:
        file = cli.flow(DYING.format(url=users_url, committed=committed))
        assert cli("run", file).returncode == -9
        finished = cli.json("run", file)
        attempts = cli.json("show", finished["id"], "--step", "twice")
    can_tell = dialect_of(users_url) == "postgresql"
    assert finished["output"] == {"twice": [[[1]], [[1]]]}
    assert await rows(users_url, "SELECT count(*) FROM paid") == [[3 if committed and not can_tell else 2]]
    assert ("may have been applied" in str(attempts)) != can_tell
    assert [record["name"] for each in attempts for record in each["records"]] == ["sql call"] * 2
