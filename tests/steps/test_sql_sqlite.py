import asyncio
import contextlib
import sqlite3
import subprocess
import sys

import pytest

from tests.steps.test_sql_session import run


async def test_an_absolute_url_works_once_the_current_folder_is_deleted(tmp_path, monkeypatch):
    url, folder = f"sqlite:///{tmp_path}/users.db", tmp_path / "release"
    (tmp_path / "users.db").touch()
    folder.mkdir()
    monkeypatch.chdir(folder)
    await run(url, "CREATE TABLE paid (n int)")
    folder.rmdir()
    assert (await run(url, "SELECT count(*) FROM paid"))["rows"] == [[0]]


async def test_a_commit_that_waits_for_a_reader_does_not_land_after_it_is_canceled(tmp_path):
    def is_committing():
        """A writer that waits to commit keeps new readers out."""
        read = "import sqlite3; sqlite3.connect('users.db', timeout=0).execute('SELECT * FROM paid')"
        return b"locked" in subprocess.run([sys.executable, "-c", read], cwd=tmp_path, capture_output=True).stderr

    url = f"sqlite:///{tmp_path}/users.db"
    with contextlib.closing(sqlite3.connect(tmp_path / "users.db", isolation_level=None)) as reader:
        reader.executescript("CREATE TABLE paid (n int); BEGIN; SELECT * FROM paid")
        writing = asyncio.ensure_future(run(url, "INSERT INTO paid VALUES (1)"))
        while not is_committing():
            await asyncio.sleep(0.01)
        writing.cancel()
        with pytest.raises(asyncio.CancelledError):
            await writing
        reader.execute("COMMIT")
    assert (await run(url, "DELETE FROM paid WHERE n = 0", "SELECT count(*) FROM paid"))["rows"] == [[0]]
