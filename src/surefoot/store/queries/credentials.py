"""The passwords and tokens that each top-level run, or any run below it, has sent or received over HTTP."""

from surefoot.model import values
from surefoot.model.credentials import Credentials
from surefoot.store.base import Tx


def add(tx: Tx, root_id: str, found: Credentials) -> None:
    for value, name in found.items():
        row = (root_id, values.fingerprint(value), values.encode([value, name]))
        tx.run("INSERT INTO sf_credentials VALUES (?, ?, ?) ON CONFLICT DO NOTHING", *row)


def of_run(tx: Tx, root_id: str) -> Credentials:
    found = tx.often("SELECT named FROM sf_credentials WHERE root_id = ?", root_id)
    return dict(values.decode(named) for (named,) in found)


def copy(tx: Tx, source_id: str, root_id: str) -> None:
    sql = (
        "INSERT INTO sf_credentials SELECT ?, hash, named FROM sf_credentials WHERE root_id = ? ON CONFLICT DO NOTHING"
    )
    tx.run(sql, root_id, source_id)
