"""The verdict on a case. The first cause decides."""

from collections.abc import Callable, Iterator

from surefoot.cases.capture import result_of
from surefoot.cases.shape import Json, input_hash
from surefoot.engine.display import Display
from surefoot.engine.lifecycle.outputs import load
from surefoot.flows.versions import Version
from surefoot.model import values
from surefoot.model.differences import ONLY_MASKED, diff, is_like
from surefoot.model.errors import InputError, did_you_mean
from surefoot.model.ids import loop_prefix, step_id
from surefoot.model.masks import Mask
from surefoot.model.rows import RunRow
from surefoot.model.states import RunState
from surefoot.store.base import Tx
from surefoot.store.queries import graphs, journal, loops, runs, steps
from surefoot.worker.replay import case_runs
from surefoot.worker.replay.case_runs import Verdict
from surefoot.worker.secrets import masked_name

_NAMES_SHOWN = 20


def precheck(definition: Version, case: Json, fill_in: Callable[[str], str]) -> Json:
    """The input for the case's run. Raises InputError if the case does not fit this version of the flow."""
    known, expect = definition.graph.positions, case["expect"]
    if gone := [
        name for name in dict.fromkeys([*expect.get("path", ()), *expect.get("output", ())]) if name not in known
    ]:
        faults = [f'There is no step "{name}".{did_you_mean(name, known)}' for name in gone[:_NAMES_SHOWN]]
        raise InputError(f'The case expects steps that flow "{definition.graph.name}" does not have:', faults)
    as_run, text = case.get("inputAsRun", {}), fill_in(values.encode(case["input"]))
    if as_run.get("for") != input_hash(case):
        return definition.check_input(values.decode(text))
    try:
        stored = values.unpack(values.join(text, as_run))
    except (ValueError, TypeError, LookupError):
        raise InputError("inputAsRun has been edited. Take that key out of the case.") from None
    return definition.check_changes(stored, {})


def require_unmasked(case: Json) -> None:
    """Refuse to run a case live if its input or signals hold a mask, which would be sent in the secret's place."""
    signals = [step.get("signals") for step in case["recordings"].values()]
    if name := masked_name(values.encode([case["input"], signals])):
        raise InputError(
            f'Its input or a signal had secret "{name}" taken out, so it cannot run live. '
            "Have the step read the secret itself, or put another value in the case."
        )


def judge(tx: Tx, run: RunRow, expect: Json) -> Json:
    """The verdict on a case's run, which must have ended."""
    if run.state is not RunState.FINISHED:
        return _cause(tx, run)
    found = case_runs.portable(tx, result_of(tx, run), [run.root_id])
    step, message = next(_departures(expect, found, Display(tx, run.root_id).mask), (None, None))
    if step is None:
        return {"verdict": Verdict.PASSED}
    return {"verdict": Verdict.WRONG_RESULT, "message": message, "runId": run.id, "step": step, "stepPath": step}


def _departures(expect: Json, found: Json, mask: Mask) -> Iterator[tuple[str, str]]:
    """Yield each step that departs from the case, with a message. The path is first, since it causes the rest."""
    expect = found | expect
    wanted, taken = dict.fromkeys(expect["path"]), dict.fromkeys(found["path"])
    missed, extra = [name for name in wanted if name not in taken], [name for name in taken if name not in wanted]
    if missed or extra:
        lines = [f"- {name}" for name in missed[:_NAMES_SHOWN]] + [f"+ {name}" for name in extra[:_NAMES_SHOWN]]
        yield (missed or extra)[0], "\n".join(["The run took another path (- expected, + now).", *lines])
    expected, output = expect["output"], found["output"]
    # A recorded case expects a token's mask, so the output is masked to compare. A token that the case spells out is
    # left unmasked, or any other token of the same name would pass for it.
    whole = mask.present_in(values.encode(expected))
    others = Mask({value: name for value, name in mask.credentials.items() if value not in whole})
    for name in expected | output:
        forms = (output[name], others(output[name], name)) if name in expected and name in output else ()
        if any(is_like(expected[name], each) for each in forms):
            continue
        shown = diff(mask(expected), mask(output)) or ONLY_MASKED
        yield name, f"The output is not the expected one (- expected, + now).\n{shown}"


def _cause(tx: Tx, run: RunRow) -> Json:
    if noted := journal.first_event(tx, run.id, case_runs.CAUSE):
        return dict(load(tx, run.root_id, noted.data))
    # A run keeps its first error even if it is then terminated. A failed undo is never the first cause.
    while (error := load(tx, run.root_id, run.error)) and error["type"] != "UndoFailed":
        if child := _failed_child(tx, run, error):
            run = child
            continue
        is_deadlock = error["type"] == "Deadlock" and error["step"] is None
        return {
            "verdict": Verdict.DEADLOCK if is_deadlock else Verdict.FAILED_STEP,
            "message": f"{error['type']}: {error['message']}",
            "runId": run.id,
            "step": error["step"],
            "stepPath": error["step"] and case_runs.locate(tx, run.id, error["step"])[1],
        }
    return {"verdict": Verdict.TERMINATED, "message": "It was terminated.", "runId": run.id}


def _failed_child(tx: Tx, run: RunRow, error: Json) -> RunRow | None:
    if error["type"] != "ChildFailed":
        return None
    (step,) = steps.by_ids(tx, [step_id(run.id, graphs.load(tx, run.version).positions[error["step"]])])
    # Look at earlier generations too, since an undo after the failure raises the step's generation.
    for generation in range(step.generation, -1, -1):
        prefix = loop_prefix(step.id, generation)
        if (loop := loops.last_between(tx, prefix, prefix + "~")) and loop.cause:
            return runs.by_ids(tx, [loop.cause])[0]
    return None


def stops_the_batch(tx: Tx, run: RunRow, result: Json) -> bool:
    """Whether the case's run was terminated, even if an earlier failure has decided its verdict."""
    return result["verdict"] == Verdict.TERMINATED or journal.first_event(tx, run.id, "terminating") is not None
