"""A model provider on loopback that speaks every API we do, counts what it bills, and follows a script.

    with Provider() as provider:
        provider.script(Refuse(429, headers={"Retry-After": "120"}), "first reply", Say("cut", finish="length"))
        cli.env |= provider.env()
        ...
        assert len(provider.bills) == 2 and provider.usage.items() <= run["usage"].items()

Once the script is used up, `provider.answer(body)` decides. It echoes the last message unless replaced.
"""

import contextlib
import json
import math
import re
import select
import socket
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789abcdef"
# Both have a price in genai-prices. Any other name works too, and has none.
MODELS = {"openai": "gpt-4o-mini", "anthropic": "claude-haiku-4-5"}

_CHARACTERS_PER_TOKEN = 4
_APIS = {
    "/v1/chat/completions": "openai",
    "/v1/messages": "anthropic",
    "/v1/responses": "responses",
    "/v1/embeddings": "embeddings",
    "/v1/images/generations": "raw",
    "/v1/messages/count_tokens": "raw",
}
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}


@dataclass
class Say:
    """A reply. It is billed in full when the request arrives, whatever becomes of it."""

    text: str = ""
    tools: list = field(default_factory=list)  # (name, arguments as a dict or as raw text)
    finish: str | None = None  # in OpenAI's words; by default what fits, and "length" past max_tokens
    tokens: tuple | None = None  # (input, output); by default a token for four characters
    hold: threading.Event | None = None  # after the first token, wait for this or for the client to hang up
    broken: bool = False  # the connection drops after the first token
    usage: bool = True  # whether the reply says what it cost
    plain: bool = False  # one JSON body, even if a stream was asked for
    tag: str = ""  # goes into the ids of the reply and of its tool calls


@dataclass
class Refuse:
    """An HTTP error. It costs nothing."""

    status: int
    message: str = "Refused."
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Exactly these bytes, or these events. It is not billed."""

    body: str | list
    status: int = 200
    content_type: str = "text/event-stream"


@dataclass(frozen=True)
class Bill:
    input_tokens: int
    output_tokens: int


def echo(body):
    said = body.get("messages") or body["input"]
    content = said if isinstance(said, str) else said[-1]["content"]
    return "echo: " + (content if isinstance(content, str) else "".join(part.get("text", "") for part in content))


class Provider:
    def __init__(self):
        self.requests = []  # every body received, refused ones included
        self.headers = []
        self.paths = []
        self.bills = []
        self.hangups = 0  # clients that left while their reply was held
        self.key = KEY  # None accepts any
        self.answer = echo
        self._script = deque()
        self._lock = threading.Lock()
        self._closing = False
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing = True
        self._server.shutdown()
        self._server.server_close()

    def script(self, *replies):
        """Each is text, a `Say`, a `Refuse` or a `Raw`."""
        self._script.extend(replies)

    def settings(self, api="openai"):
        """Keywords for `Engine`."""
        return {"model_url": self.url if api == "openai" else self.root, "model": MODELS[api], "model_key": KEY}

    def env(self, api="openai"):
        return {f"SUREFOOT_{name.upper()}": value for name, value in self.settings(api).items()}

    @property
    def usage(self):
        """The tokens billed, under the Run JSON's keys."""
        return {
            "inputTokens": sum(bill.input_tokens for bill in self.bills),
            "outputTokens": sum(bill.output_tokens for bill in self.bills),
        }

    @property
    def tokens(self):
        return sum(self.usage.values())

    def _decide(self, path, body, headers):
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            self.paths.append(path)
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            given = headers.get("x-api-key") or headers.get("api-key") or bearer
            if self.key not in (None, given):
                return Refuse(401, f"Incorrect API key provided: {given}.", "invalid_api_key")
            scripted = self._script.popleft() if self._script else None
        if scripted is None and "/embeddings" in path:
            return Say()
        reply = self.answer(body) if scripted is None else scripted
        return Say(reply) if isinstance(reply, str) else reply


