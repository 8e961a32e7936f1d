"""A program that waits for a run is told when the database can no longer store its end."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from tests.processes import Cli, until
from tests.servers import Postgres
from tests.store.test_disk_faults import GATED, damage, overwrite

PROGRAM = """
import asyncio, sys
from flow import flow
from surefoot import Engine
from surefoot import SurefootError

async def result(slots):
    async with Engine(slots=slots) as engine:
        await (await engine.submit(flow)).result()

try:
    flow.run() if sys.argv[1] == "run" else asyncio.run(result(4 if sys.argv[1] == "result" else 0))
except SurefootError as error:
    print(error.code, error)
"""


def told(cli, way, harm):
    """What the program prints, when the harm is done while its step runs."""
    cli.flow(GATED)
    with ThreadPoolExecutor() as pool:
        program = pool.submit(cli.python, "-c", PROGRAM, way)
        until(lambda: cli.marks("big"))
        harm()
        cli.open("big")
        said = program.result().stdout
    assert said.startswith("store ") and len(cli.marks("big")) == 1, program.result().stderr
    return said


@pytest.fixture
def sqlite_cli(tmp_path, sqlite_url):
    with Cli(tmp_path, sqlite_url) as running:
        yield running


@pytest.mark.parametrize("way", ["run", "result"])
def test_a_damaged_page_is_named(sqlite_cli, way):
    assert "a page is corrupt" in told(sqlite_cli, way, lambda: damage(Path("test.db"), "sf_values"))


def test_damage_that_only_another_process_meets_is_named(sqlite_cli):
    sqlite_cli.worker(sqlite_cli.flow(GATED))
    assert "is damaged" in told(sqlite_cli, "elsewhere", lambda: damage(Path("test.db"), "sf_values"))


def test_a_file_that_is_cut_to_nothing_is_named(sqlite_cli):
    sqlite_cli.json("runs")
    assert "cut to 0 bytes" in told(sqlite_cli, "run", lambda: os.truncate("test.db", 0))


def test_a_dropped_table_is_named(cli):
    assert '"sf_values"' in told(cli, "result", lambda: cli.write("DROP TABLE sf_values"))


def test_a_command_that_waits_names_a_dropped_table(cli):
    command = cli.start("run", cli.flow(GATED))
    until(lambda: cli.marks("big"))
    cli.write("DROP TABLE sf_journal" + ("" if cli.db_url.startswith("sqlite") else " CASCADE"))
    cli.open("big")
    assert command.wait() == 2 and '"sf_journal"' in command.err.read_text()


def test_a_damaged_page_is_named_on_postgresql(tmp_path):
    def harm():
        with psycopg.connect(server.url, autocommit=True) as admin:
            admin.execute("INSERT INTO sf_values VALUES ('', '', '')")
            ((file,),) = admin.execute("SELECT pg_relation_filepath('sf_values_pkey')")
            admin.execute("CHECKPOINT")
        server.stop()
        overwrite(server.folder / "data" / file, 8192, 8192)
        server.start()

    with Postgres() as server, Cli(tmp_path, server.url) as cli:
        assert "corrupt" in told(cli, "run", harm)
