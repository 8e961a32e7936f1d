"""For testing your own flows: an engine whose clock can be moved, a scripted model, and running one step alone."""

import asyncio
import contextlib
import datetime
import tempfile
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Self

from surefoot.model.decision import Decision
from surefoot.model.errors import InputError, PermanentError
from surefoot.service.engine import Engine, service_of
from surefoot.service.flow import Flow
from surefoot.service.rehearsal import Rehearsal
from surefoot.service.run import Run
from surefoot.service.service import Service
from surefoot.worker.secrets import whole_output

__all__ = ["ClockedEngine", "ModelRequest", "ScriptedCall", "ScriptedModel", "run_step"]

_POLL_SECONDS = 0.005
# `ai.ask` needs an address, though a scripted model's calls never leave the process. No host has this name.
_NOWHERE = "http://scripted.invalid/v1"


@dataclass(frozen=True, slots=True)
class ScriptedCall:
    """A reply of a `ScriptedModel` that calls the tool `name` with these `arguments`."""

    name: str
    arguments: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """What a `ScriptedModel` was asked.

    - `messages`: the conversation, system prompt first, in OpenAI's chat form whichever API was used.
    - `tools`: the names of the tools that were offered.
    - `body`: the request's JSON, as it would have been sent.
    """

    messages: list[dict[str, Any]]
    tools: list[str]
    body: dict[str, Any] = field(repr=False)


class ScriptedModel:
    """A model that gives these `replies` in order. Pass it as `model=` to `run_step` or `ClockedEngine`.

    It answers `ai.ask`, and any SDK that uses `ai.http_client()`, and nothing is sent. A reply is one of:

    - text;
    - a `ScriptedCall`, or a list of them for parallel calls;
    - a function that takes the `ModelRequest`, and returns a reply;
    - any other value, such as a dict or a Pydantic model, as structured data.

    `requests` lists what it was asked. A replayed call does not reach it, and embeddings use up no reply. `ai.ask`
    prices its calls as those of the model `name`, at a token for four characters. A call after the last reply fails
    the step with a PermanentError.
    """

    def __init__(self, *replies: object, name: str = "gpt-4o") -> None:
        self.name = name
        self.requests: list[ModelRequest] = []
        self._replies, self._lock = replies, threading.Lock()

    def _reply_to(self, messages: list[dict[str, Any]], tools: list[str], body: dict[str, Any]) -> object:
        from surefoot.ai.scripted import Calls

        with self._lock:
            self.requests.append(request := ModelRequest(messages, tools, body))
            number, held = len(self.requests), len(self._replies)
        if number > held:
            last = messages[-1] if messages else {"role": "user", "content": ""}
            raise PermanentError(
                f"The scripted model has {held} {'reply' if held == 1 else 'replies'}, and got call {number}. "
                f"Its last message is from the {last['role']}: {last['content']!r:.200}. Add a reply to the script."
            )
        reply = self._replies[number - 1]
        reply = reply(request) if callable(reply) else reply
        parts = reply if isinstance(reply, list | tuple) and reply else [reply]
        calls = [(each.name, each.arguments) for each in parts if isinstance(each, ScriptedCall)]
        return Calls(calls) if len(calls) == len(parts) else reply


