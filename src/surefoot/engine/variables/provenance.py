"""Writes of variables that were computed from other writes, as each addition to a total is.

When a step is undone, or a fork does not reuse it, the totals that others built on its write still hold its share.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.graph import StepSpec
from surefoot.model.ids import step_id
from surefoot.model.rows import RunRow, StepRow
from surefoot.store.queries import checkpoints, variables

# In a stored value's annex: the variables that its template read, whether the step's function read this one, and
# whether a write that it was computed from has been undone.
_SOURCES, _BY_CODE, _OUTDATED = "sources", "byCode", "outdated"


def computed(text: str, sources: Collection[str], *, by_code: bool) -> str:
    """A variable's value, with what it was computed from."""
    return values.join(text, {_SOURCES: sorted(sources), _BY_CODE: by_code, _OUTDATED: False})


def _inferred(write: variables.Write, spec: StepSpec | None) -> dict[str, Any]:
    """The first release stored no sources. There, a template that reads variables is taken to read its own."""
    template = (values.decode(spec.sets) if spec else {}).get(values.decode(write.name))
    return {_SOURCES: [write.name]} if re.search(r"\{[{%].*\bvars\b", str(template), re.DOTALL) else {}


class Writes:
    """Those of one run, oldest first."""

    def __init__(self, txn: Transaction, run: RunRow, since: int | None = None) -> None:
        self._all = variables.writes(txn.sql, run.id, since=since)
        specs = {step_id(run.id, at): spec for at, spec in enumerate(txn.graph(run).steps) if spec.sets}
        self._annexes = {
            each: _inferred(each, specs.get(each.step_id)) | values.split(txn.load(run.root_id, each.value) or "")[1]
            for each in self._all
        }
        self._by_step: dict[str, list[variables.Write]] = defaultdict(list)
        for each in self._all:
            self._by_step[each.step_id].append(each)

    def outdated(self, dropped: Collection[str]) -> dict[str, list[variables.Write]]:
        """By step, the writes that were computed from those of the `dropped` steps, or from any that were undone."""
        found: dict[str, list[variables.Write]] = {}
        tainted: set[str] = set()
        for each, annex in self._annexes.items():
            sources = [*annex.get(_SOURCES, ()), *([each.name] if _BY_CODE in annex else ())]
            if each.step_id in dropped:
                tainted.add(each.name)
            elif _OUTDATED in annex or not tainted.isdisjoint(sources):
                tainted.add(each.name)
                found.setdefault(each.step_id, []).append(each)
            else:
                tainted.discard(each.name)
        return found

    def can_set_again(self, spec: StepSpec, step_id: str, followers: Collection[str] = ()) -> bool:
        """Whether `set` alone made a step's writes, and they may land after those of the `followers` that are kept."""
        names = set(map(values.encode, values.decode(spec.sets) or ()))
        is_overwritten = any(each.name in names for id in followers for each in self._by_step[id])
        own = self._by_step[step_id]
        return not is_overwritten and all(each.name in names and _BY_CODE not in self._annexes[each] for each in own)


def take_back(txn: Transaction, run: RunRow, step: StepRow) -> None:
    """Remove an undone step's writes, and mark those that were computed from them for a retry to make again."""
    if own := variables.writes(txn.sql, run.id, step.id):
        for writes in Writes(txn, run, own[0].seq).outdated({step.id}).values():
            for each in writes:
                text = values.join(txn.load(run.root_id, each.value) or "", {_OUTDATED: True})
                variables.replace(txn.sql, run.id, each._replace(value=txn.put(run.root_id, text)))
        variables.remove_written_by(txn.sql, run.id, [step.id])


def carry(txn: Transaction, source: RunRow, fork: RunRow, new_ids: Mapping[str, str]) -> None:
    """`new_ids` has the fork's step for each of the source's whose writes it takes."""
    written = [each for each in variables.writes(txn.sql, source.id) if each.step_id in new_ids]
    # Numbered below any event of the new run, whose own writes come later.
    for seq, each in enumerate(written, -len(written)):
        stored = txn.put(fork.id, txn.load(source.id, each.value) or "null")
        variables.add(txn.sql, fork.id, each.name, seq, new_ids[each.step_id], stored)


def given_output(step: StepRow) -> str:
    """The name of the record that `set_again` leaves."""
    return values.encode(["given", step.reopened])


def set_again(txn: Transaction, step: StepRow, output: str) -> None:
    """The worker that claims this step takes `output` for its function's, and evaluates only its `set`."""
    checkpoints.add(txn.sql, step.id, given_output(step), step.attempts + 1, txn.put(step.root_id, output))
