"""Schedules as people write them."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from surefoot.flows.inputs import plain_input
from surefoot.flows.options import unknown_key
from surefoot.model import values
from surefoot.model.cron import Schedule, next_tick
from surefoot.model.errors import InputError, ValidationIssue

_KEYS = ("cron", "timezone", "input")


def read_schedules(
    given: Any, check_input: Callable[[dict[str, Any]], dict[str, Any]], issues: list[ValidationIssue]
) -> list[Schedule]:
    """Read a flow's `schedule`, which is a cron expression, a mapping, or a list of either."""
    schedules = []
    for number, each in enumerate([] if given is None else given if isinstance(given, list | tuple) else [given]):
        path: tuple[str | int, ...] = ("schedule", number) if each is not given else ("schedule",)
        parts = each if isinstance(each, Mapping) else {"cron": each}
        issues += (
            ValidationIssue(f"schedule: {unknown_key(key, _KEYS)}", *path, key) for key in parts if key not in _KEYS
        )
        cron, zone = str(parts.get("cron") or ""), str(parts.get("timezone") or "UTC")
        try:
            next_tick(cron, zone, time.time())
            schedules.append(Schedule(cron, zone, values.pack(check_input(plain_input("", parts.get("input"))))))
        except ValueError as error:
            issues.append(ValidationIssue(f"schedule: {error}", *path))
        except InputError as error:
            issues += (ValidationIssue(f"schedule: input {fault}", *path, "input") for fault in error.faults)
    return schedules