class ClockedEngine(Engine):
    """An engine on a throw-away database, unless given one. Its clock runs, and `advance` moves it on.

    `now` is the moment at which the clock starts. `db`, `flows` and any setting are as for `Engine`. `model`
    may also be a `ScriptedModel`.
    """

    def __init__(
        self,
        db: str | None = None,
        *,
        flows: Iterable[Flow] = (),
        now: datetime.datetime | None = None,
        **settings: Any,
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="surefoot-")
        self._starts_at = now
        self._scripted, self._standing_in = settings.get("model"), contextlib.ExitStack()
        if isinstance(self._scripted, ScriptedModel):
            settings |= {"model": self._scripted.name, "model_url": _NOWHERE, "model_api": "openai"}
        super().__init__(db or f"sqlite:///{self._folder.name}/test.db", flows=flows, **settings)

    async def __aenter__(self) -> Self:
        if isinstance(self._scripted, ScriptedModel) and self._open is None:
            # The slim install may lack what this imports.
            from surefoot.ai.scripted import following

            self._standing_in.enter_context(following(self.settings, self._scripted._reply_to))
        try:
            return await super().__aenter__()
        except BaseException:
            if self._open is None:
                self._standing_in.close()
            raise

    def _before_start(self, service: Service) -> None:
        if self._starts_at is not None:
            Rehearsal(service).start_at(self._starts_at.timestamp())

    @property
    def _rehearsal(self) -> Rehearsal:
        return Rehearsal(service_of(self))

    async def __aexit__(self, *details: object) -> None:
        await super().__aexit__(*details)
        self._standing_in.close()
        self._folder.cleanup()

    @property
    def now(self) -> datetime.datetime:
        """The time on the engine's clock, in UTC."""
        return datetime.datetime.fromtimestamp(self._rehearsal.now(), datetime.UTC)

    async def settle(self) -> None:
        """Wait until all that can happen without time passing has happened."""
        while await asyncio.to_thread(self._rehearsal.sweep_if_busy):
            await asyncio.sleep(_POLL_SECONDS)

    async def advance(self, by: float | datetime.timedelta) -> None:
        """Skip ahead `by` so many seconds, stopping at each timer and tick on the way until its work is done.

        Raises InputError if that is negative.
        """
        left = by.total_seconds() if isinstance(by, datetime.timedelta) else by
        if not left >= 0:
            raise InputError("The clock cannot go back.")
        await self.settle()
        while left > 0:
            left -= await asyncio.to_thread(self._rehearsal.skip, left)
            await self.settle()


def run_step(
    flow: Flow,
    step: str,
    *,
    input: object = None,
    results: Mapping[str, object] | None = None,
    signals: Mapping[str, object] | Iterable[tuple[str, object]] = (),
    decisions: Iterable[bool | Decision] = (),
    model: ScriptedModel | str | None = None,
    **settings: Any,
) -> Any:
    """Run the `step` of `flow` alone on a real engine, and give its output. Any setting may be given by keyword.

    - `input`: the run's input.
    - `results`: maps the steps before this one to their outputs.
    - `signals`: maps names to data, or lists (name, data) pairs. Each time the step waits, the next one is sent.
    - `decisions`: answers the step's approvals in the order of asking. Each is True, False or a `Decision`.
    - `model`: a `ScriptedModel`, or the name of a real one.

    Sleeps and back-offs are skipped, and so is the time until a wait that has no answer expires. A skipped step gives
    None, a failure raises RunFailed, and a wait that nothing will end raises InputError.
    """
    unsent = deque(signals.items() if isinstance(signals, Mapping) else signals)
    undecided, answered = deque(map(_decision, decisions)), set[str]()

    async def answer(engine: ClockedEngine, run: Run) -> bool:
        """Give the step the next of its answers. False if there is none to give."""
        rehearsal = engine._rehearsal
        asked = [id for id in await asyncio.to_thread(rehearsal.open_approvals, run.id) if id not in answered]
        if asked and undecided:
            answered.add(asked[0])
            await asyncio.to_thread(rehearsal.decide, asked[0], undecided.popleft())
        elif unsent:
            await run.signal(*unsent.popleft())
        elif (pause := rehearsal.next_timer()) is not None:
            await engine.advance(max(0.0, pause - engine.now.timestamp()))
        else:
            return False
        return True

    async def work() -> Any:
        async with ClockedEngine(flows=[flow], model=model, **settings) as engine:
            rehearsal = engine._rehearsal
            run = engine.get(await asyncio.to_thread(rehearsal.submit_alone, flow, step, input, results or {}))
            await engine.settle()
            while (await run.describe())["endedAt"] is None:
                if not await answer(engine, run):
                    remedy = "Give what it waits for in signals= or decisions=."
                    raise InputError(f'Step "{step}" cannot end alone. {(await run.why())["summary"]} {remedy}')
                await engine.settle()
            await run.result()
            return whole_output({step: rehearsal.stored_output(flow, step, run.id)}, engine.settings)[step]

    with ThreadPoolExecutor(1) as own_loop:  # so that async tests can call this too
        return own_loop.submit(asyncio.run, work()).result()


def _decision(given: object) -> Decision:
    if not isinstance(given, bool | Decision):
        raise InputError(f"Each of `decisions` must be True, False or a Decision, not {given!r:.60}.")
    return Decision(given) if isinstance(given, bool) else given
