"""The waits that a step's code asks for: sleeps, signals, approvals and child runs."""

import asyncio
import datetime
from typing import Any

from surefoot.engine import child_runs
from surefoot.engine.child_runs import ChildRun
from surefoot.engine.history.approvals import Approval
from surefoot.engine.history.signals import Signal
from surefoot.engine.history.timers import Timer
from surefoot.engine.history.waits import Awaited
from surefoot.engine.lifecycle.outputs import stored_outputs
from surefoot.model import tags, values
from surefoot.model.decision import Decision
from surefoot.model.errors import ChildFailed, PermanentError, WaitTimeout
from surefoot.model.validation import is_seconds, name_fault
from surefoot.store.queries import runs
from surefoot.worker.attempt import Attempt
from surefoot.worker.history.departures import Departures
from surefoot.worker.history.setbacks import Deed
from surefoot.worker.history.suspension import Ending, Suspension
from surefoot.worker.history.trail import Trail
from surefoot.worker.pace import BLOCKING, Pace
from surefoot.worker.replay.recordings import Given

Duration = float | datetime.timedelta


class Waits:
    def __init__(self, attempt: Attempt, trail: Trail, suspension: Suspension, departures: Departures) -> None:
        self._attempt, self._trail, self._suspension, self._departures = attempt, trail, suspension, departures
        self._waiting: dict[asyncio.Task[Any], str] = {}  # with the counter of each one's wait

    async def sleep(self, pace: Pace, until: Duration | datetime.datetime) -> None:
        await self._suspension.begin(pace, "A sleep")
        number = await self._next_number(pace, "timer")
        if not isinstance(until, datetime.datetime):
            timer = Timer(number, self._seconds("a sleep", until))
        else:
            self._require(None if until.tzinfo else f"{until} has no time zone, so each worker could read it its way.")
            timer = Timer(number, 0.0, until.timestamp())
        if self._attempt.is_offline:
            await self._wait(pace, Given(timer.endings, 0, "null", timer.since or timer.seconds), "timer", number)
        else:
            await self._wait(pace, timer, "timer", number)

    async def receive(self, pace: Pace, name: str, timeout: Duration | None) -> Any:
        """Return the signal's data, as tagged JSON."""
        attempt, counter, what = self._attempt, f"signal {name}", "a signal's name"
        await self._suspension.begin(pace, "A signal")
        self._require(name_fault(what, name) or attempt.secrets.name_fault(what, name))
        number = await self._next_number(pace, counter)
        signal = Signal(name, number, None if timeout is None else self._seconds("a timeout", timeout))
        awaited = (attempt.replay and attempt.replay.signal(signal)) or signal
        ending, text = await self._wait(pace, awaited, counter, number, is_passed_on=True)
        if ending == signal.endings[0]:
            return attempt.load(text, f'Signal "{name}"')
        if attempt.replay and signal.timeout is None:
            attempt.replay.lacks_signal(name)
        error = WaitTimeout(f'Signal "{name}" did not come within {signal.timeout or 0:g} s.')
        self._note_setback(error, Deed.EFFECT, ending)
        raise error

    async def confirm(
        self, pace: Pace, request: object, timeout: Duration | None, number: int | None = None
    ) -> Decision:
        """A tool gives its own `number`, so that equal requests stay with the calls that made them."""
        attempt = self._attempt
        attempt.has_asked = True
        await self._suspension.begin(pace, "An approval")
        self._require("an approval needs a request, which the person will see." if request is None else None)
        shown = attempt.secrets.encode(request, "An approval's request")
        fingerprint = values.fingerprint(values.decode(shown))
        counter = f"approval {fingerprint}"
        if number is None:
            number = await self._next_number(pace, counter)
        else:
            self._trail.take_number(counter, number)
        approval = Approval(
            shown, fingerprint, number, None if timeout is None else self._seconds("a timeout", timeout)
        )
        awaited = (attempt.replay and await attempt.replay.decision(pace, approval)) or approval
        ending, text = await self._wait(pace, awaited, counter, number)
        fields = values.decode(attempt.whole(text, "The answer to an approval"))
        if (decision := Decision(**fields["decision"])).expired:
            self._note_setback(None, Deed.EFFECT, ending)
        return decision

    async def run(self, pace: Pace, flow: object, input: object) -> dict[str, Any]:
        attempt, trail = self._attempt, self._trail
        attempt.has_asked = True
        await self._suspension.begin(pace, "A child run")
        name, given = attempt.services.catalog.request_of(flow, input)
        asked = values.decode(attempt.secrets.encode(given, f'The input of flow "{name}"'))
        round = child_runs.round_of(name, asked, trail.next_number(f"child {values.fingerprint([name, asked])}"))
        group, start = values.encode(["child", name])[:-1] + ",", child_runs.start_of(name, round)
        self._departures.asked(group, start)
        child: Awaited = Given(child_runs.endings_of(name, round))
        if not self._suspension.has_ended(child):
            if start not in trail.stored:
                await self._departures.check_effect(pace, group, f'The input of flow "{name}"', asked)
            with trail.flights.flying():
                graph, checked = await pace.call(lambda: attempt.services.catalog.prepare_child(attempt, name, given))
                attempt.pin_variables()
            stored = attempt.secrets.pack(checked, f'The input of flow "{name}"')
            child = ChildRun(graph, stored, round, values.encode(asked))
        ending, text = await self._suspension.wait(pace, child, Deed.EFFECT)
        if ending != child.endings[0]:
            self._note_setback(error := ChildFailed(values.decode(text)), Deed.REPLY, ending)
            raise error
        with trail.flights.flying():
            return await pace.call(lambda: self._output_of(values.decode(text), name))

    def _output_of(self, run_id: str, flow: str) -> dict[str, Any]:
        attempt = self._attempt
        stored = attempt.read(lambda tx: stored_outputs(tx, runs.by_ids(tx, [run_id])))[run_id]
        return {
            step: tags.untagged(attempt.load(text, f'The output of flow "{flow}"')) for step, text in stored.items()
        }

    async def _next_number(self, pace: Pace, counter: str) -> int:
        # A wait that has just been canceled may be about to give its number back.
        if pace is not BLOCKING and any(
            it == counter and task.cancelling() for task, it in self._waiting.copy().items()
        ):
            await pace.give_way()
        return self._trail.next_number(counter)

    async def _wait(
        self, pace: Pace, awaited: Awaited, counter: str, number: int, *, is_passed_on: bool = False
    ) -> Ending:
        """With `is_passed_on`, an ending that came as the wait was canceled goes to the next wait of this counter."""
        is_last_resort, ticket = isinstance(awaited, Given) and awaited.moment is not None, self._trail.ticket
        if task := None if pace is BLOCKING else asyncio.current_task():
            self._waiting[task] = counter
        try:
            return await self._suspension.wait(pace, awaited, Deed.WAIT, is_last_resort=is_last_resort)
        except asyncio.CancelledError:
            # A stored ending that it did not wait for is a later wait's, whose number it has taken in a race.
            is_anothers = not self._trail.has_lost(counter, number) and awaited.endings[0] in self._trail.stored
            if is_anothers or (is_passed_on and self._suspension.has_ended(awaited)):
                self._trail.give_back(counter, number)
            else:
                self._trail.note_lost(counter, number, ticket)
            raise
        finally:
            if task:
                del self._waiting[task]

    def _note_setback(self, error: Exception | None, passed_by: Deed, ending: str) -> None:
        trail = self._trail
        trail.setbacks.add(error, trail.ticket, passed_by, lambda txn: trail.remove(txn, ending))

    def _seconds(self, what: str, given: Duration) -> float:
        seconds = given.total_seconds() if isinstance(given, datetime.timedelta) else given
        self._require(None if is_seconds(seconds) else f"{what} must be from 0 seconds to a year, not {given!r:.60}.")
        return seconds

    def _require(self, fault: str | None) -> None:
        if fault:
            raise PermanentError(f'Step "{self._attempt.claim.spec.name}": {fault}')
