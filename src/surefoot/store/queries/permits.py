"""Permits: what single-flight keys, limits and rates are made of. A key has numbered permits, and each is one row."""

from typing import NamedTuple

from surefoot.model.rows import Permit
from surefoot.store.base import Tx
from surefoot.store.queries.tasks import RUN_ID

_WAITING = "FROM sf_tasks s WHERE wait_kind = 'lease'"


class Reach(NamedTuple):
    """The steps that a worker takes."""

    flows: list[str]
    queues: list[str] | None  # None for all
    root_id: str | None


class Waiter(NamedTuple):
    id: str
    root_id: str
    priority: int
    permits: int


def take(tx: Tx, permit: Permit) -> bool:
    return bool(tx.run("INSERT INTO sf_permits VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", *permit))


def give_up(tx: Tx, step_ids: list[str]) -> list[Permit]:
    sql = "DELETE FROM sf_permits WHERE step_id IS NOT NULL AND step_id {among} RETURNING *"
    return [Permit(*row) for row in tx.all(sql, step_ids)]


def leave(tx: Tx, step_id: str, token: int, worker: str | None) -> None:
    """Move a step's permits to its worker, so that its moves do not free them. Cache permits are not moved."""
    sql = "UPDATE sf_permits SET left_by = step_id, step_id = NULL, token = ?, worker = ?"
    tx.run(f"{sql} WHERE step_id IS NOT NULL AND step_id = ? AND SUBSTR(key, 1, 6) <> 'cache:'", token, worker, step_id)


def left(tx: Tx) -> list[Permit]:
    """Return all permits kept for code that outlived its attempt. There are few, so no limit is needed."""
    return [Permit(*row) for row in tx.all("SELECT * FROM sf_permits WHERE left_by IS NOT NULL AND left_by > ''")]


def free_left(tx: Tx, step_id: str, token: int) -> list[Permit]:
    sql = "DELETE FROM sf_permits WHERE left_by IS NOT NULL AND left_by = ? AND token = ? RETURNING *"
    return [Permit(*row) for row in tx.all(sql, step_id, token)]


def remove(tx: Tx, permit: Permit) -> None:
    tx.run("DELETE FROM sf_permits WHERE key = ? AND number = ?", permit.key, permit.number)


def of_key(tx: Tx, key: str) -> list[Permit]:
    return [Permit(*row) for row in tx.all("SELECT * FROM sf_permits WHERE key = ?", key)]


def next_expiry(tx: Tx) -> float | None:
    earliest: float | None = tx.all("SELECT MIN(expires_at) FROM sf_permits WHERE expires_at IS NOT NULL")[0][0]
    return earliest


def remove_expired(tx: Tx) -> None:
    # A locked row is being taken or given up, and waiting for it could deadlock with that transaction.
    expired = "SELECT key, number FROM sf_permits WHERE expires_at IS NOT NULL AND expires_at <= ? {skip_locked}"
    tx.run(f"DELETE FROM sf_permits WHERE (key, number) IN ({expired})", tx.now)


def wanted_and_free(tx: Tx) -> list[tuple[str, int]]:
    """Return each awaited key that has free permits, and how many. The cost does not grow with the waiters."""
    sql = f"""
        WITH RECURSIVE wanted(name) AS (
            SELECT MIN(wait_key) {_WAITING}
            UNION ALL
            SELECT (SELECT MIN(wait_key) {_WAITING} AND wait_key > wanted.name) FROM wanted WHERE name IS NOT NULL
        )
        SELECT name, (SELECT wait_permits {_WAITING} AND wait_key = wanted.name ORDER BY priority DESC, s.key LIMIT 1)
            - (SELECT COUNT(*) FROM sf_permits WHERE sf_permits.key = wanted.name)
        FROM wanted WHERE name IS NOT NULL"""
    return [(key, free) for key, free in tx.all(sql) if free > 0]


def line(tx: Tx, key: str, reach: Reach, limit: int) -> list[Waiter]:
    """Return the first waiters that this worker could run. Those that it could not must not hold up the rest."""
    # In a queue key, the queue follows the flow and a tab.
    queues = [f"{queue}\t" for queue in reach.queues or ()]
    in_queue = (
        " OR ".join(f"SUBSTR(queue_key || '\t', LENGTH(flow) + 2, {len(queue)}) = ?" for queue in queues) or "TRUE"
    )
    sql = (
        f"SELECT id, root_id, priority, wait_permits {_WAITING} AND wait_key = ? AND flow {{among}} AND ({in_queue})"
        f" AND root_id = COALESCE(?, root_id) AND (SELECT pause FROM sf_runs WHERE id = {RUN_ID}) IS NULL"
        " ORDER BY priority DESC, s.key LIMIT ?"
    )
    return [Waiter(*row) for row in tx.all(sql, key, reach.flows, *queues, reach.root_id, limit)] if reach.flows else []


def held_over_children(tx: Tx, limit: int) -> list[str]:
    """Return the runs whose steps hold a wanted permit while they wait for their children."""
    sql = (
        f"SELECT DISTINCT {RUN_ID} FROM sf_permits p CROSS JOIN sf_tasks s WHERE p.step_id IS NOT NULL"
        " AND s.key IN (p.step_id, SUBSTR(p.step_id, 1, LENGTH(p.step_id) - 5) || '*') AND s.id = p.step_id"
        f" AND s.wait_kind = 'children' AND EXISTS (SELECT 1 {_WAITING} AND wait_key = p.key) LIMIT ?"
    )
    return [run_id for (run_id,) in tx.all(sql, limit)]


def waiting_for_gate(tx: Tx, limit: int) -> list[tuple[str, str]]:
    return tx.all("SELECT id, root_id FROM sf_tasks WHERE wait_kind = 'gate' LIMIT ?", limit)
