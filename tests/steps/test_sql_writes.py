"""Whatever way a `sql` step writes, the write is made once or the step fails as in doubt. A read is never in doubt."""

import json
from urllib.parse import urlsplit

import pytest
import sqlalchemy

from surefoot import Engine, Flow, RunFailed
from surefoot.steps.sql import session as sql_session
from surefoot.steps.sql.session import SqlError
from surefoot.store.queries import checkpoints
from tests.processes import Cli, until
from tests.steps.test_sql_session import rows, run

IN_DOUBT = "may have been applied"
PAY = "INSERT INTO paid VALUES (1)"
ENSURE = "CREATE TABLE IF NOT EXISTS paid (n int)"
# The first attempt hangs here, and later ones pass. A sequence is not rolled back.
HELD = "SELECT SLEEP(600 * (NEXTVAL(tries) = 1))"
MYSQL_PAY = f"CREATE FUNCTION pay() RETURNS int BEGIN {PAY}; RETURN 1; END"
POSTGRES_PAY = f"CREATE FUNCTION pay() RETURNS int LANGUAGE sql AS '{PAY} RETURNING n'"


@pytest.fixture
async def step(sqlite_url):
    async with Engine(sqlite_url) as engine:

        async def output(url, *statements, **more):
            flow = Flow("query")
            flow.add("only", "sql", args={"url": url, "sql": list(statements), **more}, backoff=0)
            return (await (await engine.submit(flow)).result())["only"]

        yield output


@pytest.fixture
def lose_commit_reply(monkeypatch):
    """Call it, and the next commit is made but seems to fail."""
    commit = sqlalchemy.Connection.commit

    def unanswered(connection):
        monkeypatch.setattr(sqlalchemy.Connection, "commit", commit)
        commit(connection)
        raise SqlError("the connection was lost")

    return lambda: monkeypatch.setattr(sqlalchemy.Connection, "commit", unanswered)


@pytest.fixture
def records(monkeypatch):
    """The commit records that were stored."""
    stored, replace = [], checkpoints.replace

    def noting(tx, step_id, name, *rest):
        stored.extend([name] if name.startswith('["sql"') else [])
        replace(tx, step_id, name, *rest)

    monkeypatch.setattr(checkpoints, "replace", noting)
    return stored


@pytest.fixture
def clerk_url(mariadb, mysql_url):
    """A login with few rights, which the catalogue shows less."""
    name = urlsplit(mysql_url).path[1:]
    with mariadb.admin() as admin:
        admin.query(f"CREATE USER {name}@localhost")
        admin.query(f"GRANT SELECT, INSERT, UPDATE, CREATE, EXECUTE ON {name}.* TO {name}@localhost")
    return mysql_url.replace("root@", f"{name}@")


async def paid(url):
    return (await rows(url, "SELECT count(*) FROM paid"))[0][0]


@pytest.mark.parametrize(
    "statements",
    [["SELECT pay()"], ["SELECT * FROM prices FOR UPDATE", "SELECT pay()"], [f"EXPLAIN ANALYZE {PAY}"]],
)
async def test_a_postgres_query_that_writes_is_not_repeated(postgres_url, step, lose_commit_reply, statements):
    await run(postgres_url, ENSURE, POSTGRES_PAY, "CREATE TABLE prices AS SELECT 1 AS n")
    lose_commit_reply()
    assert (await step(postgres_url, *statements))["rows"]
    assert await paid(postgres_url) == 1


async def test_a_write_to_a_foreign_table_is_in_doubt(postgres_url, step, lose_commit_reply):
    at = urlsplit(postgres_url)
    await run(
        postgres_url,
        "CREATE EXTENSION postgres_fdw",
        "CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw"
        f" OPTIONS (host '{at.hostname}', port '{at.port}', dbname '{at.path[1:]}')",
        f"CREATE USER MAPPING FOR CURRENT_USER SERVER far OPTIONS (user '{at.username}', password '{at.password}')",
        "CREATE TABLE kept (n int)",
        "CREATE FOREIGN TABLE paid (n int) SERVER far OPTIONS (table_name 'kept')",
        POSTGRES_PAY,
    )
    lose_commit_reply()
    with pytest.raises(RunFailed, match=IN_DOUBT):
        await step(postgres_url, "SELECT pay()")
    assert await paid(postgres_url) == 1


