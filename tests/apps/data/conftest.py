import contextlib
import warnings

import pytest

from surefoot import terminal
from tests import servers
from tests.apps.data import shop as scripted
from tests.processes import Cli


@pytest.fixture(autouse=True)
def own_key(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(autouse=True)
def own_faults_fail():
    warnings.filterwarnings("error", "A fault in Surefoot")


@pytest.fixture
def store(sqlite_url):
    with terminal.session(sqlite_url) as session:
        yield session


@pytest.fixture
def terminal_cli(tmp_path, sqlite_url):
    with Cli(tmp_path, sqlite_url) as running:
        yield running


@pytest.fixture(scope="package")
def mariadb():
    with servers.MariaDb() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql", "mysql"])
def empty_url(request, tmp_path):
    with contextlib.ExitStack() as stack:
        if request.param == "postgresql":
            yield stack.enter_context(servers.scratch_database())
        else:
            is_file = request.param == "sqlite"
            yield f"sqlite:///{tmp_path}/users.db" if is_file else request.getfixturevalue("mariadb").new_database()


@pytest.fixture
def shop(store, tmp_path):
    with scripted.opened(store, tmp_path) as opened:
        yield opened
