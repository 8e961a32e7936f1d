"""A run's variables, which parallel steps can update without losing a write.

Each write notes the variables that it was computed from, as each addition to a total is. When a step is undone, or a
fork does not reuse it, this finds the totals that still hold its share.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from surefoot.engine import fencing
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.errors import ErrorInfo
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.ids import step_id
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.work import Assignments, Claim
from surefoot.store.base import Tx
from surefoot.store.queries import checkpoints, variables

_SEEN = '["variable",'
# In a stored value's annex: the variables that its template read, whether the step's function read this one, and
# whether a write that it was computed from has been undone.
_SOURCES, _BY_CODE, _OUTDATED = "sources", "byCode", "outdated"


def current(tx: Tx, graph: Graph, run_id: str) -> dict[str, str]:
    """Return the run's variables as they are stored, by encoded name."""
    first = values.unpack(graph.variables) or {}
    return {values.encode(name): values.pack(each) for name, each in first.items()} | variables.current(tx, run_id)


def pin(txn: Transaction, claim: Claim, step_id: str, seen: Mapping[str, str | None]) -> None:
    """Store the values that were read. A later pass reuses checkpoints and child runs computed from them."""
    fencing.locked(txn, claim)
    for name, stored in seen.items():
        if checkpoints.value(txn.sql, step_id, key := f"{_SEEN}{name}]") is None:
            checkpoints.add(txn.sql, step_id, key, claim.attempt, txn.put(claim.root_id, values.encode(stored)))


def decide(txn: Transaction, claim: Claim, assignments: Assignments) -> Mapping[str, str] | ErrorInfo:
    """Return what to write, or a conflict. The run is locked, so its variables cannot change before the commit."""
    tx, root_id = txn.sql, claim.root_id
    pinned = {
        key.removeprefix(_SEEN)[:-1]: values.decode(txn.load(root_id, stored))
        for key, stored in checkpoints.starting(tx, claim.step_id, _SEEN)
    }
    relied_on = {name: seen for name, seen in {**assignments.seen, **pinned}.items() if name in assignments.fixed}
    if not relied_on and not assignments.read:
        return assignments.values
    now = current(tx, claim.scope_graph, claim.scope_id)
    for name, seen in relied_on.items():
        if _content(txn, root_id, now.get(name)) != _content(txn, root_id, seen):
            return _conflict(claim, name, is_pinned=name in pinned)
    if all(now.get(name) == seen for name, seen in assignments.read.items()):
        return assignments.values
    # The values are read here, so that no template waits for another connection while we hold the run's lock.
    texts = {name: txn.load(root_id, now[name]) or "null" for name in assignments.read if name in now}
    return assignments.evaluate_again(now | texts)


def _content(txn: Transaction, root_id: str, stored: str | None) -> str | None:
    return stored and values.split(txn.load(root_id, stored) or "")[0]


def _conflict(claim: Claim, name: str, *, is_pinned: bool) -> ErrorInfo:
    step, plain = claim.spec.name, values.decode(name)
    again = (
        "fork the run from this step, since its records or child runs hold the old value"
        if is_pinned
        else "retry the run"
    )
    return ErrorInfo(
        "VariableConflict",
        f'Step "{step}" read variable "{plain}" and set it, but another step changed it in between. Nothing was '
        f"written. To go on, {again}. To accumulate in parallel, return the amount and give the step "
        f'set={{"{plain}": "{{{{ vars.{plain} + result }}}}"}}, or give it a single_flight key.',
    )


def write(txn: Transaction, claim: Claim, texts: Mapping[str, str]) -> None:
    scope = txn.run(claim.scope_id)
    txn.log(scope, None, "variables_set", values.encode({"step": claim.spec.name, "names": list(texts)}))
    for name, text in texts.items():
        variables.add(txn.sql, scope.id, name, scope.last_event, claim.scope_step_id, txn.put(claim.root_id, text))


def computed(text: str, sources: Collection[str], *, by_code: bool) -> str:
    """Annotate a variable's value with what it was computed from."""
    return values.join(text, {_SOURCES: sorted(sources), _BY_CODE: by_code, _OUTDATED: False})


def _inferred(write: variables.Write, spec: StepSpec | None) -> dict[str, Any]:
    """Guess the sources that the first release did not store: a template that reads `vars` reads its own."""
    template = (values.decode(spec.sets) if spec else {}).get(values.decode(write.name))
    return {_SOURCES: [write.name]} if re.search(r"\{[{%].*\bvars\b", str(template), re.DOTALL) else {}


class Writes:
    """The writes to one run's variables, oldest first."""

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
        """Return, by step, the writes that were computed from those of `dropped` steps or undone ones."""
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


def carry_writes(txn: Transaction, source: RunRow, fork: RunRow, new_ids: Mapping[str, str]) -> None:
    """Copy writes to a fork. `new_ids` maps each step whose writes are kept to the fork's step."""
    written = [each for each in variables.writes(txn.sql, source.id) if each.step_id in new_ids]
    # They are numbered below any event of the new run, so that its own writes come later.
    for seq, each in enumerate(written, -len(written)):
        stored = txn.put(fork.id, txn.load(source.id, each.value) or "null")
        variables.add(txn.sql, fork.id, each.name, seq, new_ids[each.step_id], stored)


def given_output(step: StepRow) -> str:
    """Return the name of the checkpoint that `set_again` leaves."""
    return values.encode(["given", step.reopened])


def set_again(txn: Transaction, step: StepRow, output: str) -> None:
    """Give the step this output, so that the worker which claims it evaluates only its `set`."""
    checkpoints.add(txn.sql, step.id, given_output(step), step.attempts + 1, txn.put(step.root_id, output))