async def test_a_reply_at_the_size_limit_is_still_recovered(postgres_url, step, lose_commit_reply, monkeypatch):
    monkeypatch.setattr(sql_session, "MAX_RESULT_BYTES", 1_000)
    await run(postgres_url, ENSURE)
    lose_commit_reply()
    assert (await step(postgres_url, f"{PAY} RETURNING repeat('x', 990)"))["rows"] == [["x" * 990]]
    assert await paid(postgres_url) == 1


@pytest.mark.parametrize(
    "query", ["SELECT pay()", "SELECT * FROM paying", "SELECT careful()", "SET @a = pay(); SELECT @a"]
)
async def test_a_mysql_query_that_writes_is_in_doubt(mysql_url, clerk_url, step, lose_commit_reply, query):
    careful = f"BEGIN DECLARE CONTINUE HANDLER FOR SQLEXCEPTION BEGIN END; {PAY}; RETURN 1; END"
    views = ["CREATE VIEW paying AS SELECT pay() AS n", f"CREATE FUNCTION careful() RETURNS int {careful}"]
    await run(mysql_url, ENSURE, MYSQL_PAY, *views)
    lose_commit_reply()
    with pytest.raises(RunFailed, match=IN_DOUBT):
        await step(clerk_url, query)
    assert await paid(mysql_url) == 1
    assert (await step(clerk_url, query))["rows"] == [[1]]
    assert await paid(mysql_url) == 2


@pytest.mark.parametrize("users_url", ["postgres", "mysql"], indirect=True)
async def test_a_read_leaves_no_record(users_url, step, records):
    is_mysql = users_url.startswith("mysql")
    total = "RETURN (SELECT sum(n) FROM paid)" if is_mysql else "LANGUAGE sql AS 'SELECT sum(n)::int FROM paid'"
    made = [f"CREATE FUNCTION total() RETURNS int {total}", "CREATE VIEW seen AS SELECT * FROM paid"]
    await run(users_url, ENSURE + " ENGINE=MyISAM" * is_mysql, PAY, *made)
    for statements in (
        ["SELECT n FROM seen"],
        ["SELECT total()"],
        ["SELECT n FROM paid FOR UPDATE"],
        ["WITH a AS (SELECT 1) SELECT n FROM paid FOR UPDATE"],
        ["SET @a = 1" if is_mysql else "SET LOCAL work_mem = '8MB'", "SELECT total() FROM seen"],
    ):
        assert ((await step(users_url, *statements))["rows"], records) == ([[1]], [])
    await step(users_url, PAY)
    assert len(records) == 1


