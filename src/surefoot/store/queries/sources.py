"""Flows' versions, and every text that was saved over HTTP. A save adds a row, and no text is ever changed."""

from collections.abc import Collection
from typing import NamedTuple

from surefoot.model.pins import File
from surefoot.store.base import Tx


class Saved(NamedTuple):
    revision: str  # random, so that it is not repeated when a flow is purged and saved again
    flow: str
    version: str
    saved_at: float
    saved_by: str
    replaces: str | None  # the version that the flow's file had then, if it has a file
    renamed_to: str | None = None  # If it is set, the row has no text and the flow is no longer offered.
    file_stamp: str | None = None  # That file's stamp. An older release's save gets it when a server starts.
    is_outdated: bool = False  # a server has started on a changed file
    has_ended: bool = False  # An ended save is never the flow again, whatever becomes of the file.

    @property
    def stands_in(self) -> bool:
        """Whether it was saved over a file, and has yet to end."""
        return self.replaces is not None and not self.has_ended

    def outranks(self, file: File | None) -> bool:
        """Whether this is the flow, for a process that has this file of it. A file that has changed since wins."""
        if self.renamed_to is not None or self.has_ended:
            return False
        if file is None:
            return not self.is_outdated
        if self.file_stamp is None:
            return self.replaces in (file.graph.version, file.graph.version_without_types)
        return self.file_stamp == file.stamp


_SELECT = f"SELECT {', '.join(Saved._fields)} FROM sf_sources"


def lock(tx: Tx) -> None:
    """Make saves, purges and starts of batches take turns, so that what one has checked holds until it commits."""
    tx.all("SELECT 1 FROM sf_schemas WHERE name = 'surefoot' {lock}")


def add(tx: Tx, saved: Saved, source: str | None) -> None:
    """Add a save as the flow's latest. The caller must hold `lock`."""
    ((highest,),) = tx.all("SELECT MAX(number) FROM sf_sources WHERE flow = ?", saved.flow)
    tx.run("UPDATE sf_sources SET is_latest = FALSE WHERE is_latest AND flow = ?", saved.flow)
    columns = ", ".join([*Saved._fields, "number", "source", "is_latest"])
    sql = f"INSERT INTO sf_sources ({columns}) VALUES ({'?, ' * len(saved)}?, ?, TRUE)"
    tx.run(sql, *saved, (highest or 0) + 1, source)


def update(tx: Tx, saved: Saved) -> None:
    """Store how a save stands to its file. The caller must hold `lock`."""
    sql = "UPDATE sf_sources SET file_stamp = ?, is_outdated = ?, has_ended = ? WHERE revision = ?"
    tx.run(sql, saved.file_stamp, saved.is_outdated, saved.has_ended, saved.revision)


def latest(tx: Tx, flows: Collection[str] | None = None) -> dict[str, Saved]:
    """Return, by flow, the latest save of these flows or of all."""
    if flows is None:
        found = tx.all(f"{_SELECT} WHERE is_latest")
    else:
        found = tx.all(f"{_SELECT} WHERE is_latest AND flow {{among}}", list(flows))
    return {saved.flow: saved for saved in map(Saved._make, found)}


def newest(tx: Tx, flow: str, limit: int) -> list[Saved]:
    sql = f"{_SELECT} WHERE flow = ? AND renamed_to IS NULL ORDER BY number DESC LIMIT ?"
    return list(map(Saved._make, tx.all(sql, flow, limit)))


def of_version(tx: Tx, version: str) -> list[Saved]:
    """Return a version's saves, oldest first. They differ only in such things as schedules and comments."""
    sql = f"{_SELECT} WHERE version = ? AND renamed_to IS NULL ORDER BY number"
    return list(map(Saved._make, tx.all(sql, version)))


def source_of(tx: Tx, revision: str) -> str | None:
    return next((source for (source,) in tx.all("SELECT source FROM sf_sources WHERE revision = ?", revision)), None)


def remove(tx: Tx, flow: str) -> None:
    tx.run("DELETE FROM sf_sources WHERE flow = ?", flow)


def file_starts(tx: Tx, flow: str) -> dict[str, int]:
    """Map the stamp of each file that the flow has had to a number, which is highest for the latest start."""
    return dict(tx.all("SELECT stamp, last_start FROM sf_files WHERE flow = ?", flow))


def note_file_start(tx: Tx, flow: str, stamp: str) -> None:
    """Note that a server has started on this file. The caller must hold `lock`."""
    sql = (
        "INSERT INTO sf_files VALUES (?, ?, ?) ON CONFLICT (flow, stamp) DO UPDATE SET last_start = excluded.last_start"
    )
    tx.run(sql, flow, stamp, max(file_starts(tx, flow).values(), default=0) + 1)


def unsaved_versions(tx: Tx, flow: str, limit: int) -> list[tuple[str, float]]:
    """Return the versions that came from files, with their times, newest first. Loop bodies are left out."""
    saves = "SELECT 1 FROM sf_sources s WHERE s.version = f.version"
    sql = (
        "SELECT version, created_at FROM sf_flows f WHERE name = ? AND NOT is_body"
        f" AND (NOT EXISTS ({saves}) OR EXISTS ({saves} AND s.replaces = f.version)) ORDER BY created_at DESC LIMIT ?"
    )
    return tx.all(sql, flow, limit)


def has_version(tx: Tx, version: str) -> bool:
    return bool(tx.all("SELECT 1 FROM sf_flows WHERE version = ?", version))


def last_purge(tx: Tx, subject: str) -> tuple[str | None, float] | None:
    """Return who last purged a flow, and when. `subject` is its name as the audit stores it."""
    sql = "SELECT actor, at FROM sf_audit WHERE action = 'flow.purged' AND subject = ? ORDER BY id DESC LIMIT 1"
    return next(iter(tx.all(sql, subject)), None)
