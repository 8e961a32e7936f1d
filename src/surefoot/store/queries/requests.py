"""What was answered to each request that came with an idempotency key."""

from surefoot.store.base import Tx


def find(tx: Tx, root_id: str, key: str) -> tuple[str, str] | None:
    """The request's fingerprint, and the answer."""
    return next(
        iter(tx.all("SELECT request, answer FROM sf_requests WHERE root_id = ? AND key = ?", root_id, key)), None
    )


def add(tx: Tx, root_id: str, key: str, request: str, answer: str) -> None:
    tx.run("INSERT INTO sf_requests VALUES (?, ?, ?, ?)", root_id, key, request, answer)
