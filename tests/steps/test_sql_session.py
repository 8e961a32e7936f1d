import asyncio
import socket
import sqlite3
import threading
import tracemalloc

import pytest
import sqlalchemy

from surefoot import PermanentError
from surefoot.steps.sql import drivers as sql_drivers
from surefoot.steps.sql import session as sql_session
from surefoot.steps.sql.address import Address, dialect_of
from surefoot.steps.sql.session import SqlError, SqlRefused, in_transaction

DIGITS = "(" + " UNION ALL ".join(f"SELECT {n} AS n" for n in range(10)) + ")"
ENDLESS = "SELECT sum(d0.n + d11.n) FROM " + ", ".join(f"digits d{index}" for index in range(12))


def text_of(url, size):
    return f"printf('%.{size}c', 'x')" if dialect_of(url) == "sqlite" else f"repeat('x', {size})"


async def run(url, *statements, params=None, timeout=60, **options):
    def work(session):
        return [session.run(each, params) for each in statements][-1]

    return await in_transaction(Address.parse(url), work, timeout=timeout, **options)


async def rows(url, *statements, **options):
    return (await run(url, *statements, **options))["rows"]


@pytest.fixture
async def url(users_url):
    await run(users_url, f"CREATE TABLE digits AS SELECT n FROM {DIGITS} d", "CREATE TABLE notes (id int, body text)")
    return users_url


async def test_values_are_bound_and_stay_values(url):
    params = {"id": 1, "body": "x'); DROP TABLE notes; -- \\' %s :id 你好 🐐"}
    assert (await run(url, "INSERT INTO notes VALUES (:id, :body)", params=params))["changed"] == 1
    query = "SELECT body, '50% :id ?' AS t FROM notes WHERE id=:id AND body LIKE '%DROP%' AND id % 2 = :id"
    assert await run(url, query, params=params) == {
        "sql": query,
        "columns": ["body", "t"],
        "rows": [[params["body"], "50% :id ?"]],
        "truncated": False,
        "changed": 0,
    }
    assert await rows(url, "SELECT '%', :o", params={"o": {"a": [1]}}) == [["%", '{"a": [1]}']]
    assert await rows(url, "SELECT 'a%'") == [["a%"]]


async def test_a_list_fills_an_in(url):
    for condition, ids, count in [
        ("IN :ids", [1, 2, 11], 2),
        ("not in (:ids)", [1], 9),
        ("IN (:ids)", 3, 1),
        ("IN :ids", [], 0),
        ("NOT IN :ids", [], 10),
    ]:
        assert await rows(url, f"SELECT count(*) FROM digits WHERE n {condition}", params={"ids": ids}) == [[count]]


async def test_an_empty_result_has_its_columns(url):
    for statement in ("SELECT id, body FROM notes", "DELETE FROM notes RETURNING id, body"):
        result = await run(url, statement)
        assert (result["columns"], result["rows"]) == (["id", "body"], [])


async def test_a_failure_undoes_the_statements_before_it(url):
    with pytest.raises(SqlRefused, match=r"nowhere.*\nIn: SELECT \* FROM nowhere"):
        await run(url, "DELETE FROM digits", "SELECT * FROM nowhere")
    with pytest.raises(SqlRefused, match="Leave out COMMIT"):
        await run(url, "DELETE FROM digits", "COMMIT")
    assert await rows(url, "SELECT count(*) FROM digits") == [[10]]


async def test_truncation_is_flagged_exactly_when_rows_are_left_out(url):
    billion = "SELECT d0.n FROM " + ", ".join(f"digits d{index}" for index in range(9))
    for sql, most, count, truncated in [
        ("SELECT n FROM digits", 10, 10, False),
        ("SELECT n FROM digits LIMIT 100", 9, 9, True),
        (billion, 6_000, 6_000, True),
        (f"{billion} LIMIT 999999999", 3, 3, True),
    ]:
        result = await run(url, billion, sql, max_rows=most)
        assert (len(result["rows"]), result["truncated"]) == (count, truncated)


