"""From what a step says it uses to a function: a kind found through entry points, or `module:function`."""

import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import metadata
from typing import Any

from surefoot.model.errors import did_you_mean

# These two are the language's own, and take no function.
VALUE, FLOW = "value", "flow"
# The language sees to it that this kind's refusal is never taken for a yes.
APPROVAL = "approval"


@cache
def _kinds() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group="surefoot.steps")}


def names() -> list[str]:
    return sorted(_kinds())


def is_kind(use: str | None) -> bool:
    return use is not None and use in _kinds()


def resolve(use: str) -> Callable[..., Any]:
    """The function of a step kind or a `module:function`. Raise ValueError, saying why, if there is none."""
    if not is_kind(use) and ":" not in use and "." not in use:
        known = sorted([VALUE, FLOW, *_kinds()])
        advice = did_you_mean(use.lower(), known) or f" Use one of {', '.join(known)}, or module:function."
        raise ValueError(f'there is no step kind "{use}".{advice}')
    try:
        found: Callable[..., Any] = _kinds()[use].load() if is_kind(use) else pkgutil.resolve_name(use)
    except (Exception, SystemExit) as error:
        raise ValueError(f'"{use}" cannot be imported: {type(error).__name__}: {error}') from None
    return found
