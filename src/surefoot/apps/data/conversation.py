"""Working on a question from a terminal, and putting to the person there whatever it waits for."""

import asyncio
import sys
import termios
from collections.abc import Awaitable, Callable
from dataclasses import replace

from surefoot import Engine, Flow, Run
from surefoot.apps.data import display, questions
from surefoot.apps.data.questions import Reply
from surefoot.apps.data.shape import Json
from surefoot.terminal import Session

_LOOK_EVERY_SECONDS = 0.1
_MOVING = ("init", "running", "waiting")

Begin = Callable[[Engine], Awaitable[Run]]


def replying(run_id: str, reply: Reply) -> Begin:
    """With no reply at all, the run just goes on."""

    async def begin(engine: Engine) -> Run:
        if reply.text is not None or reply.approved is not None:
            await questions.answer(engine, run_id, reply)
        return engine.get(run_id)

    return begin


def converse(session: Session, flow: Flow, begin: Begin, *, may_prompt: bool) -> Json:
    """The outcome, once the run has ended or waits for somebody who is not here."""
    seen, has_answered = set[str](), False
    while True:
        asked = asyncio.run(_work(session, flow, begin, seen))
        if asked["withheld"] or not (asked["waitingFor"] and may_prompt and sys.stdin.isatty()):
            return asked
        if has_answered:
            # A "yes" that was typed twice for the last question must not approve a request that nobody has seen.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        is_approval = asked["waitingFor"]["type"] == "approval"
        session.progress.print(display.request(asked) if is_approval else display.text(asked["waitingFor"]["question"]))
        try:
            said = session.progress.input(display.text("Send this request? [y/N] " if is_approval else "> ")).strip()
        except EOFError:
            return asked
        if is_approval:
            reply = Reply(approved=said.lower() in ("y", "yes", "是"), digest=asked["request"]["digest"])
        elif said:
            reply = Reply(text=said)
        else:
            return asked
        begin, has_answered = replying(asked["runId"], replace(reply, wait=asked["waitId"])), True


async def _work(session: Session, flow: Flow, begin: Begin, seen: set[str]) -> Json:
    async with Engine(session.settings.db, flows=[flow]) as engine:
        run = await begin(engine)
        if not seen:
            session.progress.print(f"Run {run.id} of {flow.name}")
        try:
            while True:
                described = await run.describe()
                for step in described["steps"]:
                    if step["state"] == "success" and step["name"] not in seen:
                        seen.add(step["name"])
                        session.progress.print(display.text(f"  {step['name']}", "dim"))
                asked = questions.outcome(described)
                if asked["waitingFor"] or asked["state"] not in _MOVING:
                    return asked
                await asyncio.sleep(_LOOK_EVERY_SECONDS)
        except asyncio.CancelledError:
            # Otherwise the next question's process would take it up, and pay for an answer that nobody reads.
            await run.terminate()
            raise
