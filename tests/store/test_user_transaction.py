"""An application's SQL is read as its own database reads it."""

import contextlib

import pytest

from surefoot import PermanentError
from surefoot.store.connect import open_store
from surefoot.store.migrations.runner import migrate
from surefoot.store.user_transaction import call_with_database


@pytest.fixture
def transact(db_url):
    with contextlib.closing(open_store(db_url)) as store:
        migrate(store, [])
        yield lambda work: store.write(lambda tx: call_with_database(tx, work))


def test_a_savepoint_can_be_rolled_back_to_but_not_the_transaction(transact):
    def work(db):
        db.execute("SAVEPOINT a")
        db.execute("ROLLBACK /* only */ TRANSACTION TO a")
        with pytest.raises(PermanentError, match="ROLLBACK is not allowed"):
            db.execute("ROLLBACK -- to a")

    transact(work)


def test_comments_slices_and_quotes_follow_the_dialect(transact):
    def work(db):
        if db.dialect == "sqlite":
            assert db.execute("/* /* */ SELECT 1").fetchone()[0] == 1
            return
        sql = "/* /* */ :a; */ SELECT (ARRAY[7, 8, 9])[1:n], $q$ $Q$ :b; $q$, :n FROM (SELECT 2 AS n) t"
        assert tuple(db.execute(sql, {"n": 5}).fetchone()) == ([7, 8], " $Q$ :b; ", 5)
        with pytest.raises(PermanentError, match="COMMIT is not allowed"):
            db.execute("-- a carriage return ends this\rCOMMIT\nWORK")

    transact(work)
