"""`surefoot db copy`, from a real file to a real PostgreSQL."""

import contextlib
import datetime
import decimal
import signal
import sqlite3
import uuid

import psycopg
import pytest

from surefoot import SurefootError
from surefoot.store.queries.workers import known as known_workers
from tests.knowledge.embeddings import Endpoint
from tests.processes import Cli, until
from tests.promises.stored_flows import __file__ as STORED_FLOWS
from tests.promises.test_stored_databases import RELEASES, restore

PAYING = """
@flow.step
def pay(ctx: Context, how: str, note: str = "") -> str:
    ctx.once("pay", lambda: mark(f"paid-{how}"))
    book(ctx)
    if how == "waits":
        return ctx.wait_for("go") + note
    mark("working")
    gate("work")
    return "worked"
"""

# The real command, killed at one moment of the move.
DOOMED = """
import os, signal, sys
from surefoot.cli import main
from surefoot.store.copy.move import Move

def doomed(move, run=Move.run, moment=sys.argv.pop(1)):
    def reach(point, *_):
        if point == moment:
            os.kill(os.getpid(), signal.SIGKILL)
    move.target.at_fault_point = reach
    object.__setattr__(move, "progress", reach)
    return run(move)

Move.run = doomed
main()
"""


@pytest.fixture
def old(tmp_path, sqlite_url):
    with Cli(tmp_path, sqlite_url) as running:
        running.env |= {"SUREFOOT_EMBEDDING_MODEL": "none", "SUREFOOT_LEASE_SECONDS": "2"}
        running.store  # noqa: B018 (makes the engine's tables)
        yield running


@pytest.fixture
def new(old, postgres_cli):
    postgres_cli.env = old.env | postgres_cli.env
    return postgres_cli


def copy(old, new, *args):
    return old.json("db", "copy", "--to", new.db_url, *args)


def refusal(old, new, *args):
    done = old("db", "copy", "--to", new.db_url, *args)
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def on_file(old, script):
    with contextlib.closing(sqlite3.connect(old.db_url.removeprefix("sqlite:///"))) as db:
        db.executescript(script)


def on_server(new, sql):
    """With no Surefoot, which would make its tables."""
    with psycopg.connect(new.db_url) as db:
        return cursor.fetchall() if (cursor := db.execute(sql)).description else None


