"""The glossary: what people ask for, and the words that documents use for it."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from surefoot import InputError, decode_text
from surefoot.knowledge.analysis.edition import digest
from surefoot.knowledge.analysis.words import terms

SHIPPED = Path(__file__).with_name("glossary.toml")
# It is held in memory.
MAX_GLOSSARY_BYTES = 1024 * 1024

Phrase = tuple[str, ...]
_Statement = Literal["balance", "income", "cash"]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    when: list[str] = Field(min_length=1)
    find: list[str] = []
    statements: list[_Statement] = []
    prose: bool = False


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ignore: list[str] = []
    statements: dict[_Statement, list[str]] = {}
    entry: list[_Entry] = []


@dataclass(frozen=True)
class Meaning:
    find: tuple[Phrase, ...] = ()
    statements: tuple[str, ...] = ()
    is_title: bool = False
    wants_prose: bool = False


@dataclass(frozen=True)
class Glossary:
    digest: str
    ignored: frozenset[str]
    meanings: dict[Phrase, list[Meaning]]
    longest: int

    def matches(self, asked: Sequence[str]) -> Iterator[tuple[Phrase, Meaning]]:
        """Yield the known phrases in `asked`, but none inside a longer one, such as "cash" in "cash flow"."""
        reached = 0
        for start in range(len(asked)):
            for end in range(min(len(asked), start + self.longest), max(start, reached), -1):
                if (phrase := tuple(asked[start:end])) in self.meanings:
                    yield from ((phrase, meaning) for meaning in self.meanings[phrase])
                    reached = end
                    break


def load_glossary(setting: str | None) -> Glossary:
    if (setting or "").lower() == "none":
        return Glossary("", frozenset(), {}, 0)
    path = Path(setting).expanduser().resolve() if setting else SHIPPED
    try:
        status = path.stat()
        if status.st_size > MAX_GLOSSARY_BYTES:
            raise ValueError(f"it is past the limit of {MAX_GLOSSARY_BYTES >> 20} MiB")
        return _read(path, status.st_mtime_ns, status.st_size)
    except ValidationError as error:
        faults = [
            f"{' '.join(str(part + 1 if isinstance(part, int) else part) for part in fault['loc'])}: {fault['msg']}"
            for fault in error.errors()
        ]
        raise InputError(f"The glossary {path} is not valid:", faults) from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"The glossary {path} cannot be read as TOML: {error}. Mend it, or unset SUREFOOT_GLOSSARY."
        ) from None


@lru_cache(maxsize=4)
def _read(path: Path, *_version: int) -> Glossary:
    text = decode_text(path.read_bytes())
    file = _File.model_validate(tomllib.loads(text))
    listed = [(titles, Meaning(statements=(name,), is_title=True)) for name, titles in file.statements.items()]
    for entry in file.entry:
        listed.append((entry.when, Meaning(_phrases(entry.find), tuple(entry.statements), wants_prose=entry.prose)))
    meanings: dict[Phrase, list[Meaning]] = {}
    for texts, meaning in listed:
        for phrase in _phrases(texts):
            meanings.setdefault(phrase, []).append(meaning)
    ignored = frozenset(terms(", ".join(file.ignore)))
    return Glossary(digest(text), ignored, meanings, max(map(len, meanings), default=0))


def _phrases(texts: list[str]) -> tuple[Phrase, ...]:
    return tuple(dict.fromkeys(phrase for text in texts if (phrase := tuple(terms(text)))))
