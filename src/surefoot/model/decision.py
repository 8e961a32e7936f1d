"""A person's answer to an approval."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Decision:
    """What `ctx.confirm` returns. It is true only if the request was `approved`.

    `by` names who answered, and `reason` and `data` are what they added. If nobody answered in time, it has `expired`.
    """

    approved: bool
    by: str | None = None
    reason: str | None = None
    data: Any = None
    expired: bool = False

    def __bool__(self) -> bool:
        return self.approved