def _pieces(text):
    return [text[at : at + _CHARACTERS_PER_TOKEN] for at in range(0, len(text), _CHARACTERS_PER_TOKEN)]


@dataclass
class _Completion:
    """What a `Say` comes to for one request."""

    model: str
    pieces: list
    calls: list
    finish: str
    bill: Bill
    shows_usage: bool
    tag: str
    request: dict

    @classmethod
    def of(cls, say, body):
        limit = body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens") or 10**9
        pieces = _pieces(say.text)
        calls = [
            (f"call_{say.tag}{n}", name, arguments if isinstance(arguments, str) else json.dumps(arguments))
            for n, (name, arguments) in enumerate(say.tools)
        ]
        wanted = len(pieces) + sum(len(_pieces(arguments)) for *_, arguments in calls)
        finish = say.finish or ("length" if wanted > limit else "tool_calls" if calls else "stop")
        parts = ("instructions", "input", "tools") if "input" in body else ("system", "messages", "tools")
        prompt = json.dumps([body.get(part) for part in parts], ensure_ascii=False)
        bill = Bill(*(say.tokens or (math.ceil(len(prompt) / _CHARACTERS_PER_TOKEN), min(wanted, limit))))
        return cls(body["model"], pieces[:limit], calls, finish, bill, say.usage, say.tag, body)

    def openai_body(self):
        message = {"role": "assistant", "content": "".join(self.pieces) or None}
        if self.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id, name, arguments in self.calls
            ]
        used = {"prompt_tokens": self.bill.input_tokens, "completion_tokens": self.bill.output_tokens}
        body = self._head("chat.completion") | {
            "choices": [{"index": 0, "message": message, "finish_reason": self.finish}]
        }
        return body | ({"usage": used | {"total_tokens": sum(used.values())}} if self.shows_usage else {})

    def openai_events(self, body):
        head = self._head("chat.completion.chunk")

        def chunk(delta, finish=None):
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk({"content": piece}) for piece in self.pieces)
        for index, (id, name, arguments) in enumerate(self.calls):
            yield chunk({"tool_calls": [{"index": index, "id": id, "type": "function", "function": {"name": name}}]})
            for piece in _pieces(arguments):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, self.finish)
        if self.shows_usage and body.get("stream_options", {}).get("include_usage"):
            yield self.openai_body() | head | {"choices": []}
        yield "[DONE]"

    def _head(self, kind):
        return {"id": f"reply_{self.tag}", "object": kind, "created": 1, "model": self.model}

    def responses_body(self):
        text = {"type": "output_text", "text": "".join(self.pieces), "annotations": []}
        said = {"type": "message", "id": f"msg_{self.tag}", "role": "assistant", "content": [text]}
        calls = [
            {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": arguments}
            for id, name, arguments in self.calls
        ]
        usage = vars(self.bill) | {
            "total_tokens": self.bill.input_tokens + self.bill.output_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        is_cut = self.finish == "length"
        return {
            **{"id": f"resp_{self.tag}", "object": "response", "created_at": 1, "model": self.model},
            "status": "incomplete" if is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "output": [item | {"status": "completed"} for item in [said] * bool(self.pieces) + calls],
            "usage": usage if self.shows_usage else None,
            **{"instructions": self.request.get("instructions"), "tools": self.request.get("tools", [])},
            **{"parallel_tool_calls": True, "tool_choice": "auto"},
        }

    def responses_events(self, body):
        whole = self.responses_body()
        yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
        for index, item in enumerate(whole["output"]):
            is_text, place = item["type"] == "message", {"output_index": index, "item_id": item["id"]}
            empty = {"content": []} if is_text else {"arguments": ""}
            yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
            kind, pieces = (
                ("output_text", self.pieces) if is_text else ("function_call_arguments", _pieces(item["arguments"]))
            )
            yield from ({"type": f"response.{kind}.delta", "delta": piece} | place for piece in pieces)
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{whole['status']}", "response": whole}

    def embeddings_body(self):
        texts = [given] if isinstance(given := self.request["input"], str) else given
        data = [{"object": "embedding", "index": at, "embedding": [len(text), 0.5]} for at, text in enumerate(texts)]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), self.bill.input_tokens)
        return {"object": "list", "model": self.model, "data": data, "usage": usage}

    def anthropic_body(self):
        content = [{"type": "text", "text": "".join(self.pieces)}] if self.pieces else []
        content += [{"type": "tool_use", "id": id, "name": n, "input": json.loads(a)} for id, n, a in self.calls]
        body = {
            "id": f"msg_{self.tag}",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": content,
        }
        return body | {"stop_reason": _STOP_REASONS.get(self.finish, self.finish)} | self._usage(**vars(self.bill))

    def anthropic_events(self, body):
        message = {
            "id": f"msg_{self.tag}",
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [],
            "stop_reason": None,
        }
        opening = self._usage(input_tokens=self.bill.input_tokens, output_tokens=1)
        yield {"type": "message_start", "message": message | opening}
        blocks = [({"type": "text", "text": ""}, "text_delta", "text", self.pieces)] if self.pieces else []
        for id, name, arguments in self.calls:
            block = {"type": "tool_use", "id": id, "name": name, "input": {}}
            blocks.append((block, "input_json_delta", "partial_json", _pieces(arguments)))
        for index, (block, kind, key, pieces) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for piece in pieces:
                yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
            yield {"type": "content_block_stop", "index": index}
        delta = {"stop_reason": _STOP_REASONS.get(self.finish, self.finish)}
        yield {"type": "message_delta", "delta": delta} | self._usage(output_tokens=self.bill.output_tokens)
        yield {"type": "message_stop"}

    def _usage(self, **counts):
        return {"usage": counts} if self.shows_usage else {}


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n"


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        provider = self.server.provider
        api = _APIS.get(re.sub(r"^/openai/deployments/[^/]+", "/v1", self.path.partition("?")[0]))
        length = int(self.headers["Content-Length"])
        with contextlib.suppress(ConnectionError):
            if len(sent := self.rfile.read(length)) < length:
                return
            body, headers = json.loads(sent), {name.lower(): value for name, value in self.headers.items()}
            reply = provider._decide(self.path, body, headers) if api else Refuse(404, "Not Found")
            if isinstance(reply, Refuse):
                error = {"message": reply.message, "type": reply.code, "code": reply.code}
                self._send(reply.status, "application/json", json.dumps({"error": error}), reply.headers)
            elif isinstance(reply, Raw):
                text = reply.body if isinstance(reply.body, str) else "".join(map(_frame, reply.body))
                self._send(reply.status, reply.content_type, text)
            else:
                self._say(reply, api, body)

    def _say(self, say, api, body):
        completion = _Completion.of(say, body)
        self.server.provider.bills.append(completion.bill)
        if say.plain or not body.get("stream"):
            if self._goes_on(say):
                self._send(200, "application/json", json.dumps(getattr(completion, f"{api}_body")()))
            return
        frames = [_frame(event) for event in getattr(completion, f"{api}_events")(body)]
        first_token = 2 if api == "openai" else 3
        self._send(200, "text/event-stream", "".join(frames[:first_token]))
        if self._goes_on(say):
            self.wfile.write("".join(frames[first_token:]).encode())

    def _send(self, status, content_type, text, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def _goes_on(self, say):
        provider = self.server.provider
        while say.hold and not say.hold.is_set() and not provider._closing:
            if select.select([self.connection], [], [], 0.01)[0] and self._hung_up():
                with provider._lock:
                    provider.hangups += 1
                return False
        return not say.broken

    def _hung_up(self):
        with contextlib.suppress(ConnectionError):
            return not self.connection.recv(1, socket.MSG_PEEK)
        return True
