"""Conditions, joins and error branches, against a reference interpreter."""

import asyncio
import functools
import random

from surefoot import Flow, PermanentError
from tests.flows.written import ended, states, yaml_flow


def random_steps(rng):
    steps = {}
    for number in range(rng.randint(1, 10)):
        before = rng.sample(list(steps), rng.randint(0, min(number, 3)))
        catch = [name for name in before if not steps[name]["default"] and rng.random() < 0.2]
        steps[f"s{number}"] = {
            "after": [name for name in before if name not in catch],
            "catch": catch,
            "join": rng.choice(["any", "any", "all"]),
            "wanted": rng.random() < 0.8,
            "fails": rng.random() < 0.25,
            "default": rng.random() < 0.2,
            "delay": rng.random() / 100,
        }
    caught = {name for step in steps.values() for name in step["catch"]}
    for name, step in steps.items():
        step["fails"] &= name in caught or step["default"]
    return steps


def interpret(steps):
    """One step at a time, in the order of declaration."""
    state, output, calls = {}, {}, {}
    for name, step in steps.items():
        taken = [state[each] == "success" for each in step["after"]] + [
            state[each] == "failed" for each in step["catch"]
        ]
        if not step["wanted"] or (taken and not (all if step["join"] == "all" else any)(taken)):
            state[name], output[name] = "skipped", None
            continue
        calls[name] = [{each: output[each] for each in step["after"] + step["catch"]}]
        state[name] = "failed" if step["fails"] and not step["default"] else "success"
        output[name] = name if not step["fails"] else "default" if step["default"] else None
    return state, calls


async def act(ctx, step, calls):
    calls.setdefault(ctx.step, []).append(ctx.results)
    await asyncio.sleep(step["delay"])
    if step["fails"]:
        raise PermanentError("no")
    return ctx.step


async def test_random_graphs_agree_with_the_reference_in_any_finishing_order(engine):
    async def check(seed):
        steps, calls, flow = random_steps(random.Random(seed)), {}, Flow(f"random {seed}")
        for name, step in steps.items():
            options = {key: step[key] for key in ("after", "catch", "join")} | {"when": str(step["wanted"])}
            options |= {"default": "default"} if step["default"] else {}
            flow.add(name, functools.partial(act, step=step, calls=calls), **options)
        run = await engine.submit(flow)
        await run.result()
        assert (await states(run), calls) == interpret(steps), seed

    await asyncio.gather(*map(check, range(120)))


async def test_a_cascade_of_skips_and_the_join_that_it_readies_are_one_transaction(engine):
    flow = yaml_flow("""
    steps:
      left: {use: value, with: 1}
      decide: {use: value, after: left, when: "steps.left > 1"}
      a: {use: value, after: decide}
      b: {use: value, after: a}
      join: {use: value, after: [left, b], with: ["{{ steps.left }}", "{{ steps.b is none }}"]}
    """)
    run = await engine.submit(flow)
    assert await run.result() == {"join": [1, True]}
    moments = [
        event["at"]
        for event in await run.events()
        if event["kind"] == "step.skipped" or (event["kind"], event["step"]) == ("step.ready", "join")
    ]
    assert len(moments) == 4 and len(set(moments)) == 1


async def test_a_handler_sees_the_error_and_a_retry_leaves_the_caught_step_alone(engine):
    calls, flow = [], Flow("handled")
    flow.add("risky", lambda: calls.append(1) or 1 / 0, attempts=2, backoff=0)
    flow.add(
        "handler", lambda ctx: ctx.errors["risky"]["type"][: 1 // (ctx.attempt - 1) * 4], catch="risky", attempts=1
    )
    flow.add("told", "value", args="{{ errors.risky.message }}", after="handler")
    run = await engine.submit(flow)
    assert (await ended(run))["error"]["step"] == "handler"
    await run.retry()
    assert (await run.result(), calls) == ({"told": "division by zero"}, [1, 1])


async def test_variables_are_written_with_the_steps_success_and_not_before(engine):
    flow = Flow("counting", variables={"total": 1, "untouched": "x"})

    @flow.step(backoff=0, set={"double": "{{ result * vars.total }}"})
    def first(ctx):
        ctx.set_var("total", ctx.vars["total"] + 1)
        return 10 // (ctx.attempt - 1)

    flow.add("last", "value", args="{{ vars }}", after="first")
    run, expected = await engine.submit(flow), {"total": 2, "double": 20, "untouched": "x"}
    assert (await run.result())["last"] == (await run.describe())["variables"] == expected


async def test_a_step_that_has_begun_is_not_skipped_when_its_condition_changes(engine):
    flow = Flow("changing", variables={"wanted": True})
    flow.add("half done", lambda ctx: 1 / (ctx.attempt - 1), when="vars.wanted", backoff=60)
    flow.add("meanwhile", "sleep", args={"seconds": 10}, set={"wanted": False})
    run = await engine.submit(flow)
    await engine.advance(100)
    assert (await run.result())["half done"] == 1
