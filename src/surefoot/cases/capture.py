"""Reading a case out of a run."""

from collections import defaultdict
from typing import Any

from surefoot.cases.credentials import credentials_of
from surefoot.cases.shape import Json, input_hash
from surefoot.engine import scheduler
from surefoot.engine.display import require_shown
from surefoot.engine.history.checkpointing import OF_TRANSACTION, is_of_undo
from surefoot.engine.lifecycle.outputs import load, outputs_of
from surefoot.engine.variables import given_output
from surefoot.model import values
from surefoot.model.ids import step_id
from surefoot.model.limits import MAX_TREE_STEPS
from surefoot.model.masks import Mask
from surefoot.model.rows import RunRow, StepRow
from surefoot.model.states import FAILED_STEP_STATES, RunState, StepState
from surefoot.store.base import Tx
from surefoot.store.queries import (
    approvals,
    checkpoints,
    conversations,
    credentials,
    graphs,
    large_values,
    runs,
    steps,
    variables,
)
from surefoot.worker.replay import case_runs
from surefoot.worker.secrets import for_a_case

_HAS_RUN = FAILED_STEP_STATES | {StepState.SUCCESS}


def result_of(tx: Tx, run: RunRow) -> Json:
    """The `path` and `output` of a finished run. The path lists the steps that ran, even if they failed."""
    path = [step.name for step in steps.of_run(tx, run.id) if step.state in _HAS_RUN]
    return {"path": path, "output": outputs_of(tx, [run])[run.id]}


def capture(tx: Tx, run: RunRow) -> Json:
    """Make a case, without a name, from a run. If the run did not finish, the case expects nothing."""
    require_shown(tx, run.root_id, "made into a case")
    reader = _Reader(tx)
    reader.read_run(run, "")
    (root,) = runs.by_ids(tx, [run.root_id])
    tick = scheduler.tick_of(root)
    input, annex = for_a_case(large_values.get(tx, run.root_id, run.input) or "{}")
    case = {
        "scheduledFor": tick and tick.isoformat(),
        "expect": result_of(tx, run) if run.state is RunState.FINISHED else {},
        "recordings": reader.recordings,
        "input": input,
    }
    known = {value: name for id in sorted(reader.root_ids) for value, name in credentials.of_run(tx, id).items()}
    case = dict(case_runs.portable(tx, case, reader.root_ids))
    # A replay needs the credentials unmasked. List those that could not be recognised from the case alone, so that they
    # are still masked when it is shown.
    listed = Mask(known).present_in(values.encode(case)).items() - credentials_of(case).items()
    case["credentials"] = [{"name": name, "value": value} for value, name in sorted(listed)]
    # Keep the input as it was run, with its types and validators' changes. It applies until the input is edited.
    return case | {"inputAsRun": annex | {"for": input_hash(case)}} if annex else case


