"""What the disk and the database allow: synced commits a second on one connection, with no engine.

A commit is one UPDATE and one INSERT on SQLite in WAL mode, and one INSERT on PostgreSQL.
"""

import sqlite3
from contextlib import closing

import psycopg
from harness import Figures, Options, main, measure

PAYLOAD = '{"i": 1}'


async def on_sqlite(options: Options) -> Figures:
    with closing(sqlite3.connect(options.sqlite_path, isolation_level="IMMEDIATE")) as db:
        db.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            CREATE TABLE IF NOT EXISTS floor_runs (id INTEGER PRIMARY KEY, n INTEGER);
            CREATE TABLE IF NOT EXISTS floor_events (id INTEGER PRIMARY KEY, body TEXT);
            REPLACE INTO floor_runs VALUES (1, 0);
        """)

        async def run(count: int) -> None:
            for _ in range(count):
                db.execute("UPDATE floor_runs SET n = n + 1 WHERE id = 1")
                db.execute("INSERT INTO floor_events (body) VALUES (?)", (PAYLOAD,))
                db.commit()

        return await measure(options, run)


async def on_postgresql(options: Options) -> Figures:
    with psycopg.connect(options.db, autocommit=True) as db:
        db.execute("CREATE TABLE IF NOT EXISTS floor_events (id serial PRIMARY KEY, body text)")

        async def run(count: int) -> None:
            for _ in range(count):
                db.execute("INSERT INTO floor_events (body) VALUES (%s)", (PAYLOAD,))

        return await measure(options, run)


async def bench(options: Options) -> Figures:
    return await (on_sqlite if options.sqlite_path else on_postgresql)(options)


if __name__ == "__main__":
    main(__doc__, bench, sizes={"commit": 1000})
