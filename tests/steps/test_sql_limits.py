"""A `sql` step gives all of its rows, or the cut that it asked for, or fails and changes nothing."""

import json
import sqlite3
from pathlib import Path

import pytest

from surefoot import Engine, Flow, RunFailed
from surefoot.steps.sql import session as sql_session
from tests.processes import Cli, until
from tests.steps.test_sql_session import DIGITS, ENDLESS, rows, run, text_of

SIX_THOUSAND = "SELECT a.n FROM digits a, digits b, digits c, digits d WHERE a.n < 6"
WRITE = "INSERT INTO notes VALUES (1)"


@pytest.fixture
async def url(users_url):
    await run(users_url, f"CREATE TABLE digits AS SELECT n FROM {DIGITS} d", "CREATE TABLE notes (id int)")
    return users_url


@pytest.fixture
async def step(sqlite_url):
    async with Engine(sqlite_url) as engine:

        async def output(url, *statements, **more):
            flow = Flow("query")
            flow.add("only", "sql", args={"url": url, "sql": list(statements), **more})
            submitted = await engine.submit(flow)
            try:
                return (await submitted.result())["only"]
            finally:
                assert len(await submitted.attempts("only")) == 1

        yield output


async def test_rows_past_the_limit_fail_the_step_and_undo_its_writes(url, step):
    for statements in (
        [WRITE, SIX_THOUSAND],
        [WRITE, SIX_THOUSAND, "SELECT 1"],
        [f"INSERT INTO notes {SIX_THOUSAND} RETURNING id"],
    ):
        with pytest.raises(RunFailed, match=r"more than 5,000 rows.*max_rows"):
            await step(url, *statements)
        assert await rows(url, "SELECT count(*) FROM notes") == [[0]]


async def test_a_step_gets_the_cut_that_it_asks_for(url, step):
    for sql, more, count, truncated in [
        (f"{SIX_THOUSAND} LIMIT 5000", {}, 5_000, False),
        (SIX_THOUSAND, {"max_rows": 5_000}, 5_000, True),
        (SIX_THOUSAND, {"max_rows": 10_000}, 6_000, False),
        (SIX_THOUSAND, {"max_rows": 10**20}, 6_000, False),
    ]:
        output = await step(url, sql, **more)
        assert (len(output["rows"]), output["truncated"]) == (count, truncated)


async def test_rows_past_the_size_limit_fail_the_step_whatever_max_rows_says(url, step, monkeypatch):
    monkeypatch.setattr(sql_session, "MAX_RESULT_BYTES", 2**20)
    wide = f"SELECT {text_of(url, 60_000)} FROM digits"
    for more in ({}, {"max_rows": 100}):
        with pytest.raises(RunFailed, match="more than 1 MB"):
            await step(url, WRITE, wide, wide, **more)
    assert await rows(url, "SELECT count(*) FROM notes") == [[0]]


async def test_a_procedures_second_result_fails_the_step(mysql_url, step):
    await run(mysql_url, "CREATE TABLE notes (id int)", f"CREATE PROCEDURE p() BEGIN {WRITE}; SELECT 1; SELECT 2; END")
    with pytest.raises(RunFailed, match="more than one result"):
        await step(mysql_url, "CALL p()", max_rows=10)
    assert await rows(mysql_url, "SELECT count(*) FROM notes") == [[0]]


@pytest.mark.parametrize("value", ["zeroblob(60000000 + n)", "CAST(zeroblob(60000000 + n) AS text)"])
def test_a_sqlite_row_of_many_large_columns_is_refused_in_little_memory(tmp_path, sqlite_url, value):
    program = f"""
import resource, sys
from surefoot import Flow
from surefoot import RunFailed
flow = Flow("wide")
flow.add("only", "sql", args={{"url": "sqlite://", "sql": "SELECT {", ".join([value] * 20)} FROM (SELECT 1 AS n)"}})
try:
    flow.run()
except RunFailed as error:
    peaks = [resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    print(max(peaks) // (2**20 if sys.platform == "darwin" else 2**10), error)
"""
    # The process in between keeps this process's own peak out of the figure.
    Path("wide.py").write_text(program)
    launch = "import subprocess, sys; subprocess.run([sys.executable, 'wide.py'])"
    megabytes, message = Cli(tmp_path, sqlite_url).python("-c", launch).stdout.split(" ", 1)
    assert int(megabytes) < 500 and "substr()" in message


async def test_a_part_of_a_large_sqlite_value_can_be_read():
    made = ["CREATE TABLE a (b)", "INSERT INTO a VALUES (CAST(zeroblob(60000000) AS text) || 'x')"]
    query = "SELECT hex(substr(CAST(b AS blob), -1)), 'goat' REGEXP '^g', floor(2.5) FROM a"
    assert await rows("sqlite:///large.db", *made, query, create=True) == [["78", 1, 2]]


def test_a_killed_worker_leaves_no_lock_on_a_sqlite_file(tmp_path, sqlite_url):
    shop = sqlite3.connect("shop.db", isolation_level=None, timeout=30)
    shop.execute(f"CREATE TABLE digits AS {DIGITS[1:-1]}")
    arguments = {"url": "sqlite:///shop.db", "sql": ["DELETE FROM digits WHERE n = 0", ENDLESS], "timeout": 600}
    Path("flow.yaml").write_text(json.dumps({"steps": {"only": {"use": "sql", "with": arguments}}}))
    with Cli(tmp_path, sqlite_url) as cli:
        cli.start("run", "flow.yaml")
        until(Path("shop.db-journal").exists)
    assert shop.execute("DELETE FROM digits").rowcount == 10
    shop.close()
