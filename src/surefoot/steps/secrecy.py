"""Prepares text for storing without cutting through a secret, since the engine masks only whole secrets."""

import os
import re

from surefoot.model.masks import unfinished_word

_LOGIN = re.compile(r"^(\s*(?i:jdbc:)?[\w+]+://)(?:[^/?#]*|[^:/@]*:(?!\d+/)[^@]*)@")
_PASSWORD_OPTION = re.compile(r"([?&]\w*passw(?:or)?d=)[^&]*", re.IGNORECASE)


def excerpt(text: str, most: int) -> str:
    """Shorten text to at most `most` characters and an ellipsis, without ending inside a word."""
    return text if len(text) <= most else text[: most - unfinished_word(text[:most])] + "…"


def without_login(url: str) -> str:
    """Remove the login and any password option from a URL, for a call's record.

    A leading part that is itself a secret is kept, because the engine records it by name, the same on any machine. The
    result identifies recorded calls, so changing it would make stored runs send their calls again.
    """
    secrets = (value for name, value in os.environ.items() if name.startswith("SUREFOOT_SECRET_"))
    kept = max((each for each in secrets if url.startswith(each) and _masked(each) != each), key=len, default="")
    return kept + _masked(url.removeprefix(kept))


def _masked(url: str) -> str:
    return _PASSWORD_OPTION.sub(r"\1", _LOGIN.sub(r"\1", url))
