"""Reads a folder, or a symbol's downloads. A file that an earlier run has read is not parsed again."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path

from surefoot import Context, PermanentError, ai, knowledge
from surefoot.apps.research import tables
from surefoot.apps.research.evidence import UnusableFile
from surefoot.apps.research.ingestion.folder import File, Reading, read_files
from surefoot.apps.research.ingestion.proposals import propose, question_on
from surefoot.apps.research.ingestion.recognition import Source, recognise
from surefoot.apps.research.sources.files import list_files
from surefoot.apps.research.statement import Statement
from surefoot.apps.research.statements.proving import with_proposals
from surefoot.apps.research.wording import Language

# Stored in place of a download that failed, with the reason after it.
FAILED = b"failed: "


@cache
def _readers_version() -> str:
    """Of the code that reads files, so that a mended reader reads them anew."""
    paths = (
        path for module in (tables.__file__, knowledge.__file__) for path in sorted(Path(module).parent.rglob("*.py"))
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def symbol_of(text: str) -> str | None:
    """A ticker as the SEC lists it, or an A-share's six digits however a vendor writes them."""
    text = text.strip().upper()
    if found := re.fullmatch(r"(?:S[HZ]|BJ)?\.?([0-9]{6})(?:\.(?:S[HSZ]|BJ))?", text):
        return found[1]
    return text.replace(".", "-") if re.fullmatch(r"[A-Z]{1,5}([.-][A-Z]{1,2})?", text) else None


@dataclass(frozen=True)
class _Download:
    name: str
    owner: str
    ctx: Context

    def read(self) -> bytes:
        data = self.ctx.read(lambda db: tables.load(db, self.owner, self.name, bytes))
        if data.startswith(FAILED):
            raise UnusableFile(data.removeprefix(FAILED).decode())
        return data


@dataclass
class Ingestion:
    ctx: Context
    as_of: date | None
    parsed: list[str] = field(default_factory=list)

    def of_folder(self, folder: str, language: Language | None) -> Reading:
        return read_files(folder, list_files(Path(folder)), self.as_of, language, self._recognise)

    def of_symbol(self, symbol: str, language: Language | None) -> Reading:
        both = (tables.of_downloads(symbol), tables.of_downloads(symbol, self.as_of))
        owners = self.ctx.read(lambda db: {name: owner for owner in both for name in tables.links(db, owner)})
        if not owners:
            raise PermanentError(f"Nothing has been downloaded for {symbol}. Research it by its symbol first.")
        files: list[File] = [_Download(name, owner, self.ctx) for name, owner in sorted(owners.items())]
        return read_files(symbol, files, self.as_of, language, self._recognise)

    def _recognise(self, name: str, data: bytes) -> Source:
        readers = f"{_readers_version()}{'+ocr' if knowledge.can_recognise() else ''}"
        key = "source/" + tables.digest(readers + name + hashlib.sha256(data).hexdigest())
        if (source := tables.recall(self.ctx, key, Source)) is None:
            self.ctx.note(f"Reading {name}")
            self.parsed.append(name)
            source = recognise(name, data)
            tables.store(self.ctx, {key: source}, tables.MEMO)
        statements = [self._with_proposals(each) for each in source.accounts.statements]
        return replace(source, accounts=replace(source.accounts, statements=statements))

    def _with_proposals(self, statement: Statement) -> Statement:
        # A bank's report has no use for debt or liquid funds.
        is_used = (
            statement.kind != "balance" or "deposits" not in statement.lines or "current_assets" in statement.lines
        )
        if not is_used or not (question := question_on(statement)) or not (model := ai.model_of(self.ctx)):
            return statement
        key = "classes/" + tables.digest(model + question)
        if (classes := tables.recall(self.ctx, key, dict)) is None:
            classes = propose(self.ctx, question)
            tables.store(self.ctx, {key: classes}, tables.MEMO)
        return with_proposals(statement, classes)