def assert_nothing_changed(old, new):
    assert on_server(new, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []
    old.json("token", "create")


def test_waiting_and_half_done_runs_go_on_without_repeating_an_effect(old, new):
    old.flow(PAYING)
    worker = old.worker()
    waiting = old.json("submit", "flow.py", "--input", '{"how": "waits", "note": "\\u0000\\ud83d 中"}')["id"]
    until(lambda: old.show(waiting)["state"] == "waiting")
    worker.terminate()
    worker.wait()
    half_done = ("run", "flow.py", "--input", '{"how": "works"}')
    killed = old.start(*half_done)
    until(lambda: old.marks("working"))
    killed.kill()
    killed.wait()
    old.json("token", "create", "ops")
    questions = [("runs",), ("show", waiting), ("show", waiting, "--events"), ("token", "list")]
    answers = [old.json(*question) for question in questions]

    report = copy(old, new)

    assert (report["tables"]["ledger"], report["translated"], report["notMoved"]) == (2, ["ledger"], [])
    # Otherwise the killed process would seem alive there for a lease, and its run would not be picked up.
    assert new.store.read(known_workers) == []
    for question, answer in zip(questions, answers, strict=True):
        assert timeless(new.json(*question)) == timeless(answer)
    new.open("work")
    new.json("signal", waiting, "go", "--data", '"went"')
    assert new.json(*half_done)["output"] == {"pay": "worked"}
    new.worker()
    assert new.ended(waiting)["output"] == {"pay": "went\0\ud83d 中"}
    assert len(new.json("runs")) == len(new.sql("SELECT * FROM ledger")) == 2
    assert len(old.marks("paid-waits")) == len(old.marks("paid-works")) == 1
    assert new.sql("SELECT status FROM workflow_tasks") == [("SUCCEEDED",)] * 2


def timeless(answer):
    if isinstance(answer, dict):
        return {key: timeless(value) for key, value in answer.items() if not key.startswith(("duration", "waiting"))}
    return list(map(timeless, answer)) if isinstance(answer, list) else answer


def test_an_earlier_releases_reports_cases_and_spend_move(tmp_path, sqlite_url, postgres_cli):
    restore(RELEASES[0], sqlite_url)
    with Cli(tmp_path, sqlite_url) as old:
        assert copy(old, postgres_cli)["notMoved"] == []
        for question in [("research", "versions", "FICT"), ("spend",), ("case", "list", STORED_FLOWS), ("kb", "list")]:
            assert postgres_cli.json(*question) == old.json(*question) != []
        for name, cli in {"old": old, "new": postgres_cli}.items():
            cli.json("research", "export", "FICT", "--out", name)
    before, after = (next((tmp_path / name).rglob("*.html")).read_text() for name in ("old", "new"))
    assert after == before


def test_search_gives_the_same_answers_and_takes_new_documents(old, new, tmp_path):
    sections = [
        f"# Part {number}\n\nThe car number{number} burns {'oil ' * (number % 7)}fuel." for number in range(150)
    ]
    (tmp_path / "cars.md").write_text("\n\n".join(sections))
    (tmp_path / "clinic.md").write_text("The doctor drives to the clinic.")
    (tmp_path / "gone.md").write_text("Soon removed.")
    (tmp_path / "later.md").write_text("A zeppelin came later.")
    with Endpoint() as endpoint:
        old.env |= endpoint.env
        new.env |= endpoint.env
        old.json("kb", "add", "t", "cars.md", "clinic.md", "gone.md")
        old.json("kb", "remove", "t", "gone.md")
        questions = [("kb", "search", "t", query) for query in ("number3", "number149 oil", "physician")]
        answers = [old.json(*question) for question in questions]
        endpoint.take()
        report = copy(old, new)
        assert report["notMoved"] == [] and report["tables"]["knowledge_passages"] > 128
        assert [new.json(*question) for question in questions] == answers and all(answers)
        new.json("kb", "add", "t", "later.md")
        assert new.json("kb", "search", "t", "zeppelin")[0]["document"] == "later.md"
        assert not [text for text in endpoint.take() if "burns" in text or "clinic" in text]


def test_copied_vectors_go_to_pgvector_without_being_embedded_again(old, pgvector_url, tmp_path):
    (tmp_path / "garage.md").write_text("The car is red.")
    (tmp_path / "clinic.md").write_text("A doctor will see you.")
    with Endpoint() as endpoint, Cli(tmp_path, pgvector_url) as new:
        old.env |= endpoint.env
        new.env = old.env | new.env
        old.json("kb", "add", "t", "garage.md", "clinic.md")
        endpoint.take()
        assert copy(old, new)["notMoved"] == []

        def found():
            hits = new.json("kb", "search", "t", "automobile")
            return [topic["index"] for topic in new.json("kb", "list")], [hit["document"] for hit in hits]

        assert found() == (["numpy"], ["garage.md"])
        new.json("kb", "add", "t")
        assert found() == (["pgvector"], ["garage.md"])
        assert set(endpoint.take()) <= {"automobile"}


def test_tables_whose_schema_is_not_named_keep_their_values_keys_and_checks(old, new):
    on_file(
        old,
        """
        CREATE TABLE Orders ( -- it refers to a later table
            id INTEGER PRIMARY KEY AUTOINCREMENT, [user] VARCHAR(3) NOT NULL REFERENCES people (name),
            is_paid BOOLEAN DEFAULT 0, price REAL CHECK (price > 0), at INTEGER, day DATETIME, scan BLOB, loose,
            amount DECIMAL(10, 2), count INTEGER DEFAULT 1, twice INTEGER GENERATED ALWAYS AS (count * 2) STORED
        );
        CREATE TABLE people (name TEXT, "Note%?{}" TEXT DEFAULT 'it''s, (so)', PRIMARY KEY (name)) WITHOUT ROWID;
        CREATE UNIQUE INDEX orders_at ON orders (at) WHERE at IS NOT NULL;
        CREATE VIEW paid AS SELECT id FROM orders WHERE is_paid;
        CREATE VIEW years AS SELECT strftime('%Y', day) FROM orders;
        CREATE TRIGGER noted AFTER DELETE ON orders BEGIN SELECT 1; END;
        CREATE VIRTUAL TABLE words USING fts5(text);
        INSERT INTO people VALUES ('alice', '\\N' || char(9, 10, 13) || '\\.'), ('Zoë', ''), ('Bob', NULL);
        INSERT INTO orders VALUES (1, 'alice', 1, 0.1 + 0.2, 1700000000000, '2031-01-02T03:04:05Z', x'00ff5c', 7, 1, 2),
            (2, 'Bob', 0, 9e999, NULL, NULL, x'', NULL, 2.5, 3), (9, 'Bob', 0, 1, 1, NULL, NULL, NULL, NULL, 1);
        DELETE FROM orders WHERE id = 9;
        """,
    )
    report = copy(old, new)
    assert [each["name"] for each in report["notMoved"]] == ["years", "noted", "words"]
    for sql in ("SELECT * FROM Orders", "SELECT * FROM people ORDER BY name", "SELECT * FROM paid"):
        assert new.sql(sql) == old.sql(sql) != []
    assert repr(new.sql("SELECT sum(count) FROM orders")) == "[(5,)]"
    assert on_server(new, """INSERT INTO orders ("user") VALUES ('Bob') RETURNING id, is_paid""") == [(10, False)]
    for values in ("'nobody', 1, 5", "'Bob', -1, 5", "'Bob', 1, 1700000000000", "NULL, 1, 5"):
        with pytest.raises(psycopg.IntegrityError):
            on_server(new, f'INSERT INTO orders ("user", price, at) VALUES ({values})')


SHOP = """
def create(db):
    serial = "INTEGER" if db.dialect == "sqlite" else "BIGINT GENERATED ALWAYS AS IDENTITY"
    db.execute(f"CREATE TABLE shop (id {serial} PRIMARY KEY, at TIMESTAMPTZ, tags JSONB, code UUID, cost DECIMAL(6,2))")
    db.execute("INSERT INTO shop (cost) VALUES (1)")

shop = Flow("shop", schemas=[Schema("shop", [create])])
shop.add("nothing", lambda: 1)
"""


def test_a_named_files_migrations_make_its_tables(old, new):
    old.json("run", f"{old.flow(SHOP)}:shop")
    code = uuid.uuid4()
    on_file(old, f"""INSERT INTO shop VALUES (5, '2031-01-02T03:00+01:00', '{{"b":1,"a":[]}}', '{code.hex}', 0.125)""")
    assert 'would change values of column "cost" (numeric)' in refusal(old, new, "flow.py:shop")
    on_file(old, "UPDATE shop SET cost = 0.1 WHERE id = 5")
    assert copy(old, new, "flow.py:shop")["translated"] == []
    moment = datetime.datetime(2031, 1, 2, 2, tzinfo=datetime.UTC)
    assert new.sql("SELECT * FROM shop") == [
        (1, None, None, None, 1),
        (5, moment, {"a": [], "b": 1}, code, decimal.Decimal("0.1")),
    ]
    assert on_server(new, "INSERT INTO shop DEFAULT VALUES RETURNING id") == [(6,)]
    new.json("run", "flow.py:shop")


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("(a TEXT); INSERT INTO odd VALUES ('a' || char(0) || 'b')", 'column "a" has text with a NUL character'),
        ("(a TEXT); INSERT INTO odd VALUES (CAST(x'ff' AS TEXT))", "not UTF-8"),
        ("(a INTEGER); INSERT INTO odd VALUES (1), ('many')", "column a: invalid input"),
        ("(a, b); INSERT INTO odd VALUES (1, 1), (2, '1')", 'would change values of column "b"'),
        ("(a TEXT); INSERT INTO odd VALUES (x'41')", 'would change values of column "a"'),
        ("(a TEXT PRIMARY KEY); INSERT INTO odd VALUES (NULL)", "null value"),
        ("(a INT PRIMARY KEY, b INT REFERENCES odd); INSERT INTO odd VALUES (1, 2)", "refer to rows that do not exist"),
        ("(a TEXT DEFAULT (datetime('now')))", "odd: function datetime"),
    ],
    ids=["nul", "bytes as text", "text as number", "mixed", "blob as text", "null key", "orphan", "default"],
)
def test_what_postgresql_cannot_hold_is_refused_by_name(old, new, script, said):
    on_file(old, f"CREATE TABLE odd {script}")
    assert said in refusal(old, new)
    assert_nothing_changed(old, new)


