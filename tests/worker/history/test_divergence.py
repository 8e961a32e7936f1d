"""What a step has acted on is replayed as it happened, whatever has been deployed since."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from surefoot import Conflict, PermanentError, ai
from surefoot.store.migrations.history import add_history
from tests.agents import Deploys, decide, flow_of, open_approvals, output_of, restart_step, state_of


def mailer(model, sent, *, system="Be careful.", question="Write", **options):
    async def act(ctx):
        draft = await model(ctx, question, system=system, **options)
        await ctx.aonce(f"send {draft}", lambda: sent.append(draft))
        await ctx.aconfirm({"erase": draft})
        return [draft, await model(ctx, question, draft, "Done?", system=system, **options)]

    return act


@pytest.mark.parametrize("edit", [{"system": "Be bold."}, {"temperature": 1}, {"tools": [{"name": "new"}]}])
async def test_new_instructions_apply_from_the_first_new_turn(db_url, model, edit):
    deploys, sent = Deploys(db_url), []
    async with deploys(mailer(model, sent)):
        pass
    async with deploys(mailer(model, sent, **edit)) as run:
        (id,) = (await open_approvals(deploys.engine)).values()
        await decide(deploys.engine, id)
        assert await output_of(deploys.engine, run) == ["Write #1", "Done? #2"]
        (noted,) = [each for each in await run.events() if each["kind"] == "step.instructions_changed"]
    assert sent == ["Write #1"] and model.asked[1][0] == edit.get("system", "Be careful.")
    assert next(iter(edit)) in noted["data"]["message"] or '+ "Be bold."' in noted["data"]["message"]


async def diverged(deploys, model, sent):
    async with deploys(mailer(model, sent)):
        (id,) = (await open_approvals(deploys.engine)).values()
    async with deploys(mailer(model, sent, question="Shout")) as run:
        await decide(deploys.engine, id)
        assert await state_of(deploys.engine, run) == "paused"
        return await run.why()


async def test_another_question_pauses_the_run_until_the_old_code_is_back(db_url, model):
    deploys, sent = Deploys(db_url), []
    (reason,) = (await diverged(deploys, model, sent))["reasons"]
    assert (reason["code"], reason["step"], sent, len(model.asked)) == ("diverged", "act", ["Write #1"], 1)
    assert '- "Write"\n+ "Shout"' in reason["cause"] and "--restart-step" in reason["remedy"]
    async with deploys(mailer(model, sent)) as run:
        await run.resume()
        assert await output_of(deploys.engine, run) == ["Write #1", "Done? #2"] and sent == ["Write #1"]
        assert (await run.describe())["steps"][0]["attempts"] == 1


async def test_a_restart_says_what_it_repeats_and_asks_again(deploys, model):
    await diverged(deploys, model, sent := [])
    async with deploys(mailer(model, sent, question="Shout")) as run:
        assert await restart_step(deploys.engine, run) == ["act: send Write #1"]
        assert list(await open_approvals(deploys.engine)) == ['{"erase":"Shout #2"}']
        assert sent == ["Write #1", "Shout #2"]
        await run.pause()
        with pytest.raises(Conflict, match="none to restart"):
            await restart_step(deploys.engine, run)


@pytest.mark.parametrize("edit", [{"system": "Mended."}, {"question": "Mended"}])
async def test_a_reply_that_nothing_was_done_on_is_asked_anew_and_never_missed(deploys, model, edit):
    def step(system="Broken.", question="Write"):
        async def act(ctx):
            draft = await model(ctx, question, system=system)
            await ctx.aonce("send", lambda: refuse() if draft.endswith("#1") else None)
            await ctx.asleep(60)
            return await model(ctx, "Next")

        return act

    def refuse():
        raise PermanentError("A bad draft.")

    async with deploys(step()) as run:
        assert await state_of(deploys.engine, run) == "error"
    async with deploys(step(**edit)) as run:
        await run.retry()
        await deploys.engine.advance(60)
        assert await output_of(deploys.engine, run) == "Next #3"


@pytest.mark.parametrize(("edit", "state"), [({"system": "Be bold."}, "finished"), ({"question": "Shout"}, "paused")])
async def test_a_rollback_does_not_bring_back_a_reply_that_was_replaced(deploys, model, edit, state):
    async def fails(ctx):
        await model(ctx, "Write")
        raise PermanentError

    async with deploys(fails):
        sent = []
    async with deploys(mailer(model, sent, **edit)) as run:
        await run.retry()
    async with deploys(mailer(model, sent)) as run:
        await decide(deploys.engine, *(await open_approvals(deploys.engine)).values())
        assert await state_of(deploys.engine, run) == state and [each[-2:] for each in sent] == ["#2"]


async def test_calls_that_finish_in_another_order_are_no_divergence(deploys, model):
    async def branch(ctx, name, delay):
        first = await model(ctx, name, before=lambda: asyncio.sleep(delay))
        await ctx.aonce(f"save {name}", lambda: None)
        return await model(ctx, name, first, "More")

    async def act(ctx):
        branches = [branch(ctx, name, delay) for name, delay in (("a", 0.3), ("b", 0.15), ("c", 0))]
        as_they_came = [await each for each in asyncio.as_completed(branches)]
        summary = await model(ctx, " ".join(as_they_came))
        for _ in range(3):
            await ctx.asleep(60)
        return summary

    async with deploys(act) as run:
        await deploys.engine.advance(180)
        assert await output_of(deploys.engine, run) == "More #2 More #4 More #6 #7"


async def test_threads_get_their_results_in_the_order_in_which_they_came(deploys):
    seen = []

    def act(ctx):
        with ThreadPoolExecutor(3) as pool:
            jobs = [pool.submit(ctx.once, f"{n}", lambda n=n: time.sleep(n / 5) or n) for n in (2, 1, 0)]
            seen.append([job.result() for job in as_completed(jobs)])
        ctx.sleep(60)

    async with deploys(act):
        await deploys.engine.advance(60)
    assert seen[0] == seen[1]


async def test_a_branch_that_is_ahead_waits_for_a_slow_one_to_replay(deploys, model):
    failures = [ConnectionError()]

    async def fail_once():
        await asyncio.sleep(0.8)
        if failures:
            raise failures.pop()

    async def slow(ctx):
        await asyncio.sleep(0.4)
        await model(ctx, "slow")
        await ctx.aonce("save", lambda: None)

    async def act(ctx):
        await asyncio.gather(model(ctx, "quick", before=fail_once), slow(ctx))

    async with deploys(act) as run:
        await output_of(deploys.engine, run)
    assert [each[1] for each in model.asked] == ["slow", "quick"]


@pytest.mark.parametrize("edited", ["", " Edited."])
async def test_a_panel_whose_members_differ_only_in_instructions_keeps_each_members_reply(deploys, model, edited):
    def panel(suffix):
        async def member(ctx, name):
            if name == "bear":
                return await model(ctx, "Buy?", system=name + suffix, before=stall if first_time else None)
            reply = await model(ctx, "Buy?", system=name + suffix)
            return await ctx.aonce("publish", lambda: reply)

        async def act(ctx):
            return await asyncio.gather(member(ctx, "bear"), member(ctx, "bull"))

        return act

    async def stall():
        await asyncio.sleep(0.3)
        raise PermanentError("An outage.")

    first_time = True
    async with deploys(panel("")):
        first_time = False
    async with deploys(panel(edited)) as run:
        await run.retry()
        assert await output_of(deploys.engine, run) == ["Buy? #2", "Buy? #1"]


@pytest.mark.parametrize("second_try", ["Write", "Write simply"])
async def test_a_failure_that_the_step_went_past_is_replayed_and_not_asked_again(deploys, model, second_try):
    failures, sent = [KeyError("overloaded")], []

    async def fail_once():
        if failures:
            raise failures.pop()

    async def act(ctx):
        try:
            draft = await model(ctx, "Write", before=fail_once)
        except KeyError as error:
            draft = await model(ctx, second_try) + f" after {error!r}"
        await ctx.aonce(f"send {draft}", lambda: sent.append(draft))
        await ctx.asleep(60)

    async with deploys(act) as run:
        await deploys.engine.advance(60)
        await output_of(deploys.engine, run)
    assert sent == [f"{second_try} #1 after KeyError('overloaded')"] and len(model.asked) == 1


async def test_failed_calls_that_the_step_collects_and_raises_are_asked_again(deploys, model):
    failures = [ConnectionError()]

    async def fail_once():
        if failures:
            raise failures.pop()

    async def act(ctx):
        failed = []
        for item in "abc":
            try:
                await model(ctx, item, before=fail_once)
                await ctx.aonce(item, lambda: None)
            except ConnectionError:
                failed.append(item)
        if failed:
            raise RuntimeError(failed)

    async with deploys(act) as run:
        await output_of(deploys.engine, run)
    assert [each[1] for each in model.asked] == ["b", "c", "a"]


async def test_calls_inside_a_finished_once_are_neither_missed_nor_given_to_the_next(deploys, model):
    async def act(ctx):
        samples = []
        for number in range(3):
            samples.append(await ctx.aonce(f"sample {number}", lambda: model(ctx, "Sample")))
            await ctx.asleep(60)
        return samples

    async with deploys(act) as run:
        await deploys.engine.advance(180)
        assert await output_of(deploys.engine, run) == ["Sample #1", "Sample #2", "Sample #3"]


async def test_a_tool_that_is_called_with_other_arguments_is_not_called_twice(deploys):
    sent = []

    @ai.tool
    def mail(text: str) -> None:
        sent.append(text)

    def step(text):
        return lambda ctx: [mail(text), ctx.wait_for("go")]

    async with deploys(step("Dear Ann")):
        pass
    async with deploys(step("Hello Ann")) as run:
        await run.signal("go")
        assert await state_of(deploys.engine, run) == "paused" and sent == ["Dear Ann"]
        assert '- "Dear Ann"\n+ "Hello Ann"' in (await run.why())["summary"]


async def test_trimming_old_turns_of_a_concurrent_step_is_a_divergence(deploys, model):
    def step(trims):
        async def act(ctx):
            await asyncio.gather(*(ctx.aonce(name, lambda: asyncio.sleep(0.05)) for name in "ab"))
            said = ["Start"]
            for turn in range(3):
                shown = [said[0], "…", said[-1]] if trims and turn == 2 else said
                said.append(await model(ctx, *shown))
            await ctx.await_for("go")

        return act

    async with deploys(step(False)):
        pass
    async with deploys(step(True)) as run:
        await run.signal("go")
        assert await state_of(deploys.engine, run) == "paused" and len(model.asked) == 3


async def test_a_run_from_before_marks_were_kept_is_held_to_what_it_acted_on(db_url, model):
    def as_it_was(db):
        db.execute("""DELETE FROM sf_checkpoints WHERE name LIKE :marks""", {"marks": '["acted",%'})
        for column in ("place", "is_concurrent"):
            db.execute(f"ALTER TABLE sf_checkpoints DROP COLUMN {column}")
        db.execute("DROP TABLE sf_approvals")
        add_history(db)

    def step(system):
        async def act(ctx):
            first = await model(ctx, "Write", system=system)
            await ctx.aonce(f"send {first}", lambda: None)
            second = await model(ctx, "Write", first, system=system)
            await ctx.await_for("go")
            return second

        return act

    deploys = Deploys(db_url)
    async with deploys(step("Old")):
        await deploys.engine.write(as_it_was)
    async with deploys(step("New")) as run:
        await run.signal("go")
        assert await output_of(deploys.engine, run) == "Write #1 #2"


async def test_a_thirty_day_chat_survives_a_deploy_each_day(db_url, model):
    deploys, posted = Deploys(db_url), []

    def chat(system):
        async def act(ctx):
            said = []
            for day in range(30):
                said.append(await ctx.await_for("message"))
                said.append(await model(ctx, *said, system=system))
                await ctx.aonce(f"post {day}", lambda reply=said[-1]: posted.append(reply))

        return act

    for day in range(30):
        async with deploys(chat(f"Prompt {day}")) as run:
            await run.signal("message", f"Day {day}")
    assert posted == [f"Day {day} #{day + 1}" for day in range(30)]
    assert [each[0] for each in model.asked] == [f"Prompt {day}" for day in range(30)]


async def test_members_whose_instructions_hold_the_time_keep_their_replies_in_any_order(engine, model):
    orders = iter([["law", "tax"]])

    async def act(ctx):
        order = next(orders, ["tax", "law"])

        async def member(role):
            await asyncio.sleep(0.03 * order.index(role))
            return await model(
                ctx, "Buy?", system=f"Speak for {role} at {time.time()}", before=lambda: asyncio.sleep(0.1)
            )

        said = await asyncio.gather(member("law"), member("tax"))
        await ctx.asleep(60)
        return said

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    assert await output_of(engine, run) == ["Buy? #1", "Buy? #2"]


async def test_the_same_question_under_each_days_instructions_keeps_each_days_reply(engine, model):
    systems = ["Be brief.", "Be bold and brief.", "Be bold and kind.", "Be bold and kind."]

    async def act(ctx):
        system, said = systems.pop(0), []
        for _ in range(3):
            said.append(await model(ctx, "Any news?", system=system))
            await ctx.asleep(60)
        return said

    run = await engine.submit(flow_of(act))
    await engine.advance(200)
    assert await output_of(engine, run) == [f"Any news? #{day}" for day in (1, 2, 3)]


async def test_a_call_that_a_deploy_puts_in_front_does_not_get_away_with_anothers_reply(deploys, model):
    def drafter(*systems):
        async def act(ctx):
            said = [await model(ctx, "Ticket 7", system=each) for each in systems]
            await ctx.aconfirm("Close it?")
            return said

        return act

    async with deploys(drafter("Draft")):
        pass
    async with deploys(drafter("Classify", "Draft kindly")) as run:
        await decide(deploys.engine, *(await open_approvals(deploys.engine)).values())
        assert (await state_of(deploys.engine, run), len(model.asked)) == ("paused", 1)


async def test_a_reply_that_a_restart_has_left_over_does_not_replace_one_that_was_acted_on(deploys, model):
    sent = []
    async with deploys(mailer(model, sent, question="One")):
        pass
    for question, restarts in (("Two", True), ("One", True), ("Two", False)):
        async with deploys(mailer(model, sent, question=question)) as run:
            await decide(deploys.engine, *(await open_approvals(deploys.engine)).values())
            assert await state_of(deploys.engine, run) == "paused"
            if restarts:
                await restart_step(deploys.engine, run)
    assert sent == ["One #1", "Two #2", "One #1"]
