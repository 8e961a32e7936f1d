import pytest

from tests.agents import Deploys, Model


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def deploys(sqlite_url):
    return Deploys(sqlite_url)
