"""What answers an engine's model calls in place of the network. Only `surefoot.testing` sets one."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx2

    from surefoot.model.settings import Settings

StandIn = Callable[["httpx2.Request"], "httpx2.Response"]

# An engine's steps share its settings object, so that tells the engines of one process apart.
_by_settings: dict[int, StandIn] = {}


@contextlib.contextmanager
def standing_in(settings: "Settings", answer: StandIn) -> Iterator[None]:
    _by_settings[id(settings)] = answer
    try:
        yield
    finally:
        del _by_settings[id(settings)]


def stand_in_for(settings: "Settings") -> StandIn | None:
    return _by_settings.get(id(settings))
