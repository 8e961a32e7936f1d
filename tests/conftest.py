import os
from pathlib import Path

import pytest

from surefoot.testing import ClockedEngine
from tests import servers
from tests.processes import Cli


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's settings or writes in the checkout."""
    for name in [name for name in os.environ if name.startswith("SUREFOOT_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    # Hundreds of processes start, and each would compile the package again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/test.db"


@pytest.fixture
def postgres_url():
    with servers.scratch_database() as url:
        yield url


@pytest.fixture(scope="session")
def pgvector_server():
    programs = os.environ.get("TEST_PGVECTOR_BIN")
    if not programs or not Path(programs, "postgres").exists():
        servers.missing("PostgreSQL with pgvector (TEST_PGVECTOR_BIN)")
    with servers.Postgres("-F", programs=programs) as server:
        yield server


@pytest.fixture
def pgvector_url(pgvector_server):
    with servers.scratch_database(pgvector_server.url) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def db_url(request):
    """A test that takes this is part of the conformance suite, and runs on both databases."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
async def engine(db_url):
    async with ClockedEngine(db_url, sweep_seconds=0.05, grace_seconds=0) as opened:
        yield opened


@pytest.fixture
def redis_url():
    with servers.Redis() as server:
        yield server.url


@pytest.fixture
def cli(tmp_path, db_url):
    with Cli(tmp_path, db_url) as running:
        yield running


@pytest.fixture
def postgres_cli(tmp_path, postgres_url):
    with Cli(tmp_path, postgres_url) as running:
        yield running
