"""The build number. Every change to a topic raises it, and whatever is cached is cached under it."""

import re
import secrets
import time
from dataclasses import dataclass

from surefoot import Database, SurefootError
from surefoot.knowledge.storage.schema import lock

_DECIMAL = re.compile(r"[0-9]{1,18}")


class DamagedWatermark(SurefootError):
    code = "damaged_watermark"

    def __init__(self, place: str) -> None:
        super().__init__(f"The knowledge watermark in {place} is damaged. Refresh the caches.")
        self.with_command("Run: surefoot kb refresh")


@dataclass(frozen=True)
class Watermark:
    origin: str
    stamp: str
    build: int
    duration_ms: int


def decimal(text: object) -> int | None:
    return int(text) if isinstance(text, str) and _DECIMAL.fullmatch(text) else None


def current(db: Database) -> Watermark:
    row = db.execute("SELECT origin, stamp, build, duration_ms FROM knowledge_watermark").fetchone()
    if row is None or (build := decimal(row[2])) is None or (duration_ms := decimal(row[3])) is None:
        raise DamagedWatermark("the database")
    return Watermark(row[0], row[1], build, duration_ms)


def origin(db: Database) -> str:
    """The random prefix that keeps this database's keys in Redis apart from those of other databases."""
    row = db.execute("SELECT origin FROM knowledge_watermark").fetchone()
    return str(row[0]) if row else secrets.token_hex(8)


def advance(db: Database, *, above: int = 0, duration_ms: int | None = None) -> Watermark:
    lock(db)
    row = db.execute("SELECT build, duration_ms FROM knowledge_watermark").fetchone() or (None, None)
    last = decimal(row[0])
    # If the count has been lost, the clock gives a number above any that was used before.
    build = max(time.time_ns() // 1000 if last is None else last, above) + 1
    duration_ms = decimal(row[1]) or 0 if duration_ms is None else duration_ms
    mark = Watermark(origin(db), secrets.token_hex(8), build, duration_ms)
    db.execute("DELETE FROM knowledge_watermark")
    db.execute(
        "INSERT INTO knowledge_watermark VALUES (:origin, :stamp, :build, :duration_ms)",
        {name: str(value) for name, value in vars(mark).items()},
    )
    return mark
