"""A database that has been cut to 0 bytes is refused, and a new, empty file is not."""

import errno
import os
from pathlib import Path

import pytest

from surefoot import Flow, SurefootError


@pytest.fixture(params=["attributes", "no attributes"])
def has_attributes(request, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    if request.param == "no attributes":
        monkeypatch.setattr(os, "setxattr", unsupported, raising=False)
    return request.param == "attributes"


@pytest.fixture
def paid(sqlite_url, has_attributes):
    """Runs a keyed flow, and says how many times it has paid."""
    calls, flow = [], Flow("pay")
    flow.add("pay", lambda: calls.append(1))

    def run():
        flow.run(db=sqlite_url, key="order")
        return len(calls)

    return run


def test_an_emptied_file_is_refused_until_it_is_restored(paid):
    path, log = Path("test.db"), Path("test.db-wal")
    assert paid() == 1
    backup = path.read_bytes()
    path.write_bytes(b"")
    log.write_bytes(b"the last commits")
    for _ in range(2):
        with pytest.raises(SurefootError, match=r"test\.db is damaged: it has been cut to 0 bytes.*delete the file"):
            paid()
    assert (path.read_bytes(), log.read_bytes()) == (b"", b"the last commits")
    log.unlink()
    path.write_bytes(backup)
    assert paid() == 1


def test_an_empty_file_is_a_new_database_and_deleting_it_starts_over(paid, has_attributes):
    path = Path("test.db")
    path.touch()
    assert paid() == paid() == 1
    path.write_bytes(b"")
    path.unlink()
    assert paid() == 2
    # Only an attribute can tell the files apart if the new one gets the old one's inode number.
    path.unlink() if has_attributes else path.rename("old.db")
    path.touch()
    assert paid() == 3
