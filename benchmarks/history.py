"""A long history, made by running real flows and then copying their rows under earlier ids and times."""

import asyncio
import random

from workloads import SHORT_RUN, short

from surefoot import Database, Engine, Flow
from surefoot.model.ids import RunIds
from surefoot.store.queries import journal, runs, tasks

_RUNS_AT_ONCE = 2_000
_FAILING_SHARE = 0.01

failing = Flow("failing")
failing.add("broken", lambda: 1 / 0, attempts=1, stage="ANALYZING")


def _copy(db: Database, model: str) -> None:
    moved = {"id": "c.id", "root_id": "c.id", "created_at": "c.at", "ended_at": "c.at"}
    of_tasks = {"key": "c.id || substr(t.key, 27)", "id": "c.id || substr(t.id, 27)", "root_id": "c.id"}
    of_entries = {"run_id": "c.id", "step_id": "c.id || substr(t.step_id, 27)", "at": "c.at"}
    for table, changed, own in (
        (runs.RUNS, moved, "t.id = :id"),
        (tasks.TASKS, of_tasks | {"turn_at": "c.at", "listed_at": "c.at"}, "t.key > :id AND t.key < :id || '.'"),
        (journal.JOURNAL, of_entries | {"turn_at": "c.at + t.seq / 1e3"}, "t.run_id = :id"),
    ):
        listed = ", ".join(changed.get(name, f"t.{name}") for name in table.columns)
        copied = f"SELECT {listed} FROM copies c, {table.name} t WHERE c.model = :id AND {own}"
        db.execute(f"INSERT INTO {table.name} ({table.listed}) {copied}", {"id": model})


async def fill(url: str, step_count: int) -> None:
    rng = random.Random(1)
    ids = RunIds(rng)
    async with Engine(url, lease_seconds=600) as engine:
        good, bad = [await engine.submit(flow) for flow in (short, failing)]
        await asyncio.gather(good.result(), bad.result(), return_exceptions=True)
        await engine.write(lambda db: db.execute("CREATE TABLE copies (id TEXT, at DOUBLE PRECISION, model TEXT)"))
        for first in range(0, step_count // SHORT_RUN, _RUNS_AT_ONCE):
            moments = [1.7e9 + n for n in range(first, first + _RUNS_AT_ONCE)]
            rows = [{"id": ids.next(at), "at": at, "model": good.id} for at in moments]
            rows += [{"id": ids.next(at), "at": at, "model": bad.id} for at in moments if rng.random() < _FAILING_SHARE]

            def add(db: Database, rows: list[dict[str, object]] = rows) -> None:
                db.execute("DELETE FROM copies")
                db.executemany("INSERT INTO copies VALUES (:id, :at, :model)", rows)
                _copy(db, good.id)
                _copy(db, bad.id)
                db.execute(
                    "UPDATE sf_tallies SET succeeded = succeeded + :n WHERE shard = 0", {"n": SHORT_RUN * _RUNS_AT_ONCE}
                )

            await engine.write(add)
        await engine.write(lambda db: db.execute("DROP TABLE copies"))
        if url.startswith("postgres"):
            await engine.write(lambda db: db.execute("ANALYZE"))
