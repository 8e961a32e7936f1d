"""Identifiers that sort by creation."""

import random

from surefoot.model.limits import MAX_NAME_CHARS
from surefoot.model.rows import StepRow
from surefoot.model.values import fingerprint

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _ALPHABET for second in _ALPHABET]
_LONGEST_WHOLE_NAME = MAX_NAME_CHARS - 20


class RunIds:
    """ULIDs. Within one millisecond they count upward, so runs made together keep their order."""

    def __init__(self, randomness: random.Random) -> None:
        self._randomness = randomness
        self._last = 0

    def next(self, now: float) -> str:
        moment = int(now * 1000)
        same_moment = moment <= self._last >> 80
        self._last = self._last + 1 if same_moment else moment << 80 | self._randomness.getrandbits(79)
        return "".join(_PAIRS[self._last >> shift & 1023] for shift in range(120, -1, -10))


def as_number(run_id: str) -> int:
    """Its 128 bits."""
    return sum(_ALPHABET.index(digit) << 5 * place for place, digit in enumerate(reversed(run_id)))


def step_id(run_id: str, position: int) -> str:
    """Also the task's id. A run's steps are neighbours in the primary key, in the graph's order."""
    return f"{run_id}-{position:05d}"


def split_step_id(id: str) -> tuple[str, int]:
    """Its run's id and its position."""
    return id[:-6], int(id[-5:])


def idempotency_key(step: StepRow) -> str:
    return step.id + (f"-{step.generation}" if step.generation else "") + ("-undo" if step.undoing else "")


def step_id_range(run_id: str) -> tuple[str, str]:
    """Exclusive bounds around every step id of a run."""
    return f"{run_id}-", f"{run_id}."


def batch_flow_name(flow: str) -> str:
    """The flow whose runs are the batches of another's test cases."""
    return f"{flow if len(flow) <= _LONGEST_WHOLE_NAME else fingerprint(flow)} (test cases)"


def loop_prefix(step_id: str, generation: int) -> str:
    """A loop's id is this and the number of its round."""
    return f"{step_id}/{generation}/"


def loop_id(step_id: str, generation: int, round: int) -> str:
    return f"{loop_prefix(step_id, generation)}{round:06d}"
