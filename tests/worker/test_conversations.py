"""A conversation is stored once, and is whole wherever it is shown or used."""

import asyncio

import pytest

from surefoot import Flow, RunFailed, Usage

TURNS = 30


def message(number):
    return {"role": "user", "content": f"turn {number} " + "字" * (1000 if number % 2 else 10)}


def chatting(asked, *, window=TURNS, fails=False):
    flow = Flow("chat")

    async def chat(ctx):
        def reply(bill):
            asked.append(turn)
            bill(Usage("fake", 1, 1, 0.01))
            return turn

        for turn in range(TURNS):
            request = {"model": "m", "messages": [message(n) for n in range(turn + 1)][-window:], "stop": []}
            assert await ctx.acall("model", request, reply) == turn
        if fails and len(asked) == TURNS:
            asked.append("failed")
            raise ValueError("once")

    flow.add("chat", chat, attempts=1)
    return flow


async def requests_shown(run):
    (attempt,) = await run.attempts("chat")
    return sorted((record["value"] for record in attempt["records"]), key=lambda call: call["reply"])


@pytest.mark.parametrize("window", [TURNS, 5])
async def test_each_message_is_stored_once_and_every_request_is_shown_whole(engine, window):
    run = await engine.submit(chatting([], window=window))
    await run.result()
    for turn, call in enumerate(await requests_shown(run)):
        whole = {"model": "m", "messages": [message(n) for n in range(turn + 1)][-window:], "stop": []}
        assert call["request"] == whole and list(call) == ["kind", "request", "usage", "reply"]
    texts = (
        "SELECT body FROM sf_values UNION ALL SELECT body FROM sf_messages UNION ALL SELECT value FROM sf_checkpoints"
    )
    assert str(await engine.read(lambda db: db.execute(texts).fetchall())).count("turn 1 ") == 1


async def test_a_reply_that_joins_the_conversation_is_not_stored_again(engine):
    flow, messages = Flow("replying"), [message(0)]

    @flow.step
    async def chat(ctx):
        for turn in (1, 3, 5):
            reply = await ctx.acall("model", {"messages": messages}, lambda bill, n=turn: {"message": message(n)})
            messages.append(reply["message"])

    run = await engine.submit(flow)
    await run.result()
    (attempt,) = await run.attempts("chat")
    assert [each["value"]["request"]["messages"] for each in attempt["records"]] == [messages[:n] for n in (1, 2, 3)]
    bodies = "SELECT body FROM sf_messages UNION ALL SELECT body FROM sf_values"
    assert str(await engine.read(lambda db: db.execute(bodies).fetchall())).count("turn 1 ") == 1


async def test_a_fork_keeps_the_conversation_when_its_original_is_deleted(engine):
    original = await engine.submit(chatting(asked := [], fails=True))
    with pytest.raises(RunFailed):
        await original.result()
    before, fork = await requests_shown(original), await original.fork("chat")
    await original.delete()
    await fork.result()
    assert await requests_shown(fork) == before and asked == [*range(TURNS), "failed"]
    await fork.delete()
    assert await engine.read(lambda db: db.execute("SELECT * FROM sf_messages").fetchall()) == []


async def test_a_fork_takes_no_conversation_of_a_step_that_it_does_again(engine):
    async def ask(ctx, text):
        await ctx.acall("model", {"messages": [text, text * 500]}, lambda bill: "ok")

    flow = Flow("private")

    @flow.step
    async def read(ctx, text: str):
        await ask(ctx, text)

    @flow.step(after="read", attempts=1)
    async def write(ctx):
        await ask(ctx, "public")
        raise ValueError

    original = await engine.submit(flow, {"text": "PRIVATE"})
    await asyncio.gather(original.result(), return_exceptions=True)
    fork = await original.fork("read", input={"text": "anonymous"})
    await asyncio.gather(fork.result(), return_exceptions=True)
    await original.delete()
    bodies = "SELECT body FROM sf_messages UNION ALL SELECT body FROM sf_values"
    left = str(await engine.read(lambda db: db.execute(bodies).fetchall()))
    assert "public" in left and "PRIVATE" not in left


async def test_odd_names_in_a_call_give_the_same_on_both_databases(engine):
    flow = Flow("odd")

    @flow.step
    async def call(ctx, kind: str):
        usage = Usage("a\0b", 1, 1, 0.5)
        return await ctx.acall(kind, {}, lambda bill: bill(usage), worst=usage)

    run = await engine.submit(flow, {"kind": "model"})
    await run.result()
    assert (await run.describe())["usage"]["costUsd"] == 0.5
    with pytest.raises(RunFailed, match="kind must be printable text of 1 to 200"):
        await engine.run(flow, {"kind": "k" * 6000})
