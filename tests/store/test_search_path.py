"""Finding the tables on PostgreSQL, whatever happens to the schemas around them."""

import contextlib
from urllib.parse import quote

import psycopg
import pytest

from surefoot import Engine, Flow, Schema
from tests.servers import PgBouncer

FIRST, SECOND = (
    (lambda db: db.execute("CREATE TABLE kept (n INT)")),
    (lambda db: db.execute("CREATE TABLE later (n INT)")),
)


def keeping(*migrations):
    flow = Flow("keeping", schemas=[Schema("kept", migrations)])
    flow.add("keep", lambda ctx: ctx.transact("row", lambda db: db.execute("INSERT INTO kept VALUES (1)").rowcount))
    return flow


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def searching(url, path):
    return f"{url}?options={quote(f'-csearch_path={path}')}"


def schemas_with_tables(url):
    return sql(url, "SELECT DISTINCT schemaname FROM pg_tables WHERE schemaname !~ '^(pg_|information_)'")


async def runs_seen(url):
    async with Engine(url, slots=0) as engine:
        return await engine.read(lambda db: db.execute("SELECT COUNT(*) FROM sf_runs").fetchone()[0])


@pytest.mark.parametrize("pooled", [False, True])
async def test_tables_stay_where_they_are_when_a_schema_is_made_for_the_user(postgres_url, pooled):
    with PgBouncer(postgres_url) if pooled else contextlib.nullcontext() as pooler:
        url = pooler.url if pooled else postgres_url
        async with Engine(url) as engine:
            await engine.run(keeping(FIRST))
            sql(postgres_url, "CREATE SCHEMA AUTHORIZATION CURRENT_USER")
            await engine.write(lambda db: None, schemas=[Schema("other", [lambda db: db.execute("CREATE TABLE o ()")])])
        async with Engine(url) as engine:
            await engine.run(keeping(FIRST, SECOND))
        assert await runs_seen(url) == 2
    assert schemas_with_tables(postgres_url) == [("public",)]
    assert sql(postgres_url, "SELECT COUNT(*) FROM public.kept") == [(2,)]


async def test_a_second_set_of_tables_hides_no_runs_in_silence(postgres_url, caplog):
    async with Engine(postgres_url) as engine:
        await engine.run(keeping(FIRST))
    sql(postgres_url, "CREATE SCHEMA front")
    alone, both = searching(postgres_url, "front"), searching(postgres_url, "front,public")
    assert (await runs_seen(alone), await runs_seen(both)) == (0, 1)

    async with Engine(alone) as engine:
        await engine.run(keeping(FIRST))
        await engine.purge("keeping", confirm="keeping")
    assert await runs_seen(both) == 0
    assert 'Those in "front" are used, and any runs in "public" are not seen' in caplog.text


async def test_a_schema_may_have_any_name(postgres_url):
    sql(postgres_url, 'CREATE SCHEMA "My,""Jobs%?"')
    url = searching(postgres_url, '"My,""Jobs%?",Public')
    for _ in range(2):
        async with Engine(url) as engine:
            await engine.run(keeping(FIRST))
    assert (await runs_seen(url), schemas_with_tables(postgres_url)) == (2, [('My,"Jobs%?',)])


@pytest.mark.parametrize("command", ["runs", "doctor"])
def test_a_search_path_with_no_schema_is_named_as_the_cause(postgres_cli, command):
    done = postgres_cli(command, env={"SUREFOOT_DB": searching(postgres_cli.db_url, "absent")})
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode and "is absent, and names no schema that exists" in said and "Traceback" not in said