async def test_the_row_limit_does_not_cut_a_write(url):
    await run(url, "INSERT INTO notes (id) SELECT n FROM digits", max_rows=2)
    result = await run(url, "INSERT INTO notes (id) SELECT n FROM digits RETURNING id", max_rows=2)
    assert (len(result["rows"]), result["truncated"], result["changed"]) == (2, True, 10)
    many = "SELECT a.n FROM digits a, digits b, digits c, digits d, digits e, digits f LIMIT 999999"
    await run(url, "UPDATE notes SET body = 'kept'", many, "SELECT n FROM digits LIMIT 9", max_rows=2)
    assert await rows(url, "SELECT count(body) FROM notes") == [[20]]
    assert await rows(url, "CREATE TABLE again AS SELECT * FROM notes", "SELECT count(*) FROM again", max_rows=2) == [
        [20]
    ]


async def test_wide_rows_are_truncated_in_bounded_memory(url, monkeypatch):
    monkeypatch.setattr(sql_session, "MAX_RESULT_BYTES", 2**20)
    tracemalloc.start()
    try:
        result = await run(url, f"SELECT {text_of(url, 300_000)} FROM digits a, digits b")
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()
    assert (result["rows"], result["truncated"]) == ([["x" * 300_000]] * 3, True)
    with pytest.raises(SqlRefused, match="One row is over 1 MB"):
        await run(url, f"SELECT {text_of(url, 2_000_000)} FROM digits")


async def test_sqlite_does_not_build_a_huge_value():
    with pytest.raises(SqlRefused, match="over 64 MB"):
        await run("sqlite://", "SELECT zeroblob(900000000)")


@pytest.mark.parametrize("ending", ["timeout", "cancel"])
async def test_a_stopped_statement_ends_on_the_server_and_rolls_back(url, ending):
    started = threading.Event()

    def work(session):
        session.run("DELETE FROM digits WHERE n = 0")
        started.set()
        session.run(ENDLESS)

    task = asyncio.create_task(in_transaction(Address.parse(url), work, timeout=1 if ending == "timeout" else 600))
    if ending == "cancel":
        await asyncio.to_thread(started.wait, 60)
        await asyncio.sleep(0.1)
        task.cancel()
    with pytest.raises(SqlError if ending == "timeout" else asyncio.CancelledError):
        await task
    # This would wait for the lock if the statement were still running.
    assert (await run(url, "DELETE FROM digits WHERE n = 0"))["changed"] == 1


async def test_a_read_only_transaction_changes_nothing(url):
    for write in ("DELETE FROM digits", "DROP TABLE digits", "WITH a AS (SELECT 1) DELETE FROM digits", "SET a = 1"):
        with pytest.raises(SqlRefused, match="read-only"):
            await run(url, write, read_only=True)

    def through_sqlalchemy(session):
        session.connection.exec_driver_sql("DROP TABLE digits")

    with pytest.raises(SqlRefused, match=r"(?i)read.?only"):
        await in_transaction(Address.parse(url), through_sqlalchemy, timeout=60, read_only=True)
    assert await rows(url, "SELECT count(*) FROM digits", read_only=True) == [[10]]


async def test_an_application_can_inspect_the_tables(url):
    def columns(session):
        session.run("SELECT 1")
        tables = sqlalchemy.inspect(session.connection)
        return {name: [each["name"] for each in tables.get_columns(name)] for name in tables.get_table_names()}

    await run(url, "CREATE TABLE third (a int)")
    found = await in_transaction(Address.parse(url), columns, timeout=60, read_only=True, max_rows=1)
    assert found == {"digits": ["n"], "notes": ["id", "body"], "third": ["a"]}


