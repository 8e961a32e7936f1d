"""The ways in which a step may depend on a path or an environment variable, each with a digest that shows a change."""

import contextvars
import functools
import hashlib
import os
import re
from enum import StrEnum
from pathlib import Path

from surefoot.cache import environment

# A larger file is known by its size and time, since every look-up would read it.
_LARGEST_READ = 8 * 2**20
# These come and go by themselves: hidden files, bytecode, and what lies beside a SQLite database.
_NOT_LISTED = re.compile(r"^\.|^__pycache__$|-(wal|shm|journal|lock|workers)$")
_ABSENT = "absent"

# True while a digest is being made, so that the hooks do not count those reads as the step's.
is_digesting = contextvars.ContextVar("surefoot_digesting", default=False)


class Use(StrEnum):
    CONTENT = "content"
    WRITTEN = "written"
    LISTING = "listing"
    EXISTENCE = "existence"
    SIZE_AND_TIME = "size and time"
    VARIABLE = "value"


def digest(use: Use, path: str, step: object = None) -> str:
    """A digest of one use of a path or an environment variable. A variable counts as it was before `step` set it."""
    digesting = is_digesting.set(True)
    try:
        if use is not Use.VARIABLE:
            return _digest(use, Path(path))
        return _ABSENT if (text := environment.value(step, path)) is None else _hidden(path, text)
    except (OSError, ValueError):
        return _ABSENT
    finally:
        is_digesting.reset(digesting)


@functools.lru_cache(maxsize=1024)
def _hidden(name: str, text: str) -> str:
    """A digest of a variable's value. It is slow to make, and short, because the value may be a password."""
    return hashlib.scrypt(os.fsencode(text), salt=os.fsencode(name), n=2**13, r=8, p=1, dklen=6).hex()


def _digest(use: Use, path: Path) -> str:
    if use is Use.LISTING:
        names = sorted(each.name for each in path.iterdir() if not _NOT_LISTED.search(each.name))
        return hashlib.sha256(ascii(names).encode()).hexdigest()
    facts = path.stat()
    if not path.is_file():
        return "folder"
    if use is Use.EXISTENCE:
        return "file"
    if use is Use.SIZE_AND_TIME or facts.st_size > _LARGEST_READ:
        return f"{facts.st_size} {facts.st_mtime_ns}"
    return hashlib.sha256(path.read_bytes()).hexdigest()
