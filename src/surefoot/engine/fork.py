"""A new run that reuses what another has done before a step. The original is only read."""

import graphlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from surefoot.engine import dependent_writes, fatal, ledger, replies, scheduling
from surefoot.engine.change import Change
from surefoot.engine.control import position_of, set_budget, top_level
from surefoot.engine.creation import Given, create
from surefoot.engine.credentials import note_given
from surefoot.engine.dependent_writes import Writes, given_output
from surefoot.engine.display import require_shown
from surefoot.model import values
from surefoot.model.errors import Conflict, InputError
from surefoot.model.graph import Graph
from surefoot.model.ids import step_id
from surefoot.model.records import RunRow, StepRow
from surefoot.model.states import StepState
from surefoot.model.usage import NO_BUDGET, Budget
from surefoot.store import credentials, history, runs, spend, withholding


@dataclass(frozen=True)
class Forking:
    redo: Sequence[str] = ()
    outputs: Mapping[str, str] = field(default_factory=dict)
    input: str | None = None
    onto: Graph | None = None
    budget: Budget = NO_BUDGET
    submitter: str | None = None


def fork(change: Change, run_id: str, how: Forking) -> str:
    source = top_level(change, run_id, "fork")
    if source.ending is not None and source.undos:
        raise Conflict(f"Run {source.id} is being undone, so its steps cannot be reused. Fork it once it has ended.")
    if source.replay is not None:
        raise Conflict(f"Run {source.id} is a batch of test cases. Start another instead.").with_command(
            "Run: surefoot case run"
        )
    require_shown(change.tx, source.id, "forked")
    graph = how.onto or change.graph(source)
    before = {step.name: step for step in change.all_steps(source)}
    edited = {position_of(graph, name): text for name, text in how.outputs.items()}
    redo = {position_of(graph, name) for name in how.redo}
    if both := redo & edited.keys():
        raise InputError(f'Step "{graph.steps[min(both)].name}" cannot both be run again and be given a value.')
    kept = _reusable(change, graph, before, redo | edited.keys())
    # These steps keep their outputs, and a worker evaluates their `set` again.
    setting = _setting_again(change, source, graph, before, kept, edited, redo)
    kept = {at: step for at, step in kept.items() if at not in setting}
    edited = {at: text for at, text in edited.items() if at not in setting}
    given = {
        at: Given(step.state, change.load(source.id, step.output), change.load(source.id, step.error))
        for at, step in kept.items()
    }
    input = how.input or change.load(source.id, source.input) or "{}"
    tick = scheduling.tick_of(source)
    runs.save_graph(change.tx, graph)
    run = create(
        change,
        graph,
        input,
        given=given | {at: Given(StepState.SUCCESS, text) for at, text in edited.items()},
        forked_from=source.id,
        pins=source.pins,
        fingerprint=source.fingerprint if how.input is None else values.fingerprint([graph.name, values.decode(input)]),
        priority=source.priority,
        scheduled_for=tick and tick.timestamp(),
        submitter=how.submitter,
        budget_tokens=source.budget_tokens,
        budget_usd=source.budget_usd,
    )
    set_budget(change, run, how.budget)
    credentials.copy(change.tx, source.id, run.id)
    for text in how.outputs.values():
        note_given(change, run, text)
    withholding.copy(change.tx, source.id, run.id)
    writers = {
        before[name].id: step_id(run.id, at) for at in {*kept, *edited} if (name := graph.steps[at].name) in before
    }
    dependent_writes.carry(change, source, run, writers)
    for step in change.steps_at(run, setting):
        dependent_writes.set_again(change, step, setting[step.position])
    # Whoever forks from a step that succeeded wants it to ask again.
    unfinished = [each for each in before.values() if each.state is not StepState.SUCCESS]
    new_ids = {
        each.id: step_id(run.id, at) for each in unfinished if (at := graph.positions.get(each.name)) is not None
    }
    replies.carry(change, source, run, new_ids)
    if kept:
        ledger.note_reuse(change, change.steps_at(run, [min(kept)])[0], _worth(change, source, list(kept.values())))
    return run.id


def _reusable(change: Change, graph: Graph, before: Mapping[str, StepRow], changed: set[int]) -> dict[int, StepRow]:
    kept: dict[int, StepRow] = {}
    for at in graphlib.TopologicalSorter(dict(enumerate(graph.predecessors))).static_order():
        step = before.get(graph.steps[at].name)
        if step is None or step.undoing or at in changed or not all(each in kept for each in graph.predecessors[at]):
            continue
        if step.state in (StepState.SUCCESS, StepState.SKIPPED) or fatal.is_caught(change, graph, at, step):
            kept[at] = step
    return kept


def _setting_again(
    change: Change,
    source: RunRow,
    graph: Graph,
    before: Mapping[str, StepRow],
    kept: Mapping[int, StepRow],
    edited: Mapping[int, str],
    redo: set[int],
) -> dict[int, str]:
    """By position, the outputs of edited steps that have a `set`, and of kept ones that added to a changed total."""
    found: dict[int, str] = {}
    settled = {*kept, *edited, *redo, *graph.descendants(redo | edited.keys())}
    for at, spec in ((at, spec) for at, spec in enumerate(graph.steps) if spec.sets):
        step = before.get(spec.name)
        if at in edited and not (step and step.state is StepState.SKIPPED):
            found[at] = edited[at]
        elif step and at not in settled and (waiting := history.record(change.tx, step.id, given_output(step))):
            # The source is itself a fork, and this step has yet to have its turn there.
            found[at] = change.load(source.id, waiting) or "null"
    names = {at: graph.steps[at].name for at in {*kept, *edited} - found.keys()}
    staying, writes = {before[name].id: at for at, name in names.items() if name in before}, Writes(change, source)
    outdated = writes.outdated({step.id for step in before.values()} - staying.keys())
    followers = {kept[at].id for at in graph.descendants({staying[id] for id in outdated}) if at in kept} - {*outdated}
    for id, (first, *_) in outdated.items():
        at = staying[id]
        if at not in kept or not writes.can_set_again(graph.steps[at], id, followers):
            name = graph.steps[at].name
            raise Conflict(
                f'Step "{name}" computed variable {first.name} from what a step that is not reused had set, so '
                "reusing it would count that twice. Run it again too."
            ).with_command(f"Add: --from {shlex.quote(name)}")
        found[at] = change.load(source.id, kept[at].output) or "null"
    return found


def _worth(change: Change, source: RunRow, kept: list[StepRow]) -> list[tuple[str, int, int, int, float | None]]:
    ids = {step.id for step in kept}
    for child in runs.descendants(change.tx, source.id) if source.children else ():
        if not child.is_replaced and (child.loop_id or "").partition("/")[0] in ids:
            ids.update(step_id(child.id, at) for at in range(child.step_count))
    return spend.worth(change.tx, list(ids))
