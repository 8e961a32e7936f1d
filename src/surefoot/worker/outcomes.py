"""What an error that leaves a step's code means for its attempt."""

from collections.abc import Iterator

from surefoot.model.errors import PermanentError, Throttled
from surefoot.model.limits import MAX_THROTTLE_SECONDS
from surefoot.model.states import WaitKind
from surefoot.model.work import AttemptOutcome, Failed, Outcome, Suspended, Wait
from surefoot.worker.attempt import Attempt


def outcome_of(attempt: Attempt, error: BaseException) -> Outcome:
    causes, scrub = list(_leaves(error)), attempt.scrub
    if any(isinstance(each, PermanentError) for each in causes):
        return Failed(AttemptOutcome.PERMANENT, attempt.secrets.error_info(error, scrub))
    if not all(isinstance(each, Suspended | Throttled) for each in causes):
        return Failed(AttemptOutcome.ERROR, attempt.secrets.error_info(error, scrub))
    if isinstance(first := causes[0], Suspended):
        return first.wait
    longest = max((each for each in causes if isinstance(each, Throttled)), key=lambda each: each.seconds or 0)
    if not (longest.seconds or 0) <= MAX_THROTTLE_SECONDS:
        refusal = PermanentError(f"{longest} It asks for a pause of {longest.seconds:,.0f} s, over a day.")
        return Failed(AttemptOutcome.PERMANENT, attempt.secrets.error_info(refusal, scrub))
    return Wait(WaitKind.THROTTLE, scrub(longest.reason), seconds=0 if attempt.is_offline else longest.seconds)


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from _leaves(each)
    else:
        yield error
