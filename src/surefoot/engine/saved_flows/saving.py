"""Saving a flow over the revision that its author saw, and renaming one."""

import datetime
import secrets
from collections.abc import Mapping
from dataclasses import dataclass

from surefoot.engine.saved_flows import callers
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError
from surefoot.model.graph import Graph
from surefoot.model.ids import batch_flow_name
from surefoot.model.pins import File
from surefoot.model.validation import name_fault
from surefoot.store.base import Tx
from surefoot.store.queries import cases, graphs, removal, runs, sources
from surefoot.store.queries.sources import Saved


@dataclass(frozen=True)
class Base:
    """What the author of a save began from."""

    revision: str | None  # None for a new flow
    renames: str | None = None  # the flow that `revision` is of, if the save gives it another name


def revision_of(saved: Saved | None, file: File | None) -> str:
    """Return a flow's revision, which changes with every save and every edit of a file that is in effect."""
    if saved is not None and saved.outranks(file):
        return saved.revision
    return values.fingerprint([saved and saved.revision, file and file.source])[:16]


def save(txn: Transaction, graph: Graph, source: str, base: Base | None, files: Mapping[str, File]) -> str:
    """Save a flow, and return its new revision. With no `base`, this replaces whatever is there."""
    tx, name, file = txn.sql, graph.name, files.get(graph.name)
    sources.lock(tx)
    last, text = sources.latest(tx, [name]).get(name), values.encode(source)
    replaces, stamp = (file.graph.version, file.stamp) if file else (None, None)
    is_alike = last and (last.version, last.replaces, last.file_stamp) == (graph.version, replaces, stamp)
    if base is not None and base.renames not in (None, name):
        _retire(txn, base, name, files)
    elif last and is_alike and not last.is_outdated and sources.source_of(tx, last.revision) == text:
        return last.revision  # Nothing can be lost, so a repeated request is no conflict.
    elif base is not None:
        _require_base(tx, name, base.revision, file)
    _require_children(tx, graph, files)
    graphs.save(tx, graph)
    saved = Saved(secrets.token_hex(8), name, graph.version, tx.now, txn.actor or "", replaces, file_stamp=stamp)
    sources.add(tx, saved, text)
    txn.audit("flow.saved", f"{name} ({graph.version})")
    return saved.revision


def _require_base(tx: Tx, name: str, base: str | None, file: File | None) -> None:
    last = sources.latest(tx, [name]).get(name)
    is_free = file is None and (last is None or not last.outranks(None))
    if base == revision_of(last, file) or (base is None and is_free):
        return
    is_saved = last is not None and last.outranks(file)
    signed = _signed(last.saved_by, last.saved_at) if last else ""
    if base is None:
        raise Conflict(f'There is already a flow "{name}"{f", saved{signed}" * is_saved}. Choose another name.')
    if is_saved:
        happened = f"was saved{signed}"
    elif file is not None or (last is not None and last.is_outdated):
        happened = "was read from its file"
    elif last is not None:
        happened = f'was renamed to "{last.renamed_to}"{signed}'
    elif purge := sources.last_purge(tx, values.encode(name)):
        happened = f"was purged{_signed(*purge)}"
    else:
        raise Conflict(
            f'There is no flow "{name}" with revision "{base:.60}". '
            "If its name has been changed, either rename the flow or save this as a new one."
        )
    raise Conflict(f'Flow "{name}" {happened}, after the revision that this edit began from. Nothing was saved.')


def _signed(who: str | None, at: float) -> str:
    moment = datetime.datetime.fromtimestamp(at, datetime.UTC)
    return f"{f' by {who}' if who else ''} at {moment:%Y-%m-%d %H:%M:%S} UTC"


def _require_children(tx: Tx, graph: Graph, files: Mapping[str, File]) -> None:
    """Check again that the flows it calls exist, since the first check was made before the lock."""
    names = [name for name in graph.children if name != graph.name and name not in files]
    saves = sources.latest(tx, names) if names else {}
    for name in names:
        if name not in saves:
            raise Conflict(f'Flow "{graph.name}" calls "{name}", which has been purged. Nothing was saved.')
        if to := saves[name].renamed_to:
            raise Conflict(f'Flow "{graph.name}" calls "{name}", whose new name is "{to}". Nothing was saved.')


def _retire(txn: Transaction, base: Base, new: str, files: Mapping[str, File]) -> None:
    """Rename a flow. The old name keeps its runs and texts, loses its schedules, and hands over its test cases."""
    tx, old = txn.sql, base.renames or ""
    if fault := name_fault("renames", old):
        raise InputError(fault)
    if old in files:
        raise Conflict(f'Flow "{old}" comes from a file, so it cannot be renamed here. Save a copy, or edit the file.')
    if base.revision is not None:
        _require_base(tx, old, base.revision, None)
    if (last := sources.latest(tx, [old]).get(old)) is None or not last.outranks(None):
        raise Conflict(f'There is no saved flow "{old}" to rename.')
    _require_base(tx, new, None, files.get(new))
    callers.require_none(tx, old, "renamed")
    # This comes first, so that a tick which is being fired has committed and its run is seen.
    removal.remove_schedules(tx, old)
    if run_id := runs.first_unfinished(tx, [old, batch_flow_name(old)]):
        raise Conflict(
            f'Flow "{old}" cannot be renamed while run {run_id} is unfinished. First let it end, or terminate it.'
        )
    for name in cases.names(tx, old):
        if not cases.put(tx, new, name, values.encode(values.decode(cases.get(tx, old, name)) | {"flow": new})):
            raise Conflict(f'Flows "{old}" and "{new}" both have a test case "{name}". First remove one of them.')
        cases.remove(tx, old, name)
    mark = Saved(secrets.token_hex(8), old, last.version, tx.now, txn.actor or "", None, renamed_to=new)
    sources.add(tx, mark, None)
    txn.audit("flow.renamed", f"{old} to {new}")
