"""What must hold after every transaction, worked out afresh from the rows."""

from collections import Counter, defaultdict

from msgspec.structs import astuple, replace

from surefoot.model.states import FAILED_STEP_STATES, FINAL_RUN_STATES, OPEN_STEP_STATES
from surefoot.store.queries import joins, runs, steps, task_lists
from tests.simulation.flows import LIMITS


def check(world, tx):
    every_run = runs.by_ids(tx, [id for (id,) in tx.all("SELECT id FROM sf_runs")])
    steps_of, below = defaultdict(list), defaultdict(list)
    for step in steps.of_runs(tx, [run.id for run in every_run]):
        steps_of[step.run_id].append(step)
    for run in every_run:
        below[run.parent_id].append(run)
    events = defaultdict(list)
    for run_id, seq, count in tx.all("SELECT run_id, seq, json_array_length(events) FROM sf_journal ORDER BY seq"):
        events[run_id] += range(seq - count + 1, seq + 1)
    for run in every_run:
        assert events[run.id] == list(range(1, run.last_event + 1)), "events are numbered without gaps"
        _check_counters(run, world.graphs[run.flow], steps_of[run.id], below[run.id])
        _check_edges(run, world.graphs[run.flow], steps_of[run.id])
        assert run.budget_tokens is None or world.billed[run.id] <= run.budget_tokens, "the budget is never passed"
    every_step = [step for own in steps_of.values() for step in own]
    _check_permits(world, tx, every_step)
    _check_signals(tx, every_step)
    _check_approvals(tx, every_step)
    _check_budget_pauses(every_run, every_step)
    _check_cache(world.workers, tx, {row.id: row for row in (*every_run, *every_step)})
    _check_attempts(tx, every_step)
    tallied = sum(count for status, _, count in task_lists.counts(tx) if status == "SUCCEEDED")
    assert tallied == sum(step.state == "success" for step in every_step), "the tally is exact"
    assert max(world.effects.values(), default=1) == 1, "a recorded effect happens once"


def _check_cache(workers, tx, stored):
    for cache in (worker.cache for worker in workers):
        good = {id for id, revision in cache.revisions.items() if id in stored and stored[id].revision == revision}
        for loaded in (loaded for loaded in cache.runs.values() if loaded.row.root_id in good):
            id = loaded.row.id
            assert astuple(loaded.row) == astuple(stored[id]) == loaded.stored, "cached rows are the stored ones"
            for step in loaded.steps.values():
                assert _comparable(step) == _comparable(stored[step.id]), "cached rows are the stored ones"
            counts = {int(key[-5:]): each for key, each in joins.of_runs(tx, [id]).items()}
            for position in loaded.joins if loaded.moved is None else range(loaded.row.step_count):
                assert loaded.joins.get(position) == counts.get(position), "cached rows are the stored ones"


def _comparable(step):
    """Heartbeats move a lease, and no decision of a committer's rests on it."""
    return replace(step, lease_until=None, task_row=step.task_row[:-2] + step.task_row[-1:])


def _check_attempts(tx, every_step):
    ended = dict(tx.all("SELECT step_id, COUNT(attempt) FROM sf_journal GROUP BY step_id"))
    for step in every_step:
        is_under_way = step.state == "running" or step.begun
        assert ended.get(step.id, 0) == step.attempts - is_under_way, "every attempt is in the journal"


def _check_counters(run, graph, own, children):
    states = Counter(step.state for step in own)
    is_due = [step.state == "pending" and step.turn_at is not None for step in own]
    found = {
        "steps_open": sum(states[state] for state in OPEN_STEP_STATES),
        "steps_running": states["running"],
        "steps_waiting": states["waiting"],
        "steps_due": sum(is_due),
        "children_open": sum(child.ended_at is None for child in children),
        "steps_succeeded": states["success"] + sum(child.steps_succeeded for child in children),
    }
    assert found == {name: getattr(run, name) for name in found}, "counters match the rows"
    assert (run.state in FINAL_RUN_STATES) == (not run.steps_open and not run.children_open), "final means all resolved"
    assert not (run.undos and run.state in ("error", "terminated")), "undos are done before the end"
    assert run.is_inert == (run.ended_at is None and not run.open_tasks and not run.children_open), "inert is exact"
    for step, due in zip(own, is_due, strict=True):
        passes = run.is_paused_by_budget and (step.undoing or (step.begun and graph.steps[step.position].loops))
        is_queued = due and step.wake_at is None and (run.pause is None or bool(passes))
        assert (step.queued_at is not None) == is_queued, "the queue is exact"
        assert (step.lease_until is not None) == (step.state == "running"), "only running steps have leases"


def _check_edges(run, graph, own):
    if run.ending is not None:
        return
    for spec, step, positions in zip(graph.steps, own, graph.predecessors, strict=True):
        before = [own[position] for position in positions]
        is_decided = step.state != "pending" or step.turn_at is not None
        assert is_decided == all(each.state not in OPEN_STEP_STATES for each in before), "a step is decided on time"
        if is_decided and before:
            taken = [each.state in (FAILED_STEP_STATES if each.name in spec.catch else {"success"}) for each in before]
            may_run = all(taken) if spec.join == "all" else any(taken)
            assert step.state == "skipped" if not may_run else step.state != "skipped" or spec.use == "skips", (
                "edges decide"
            )


def _check_permits(world, tx, every_step):
    permits = tx.all("SELECT key, step_id, left_by, token FROM sf_permits")
    open_ids = {step.id for step in every_step if step.state in OPEN_STEP_STATES}
    left = {(left_by, token) for _, _, left_by, token in permits if left_by}
    assert all(step_id in open_ids for _, step_id, left_by, _ in permits if not left_by), "no permit is leaked"
    assert left <= world.lingering.keys(), "a permit outlasts its attempt only while the code does"
    assert all(count <= LIMITS[key] for key, count in Counter(key for key, *_ in permits).items()), "limits hold"


def _check_signals(tx, every_step):
    open_ids = {step.id for step in every_step if step.state in OPEN_STEP_STATES}
    promised = {id for (id,) in tx.all("SELECT promised_to FROM sf_signals WHERE promised_to IS NOT NULL")}
    assert promised <= open_ids, "no signal is kept for a step that has ended"
    loose = tx.all("SELECT seq FROM sf_signals WHERE is_for_one_wait AND promised_to IS NULL")
    assert not loose, "an answer to one wait is never free for another"


def _check_approvals(tx, every_step):
    asking = {id for (id,) in tx.all("SELECT step_id FROM sf_approvals WHERE state = 'open'")}
    assert asking <= {step.id for step in every_step if step.state in OPEN_STEP_STATES}, "no question outlives its step"
    assert all(step.id in asking for step in every_step if step.wait_kind == "approval"), "an answer wakes its step"


def _check_budget_pauses(every_run, every_step):
    undoing = {step.root_id for step in every_step if step.undoing}
    for run in (run for run in every_run if run.parent_id is None and run.ending and run.is_paused_by_budget):
        assert run.id in undoing, "a budget pauses a failed run only for an undo's own call"
