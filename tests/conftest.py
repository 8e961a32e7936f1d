import gc
import os
from pathlib import Path

import certifi
import pytest

from surefoot.store.connect import open_store
from surefoot.testing import ClockedEngine
from tests import servers
from tests.processes import Cli


def pytest_configure():
    # The tests import a million objects, and at the usual pace the collector goes through them again and again.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def one_authority(tmp_path_factory):
    bundle = "".join(certifi.contents().partition("-----END CERTIFICATE-----")[:2])
    (path := tmp_path_factory.mktemp("tls") / "authority.pem").write_text(bundle)
    return path


@pytest.fixture(autouse=True)
def few_certificates(one_authority, monkeypatch):
    """Every new client would parse the machine's whole bundle. A test that downloads overrides this fixture."""
    monkeypatch.setenv("SSL_CERT_FILE", str(one_authority))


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


@pytest.fixture(scope="session")
def migrated_database():
    with servers.scratch_database() as url:
        open_store(url).close()
        yield url.rpartition("/")[2]


@pytest.fixture
def postgres_url(request):
    # `engine` would migrate the database before the test sees it. Copying one that is migrated is much quicker.
    template = request.getfixturevalue("migrated_database") if "engine" in request.fixturenames else "template0"
    with servers.scratch_database(template=template) as url:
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
