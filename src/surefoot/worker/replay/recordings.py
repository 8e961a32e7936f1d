"""A step of a test case: its calls and waits are answered from what the case has recorded."""

import itertools
import re
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, NoReturn

from surefoot.engine import fencing
from surefoot.engine.history import checkpointing
from surefoot.engine.lifecycle import stopping
from surefoot.engine.transaction import Transaction
from surefoot.model import values
from surefoot.model.differences import ONLY_MASKED, diff, differences, is_like
from surefoot.model.errors import ErrorInfo, PermanentError, Stopped, WaitTimeout
from surefoot.model.ids import idempotency_key
from surefoot.model.work import OFFLINE, AttemptOutcome, Failed, Outcome, Succeeded
from surefoot.store.queries import checkpoints
from surefoot.worker.replay import case_runs
from surefoot.worker.replay.case_runs import Verdict
from surefoot.worker.step_store import StepStore
from surefoot.worker.variables import Variables

Json = dict[str, Any]

# The console shows these words too, so only the command line adds the flags that they mean.
RECORD_AGAIN = "run the case live and record it"
_REMEDY = f"Nothing was sent. To ask for real and keep the replies, {RECORD_AGAIN}."
# These bound the search for the closest recording, which is shown beside a changed request.
_CANDIDATES, _DIFFERENCES_COUNTED = 200, 50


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

    async def answer(self, key: str, kind: str, request: object) -> Callable[[Any], Any]:
        """Return a function that gives the recorded reply, to call in place of the outside service."""
        self._in_line.append((key, kind, request))
        await self._attempt.services.threads.call(self._match_in_order)
        call = self._answered[key]

        async def reply(_: object) -> Any:
            if "error" in call:
                raise _revived(values.decode(self._local(call["error"])))
            return values.decode(self._local(call["reply"]))

        return reply

    def _match_in_order(self) -> None:
        """Give identical requests their replies in the order of asking, whichever thread comes first."""
        attempt = self._attempt
        with self._matching:
            attempt.active.require_live()
            while self._in_line:
                key, kind, request = self._in_line[0]
                if key not in self._answered:
                    asked = attempt.read(partial(case_runs.portable, value=request, root_ids=[attempt.claim.root_id]))
                    self._answered[key] = self._take(kind, asked)
                self._in_line.popleft()

    def _take(self, kind: str, asked: object) -> Json:
        same = self._by_request.get(values.fingerprint([kind, asked]), ())
        alike = (at for at in self._of_kind(kind) if is_like(self._calls[at]["request"], asked))
        found = itertools.chain(same, alike, self._alike_when_masked(kind, asked))
        if (index := next((at for at in found if at in self._unused), None)) is None:
            self._end_case(Verdict.FAILED_STEP, self._mismatch(kind, asked))
        del self._unused[index]
        return self._calls[index]

    def _alike_when_masked(self, kind: str, asked: object) -> Iterator[int]:
        """Match with credentials masked. A password written in the flow is masked only in the recording."""
        masked = self._attempt.read_credentials()(asked)
        yield from (at for at in self._of_kind(kind) if is_like(self._calls[at]["request"], masked))

    def _of_kind(self, kind: str) -> Iterator[int]:
        return (at for at in self._unused if self._calls[at]["kind"] == kind)

    def _mismatch(self, kind: str, request: object) -> ErrorInfo:
        mask = self._attempt.read_credentials()
        asked = mask(request)

        def distance(recorded: object) -> int:
            return sum(1 for _ in itertools.islice(differences(recorded, asked), _DIFFERENCES_COUNTED))

        left = [mask(self._calls[at]["request"]) for at in itertools.islice(self._of_kind(kind), _CANDIDATES)]
        if left:
            shown = diff(min(left, key=distance), asked) or ONLY_MASKED
            told = f'The {kind} request of step "{self._path}" has changed (- recorded, + now).'
            return ErrorInfo("ChangedRequest", f"{told}\n{shown}\n{_REMEDY}")
        told = f'The case has no recording for this {kind} request of step "{self._path}".'
        return ErrorInfo("UnrecordedRequest", f"{told}\n{diff({}, asked)}\n{_REMEDY}")

    def signal(self, name: str, number: int, timeout: float | None) -> Future[Any] | None:
        """Answer a wait from the case, or return None if the step must wait for a real signal."""
        recorded = [each for each in self._own.get("signals", ()) if each["name"] == name][number - 1 : number]
        claim = self._attempt.claim
        if recorded and "data" in recorded[0]:
            data = {} if recorded[0]["data"] is None else recorded[0]["data"]  # as a signal that is really sent
            key, text = values.encode(["signal", name, number]), self._attempt.secrets.mask(self._local(data))
        elif timeout is not None and (recorded or self.is_offline):
            key, text = values.encode(["timeout", name, number, 0]), None
        elif self.is_offline:
            error = ErrorInfo(
                "Deadlock",
                f'Step "{self._path}" waits for signal "{name}", and the case holds none. '
                f"Add it to the case's file, or {RECORD_AGAIN}, and send the signal.",
            )
            self._end_case(Verdict.DEADLOCK, error)
        else:
            return None

        # The answer is checkpointed as a real one is, so that this run too can be made into a case.
        def receive(txn: Transaction) -> str | WaitTimeout:
            checkpointing.save(txn, claim, key, text or values.encode(txn.now), quiet=True)
            return text or WaitTimeout(f'Signal "{name}" did not come within {timeout:g} s.')

        return self._attempt.write(receive)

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


def described(error: Exception, scrub: Callable[[str], str]) -> Json:
    """Describe a call's error, as it is stored for test cases."""
    kind = type(error)
    return {
        "type": f"{kind.__module__}:{kind.__name__}",
        "message": ErrorInfo.of(error, scrub).message,
        "permanent": isinstance(error, PermanentError),
    }


def _revived(error: Json) -> Exception:
    """Rebuild an error, with its own class if that is imported. A case's file must never cause an import."""
    module, _, name = error["type"].rpartition(":")
    # Cases from the first release name the errors of these two steps by the modules that they were in then.
    module = re.sub(r"^(surefoot\.steps\.(?:sql|http))_", r"\1.", module)
    known = vars(sys.modules[module]).get(name) if module in sys.modules else None
    is_usable = isinstance(known, type) and issubclass(known, Exception) and not issubclass(known, ExceptionGroup)
    base: Any = known if is_usable else PermanentError if error.get("permanent") else Exception
    own = {"__init__": lambda *_: None, "__str__": lambda _: error["message"], "__module__": module}
    revived: Exception = type(name, (base,), own)()
    revived.args = (error["message"],)
    return revived
