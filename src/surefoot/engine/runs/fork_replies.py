"""Model replies that a fork takes over from unfinished steps, so that it does not pay for them again.

Those from a step's child runs are kept under that step, with the way down to their own step before their
name. Each new child takes its share, and drops one level from the names.
"""

from collections.abc import Mapping

from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.graph import Graph
from surefoot.model.ids import step_id
from surefoot.model.rows import LoopRow, RunRow
from surefoot.store.queries import checkpoints, conversations, runs

_MODEL_CALLS, _BELOW = '["call","model",', ">"


def _way_to(loop_id: str, child: RunRow) -> str:
    return f"{_BELOW}{loop_id.rpartition('/')[2]}.{child.item}."


def _tag(step_name: str) -> str:
    """Short, since the names of records are indexed."""
    return values.fingerprint(step_name)[:12] + "/"


def carry(txn: Transaction, source: RunRow, fork: RunRow, new_ids: Mapping[str, str]) -> None:
    """`new_ids` has the fork's step for each of the source's whose replies it takes."""
    places = {old: (new, "") for old, new in new_ids.items()}
    run_ids = [source.id]
    for child in runs.descendants(txn.sql, source.id) if source.children else ():
        if child.loop_id and not child.is_replaced and (above := places.get(child.loop_id.partition("/")[0])):
            run_ids.append(child.id)
            way = above[1] + _way_to(child.loop_id, child)
            for at, spec in enumerate(txn.graph(child).steps):
                places[step_id(child.id, at)] = (above[0], way + _tag(spec.name))
    found = {
        (places[writer][0], places[writer][1] + name): stored
        for prefix in (_BELOW, _MODEL_CALLS)
        for writer, name, stored in checkpoints.starting_in_runs(txn.sql, run_ids, prefix)
        if writer in places
    }
    if found:
        conversations.copy(txn.sql, source.id, fork.id)
    for (id, name), stored in found.items():
        checkpoints.add(txn.sql, id, name, 0, txn.put(fork.id, txn.load(source.id, stored) or "null"))


def hand_down(txn: Transaction, loop: LoopRow, child: RunRow, graph: Graph) -> None:
    way = _way_to(loop.id, child)
    if found := checkpoints.remove_starting(txn.sql, loop.step_id, way):
        positions = {_tag(name): at for name, at in graph.positions.items()}
        for carried, stored in found:
            tag, slash, name = carried.removeprefix(way).partition("/")
            if (at := positions.get(tag + slash)) is not None:
                checkpoints.add(txn.sql, step_id(child.id, at), name, 0, stored)