def test_a_table_may_be_left_behind_but_not_the_engines(old, new):
    on_file(old, "CREATE TABLE odd (a TEXT COLLATE NOCASE); CREATE INDEX odd_a ON odd (a)")
    assert 'Did you mean "odd"?' in refusal(old, new, "--skip", "od")
    assert "is the engine's" in refusal(old, new, "--skip", "sf_schemas")
    done = old("db", "copy", "--to", new.db_url, "--skip", "odd")
    assert 'Not moved: "odd". It was skipped.' in done.stdout and "odd_a" not in done.stdout
    assert "Copying sf_schemas: 1 of 1 rows" in done.stderr


def test_a_worker_on_the_file_is_refused_even_if_it_is_frozen(old, new):
    worker = old.worker(old.flow(PAYING))
    assert f":{worker.pid}:" in refusal(old, new)
    old.freeze(worker)
    until(lambda: old.store.read(lambda tx: all(each.alive_until < tx.now for each in known_workers(tx))))
    assert f":{worker.pid}:" in refusal(old, new)
    assert_nothing_changed(old, new)


def test_bad_addresses_are_refused_without_showing_a_password(old, new, tmp_path):
    on_server(new, "CREATE TABLE theirs (a INT)")
    assert 'is not empty: it has "theirs"' in refusal(old, new)
    absent = new.db_url.replace("@", ":s3cret@") + "_absent"
    for args, said in [
        (("--to", absent), "Cannot connect"),
        (("--to", "sqlite:///other.db"), "goes to PostgreSQL"),
        (("--to", new.db_url, "--db", absent), "for a SQLite database"),
        (("--to", new.db_url, "--db", "sqlite:///typo.db"), "There is no database at typo.db"),
    ]:
        done = old("db", "copy", *args)
        assert done.returncode == 2 and said in done.stderr and "s3cret" not in done.stderr
    assert not (tmp_path / "typo.db").exists()


