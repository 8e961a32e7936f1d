"""The ledger, summed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from surefoot.model import replies
from surefoot.model.errors import InputError
from surefoot.model.validation import name_fault
from surefoot.store.base import Tx
from surefoot.store.queries import spend

GROUPINGS = ("flow", "model", "day")
_COUNTS = ("calls", "inputTokens", "outputTokens", "costUsd", "unknownCalls", "unpricedCalls")
_SAVINGS = ("savedCalls", "savedTokens", "savedUsd")


def summed(tx: Tx, by: Sequence[str], since: float, flow: str | None) -> replies.Spend:
    """A child's calls count under its top-level run's flow."""
    if not set(by) <= set(GROUPINGS):
        raise InputError(f"Spend can be summed by {', '.join(GROUPINGS)}, not by {min(set(by) - set(GROUPINGS))!r}.")
    groups: dict[tuple[str, ...], dict[str, float]] = defaultdict(lambda: dict.fromkeys(_COUNTS + _SAVINGS, 0))
    lines = [] if flow is not None and name_fault("", flow) else spend.totals(tx, by, since, flow)
    for *key, kind, priced, calls, sent, received, cost in lines:
        calls, sent, received, cost = int(calls), int(sent), int(received), cost or 0
        if kind == "billed":
            added = dict(zip(_COUNTS, (calls, sent, received, cost, 0, 0 if priced else calls), strict=True))
        elif kind == "reused":
            added = dict(zip(_SAVINGS, (calls, sent + received, cost), strict=True))
        else:
            added = {"calls": calls, "unknownCalls": calls}
        for name, amount in added.items():
            groups[tuple(key)][name] += amount
    total = {name: round(sum(group[name] for group in groups.values()), 10) for name in _COUNTS + _SAVINGS}
    rows = [
        dict(zip(by, key, strict=True)) | {name: round(amount, 10) for name, amount in groups[key].items()}
        for key in sorted(groups)
    ]
    return cast(replies.Spend, {"rows": rows, "total": total})
