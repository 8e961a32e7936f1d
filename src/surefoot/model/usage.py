"""What a paid call has used, and the budget that limits a run."""

import math
from dataclasses import dataclass

from surefoot.model.errors import InputError


@dataclass(frozen=True, slots=True)
class Usage:
    """What one call to `model` is billed: tokens sent and received, and US dollars. None means unknown."""

    model: str
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True, slots=True)
class Budget:
    tokens: int | None = None
    usd: float | None = None

    def __post_init__(self) -> None:
        if self.tokens is not None and not (type(self.tokens) is int and 0 <= self.tokens < 2**62):
            raise InputError(f"A budget in tokens must be a whole number of 0 or more, not {self.tokens!r:.60}.")
        if self.usd is not None and not (type(self.usd) in (int, float) and 0 <= self.usd < math.inf):
            raise InputError(f"A budget in dollars must be a number of 0 or more, not {self.usd!r:.60}.")


NO_BUDGET = Budget()
