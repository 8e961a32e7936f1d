"""Servers that restart, and poolers that drop notifications."""

import asyncio

from surefoot import Engine, Flow
from tests.processes import Cli, until
from tests.servers import PgBouncer, Postgres

BOOKED = """
flow.add("first", lambda ctx: [book(ctx), mark("in"), gate("go")])
flow.add("second", book, after=["first"])
"""


def submit_many(cli, count):
    async def submit():
        async with Engine(cli.db_url, slots=0) as engine:
            await asyncio.gather(*(engine.submit(flow, {"n": n}) for n in range(count)))

    flow = Flow.load(str(cli.folder / "flow.py"))
    asyncio.run(submit())


def finished(cli):
    return cli.sql("SELECT COUNT(*) FROM sf_runs WHERE state = 'finished'")[0][0]


def test_runs_finish_unaided_when_the_database_restarts_during_recovery(tmp_path):
    with Postgres() as server, Cli(tmp_path, server.url) as cli:
        cli.flow(BOOKED)
        submit_many(cli, 250)
        doomed = cli.worker("flow.py", "--slots", "100")
        cli.worker("flow.py", "--slots", "20")
        until(lambda: len(cli.marks("in")) == 120)
        doomed.kill()
        server.stop()
        cli.open("go")
        server.start()
        until(lambda: finished(cli) == 250, 120)
        assert cli.sql("SELECT COUNT(*), COUNT(DISTINCT (run, step)) FROM ledger") == [(500, 500)]


def test_notifications_start_work_at_once_and_again_after_a_restart(tmp_path):
    with Postgres() as server, Cli(tmp_path, server.url) as cli:
        cli.env |= {"SUREFOOT_SWEEP_SECONDS": "3000"}
        cli.open("go")
        cli.worker(cli.flow(BOOKED))
        for _ in range(2):
            until(lambda: cli.sql("SELECT 1 FROM pg_stat_activity WHERE query = 'LISTEN surefoot'"))
            assert cli.ended(cli.json("submit", "flow.py")["id"])["state"] == "finished"
            server.restart()


def test_behind_a_pooler_that_drops_notifications_everything_still_works(tmp_path, postgres_url):
    with PgBouncer(postgres_url) as pooler, Cli(tmp_path, pooler.url) as cli:
        cli.open("go")
        workers = [cli.worker(cli.flow(BOOKED), "--slots", "8") for _ in range(2)]
        assert any("Notifications do not arrive" in check["detail"] for check in cli.json("doctor")["checks"])
        submit_many(cli, 50)
        until(lambda: finished(cli) == 50)
        assert cli.sql("SELECT COUNT(*) FROM ledger") == [(100,)]
        assert not any("WARNING" in worker.err.read_text() for worker in workers)


def test_work_that_nobody_announced_starts_at_the_next_sweep(postgres_cli):
    cli = postgres_cli
    cli.open("go")
    cli.worker(cli.flow(BOOKED))
    silent = (
        "from surefoot.cluster.notify import Notifications as N; N._send = lambda _: None; import surefoot.__main__"
    )
    assert cli.python("-c", silent, "submit", "flow.py").returncode == 0
    until(lambda: finished(cli) == 1)
