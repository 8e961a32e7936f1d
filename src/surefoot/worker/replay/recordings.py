"""A step of a test case: its calls and waits are answered from what the case has recorded."""

import itertools
import math
import threading
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NoReturn

from surefoot.engine import fencing
from surefoot.engine.history.approvals import Approval
from surefoot.engine.history.signals import Signal
from surefoot.engine.lifecycle import stopping
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.differences import ONLY_MASKED, diff, differences, is_like
from surefoot.model.errors import ErrorInfo, PermanentError, Stopped
from surefoot.model.ids import idempotency_key
from surefoot.model.work import OFFLINE, AttemptOutcome, Claim, Failed, Outcome, Succeeded
from surefoot.store.queries import checkpoints
from surefoot.worker.pace import Pace
from surefoot.worker.replay import case_runs
from surefoot.worker.replay.case_runs import Verdict
from surefoot.worker.step_store import StepStore
from surefoot.worker.stored_errors import canceled_after, revived
from surefoot.worker.variables import Variables

Json = dict[str, Any]

# The console shows these words too, so only the command line adds the flags that they mean.
RECORD_AGAIN = "run the case live and record it"
_REMEDY = f"Nothing was sent. To ask for real and keep the replies, {RECORD_AGAIN}."
# These bound the search for the closest recording, which is shown beside a changed request.
_CANDIDATES, _DIFFERENCES_COUNTED = 200, 50


@dataclass(frozen=True, slots=True)
class Given:
    """A wait whose end is known. It is checkpointed as a real one is, so that this run too can be made into a case.

    One with a `moment` stands for time that is skipped. It ends only when nothing else can happen, the earliest first.
    """

    endings: tuple[str, ...]
    which: int = 0
    text: str = "null"
    moment: float | None = None

    def poll(self, txn: Transaction, claim: Claim) -> float:
        return self.moment or 0.0

    def take(self, txn: Transaction, claim: Claim) -> tuple[str, str]:
        return self.endings[self.which], self.text


class WasCanceled(PermanentError):
    def __init__(self, kind: str, seconds: float) -> None:
        super().__init__(f"The recorded run canceled this {kind} call, so the case has no reply.")
        self.seconds = seconds


