"""How long the migration to the journal takes, on a database in the first release's format, and how much memory."""

import argparse
import contextlib
import resource
import time

import scratch

from surefoot import Schema
from surefoot.store.base import Tx
from surefoot.store.connect import connect
from surefoot.store.migrations.runner import migrate
from surefoot.store.migrations.schema import ENGINE_SCHEMA
from surefoot.store.queries import task_lists

RUN, NAME = "'01MB76JEATE5EP155' || (100000000 + n)", "'s' || i"
STEP, AT = f"{RUN} || '-0000' || i", "1.7e9 + n + i / 1e3"
STARTED = """'{"attempt":1,"worker":"host:12345:abcdef"}'"""
# By table: its rows for each finished run of five steps, and its columns that are not zero, false or null.
TABLES = {
    "sf_runs": (
        1,
        {"id": RUN, "root_id": RUN, "flow": "'chain'", "version": "'1'", "fingerprint": "'1'", "input": "'{}'"}
        | {"state": "'finished'", "step_count": "5", "steps_succeeded": "5", "last_event": "18"}
        | dict.fromkeys(("created_at", "updated_at", "started_at", "ended_at"), AT),
    ),
    "sf_steps": (
        5,
        {"id": STEP, "run_id": RUN, "root_id": RUN, "position": "i", "flow": "'chain'", "name": NAME, "lane": "'chain'"}
        | {"state": "'success'", "status": "'SUCCEEDED'", "stage": "'SUCCEEDED'", "token": "1", "attempts": "1"}
        | {"output": """'{"i":1}'""", "updated_at": AT, "turn_at": AT, "started_at": AT},
    ),
    "sf_attempts": (
        5,
        {"step_id": STEP, "number": "1", "worker": "'host:12345:abcdef'", "token": "1", "outcome": "'success'"}
        | {"stage": "'LEASE_ACQUIRED'", "output": """'{"i":1}'""", "started_at": AT, "ended_at": AT},
    ),
    "sf_events": (
        18,
        {"run_id": RUN, "seq": "i + 1", "at": "1.7e9 + n + i / 3", "kind": "'step.started'", "step": NAME}
        | {"data": f"CASE WHEN i % 3 = 0 THEN {STARTED} END"},
    ),
}
REQUIRED = {
    "sqlite": "SELECT name, type FROM pragma_table_info(?) WHERE [notnull]",
    "postgresql": "SELECT column_name, data_type FROM information_schema.columns"
    " WHERE table_name = ? AND is_nullable = 'NO'",
}


def counting(table: str, column: str, count: int) -> str:
    return f"{table}({column}) AS (SELECT 0 UNION ALL SELECT {column} + 1 FROM {table} WHERE {column} < {count - 1})"


def fill(tx: Tx, runs: int) -> None:
    for table, (count, given) in TABLES.items():
        required = tx.all(REQUIRED[tx.dialect], table)
        columns = {name: "FALSE" if kind.lower() == "boolean" else "0" for name, kind in required} | given
        numbers = f"{counting('runs', 'n', runs)}, {counting('places', 'i', count)}"
        selected = ", ".join(columns.values()).replace("{", "{{").replace("}", "}}")
        rows = f"WITH RECURSIVE {numbers} SELECT {selected} FROM runs, places"
        tx.run(f"INSERT INTO {table} ({', '.join(columns)}) {rows}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", choices=scratch.KINDS, nargs="+", default=scratch.KINDS)
    parser.add_argument("--steps", type=int, nargs="+", default=[100_000, 1_000_000])
    given = parser.parse_args()
    for kind in given.db:
        for steps in given.steps:
            with scratch.database(kind) as url, contextlib.closing(connect(url, 15)) as store:
                migrate(store, [Schema(ENGINE_SCHEMA.name, ENGINE_SCHEMA.migrations[:1])])
                store.write(lambda tx, runs=steps // 5: fill(tx, runs))
                began = time.perf_counter()
                migrate(store, [ENGINE_SCHEMA])
                seconds = time.perf_counter() - began
                assert store.read(task_lists.counts) == [("SUCCEEDED", "SUCCEEDED", steps)]
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{kind}: {steps:,} steps in {seconds:.1f} s; the process has peaked at {peak:.0f} MB", flush=True)
