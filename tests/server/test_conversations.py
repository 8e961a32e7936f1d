"""A step's model calls as a conversation, and as records that stay small."""

import json
import tracemalloc

import pytest

from surefoot import Conflict, Flow, InputError, Usage, withholding
from surefoot.ai import transcript
from surefoot.service.engine import service_of
from tests.server.served import Served, problem

CHAT = """
@flow.step
def chat(ctx):
    messages = [{"role": "system", "content": "Be brief."}]
    for turn in range(150):
        messages.append({"role": "user", "content": f"{turn} " + "q" * 1000})
        reply = {"message": {"role": "assistant", "content": f"{turn} " + "a" * 1000}}
        messages.append(ctx.block_on(ctx.acall("model", {"messages": messages}, lambda bill: reply))["message"])
"""


def user(text):
    return {"role": "user", "content": text}


def recorded(ctx, *call, **options):
    return ctx.block_on(ctx.acall(*call, **options))


def ask(ctx, messages, answer, **request):
    def call(bill):
        bill(Usage("small", 10, 2, 0.001))
        if isinstance(answer, Exception):
            raise answer
        return {"message": {"role": "assistant", "content": answer}}

    return recorded(ctx, "model", {"messages": messages, **request}, call, worst=Usage("small", 10, 10, 0.01))[
        "message"
    ]


async def started(engine, function):
    flow = Flow("talk")
    flow.add("talk", function)
    run = await engine.submit(flow)
    await engine.advance(0)
    return run


def entries(engine, run, limit=200):
    found, cursor = [], None
    while True:
        page, cursor = service_of(engine).histories.conversation(run.id, "talk", transcript, cursor=cursor, limit=limit)
        found += page
        if cursor is None:
            return found


def told(engine, run):
    """Each turn's conversation and new messages, which must not depend on where the pages end."""
    found = entries(engine, run)
    assert found == entries(engine, run, 1) == entries(engine, run, 2)
    return [(each["conversation"], *(said["content"] for said in each["messages"])) for each in found]


async def test_interleaved_conversations_are_kept_apart_and_each_turn_has_only_what_is_new(engine):
    def talk(ctx):
        chats = {name: [{"role": "system", "content": "Be brief."}] for name in "ab"}
        for turn in "12":
            for name, messages in chats.items():
                messages.append(user(name + turn))
                messages.append(ask(ctx, messages, "OK"))

    run = await started(engine, talk)
    assert told(engine, run) == [(1, "a1"), (2, "b1"), (1, "a2"), (2, "b2")]
    turns = entries(engine, run)
    assert [each["instructions"] for each in turns] == ["Be brief.", "Be brief.", None, None]
    assert {(each["costUsd"], each["inputTokens"], each["status"]) for each in turns} == {(0.001, 10, "made")}
    assert (await run.describe())["metered"]


async def test_a_trimmed_history_and_new_instructions_go_on_with_the_conversation(engine):
    def talk(ctx):
        messages = []
        for turn in range(5):
            messages = [*messages[-2:], user(f"q{turn}")]
            messages.append(ask(ctx, [{"role": "system", "content": f"Day {turn // 3}"}, *messages], f"a{turn}"))

    run = await started(engine, talk)
    assert told(engine, run) == [(1, f"q{turn}") for turn in range(5)]
    assert [each["instructions"] for each in entries(engine, run)] == ["Day 0", None, None, "Day 1", None]


async def test_samples_and_branches_are_conversations_of_their_own(engine):
    def talk(ctx):
        _, second = (ask(ctx, [user("Name it")], name) for name in ("Ann", "Bob"))
        for question in ("Why?", "Sure?"):
            ask(ctx, [user("Name it"), second, user(question)], "Yes")

    run = await started(engine, talk)
    assert told(engine, run) == [(1, "Name it"), (2, "Name it"), (2, "Why?"), (3, "Sure?")]
    assert [each["branchOf"] for each in entries(engine, run)] == [None, None, None, 2]


async def test_turns_that_a_provider_keeps_are_joined_by_their_ids(engine):
    def talk(ctx):
        for turn in range(3):
            output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "OK"}]}]
            reply = {"api": "responses", "body": {"id": f"r{turn}", "output": output}}
            request = {"api": "responses", "input": f"q{turn}", "instructions": "Be brief."}
            kept = {"previous_response_id": "r0"} if turn == 2 else {}
            recorded(ctx, "model", request | kept, lambda bill, reply=reply: reply)

    run = await started(engine, talk)
    assert told(engine, run) == [(1, "q0"), (2, "q1"), (1, "q2")]
    assert entries(engine, run)[0]["instructions"] == "Be brief."