class _Reader:
    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self.recordings: dict[str, Json] = {}
        self.root_ids: set[str] = set()
        self._started: dict[str, dict[str, list[RunRow]]] = {}

    def read_run(self, run: RunRow, path: str) -> None:
        self.root_ids.add(run.root_id)
        graph = graphs.load(self._tx, run.version)
        for step in steps.of_run(self._tx, run.id):
            own = case_runs.path_of_step(path, graph, step.name)
            if (origin := self._where_it_ran(run, step)) is None:
                self.recordings[own] = self._stand_in(run, step)
            else:
                self._read_step(*origin, own)

    def _where_it_ran(self, run: RunRow, step: StepRow) -> tuple[RunRow, StepRow] | None:
        """Follow forks and cache hits to the step that did the work. None if it is gone, or its work differed."""
        tx = self._tx
        while step.state in _HAS_RUN:
            if checkpoints.value(tx, step.id, given_output(step)) is not None:
                return None
            is_forked = not step.attempts and run.forked_from is not None
            if is_forked:
                id = step_id(run.forked_from or "", step.position)
            elif (cached := checkpoints.value(tx, step.id, '["cached"]')) is not None:
                id = values.decode(cached) or ""
            else:
                break
            if not (found := steps.by_ids(tx, [id])):
                return None
            (earlier,), (source,) = found, runs.by_ids(tx, [found[0].run_id])
            self.root_ids.add(source.root_id)
            # Comparing the stored outputs is enough, since equal values have the same stored form, even large ones.
            is_same = (earlier.state, earlier.output) == (step.state, step.output) and earlier.id != step.id
            if not is_same or (is_forked and (source.version, source.input) != (run.version, run.input)):
                return None
            run, step = source, earlier
        return run, step

    def _load(self, run: RunRow, stored: str | None) -> Any:
        """Load a stored value that a replay will give to the flow's code."""
        return for_a_case(large_values.get(self._tx, run.root_id, stored) or "null")[0]

    def _stand_in(self, run: RunRow, step: StepRow) -> Json:
        tx, root_id = self._tx, run.root_id
        if step.state is not StepState.SUCCESS:
            error = load(tx, root_id, step.error)
            return {"error": {"type": error["type"], "message": error["message"]}}
        written = {
            values.decode(each.name): self._load(run, each.value) for each in variables.writes(tx, run.id, step.id)
        }
        return {"output": self._load(run, step.output)} | ({"variables": written} if written else {})

    def _read_step(self, run: RunRow, step: StepRow, path: str) -> None:
        own = (each for each in checkpoints.of_step(self._tx, step.id) if not each.name.startswith(">"))
        records = [(values.decode(each.name), each.value) for each in own if not is_of_undo(each.name)]
        engines = [(name, stored) for name, stored in records if isinstance(name, list)]
        # A replay answers a `once` or a tool as a whole, and never gets to the calls inside it.
        inside = {each for name, stored in engines if name[0] == "inside" for each in self._load(run, stored)["names"]}
        outer = [(name, stored) for name, stored in records if values.encode(name) not in inside]
        found = {
            "calls": self._calls(run, [(name, stored) for name, stored in outer if isinstance(name, list)]),
            "once": self._named(run, outer),
            "signals": self._signals(run, engines),
            "approvals": self._approvals(run, engines),
        }
        if any(found.values()):
            self.recordings[path] = {key: entries for key, entries in found.items() if entries}
        graph = graphs.load(self._tx, run.version)
        for child in self._children(run).get(step.id, ()):
            self.read_run(child, case_runs.path_of_child(path, graph, step.name, child))

    def _children(self, run: RunRow) -> dict[str, list[RunRow]]:
        """The run's children, by the step that started them. Of two in the same place, only the later is kept."""
        if run.children and run.id not in self._started:
            places: dict[tuple[str, int, int], RunRow] = {}
            for child in runs.children(self._tx, run, after="", flow=None, state=None, limit=MAX_TREE_STEPS):
                if not child.is_replaced:
                    places[*case_runs.origin_of(child.loop_id), child.item or 0] = child
            started = self._started[run.id] = defaultdict(list)
            for place in sorted(places):
                started[place[0]].append(places[place])
        return self._started.get(run.id, {})

    def _calls(self, run: RunRow, records: list[tuple[list[Any], str]]) -> list[Json]:
        """A step's calls, in the order first answered. A reply that was kept replaces one that was set aside."""
        by_request: dict[str, dict[int, str]] = defaultdict(dict)
        for name, stored in records:
            if name[0] in ("call", "unusable"):
                numbered = by_request[f"{name[1]} {name[2]}"]
                if name[0] == "call" or name[3] not in numbered:
                    numbered[name[3]] = stored
        calls = (self._load(run, each[number]) for each in by_request.values() for number in sorted(each))
        whole = (conversations.put_back(self._tx, run.root_id, call) for call in calls)
        return [
            {key: value for key, value in call.items() if key in ("kind", "request", "reply", "error")}
            for call in whole
        ]

    def _named(self, run: RunRow, records: list[tuple[Any, str]]) -> list[Json]:
        """The value of each `once`, or its error if it never had one. A `transact` is run again, so it needs none."""
        found: dict[str, Json] = {}
        for name, stored in records:
            if isinstance(name, str):
                value, annex = for_a_case(large_values.get(self._tx, run.root_id, stored) or "null")
                if not annex.get(OF_TRANSACTION):
                    found[name] = {"value": value} | ({"types": annex["types"]} if "types" in annex else {})
            elif name[0] == "failed" and len(name) == 2:
                found.setdefault(name[1], {"error": self._load(run, stored)})
        return [{"name": name} | each for name, each in found.items()]

    def _approvals(self, run: RunRow, records: list[tuple[list[Any], str]]) -> list[Json]:
        """Equal requests are in the order of asking. An entry with no `approved` was never answered."""
        found: dict[tuple[int, str], Json] = {}
        for name, stored in records:
            if name[0] == "decision":
                answer = self._load(run, stored)
                found[name[2], name[1]] = {"request": answer["request"], **answer["decision"]}
            elif name[0] == "approval":
                (asked,) = approvals.by_ids(self._tx, [self._load(run, stored)["id"]])
                found.setdefault((name[2], name[1]), {"request": self._load(run, asked.request)})
        return [found[key] for key in sorted(found, key=lambda key: key[0])]

    def _signals(self, run: RunRow, records: list[tuple[list[Any], str]]) -> list[Json]:
        """The signals that a step waited for. An entry with no `data` is a wait that timed out or lost a race."""
        waits: dict[tuple[str, int], Json] = {}
        for name, stored in records:
            if name[0] in ("signal", "timeout", "timed out"):
                wait = waits.setdefault((name[1], name[2]), {"name": name[1]})
                if name[0] == "signal":
                    wait["data"] = self._load(run, stored)
        last = dict(sorted(waits))
        return [waits.get((name, n), {"name": name}) for name, count in last.items() for n in range(1, count + 1)]
