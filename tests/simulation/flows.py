"""Small random flows, and what their steps do, one transaction at a time."""

import dataclasses

from surefoot import Usage
from surefoot.engine import budgets, limits, loops
from surefoot.engine.history import checkpointing, signals, timers, waits
from surefoot.model import values
from surefoot.model.errors import ErrorInfo, PermanentError
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.states import WaitKind
from surefoot.model.work import AttemptOutcome, Failed, Guard, Skipped, Succeeded, Wait
from surefoot.store.queries.checkpoints import Place
from tests.simulation import agent

WORST = Usage("model", 10, 90, None)
LIMITS = {"limit:one": 1, "limit:two": 2}
_DEEDS = [
    "plain",
    "plain",
    "flaky",
    "fails",
    "skips",
    "skips",
    "sleeps",
    "asks",
    "pays",
    "pays",
    "acts",
    "acts",
    "loops",
]


def random_graph(rng, graphs, depth=0):
    steps = []
    for number in range(rng.randint(1, 2) if depth else rng.randint(2, 5)):
        before = rng.sample(steps, rng.randint(0, min(number, 2)))
        deed = rng.choice(_DEEDS[: -1 if depth > 1 else None])
        spec = StepSpec(
            f"s{number}",
            tuple(step.name for step in before),
            use=deed,
            attempts=rng.choice([2, 4]),
            join=rng.choice(["any", "any", "all"]),
            catch=tuple(step.name for step in before if step.default is None and rng.random() < 0.15),
            default="0" if rng.random() < 0.1 else None,
            undo='{"use": null, "with": null}' if rng.random() < 0.25 else None,
            limit_key=rng.choice([None, None, None, *LIMITS]),
        )
        if deed == "loops":
            child = random_graph(rng, graphs, depth + 1).name
            spec = dataclasses.replace(
                spec, child=child, for_each="2", concurrency=rng.randint(1, 2), collect=rng.random() < 0.3
            )
        steps.append(spec)
    graph = Graph(f"flow{len(graphs)}", tuple(steps))
    graphs[graph.name] = graph
    return graph


def perform(world, worker, claim):
    """Yields between transactions, where anything else may happen. Returns the outcome."""
    spec, rng = claim.spec, world.rng
    if claim.row.undoing:
        if spec.use == "pays" and isinstance(answer := (yield from _pay(world, claim)), Wait):
            return answer
        return Succeeded("null") if rng.random() < 0.85 else Failed(AttemptOutcome.PERMANENT, ErrorInfo("Stuck", "no"))
    if spec.use == "skips":
        return Skipped()
    if spec.limit_key and not claim.row.begun:
        guard = Guard(spec.limit_key, LIMITS[spec.limit_key])
        if isinstance(
            world.write(claim, lambda txn: limits.take_permits(txn, claim, [guard], None, worker.reach)), Guard
        ):
            yield
            return Wait(WaitKind.LEASE, "No permit.", guard.key, permits=guard.permits)
        yield
        if rng.random() < 0.1:
            world.lingering[claim.step_id, claim.token] = claim
            world.write(claim, lambda txn: limits.leave_permits(txn, claim))
            return Failed(AttemptOutcome.TIMEOUT, ErrorInfo("StepTimeout", "Its thread goes on."))
    answer = yield from _deed(world, claim)
    yield
    if isinstance(answer, Wait):
        return answer
    if isinstance(answer, Exception):
        return Failed(
            AttemptOutcome.PERMANENT if isinstance(answer, PermanentError) else AttemptOutcome.ERROR,
            ErrorInfo("Broken", "no"),
        )
    if world.write(claim, lambda txn: checkpointing.save(txn, claim, '"effect"', "1")) is None:
        world.effects[claim.step_id, claim.row.generation] += 1
    yield
    return Succeeded("1")


def _deed(world, claim):
    match claim.spec.use:
        case "flaky" if world.rng.random() < 0.5:
            return ValueError()
        case "fails" if not claim.row.reopened:
            return PermanentError()
        case "sleeps":
            return world.write(claim, lambda txn: _receive(txn, claim, timers.Timer(1, 30)))
        case "asks":
            timeout = 50 if claim.spec.attempts == 2 else None
            return world.write(claim, lambda txn: _receive(txn, claim, signals.Signal("go", 1, timeout)))
        case "acts":
            return (yield from agent.act(world, claim))
        case "pays":
            return (yield from _pay(world, claim))
        case "loops":
            return _loop(world, claim)
    return None


def _receive(txn, claim, awaited):
    ended = next((name for name in awaited.endings if checkpointing.load(txn.sql, claim, name)), None)
    got = (ended,) if ended else waits.receive(txn, claim, awaited, lambda _: Place(1))
    return got if isinstance(got, Wait) else None if got[0] == awaited.endings[0] else PermanentError()


def _pay(world, claim):
    reserved = world.write(claim, lambda txn: budgets.reserve(txn, claim, WORST))
    if isinstance(reserved, Wait):
        return reserved
    yield
    used = dataclasses.replace(WORST, output_tokens=world.rng.choice([10, 90, 90]))
    world.billed[claim.root_id] += used.input_tokens + used.output_tokens
    yield
    return world.apply(lambda txn: budgets.settle_call(txn, claim, reserved, used), world.cache_for(claim))


def _loop(world, claim):
    loop, child = world.core.store.read(lambda tx: loops.latest(tx, claim)), world.graphs[claim.spec.child]
    if loop is None:
        return world.write(claim, lambda txn: loops.start(txn, claim, 0, child, ["{}", "{}"]))
    if loop.reopened != claim.row.reopened:
        return world.write(claim, lambda txn: loops.resume(txn, claim, loop.id))
    if not loop.is_over:
        return loops.wait_for(loop.id)
    try:
        world.core.store.read(lambda tx: loops.gather(tx, loop, claim, values.decode))
    except PermanentError as error:
        return error
    return None
