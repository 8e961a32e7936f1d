"""What a step's `with` came to, kept for whoever looks at the attempt. No code reads it back."""

import contextlib
import re
from typing import Any

from surefoot.model import values
from surefoot.model.errors import UnstorableValue
from surefoot.worker.secrets import Secrets

# A larger value is already stored as an input or an output, and a loop would store it again for every item.
MOST_CHARS = 50_000
_ONLY_A_SECRET = re.compile(r"\{\{\s*secrets\.\w+\s*\}\}")
_SECRETS = re.compile(r"\bsecrets\b")


def without_secrets(written: Any, rendered: Any, secrets: Secrets) -> Any:
    """Plain JSON. A template stays as it was written if its value is too large, or was computed from a secret."""
    if isinstance(written, dict):
        return {str(name): without_secrets(each, rendered[name], secrets) for name, each in written.items()}
    if isinstance(written, list):
        return [without_secrets(*pair, secrets) for pair in zip(written, rendered, strict=True)]
    reads_secrets = isinstance(written, str) and "{" in written and _SECRETS.search(written)
    if _is_small(rendered) and not (reads_secrets and _SECRETS.search(_ONLY_A_SECRET.sub("", written))):
        with contextlib.suppress(UnstorableValue):
            text = secrets.encode(rendered, "An argument")
            # A very short secret is not masked.
            if not reads_secrets or text.count("[secret ") >= len(_ONLY_A_SECRET.findall(written)):
                return values.decode(text)
    return values.decode(values.encode(written))


def _is_small(value: object) -> bool:
    """It stops as soon as it knows, so a large value costs no more than a small one."""
    room, pending = MOST_CHARS, [value]
    while pending and room >= 0:
        item = pending.pop()
        room -= len(item) if isinstance(item, str | list | dict) else 1
        if room >= 0 and isinstance(item, list | dict):
            pending += [*item, *item.values()] if isinstance(item, dict) else item
    return room >= 0
