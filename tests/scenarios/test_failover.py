"""A primary that hangs or steps down, and a real standby that takes its place."""

import contextlib
import re
import threading
from urllib.parse import urlsplit

import psycopg
import pytest

from surefoot import Engine, Flow, Schema
from surefoot.store.base import give_up_at
from surefoot.store.connect import open_store
from tests.processes import Cli, until
from tests.proxy import CommitCutter
from tests.server.served import Served
from tests.servers import POSTGRES, PgBouncer, Postgres

BOOKED = """
flow.add("first", lambda ctx: [book(ctx), mark("in"), gate("go")], attempts=1)
flow.add("second", book, after=["first"], attempts=1)
"""


@pytest.fixture
def pair():
    with Postgres() as primary, Postgres(standby_of=primary) as standby:
        yield primary, standby, f"postgresql://postgres@127.0.0.1:{primary.port},127.0.0.1:{standby.port}/postgres"


def catch_up(primary, standby):
    ((position,),) = primary.sql("SELECT pg_current_wal_lsn()")
    until(lambda: standby.sql(f"SELECT pg_last_wal_replay_lsn() >= '{position}'") == [(True,)])


@contextlib.contextmanager
def read_only(server):
    server.sql("ALTER SYSTEM SET default_transaction_read_only = on")
    server.sql("SELECT pg_reload_conf()")
    yield


@pytest.mark.parametrize(
    ("fault", "logged"),
    [(Postgres.hung, "does not answer"), (read_only, "has become read-only")],
    ids=["hung", "read-only"],
)
def test_a_server_moves_to_the_promoted_standby_and_is_not_ready_meanwhile(tmp_path, pair, fault, logged):
    primary, standby, both = pair
    with Cli(tmp_path, both) as cli:
        # With no sweeps, only a notification can start the second run.
        cli.env |= {"SUREFOOT_LEASE_SECONDS": "3", "SUREFOOT_SWEEP_SECONDS": "3000"}
        with Served(cli, cli.flow(BOOKED)) as api:
            cli.json("submit", "flow.py")
            until(lambda: cli.marks("in"))
            catch_up(primary, standby)
            with fault(primary):
                until(lambda: api.get("/api/ready").status_code == 503)
                cli.open("go")
                standby.promote()
                until(lambda: api.get("/api/ready").status_code == 200)
                until(lambda: standby.sql("SELECT 1 FROM pg_stat_activity WHERE query = 'LISTEN surefoot'"))
                cli.json("submit", "flow.py", env={"SUREFOOT_DB": standby.url})
                until(lambda: standby.sql("SELECT state FROM sf_runs") == [("finished",)] * 2)
            assert standby.sql("SELECT COUNT(*), COUNT(DISTINCT (run, step)) FROM ledger") == [(4, 4)]
            said = api.process.err.read_text()
    assert f":{primary.port} {logged}" in said and f"now connected to the database at 127.0.0.1:{standby.port}" in said


def test_a_commit_that_reached_the_standby_unanswered_is_not_repeated_there(pair):
    primary, standby, both = pair
    with contextlib.closing(open_store(both, 3)) as store:
        store.write(lambda tx: tx.run("CREATE TABLE t (n INT)"))
        # Commits now reach the standby, and then wait for one that does not exist.
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
        primary.sql("SELECT pg_reload_conf()")
        until(lambda: primary.sql("SHOW synchronous_standby_names") == [("absent",)])
        writer = threading.Thread(target=store.write, args=[lambda tx: tx.run("INSERT INTO t VALUES (1)")], daemon=True)
        writer.start()
        until(lambda: primary.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
        catch_up(primary, standby)
        with primary.hung():
            standby.promote()
            until(lambda: not writer.is_alive())
    assert standby.sql("SELECT n FROM t") == [(1,)]


def test_a_hung_primary_is_left_although_its_pooler_still_answers(pair):
    primary, standby, _ = pair
    with PgBouncer(primary.url) as first, PgBouncer(standby.url) as second:
        # The standby's pooler is tried first, and so has heard that its server is read-only.
        url = f"postgresql://anyone@127.0.0.1:{second.port},127.0.0.1:{first.port}/pooled"
        with contextlib.closing(open_store(url, 3)) as store:
            catch_up(primary, standby)
            with primary.hung():
                standby.promote()
                store.write(lambda tx: tx.run("CREATE TABLE t (n INT)"))
    assert standby.sql("SELECT COUNT(*) FROM t") == [(0,)]


async def test_connections_that_go_silent_are_replaced(postgres_url, caplog):
    flow = Flow("silenced", schemas=[Schema("t", [lambda db: db.execute("CREATE TABLE t (n INT)")])])
    with CommitCutter(postgres_url) as proxy:
        calls = []

        def insert(db):
            calls.append(1)
            if len(calls) == 1:
                proxy.silence()
            db.execute("INSERT INTO t VALUES (1)")

        flow.add("only", lambda ctx: ctx.transact("t", insert), attempts=1)
        async with Engine(proxy.url, lease_seconds=2) as engine:
            await engine.run(flow)
            assert await engine.read(lambda db: db.execute("SELECT n FROM t").fetchall()) == [(1,)]
    assert "has gone silent" in caplog.text


@pytest.mark.parametrize("pooled", [False, True])
async def test_a_long_statement_on_a_healthy_server_is_not_cut(postgres_url, pooled, caplog):
    calls = []
    slow = Schema("slow", [lambda db: [calls.append(1), db.execute("SELECT pg_sleep(2.5)")]])
    with PgBouncer(postgres_url) if pooled else contextlib.nullcontext() as pooler:
        url = pooler.url if pooled else postgres_url
        async with Engine(url, lease_seconds=1) as engine:
            await engine.write(lambda db: None, schemas=[slow])
    # An earlier test's engine may still be giving up on its own server, which has another port.
    elsewhere = re.compile(rf"127\.0\.0\.1:(?!{urlsplit(url).port or 5432}\b)\d+")
    assert calls == [1] and not [message for message in caplog.messages if not elsewhere.search(message)]


def test_a_server_that_refuses_new_connections_is_not_taken_for_hung(postgres_url, caplog):
    with contextlib.closing(open_store(postgres_url, 1)) as store, psycopg.connect(POSTGRES, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {postgres_url.rpartition('/')[2]} ALLOW_CONNECTIONS false")
        give_up = give_up_at.set(0)
        try:
            store.read(lambda tx: tx.run("SELECT pg_sleep(1)"))
        finally:
            give_up_at.reset(give_up)
    assert not [each for each in caplog.records if each.name != "asyncio"]