def test_the_file_takes_no_write_after_the_copy_until_it_is_reopened(old, new):
    run = old.json("submit", old.flow(PAYING), "--input", '{"how": "works"}')["id"]
    old.open("work")
    copy(old, new)
    with pytest.raises(SurefootError, match="has moved to"):  # on a connection from before the copy
        old.write("UPDATE sf_schemas SET version = version")
    for command in (("worker", "flow.py"), ("run", "flow.py", "--input", '{"how": "works"}'), ("terminate", run)):
        done = old(*command)
        assert done.returncode == 2 and "has moved to" in done.stderr and "Traceback" not in done.stderr, done.stderr
    assert "has moved to" in old("show", run).stderr and old.marks("paid-works") == []
    on_server(new, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert "has moved to" in refusal(old, new)
    old.json("db", "reopen")
    old.worker()
    assert old.ended(run)["state"] == "finished"


@pytest.mark.parametrize("moment", ["Checking", "before_commit", "after_commit"])
def test_after_a_kill_at_most_one_side_takes_writes_and_the_same_command_finishes(old, new, moment):
    run = old.json("submit", old.flow(PAYING), "--input", '{"how": "works"}')["id"]
    assert old.python("-c", DOOMED, moment, "db", "copy", "--to", new.db_url).returncode == -signal.SIGKILL
    is_committed = bool(on_server(new, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'"))
    assert (is_committed, old("token", "create").returncode) == {
        "Checking": (False, 0),
        "before_commit": (False, 2),
        "after_commit": (True, 2),
    }[moment]
    if moment != "Checking":
        on_server(new, "CREATE SCHEMA second")
        elsewhere = old("db", "copy", "--to", f"{new.db_url}?options=-csearch_path%3Dsecond")
        assert "was interrupted" in elsewhere.stderr
    copy(old, new)
    assert "has moved to" in old("token", "create").stderr
    new.open("work")
    new.worker()
    assert new.ended(run)["state"] == "finished"


@pytest.mark.parametrize("is_named", [True, False])
def test_new_rows_are_numbered_and_dated_as_they_were(old, new, is_named):
    file = old.flow("""
    made = "CREATE TABLE notes (id INTEGER PRIMARY KEY, at TEXT DEFAULT CURRENT_TIMESTAMP, body TEXT)"
    flow = Flow("notes", schemas=[Schema("notes", [lambda db: db.execute(made)])])

    @flow.step
    def add(ctx: Context):
        return ctx.transact("add", lambda db: db.execute("INSERT INTO notes (body) VALUES ('x')").rowcount)
    """)
    old.json("run", file)
    copy(old, new, *[file] * is_named)
    new.json("run", file, env={"PGTZ": "Asia/Shanghai"})
    (first, then), (second, now) = on_server(new, "SELECT id, at FROM notes ORDER BY id")
    apart = datetime.datetime.fromisoformat(now) - datetime.datetime.fromisoformat(then)
    assert (first, second, len(now)) == (1, 2, len(then)) and apart < datetime.timedelta(hours=1)