async def test_turns_before_a_wait_are_replayed_and_a_failed_call_stays_in_its_conversation(engine):
    def talk(ctx):
        messages = [user("q1"), ask(ctx, [user("q1")], "a1"), user("q2")]
        recorded(ctx, "tool", {"name": "look", "arguments": {"at": 1}}, lambda bill: {"value": "seen"})
        ctx.confirm({"go": "on"})
        try:
            ask(ctx, messages, OSError("It is down."))
        except OSError:
            ask(ctx, messages, "a2")

    run = await started(engine, talk)
    turn, tool, asked = entries(engine, run)
    assert (turn["status"], tool["result"], asked["approval"]["state"]) == ("made", "seen", "open")
    await engine.approve(asked["approval"]["id"])
    await run.result()
    first, tool, asked, failed, second = entries(engine, run)
    assert [each["status"] for each in (first, tool, failed, second)] == ["replayed", "replayed", "unusable", "made"]
    assert (failed["error"], second["conversation"], second["messages"]) == ("It is down.", 1, [])


async def test_a_fork_s_turns_are_replayed_and_in_order(engine):
    def talk(ctx):
        messages = []
        for turn in range(8):
            messages.append(user(f"q{turn}"))
            messages.append(ask(ctx, messages, f"a{turn}"))
        ctx.wait_for("more")

    fork = await (await started(engine, talk)).fork()
    await engine.advance(0)
    turns = [(each["conversation"], each["status"], each["messages"][0]["content"]) for each in entries(engine, fork)]
    assert turns == [(1, "replayed", f"q{turn}") for turn in range(8)]


async def test_a_withheld_conversation_is_not_shown(engine):
    def talk(ctx):
        ctx.block_on(withholding.note_reading(ctx, [["salaries"]], spares=[]))
        ask(ctx, [user("Ada earns 91234")], "OK")

    run = await started(engine, talk)
    record, histories = entries(engine, run)[0]["record"], service_of(engine).histories
    with pytest.raises(InputError):
        histories.conversation(run.id, "talk", transcript, cursor="nonsense", limit=1)
    await engine.write(lambda db: withholding.update(db, withheld=[["salaries"]], released=[]))
    with pytest.raises(Conflict, match="withheld"):
        entries(engine, run)
    assert "91234" not in str([histories.record(run.id, "talk", record), await run.attempts("talk")])


async def test_a_program_gets_every_request_whole_in_little_memory(engine):
    def talk(ctx):
        messages = []
        for turn in range(150):
            messages.append(user(f"{turn}" + "q" * 1000))
            messages.append(ask(ctx, messages, f"{turn}" + "a" * 1000))

    flow = Flow("talk")
    flow.add("talk", talk)
    await (run := await engine.submit(flow)).result()
    tracemalloc.start()
    (attempt,) = await run.attempts("talk")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [len(each["value"]["request"]["messages"]) for each in attempt["records"]] == list(range(1, 300, 2))
    assert peak < len(json.dumps(attempt)) / 5


def test_as_json_a_long_conversation_stops_repeating_itself_and_any_request_can_be_had_whole(cli):
    api = Served(cli, cli.flow(CHAT))
    id = api.until(api.act("/runs", flow="test"), "finished")["id"]
    (attempt,) = api.read(f"/runs/{id}/attempts", step="chat")
    assert [attempt] == cli.json("show", id, "--step", "chat") and len(json.dumps(attempt)) < 10_000_000
    early, last = attempt["records"][20], attempt["records"][-1]
    assert len(early["value"]["request"]["messages"]) == 42
    short = last["value"]["request"]["messages"]
    whole = api.read(f"/runs/{id}/records/{last['id']}", step="chat")
    assert (short["repeated"], short["new"]) == (298, whole["value"]["request"]["messages"][298:])
    assert whole == cli.json("show", id, "--step", "chat", "--record", last["id"])
    assert problem(api.get(f"/api/runs/{id}/records/none?step=chat")) == (404, "not_found")

    turns = [each for page in api.pages(f"/api/runs/{id}/conversation?step=chat&limit=40") for each in page]
    assert [(each["conversation"], len(each["messages"])) for each in turns] == [(1, 1)] * 150
    assert {each["value"] for each in api.read(f"/runs/{id}/attempts", step="chat", calls=False)[0]["records"]} == {
        None
    }
