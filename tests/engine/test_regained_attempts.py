"""A step that gets further between its errors regains its attempts. One that only looks busy does not."""

import uuid

import pytest

from surefoot import Throttled
from surefoot.model.limits import MAX_REGAINS, MAX_THROTTLES
from surefoot.testing import ClockedEngine
from tests.agents import Model, flow_of, output_of, state_of


@pytest.mark.parametrize("error", [ConnectionError("502"), Throttled(0)])
async def test_outages_between_which_it_gets_further_do_not_end_a_step(engine, error):
    outages = set(range(MAX_THROTTLES + 5))

    def answer(turn):
        if turn in outages:
            outages.remove(turn)
            raise error

    def act(ctx):
        for turn in range(MAX_THROTTLES + 5):
            ctx.once(f"turn {turn}", lambda turn=turn: answer(turn))

    await output_of(engine, await engine.submit(flow_of(act, attempts=1 if isinstance(error, Throttled) else 2)))


async def test_a_prompt_that_differs_in_every_attempt_is_no_progress(engine):
    model = Model()

    async def act(ctx):
        await model(ctx, uuid.uuid4().hex)
        raise ValueError

    assert await state_of(engine, await engine.submit(flow_of(act))) == "error" and len(model.asked) == 3


async def test_a_step_that_gets_further_and_fails_for_ever_ends(sqlite_url):
    def act(ctx):
        for number in range(ctx.attempt):
            ctx.once(f"{number}", lambda: None)
        raise ValueError

    async with ClockedEngine(sqlite_url) as engine:
        run = await engine.submit(flow_of(act))
        assert await state_of(engine, run) == "error"
        assert (await run.describe())["steps"][0]["attempts"] == MAX_REGAINS + 2