async def test_values_become_json(users_url):
    expected = {
        "sqlite": {"x'00ff'": "AP8=", "9e999": "Infinity", "NULL": None, "CAST(x'61ff' AS text)": "a\ufffd"},
        "postgresql": {
            "19.90": 19.9,
            "12345678901234567.89": "12345678901234567.89",
            "sum(7::bigint)": 7,
            "'NaN'::numeric": "NaN",
            "ARRAY['-inf'::float, 'nan']": ["-Infinity", "NaN"],
            "'\\x00ff'::bytea": "AP8=",
            "date '2024-02-29'": "2024-02-29",
            "date 'infinity'": "infinity",
            "timestamp '2024-02-29 13:00'": "2024-02-29T13:00:00",
            "interval '1 month'": "1 mon",
            """'{"a": [true]}'::jsonb""": {"a": [True]},
            "inet '127.0.0.1'": "127.0.0.1",
        },
        "mysql": {
            "19.90": 19.9,
            "12345678901234567.89": "12345678901234567.89",
            "sum(7)": 7,
            "x'00ff'": "AP8=",
            "timestamp '2024-02-29 13:00:00'": "2024-02-29T13:00:00",
            "time '-30:00:00'": "-30:00:00",
        },
    }[dialect_of(users_url)]
    assert await rows(users_url, f"SELECT {', '.join(expected)}") == [list(expected.values())]


async def test_a_mysql_bit_is_a_number(mysql_url):
    assert await rows(mysql_url, "CREATE TABLE a (b bit)", "INSERT INTO a VALUES (1)", "SELECT b FROM a") == [[1]]


async def test_a_procedures_later_results_are_flagged_as_left_out(mysql_url):
    await run(mysql_url, "CREATE PROCEDURE p(more bool) BEGIN SELECT 1; IF more THEN SELECT 2; END IF; END")
    for more in (False, True):
        result = await run(mysql_url, "CALL p(:more)", "CALL p(:more)", params={"more": more})
        assert (result["rows"], result["truncated"]) == ([[1]], more)


async def test_postgres_takes_arrays_and_says_when_it_needs_a_type(postgres_url):
    assert await rows(postgres_url, "SELECT 2 = ANY(:ids), :n::int", params={"ids": [1, 2], "n": "7"}) == [[True, 7]]
    with pytest.raises(SqlRefused, match=r"CAST\(:name AS text\)"):
        await run(postgres_url, "SELECT :a IS NULL", params={"a": "x"})


async def test_a_value_that_cannot_be_sent_is_permanent(users_url):
    with pytest.raises(SqlRefused, match="surrogate"):
        await run(users_url, "SELECT :a", params={"a": "\ud800"})


async def test_a_wrong_password_is_permanent_and_not_shown(mysql_url):
    with pytest.raises(SqlRefused, match="Access denied") as caught:
        await run(mysql_url.replace("root@", "root:hunter%402@"), "SELECT 1")
    assert "hunter" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:a@hunter2@db/x",
        "mysql://me:a@b/hunter2@db/x",
        "postgresql://me:hunter2/x",
        "postgresql://db:5432/x?user=me@corp&password=hunter2",
        "oracle://me:hunter2@db",
    ],
)
def test_a_malformed_url_is_not_quoted(url):
    with pytest.raises(PermanentError, match="must look like") as caught:
        Address.parse(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("scheme", ["postgres", "mariadb+mysqldb"])
async def test_a_server_that_is_silent_or_down_is_retried(scheme, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as patch:
        patch.setattr(sql_drivers, "CONNECT_SECONDS", 0.3)
        url = f"{scheme}://me:hunter2@127.0.0.1:{silent.getsockname()[1]}/shop"
        with pytest.raises(SqlError, match=r"Could not connect to \w+://127.0.0.1:\d+/shop within 0.3 s"):
            await run(url, "SELECT 1")
    with pytest.raises(SqlError, match="refused"):
        await run(url, "SELECT 1")


async def test_a_locked_sqlite_file_is_retried_and_can_still_be_read():
    other = sqlite3.connect("shop.db", isolation_level=None)
    other.executescript("CREATE TABLE a (b); BEGIN IMMEDIATE")
    with pytest.raises(SqlError, match="locked"):
        await run("sqlite:///shop.db", "INSERT INTO a VALUES (1)", timeout=0.5)
    assert await rows("sqlite:///shop.db", "SELECT count(*) FROM a", writes=False) == [[0]]
    other.close()
