"""Flows' versions, and every text that was saved over HTTP. A save adds a row, and no text is ever changed."""

from collections.abc import Collection
from typing import NamedTuple

from surefoot.model.graph import Graph
from surefoot.store.base import Tx


class Saved(NamedTuple):
    revision: str  # random, so that it is not repeated when a flow is purged and saved again
    flow: str
    version: str
    saved_at: float
    saved_by: str
    replaces: str | None  # the version that the flow's file had then, if it has a file
    renamed_to: str | None = None  # then the row has no text, and the flow is no longer offered

    def outranks(self, file: Graph | None) -> bool:
        """Whether this is the flow, for a process that has this file of it. A file that has changed since wins."""
        return self.renamed_to is None and (file is None or self.replaces in (file.version, file.version_without_types))


_SELECT = f"SELECT {', '.join(Saved._fields)} FROM sf_sources"


def lock(tx: Tx) -> None:
    """Saves, purges and starts of batches take turns, so what one of them has checked holds until it commits."""
    tx.all("SELECT 1 FROM sf_schemas WHERE name = 'surefoot' {lock}")


def add(tx: Tx, saved: Saved, source: str | None) -> None:
    """Call it under the lock."""
    ((highest,),) = tx.all("SELECT MAX(number) FROM sf_sources WHERE flow = ?", saved.flow)
    tx.run("UPDATE sf_sources SET is_latest = FALSE WHERE is_latest AND flow = ?", saved.flow)
    columns = ", ".join([*Saved._fields, "number", "source", "is_latest"])
    sql = f"INSERT INTO sf_sources ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, TRUE)"
    tx.run(sql, *saved, (highest or 0) + 1, source)


def latest(tx: Tx, flows: Collection[str] | None = None) -> dict[str, Saved]:
    """By flow, of these flows or of all."""
    if flows is None:
        found = tx.all(f"{_SELECT} WHERE is_latest")
    else:
        found = tx.all(f"{_SELECT} WHERE is_latest AND flow {{among}}", list(flows))
    return {saved.flow: saved for saved in map(Saved._make, found)}


def newest(tx: Tx, flow: str, limit: int) -> list[Saved]:
    sql = f"{_SELECT} WHERE flow = ? AND renamed_to IS NULL ORDER BY number DESC LIMIT ?"
    return list(map(Saved._make, tx.all(sql, flow, limit)))


def of_version(tx: Tx, version: str) -> list[Saved]:
    """Oldest first. They differ only in what a version leaves out, such as schedules and comments."""
    return list(
        map(Saved._make, tx.all(f"{_SELECT} WHERE version = ? AND renamed_to IS NULL ORDER BY number", version))
    )


def source_of(tx: Tx, revision: str) -> str | None:
    return next((source for (source,) in tx.all("SELECT source FROM sf_sources WHERE revision = ?", revision)), None)


def remove(tx: Tx, flow: str) -> None:
    tx.run("DELETE FROM sf_sources WHERE flow = ?", flow)


def file_has_changed(tx: Tx, saved: Saved, declaration_id: str) -> bool:
    """For a process that lacks the flow's file: whether a worker has started on a changed one since the save."""
    sql = (
        "SELECT 1 FROM sf_declarations WHERE flow = ? AND version <> ?"
        " AND seq > (SELECT seq FROM sf_declarations WHERE id = ?) LIMIT 1"
    )
    return saved.replaces is not None and bool(tx.all(sql, saved.flow, saved.replaces, declaration_id))


def unsaved_versions(tx: Tx, flow: str, limit: int) -> list[tuple[str, float]]:
    """Those that came from files, newest first, with their times. The bodies of loops are no versions of their own."""
    saves = "SELECT 1 FROM sf_sources s WHERE s.version = f.version"
    sql = (
        "SELECT version, created_at FROM sf_flows f WHERE name = ? AND NOT is_body"
        f" AND (NOT EXISTS ({saves}) OR EXISTS ({saves} AND s.replaces = f.version)) ORDER BY created_at DESC LIMIT ?"
    )
    return tx.all(sql, flow, limit)


def has_version(tx: Tx, version: str) -> bool:
    return bool(tx.all("SELECT 1 FROM sf_flows WHERE version = ?", version))


def last_purge(tx: Tx, subject: str) -> tuple[str | None, float] | None:
    """Who purged a flow, and when. `subject` is its name as the audit stores it."""
    sql = "SELECT actor, at FROM sf_audit WHERE action = 'flow.purged' AND subject = ? ORDER BY id DESC LIMIT 1"
    return next(iter(tx.all(sql, subject)), None)
