"""The ways in which a step may depend on a path, each with a digest that shows a change."""

import contextvars
import hashlib
import re
from enum import StrEnum
from pathlib import Path

# A larger file is known by its size and time, since every look-up would read it.
_LARGEST_READ = 8 * 2**20
# These come and go by themselves: hidden files, bytecode, and what lies beside a SQLite database.
_NOT_LISTED = re.compile(r"^\.|^__pycache__$|-(wal|shm|journal|lock|workers)$")
_ABSENT = "absent"

# What is read to make a digest is not read by the step.
is_digesting = contextvars.ContextVar("surefoot_digesting", default=False)


class Use(StrEnum):
    CONTENT = "content"
    LISTING = "listing"
    EXISTENCE = "existence"
    SIZE_AND_TIME = "size and time"


def digest(use: Use, path: str) -> str:
    digesting = is_digesting.set(True)
    try:
        return _digest(use, Path(path))
    except (OSError, ValueError):
        return _ABSENT
    finally:
        is_digesting.reset(digesting)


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
