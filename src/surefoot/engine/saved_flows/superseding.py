"""Ending a save once the file that it was saved over has changed, while servers of several deploys share a database.

A file that no server has had before makes the save *outdated*. The servers that still run on the old file keep it, so
that a deploy does not take them back to a text that was edited away. The save *ends*, for everyone and for good, when
the last of them has stopped, or when one starts on the old file again.

A file that has been seen before may be a rollback, or only an old server that restarts during a deploy. So it ends the
save only when no live process has the file that was saved over.
"""

from collections.abc import Callable, Mapping

from surefoot.engine.scheduler import saved_id
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.pins import File
from surefoot.store.base import Tx
from surefoot.store.queries import schedules, sources, workers
from surefoot.store.queries.sources import Saved


def start_on(txn: Transaction, files: Mapping[str, File], declarations: Mapping[str, str]) -> list[Saved]:
    """Note that a process now offers these files, with these declarations. Return the saves that this ends."""
    tx, ended = txn.sql, []
    sources.lock(tx)
    saves = sources.latest(tx, files)
    for name, file in files.items():
        is_new = file.stamp not in sources.file_starts(tx, name)
        sources.note_file_start(tx, name, file.stamp)
        if (saved := saves.get(name)) is None or not saved.stands_in:
            continue
        if not saved.outranks(file):
            if is_new:
                sources.update(tx, saved._replace(is_outdated=True))
        elif saved.is_outdated:
            ended.append(_end(txn, saved, declarations[name]))
        elif saved.file_stamp is None:
            # An earlier release noted only the file's version.
            sources.update(tx, saved._replace(file_stamp=file.stamp))
            schedules.set_replaced(tx, saved_id(name), declarations[name])
    return ended


def left_behind(tx: Tx, files: Mapping[str, File], is_dead: Callable[[str], bool]) -> list[Saved]:
    """Return the saves that were made over an older file than these, which no live process has any more."""
    alive = workers.alive(tx, is_dead).values()
    held = {stamp for worker in alive for stamp in values.decode(worker.serves).get("files", ())}
    found = []
    for name, saved in sources.latest(tx, files).items():
        if saved.stands_in and not saved.outranks(files[name]) and saved.file_stamp not in held:
            # Otherwise this is the old server of a deploy, and the new ones may only be restarting.
            starts = sources.file_starts(tx, name)
            if starts.get(files[name].stamp, 0) > starts.get(saved.file_stamp or "", 0):
                found.append(saved)
    return found


def end_left_behind(
    txn: Transaction, files: Mapping[str, File], declarations: Mapping[str, str], is_dead: Callable[[str], bool]
) -> list[Saved]:
    sources.lock(txn.sql)
    return [_end(txn, saved, declarations[saved.flow]) for saved in left_behind(txn.sql, files, is_dead)]


def _end(txn: Transaction, saved: Saved, declaration: str) -> Saved:
    """End a save and remove its schedules. A schedule that the file also has keeps its next tick."""
    tx, id = txn.sql, saved_id(saved.flow)
    sources.update(tx, saved._replace(is_outdated=True, has_ended=True))
    declared = {key: values.decode(row.schedules) for key, row in schedules.declarations(tx, [id, declaration]).items()}
    for row in schedules.of_flows(tx, [saved.flow]):
        if row.id in declared.get(id, ()) and row.id not in declared.get(declaration, ()):
            schedules.remove(tx, row)
    schedules.remove_declaration(tx, id)
    txn.audit("flow.superseded", f"{saved.flow} ({saved.version})")
    txn.effects.wants_sweep = True
    return saved
