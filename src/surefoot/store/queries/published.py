"""What workers have said of their flows, so that a client can submit one by name."""

from surefoot.store.base import Tx

# A client uses a version that a live worker has, or else the latest. More than this many are never alive at once.
_VERSIONS_KEPT = 20


def latest(tx: Tx, flow: str) -> tuple[str, str] | None:
    """Return the version and the body that were published last."""
    sql = "SELECT version, body FROM sf_published WHERE flow = ? ORDER BY number DESC, version LIMIT 1"
    return next(iter(tx.all(sql, flow)), None)


def body_of(tx: Tx, flow: str, version: str) -> str | None:
    found = tx.all("SELECT body FROM sf_published WHERE flow = ? AND version = ?", flow, version)
    return found[0][0] if found else None


def put(tx: Tx, flow: str, version: str, body: str) -> None:
    ((highest,),) = tx.all("SELECT COALESCE(MAX(number), 0) FROM sf_published WHERE flow = ?", flow)
    update = "ON CONFLICT (flow, version) DO UPDATE SET number = excluded.number, body = excluded.body"
    tx.run(f"INSERT INTO sf_published VALUES (?, ?, ?, ?) {update}", flow, version, highest + 1, body)
    kept = "SELECT version FROM sf_published WHERE flow = ? ORDER BY number DESC LIMIT ?"
    tx.run(f"DELETE FROM sf_published WHERE flow = ? AND version NOT IN ({kept})", flow, flow, _VERSIONS_KEPT)


def declared_names(tx: Tx) -> list[str]:
    return [name for (name,) in tx.all("SELECT DISTINCT flow FROM sf_declarations")]
