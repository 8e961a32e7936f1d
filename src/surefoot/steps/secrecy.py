"""The engine scrubs a secret only where it finds it whole. These prepare text for storing without breaking one."""

import os
import re
import string

_WORD_CHARACTERS = string.ascii_letters + string.digits + "-_.+/=%~"
_LOGIN = re.compile(r"^(\s*(?i:jdbc:)?[\w+]+://)(?:[^/?#]*|[^:/@]*:(?!\d+/)[^@]*)@")
_PASSWORD_OPTION = re.compile(r"([?&]\w*passw(?:or)?d=)[^&]*", re.IGNORECASE)


def excerpt(text: str, most: int) -> str:
    """Never ends inside a word."""
    return text if len(text) <= most else text[:most].rstrip(_WORD_CHARACTERS) + "…"


def without_login(url: str) -> str:
    """A URL that starts with a secret keeps that part, which is then recorded by its name, the same on any machine."""
    secrets = (value for name, value in os.environ.items() if name.startswith("SUREFOOT_SECRET_"))
    kept = max((each for each in secrets if url.startswith(each) and _masked(each) != each), key=len, default="")
    return kept + _masked(url.removeprefix(kept))


def _masked(url: str) -> str:
    return _PASSWORD_OPTION.sub(r"\1", _LOGIN.sub(r"\1", url))