class Replay:
    def __init__(self, attempt: StepStore) -> None:
        """Reads the case from the database, so call it on a thread."""
        self._attempt, claim = attempt, attempt.claim
        self.is_offline = claim.replay == OFFLINE
        run, self._path = attempt.read(lambda tx: case_runs.locate(tx, claim.run_id, claim.spec.name))
        batch_step, number = case_runs.origin_of(run.loop_id)
        stored = attempt.read(lambda tx: checkpoints.value(tx, batch_step, case_runs.case_checkpoint(number)))
        self._case_run_id, self.case = run.id, attempt.load(stored, "The case", shared=True)
        self._own: Json = {} if claim.row.undoing else self.case.get("recordings", {}).get(self._path, {})
        self._calls: list[Json] = self._own.get("calls", [])
        self._answered: dict[str, Json] = {}  # by the name of the call's checkpoint
        self._unused = dict.fromkeys(range(len(self._calls)))
        self._in_line: deque[tuple[str, str, object]] = deque()
        self._matching = threading.Lock()

    def stand_in(self, variables: Variables) -> Outcome | None:
        """Return the recorded outcome of a step that its run was given, and that has no calls to replay."""
        if self.is_offline and "output" in self._own:
            attempt = self._attempt
            for name, each in self._own.get("variables", {}).items():
                variables.set(name, values.decode(self._local(each)))
            return Succeeded(attempt.secrets.mask(self._local(self._own["output"])), variables.assignments({}))
        if self.is_offline and "error" in self._own:
            return Failed(
                AttemptOutcome.PERMANENT, ErrorInfo(self._own["error"]["type"], self._own["error"]["message"])
            )
        return None

    def _local(self, value: object) -> str:
        text = values.encode(value).replace(case_runs.RUN_ID, self._attempt.claim.scope_id)
        text = text.replace(case_runs.STEP_KEY, idempotency_key(self._attempt.claim.row))
        # Secrets are filled in only offline, where nothing is sent, since a stranger's text could pass for a mask.
        return self._attempt.secrets.fill_in(text) if self.is_offline else text

    @cached_property
    def _by_request(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for index, call in enumerate(self._calls):
            found[values.fingerprint([call["kind"], call["request"]])].append(index)
        return found

    async def answer(self, pace: Pace, key: str, kind: str, request: object) -> Callable[[Any], Awaitable[Any]]:
        """Return a function that gives the recorded reply, to call in place of the outside service."""
        self._in_line.append((key, kind, request))
        await pace.call(self._match_in_order)
        call = self._answered[key]

        async def reply(_: object) -> Any:
            if "error" in call and (seconds := canceled_after(call["error"])) is not None:
                raise WasCanceled(kind, seconds)
            if "error" in call:
                raise revived(values.decode(self._local(call["error"])))
            return values.decode(self._local(call["reply"]))

        return reply

    def once(self, name: str) -> str:
        """Return the recorded value of a `once`, in its stored form, or raise its recorded error. This blocks."""
        wanted = self._portable(name)
        alike = (each for each in self._own.get("once", ()) if is_like(each["name"], wanted))
        if (found := self._named.get(wanted) or next(alike, None)) is None:
            told = f'The case has no value for ctx.once({name!r}) in step "{self._path}". Its function was not called.'
            self._end_case(Verdict.FAILED_STEP, ErrorInfo("UnrecordedRequest", f"{told} To call it, {RECORD_AGAIN}."))
        if "error" in found:
            raise revived(values.decode(self._local(found["error"])))
        return values.join(self._local(found["value"]), {"types": found.get("types")})

    @cached_property
    def _named(self) -> dict[str, Json]:
        return {each["name"]: each for each in self._own.get("once", ())}

    async def decision(self, pace: Pace, approval: Approval) -> Given | None:
        """Answer an approval from the case, or return None if a person must."""
        asked = await pace.call(lambda: self._portable(values.decode(approval.request)))
        recorded = [each for each in self._own.get("approvals", ()) if is_like(each["request"], asked)]
        found = recorded[approval.number - 1 : approval.number]
        if found and "approved" not in found[0]:
            # Nobody answered it, as when it lost a race. It expires if nothing else can happen.
            late = approval.checkpoint(
                values.encode({"approved": False, "reason": "Nobody answered.", "expired": True})
            )
            moment = math.inf if approval.timeout is None else approval.timeout
            return Given(approval.endings, 0, late, moment) if self.is_offline else None
        if found:
            fields = {name: each for name, each in found[0].items() if name != "request"}
            return Given(approval.endings, 0, self._attempt.secrets.mask(approval.checkpoint(self._local(fields))))
        if self.is_offline:
            others = [each["request"] for each in self._own.get("approvals", ())]
            error = await pace.call(lambda: self._mismatch("approval", asked, others))
            self._end_case(Verdict.FAILED_STEP, error)
        return None

    def _portable(self, value: object) -> Any:
        return self._attempt.read(partial(case_runs.portable, value=value, root_ids=[self._attempt.claim.root_id]))

    def _match_in_order(self) -> None:
        """Give identical requests their replies in the order of asking, whichever thread comes first."""
        attempt = self._attempt
        with self._matching:
            attempt.active.require_live()
            while self._in_line:
                key, kind, request = self._in_line[0]
                if key not in self._answered:
                    self._answered[key] = self._take(kind, self._portable(request))
                self._in_line.popleft()

    def _take(self, kind: str, asked: object) -> Json:
        same = self._by_request.get(values.fingerprint([kind, asked]), ())
        alike = (at for at in self._of_kind(kind) if is_like(self._calls[at]["request"], asked))
        found = itertools.chain(same, alike, self._alike_when_masked(kind, asked))
        if (index := next((at for at in found if at in self._unused), None)) is None:
            left = (self._calls[at]["request"] for at in self._of_kind(kind))
            self._end_case(Verdict.FAILED_STEP, self._mismatch(kind, asked, left))
        del self._unused[index]
        return self._calls[index]

    def _alike_when_masked(self, kind: str, asked: object) -> Iterator[int]:
        """Match with credentials masked. A password written in the flow is masked only in the recording."""
        masked = self._attempt.read_credentials()(asked)
        yield from (at for at in self._of_kind(kind) if is_like(self._calls[at]["request"], masked))

    def _of_kind(self, kind: str) -> Iterator[int]:
        return (at for at in self._unused if self._calls[at]["kind"] == kind)

    def _mismatch(self, kind: str, request: object, recorded: Iterable[object]) -> ErrorInfo:
        mask = self._attempt.read_credentials()
        asked = mask(request)

        def distance(other: object) -> int:
            return sum(1 for _ in itertools.islice(differences(other, asked), _DIFFERENCES_COUNTED))

        left = list(map(mask, itertools.islice(recorded, _CANDIDATES)))
        if left:
            shown = diff(min(left, key=distance), asked) or ONLY_MASKED
            told = f'The {kind} request of step "{self._path}" has changed (- recorded, + now).'
            return ErrorInfo("ChangedRequest", f"{told}\n{shown}\n{_REMEDY}")
        told = f'The case has no recording for this {kind} request of step "{self._path}".'
        return ErrorInfo("UnrecordedRequest", f"{told}\n{diff({}, asked)}\n{_REMEDY}")

    def signal(self, signal: Signal) -> Given | None:
        """Answer a wait from the case, or return None if the step must wait for a real signal."""
        own = [each for each in self._own.get("signals", ()) if each["name"] == signal.name]
        recorded = own[signal.number - 1 : signal.number]
        if recorded and "data" in recorded[0]:
            data = {} if recorded[0]["data"] is None else recorded[0]["data"]  # as a signal that is really sent
            return Given(signal.endings, 0, self._attempt.secrets.mask(self._local(data)))
        if self.is_offline or (recorded and signal.timeout is not None):
            return Given(signal.endings, 1, "null", math.inf if signal.timeout is None else signal.timeout)
        return None

    def lacks_signal(self, name: str) -> NoReturn:
        told = f'Step "{self._path}" waits for signal "{name}", and the case holds none. '
        remedy = f"Add it to the case's file, or {RECORD_AGAIN}, and send the signal."
        self._end_case(Verdict.DEADLOCK, ErrorInfo("Deadlock", told + remedy))

    def _end_case(self, verdict: Verdict, error: ErrorInfo) -> NoReturn:
        """Fail the whole case, so that no default or catch on the way up can turn it into a pass."""
        claim = self._attempt.claim
        details = {"message": error.message, "runId": claim.run_id, "step": claim.spec.name, "stepPath": self._path}

        def end(txn: Transaction) -> None:
            fencing.locked(txn, claim)
            case = txn.run(self._case_run_id)
            case_runs.note_cause(txn, case, verdict, details)
            stopping.fail_run(txn, case, claim.spec.name if case.id == claim.run_id else None, error)

        self._attempt.write(end)
        # The attempt is ended from outside, as at a deadline, so no `except` in the step has a say.
        if self._attempt.active.end():
            self._attempt.services.committer.finish(claim, Failed(AttemptOutcome.PERMANENT, error))
        raise Stopped(error.message)
