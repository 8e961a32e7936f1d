"""Many runs on four workers, while workers are killed and frozen and each server is restarted."""

import contextlib
import itertools
import random
import signal
import time

import pytest

from tests.processes import Cli, until
from tests.scenarios.test_outages import finished, submit_many
from tests.servers import Epmd, Postgres, RabbitMq, Redis

RUNS = 500

FLOW = """
def work(ctx: Context, n: int):
    # Runs are let through in waves, so that every fault finds work in progress.
    gate(f"wave{n // 50}")
    book(ctx)
    time.sleep(0.02)
    if n % 25 == 0 and ctx.attempt == 1:
        raise OSError("a passing error")

options = {"attempts": 50, "backoff": 0.05}
flow.add("a", work, **options)
flow.add("b", work, after=["a"], **options)
flow.add("c", work, after=["a"], single_flight=lambda n: f"key {n % 20}", **options)
flow.add("d", work, after=["b", "c"], **options)
"""


@pytest.mark.timeout(400)
@pytest.mark.parametrize("mode", ["sqlite", "postgres", "postgres+redis", "postgres+redis+rabbitmq"])
def test_every_run_finishes_and_every_row_is_written_once(tmp_path, sqlite_url, mode):
    rng = random.Random(mode)
    with contextlib.ExitStack() as stack:
        servers = {}
        if "postgres" in mode:
            servers["DB"] = stack.enter_context(Postgres())
        if "redis" in mode:
            servers["REDIS_URL"] = stack.enter_context(Redis())
        if "rabbitmq" in mode:
            servers["AMQP_URL"] = stack.enter_context(RabbitMq(stack.enter_context(Epmd())))
        cli = stack.enter_context(Cli(tmp_path, servers["DB"].url if servers else sqlite_url))
        cli.env |= {f"SUREFOOT_{name}": server.url for name, server in servers.items()}
        cli.env |= {"SUREFOOT_LEASE_SECONDS": "2", "SUREFOOT_SWEEP_SECONDS": "0.3", "SUREFOOT_PROFILE": "production"}
        workers = [cli.worker(cli.flow(FLOW), "--slots", "8") for _ in range(4)]
        submit_many(cli, RUNS)

        def kill():
            workers.pop(rng.randrange(4)).kill()
            workers.append(cli.worker("flow.py", "--slots", "8"))

        def freeze():
            frozen = rng.choice(workers)
            frozen.send_signal(signal.SIGSTOP)
            time.sleep(3)
            frozen.send_signal(signal.SIGCONT)

        faults = itertools.chain(
            [kill, freeze, kill], (server.restart for server in servers.values()), [freeze], itertools.repeat(kill)
        )
        for wave, fault in zip(range(RUNS // 50), faults, strict=False):
            cli.open(f"wave{wave}")
            time.sleep(rng.uniform(0.05, 0.4))
            fault()
        until(lambda: finished(cli) == RUNS, 200)
        assert cli.sql("SELECT COUNT(*) FROM ledger GROUP BY run, step") == [(1,)] * 4 * RUNS
        assert cli.sql("SELECT COUNT(*) > 0 FROM sf_journal WHERE attempt LIKE '%crash%'") == [(True,)]
        assert cli.sql("SELECT * FROM sf_permits") == [] and all(worker.poll() is None for worker in workers)
        assert not [log for log in tmp_path.glob("*.err") if "Traceback" in log.read_text()]
