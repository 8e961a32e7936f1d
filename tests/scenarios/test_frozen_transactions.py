"""A worker that is frozen inside `transact` costs healthy workers about a lease, and no attempt."""

import signal

import psycopg
import pytest

from tests.processes import until

COUNTING = """
def create(db):
    db.execute("CREATE TABLE tally (n INTEGER)")
    db.execute("INSERT INTO tally VALUES (0)")

TABLES = [Schema("tally", [create])]
frozen, healthy = Flow("frozen", schemas=TABLES), Flow("healthy", schemas=TABLES)

def add_one(db):
    db.execute("UPDATE tally SET n = n + 1")

def add_and_stay(db):
    add_one(db)
    mark("inside")
    {stay}

for n in range({steps}):
    frozen.add(f"s{{n}}", lambda ctx: ctx.transact("add", add_and_stay))
healthy.add("s", lambda ctx: [mark("began"), gate("go"), ctx.transact("add", add_one)], attempts=1)
"""
SESSIONS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND "


def start(cli, stay, steps=1, lease=3):
    """The healthy run, whose step waits at a gate, and the other worker once it holds the row."""
    cli.env |= {"SUREFOOT_LEASE_SECONDS": str(lease)}
    cli.flow(COUNTING.format(stay=stay, steps=steps))
    run = cli.json("submit", "flow.py:healthy")
    cli.json("submit", "flow.py:frozen")
    cli.worker("flow.py:healthy")
    until(lambda: cli.marks("began"))
    worker = cli.start("worker", "flow.py:frozen")
    until(lambda: cli.marks("inside"))
    return run["id"], worker


def test_a_frozen_workers_queued_transactions_do_not_take_the_row_in_turn(postgres_cli):
    cli = postgres_cli
    run, worker = start(cli, 'gate("never")', steps=6)
    until(lambda: len(cli.sql(SESSIONS + "wait_event_type = 'Lock'")) >= 4)
    worker.send_signal(signal.SIGSTOP)
    its_sessions = set(cli.sql(SESSIONS + "query LIKE 'UPDATE tally%'"))
    cli.open("go")
    holders = set()

    def has_ended():
        holders.update(cli.sql(SESSIONS + "query LIKE 'UPDATE tally%' AND state = 'idle in transaction'"))
        return cli.sql("SELECT 1 FROM sf_runs WHERE id = :id AND ended_at IS NOT NULL", id=run)

    until(has_ended)
    assert (cli.show(run)["state"], cli.sql("SELECT n FROM tally")) == ("finished", [(1,)])
    assert len(holders & its_sessions) <= 1


@pytest.mark.parametrize(
    ("stay", "sign"),
    [
        pytest.param(
            """db.execute("SELECT repeat('x', 60000000) FROM pg_sleep(0.5)")""",
            "SELECT repeat",
            id="reading a large result",
        ),
        pytest.param(
            """db.executemany("SELECT pg_sleep(:n)", [{"n": 0.5}] + [{"n": 0}] * 20_000)""",
            "SELECT pg_sleep",
            id="sending many rows",
        ),
    ],
)
def test_the_row_is_freed_when_a_worker_freezes_in_the_middle_of_a_statement(postgres_cli, stay, sign):
    cli = postgres_cli
    run, worker = start(cli, stay)
    with psycopg.connect(cli.db_url, autocommit=True) as admin:
        until(lambda: admin.execute(SESSIONS + "starts_with(query, %s)", [sign]).fetchone())
    worker.send_signal(signal.SIGSTOP)
    cli.open("go")
    assert (cli.ended(run)["state"], cli.sql("SELECT n FROM tally")) == ("finished", [(1,)])


def test_waiting_for_a_frozen_worker_to_thaw_uses_no_attempt(cli):
    run, worker = start(
        cli, 'len(open("inside.marks").readlines()) > 1 or signal.raise_signal(signal.SIGSTOP)', lease=2
    )
    until(worker.is_stopped)
    cli.open("go")
    lapsed = "SELECT 1 FROM sf_workers WHERE alive_until < :now"
    until(lambda: cli.sql(lapsed, now=cli.store.read(lambda tx: tx.now) - 0.5))
    worker.send_signal(signal.SIGCONT)
    assert cli.ended(run)["state"] == "finished"
    until(lambda: cli.sql("SELECT n FROM tally") == [(2,)])
