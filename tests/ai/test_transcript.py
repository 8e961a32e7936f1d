"""Recorded calls of every API read as the same conversation."""

import random

import pytest

from surefoot.ai.transcript import message_of, messages_of

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
TURN = {"role": "assistant", "content": "Let me see.", "tool_calls": [CALL], "reasoning_content": "Hm."}
CHAT = [{"role": "user", "content": "Rain?[image]"}, TURN, {"role": "tool", "tool_call_id": "c1", "content": "Sun"}]

BLOCKS = [
    {"type": "thinking", "thinking": "Hm.", "signature": "x"},
    {"type": "text", "text": "Let me see."},
    {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}},
]
OUTPUT = [
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Let me see."}]},
    {"type": "function_call", "call_id": "c1", **CALL["function"]},
]
REQUESTS = {
    None: CHAT,
    "chat": [{"role": "user", "content": [{"type": "text", "text": "Rain?"}, {"type": "image_url"}]}, *CHAT[1:]],
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Rain?"}, {"type": "image"}]},
        {"role": "assistant", "content": BLOCKS},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Sun"}]},
    ],
    "responses": [
        {"role": "user", "content": [{"type": "input_text", "text": "Rain?"}, {"type": "input_image"}]},
        *OUTPUT,
        {"type": "function_call_output", "call_id": "c1", "output": "Sun"},
    ],
}
REPLIES = [
    {"message": TURN},
    {"api": "chat", "body": {"choices": [{"message": TURN}]}},
    {"api": "messages", "body": {"content": BLOCKS}},
    {"api": "responses", "body": {"output": OUTPUT}},
]


@pytest.mark.parametrize("api", REQUESTS)
def test_a_request_of_any_api_reads_as_chat_messages(api):
    assert messages_of(REQUESTS[api], api) == CHAT


@pytest.mark.parametrize("reply", REPLIES)
def test_a_reply_of_any_api_reads_as_one_message(reply):
    assert message_of(reply) == TURN


def test_odd_json_anywhere_still_gives_messages():
    chance = random.Random(0)

    def damaged(value):
        if chance.random() < 0.1:
            return chance.choice([None, 7, "text", [], {}, [None, [1]], {"type": ["x"], "role": {}}, True])
        if isinstance(value, dict):
            return {name: damaged(each) for name, each in value.items()}
        return [damaged(each) for each in value] if isinstance(value, list) else value

    for _ in range(500):
        read = [message_of(damaged(reply)) for reply in REPLIES]
        read += [each for api, items in REQUESTS.items() for each in messages_of(damaged(items), api)]
        assert all(isinstance(each["role"], str) and isinstance(each["content"], str) for each in read)