@pytest.mark.parametrize(
    ("made", "statements", "cause"),
    [
        ([ENSURE], [PAY, "CREATE TABLE IF NOT EXISTS other (n int)"], "CREATE can commit"),
        ([ENSURE, MYSQL_PAY], ["CREATE TABLE IF NOT EXISTS a AS SELECT pay() AS n"], "CREATE can commit"),
        ([ENSURE], [PAY, "SET autocommit = 1"], "SET can commit"),
        ([ENSURE, f"CREATE PROCEDURE p() BEGIN {PAY}; COMMIT; END"], ["CALL p()"], "CALL can commit"),
        ([], [f"{ENSURE} ENGINE=MyISAM", PAY], "paid is a table without transactions"),
        ([f"{ENSURE} ENGINE=Aria"], ["INSERT INTO `paid` VALUES (1)"], "paid is a table without transactions"),
        ([f"{ENSURE} ENGINE=MyISAM", MYSQL_PAY], ["SELECT PAY()"], "pay is a stored function"),
        ([f"{ENSURE} ENGINE=MyISAM", MYSQL_PAY], ["SET tx_read_only = 0", "SELECT pay()"], "pay is a stored function"),
        ([f"{ENSURE} ENGINE=MyISAM", "CREATE VIEW 1v AS SELECT * FROM paid"], ["INSERT 1v SET n = 1"], "1v is a view"),
        (
            [
                f"{ENSURE} ENGINE=MyISAM",
                "CREATE TABLE Orders (n int)",
                f"CREATE TRIGGER t AFTER INSERT ON Orders FOR EACH ROW {PAY}",
            ],
            ["INSERT INTO Orders VALUES (1)"],
            "Orders has a trigger",
        ),
    ],
)
async def test_what_mysql_does_not_roll_back_is_in_doubt(mysql_url, clerk_url, step, made, statements, cause):
    await run(mysql_url, "CREATE SEQUENCE tries", *made)
    with pytest.raises(RunFailed, match=f"{cause}.*{IN_DOUBT}"):
        await step(clerk_url, *statements, HELD, timeout=2)
    assert await paid(mysql_url) == 1


async def test_a_table_in_another_mysql_database_is_looked_up(mariadb, mysql_url, step):
    await run(mysql_url, "CREATE SEQUENCE tries")
    other = mariadb.new_database()
    await run(other, f"{ENSURE} ENGINE=MyISAM")
    with pytest.raises(RunFailed, match=IN_DOUBT):
        await step(mysql_url, f"INSERT INTO {urlsplit(other).path[1:]}.paid VALUES (1)", HELD, timeout=2)
    assert await paid(other) == 1


@pytest.mark.parametrize(
    ("option", "statements"),
    [
        ("", [ENSURE, "CREATE INDEX IF NOT EXISTS i ON paid (n)", PAY, HELD]),
        ("?autocommit=true", [ENSURE, PAY, HELD]),
        ("", [ENSURE, "CREATE TEMPORARY TABLE t (n int)", PAY, 'SELECT "🐐"', HELD, "DROP TABLE unrelated"]),
    ],
)
async def test_what_mysql_has_rolled_back_is_tried_again(mysql_url, step, option, statements):
    await run(mysql_url, "CREATE SEQUENCE tries", "CREATE TABLE unrelated (n int) ENGINE=MyISAM")
    await step(mysql_url + option, *statements, timeout=2)
    assert await paid(mysql_url) == 1


async def test_row_count_still_describes_the_statement_before(mysql_url, step):
    assert (await step(mysql_url, ENSURE, f"{PAY}, (2)", "SELECT ROW_COUNT()"))["rows"] == [[2]]


@pytest.mark.parametrize(("between", "is_in_doubt"), [([], False), (["CREATE TABLE IF NOT EXISTS b (n int)"], True)])
async def test_a_worker_killed_between_mysql_statements(tmp_path, sqlite_url, mariadb, mysql_url, between, is_in_doubt):
    await run(mysql_url, "CREATE SEQUENCE tries")
    arguments = {"url": mysql_url, "sql": [ENSURE, PAY, *between, HELD], "timeout": 600}
    (tmp_path / "flow.yaml").write_text(json.dumps({"steps": {"only": {"use": "sql", "with": arguments}}}))
    with Cli(tmp_path, sqlite_url) as cli, mariadb.admin() as admin, admin.cursor() as cursor:
        process = cli.start("run", "flow.yaml")
        sleeping = "SELECT id FROM information_schema.processlist WHERE state = 'User sleep' AND db = %s"
        until(lambda: cursor.execute(sleeping, [urlsplit(mysql_url).path[1:]]))
        process.kill()
        process.wait()
        # The server would notice only after some seconds that its client has gone.
        cursor.execute("KILL %s", cursor.fetchone())
        finished = cli.json("run", "flow.yaml", status=int(is_in_doubt))
    assert (IN_DOUBT in str(finished["error"]), await paid(mysql_url)) == (is_in_doubt, 1)
