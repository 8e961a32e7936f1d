"""Recognises which program an Office file is from, and reads it."""

from surefoot.knowledge.document import Block, UnreadableDocument
from surefoot.knowledge.readers.office.package import Package, damaged
from surefoot.knowledge.readers.office.slides import read_slides
from surefoot.knowledge.readers.office.word import read_word
from surefoot.knowledge.readers.text_files import read_text
from surefoot.knowledge.readers.workbooks.reading import COMPOUND_FILE, ZIP, is_workbook, workbook_blocks

# How deep documents may be inserted in each other.
MAX_INSERTED_DEPTH = 3


def read_office(data: bytes) -> tuple[str, str, list[Block]]:
    """The kind (`document`, `presentation` or `workbook`), the title and the blocks."""
    if data.startswith(COMPOUND_FILE):
        if is_workbook(data):
            return "workbook", "", workbook_blocks(data)
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise UnreadableDocument("it needs a password. Save it without one.")
        raise UnreadableDocument("it is an old Office file, or one with a password. Save it as DOCX, PPTX or PDF.")
    package = Package(data)
    kind = package.kind()
    if kind == "document":
        return kind, package.title(), _word_blocks(package, 0)
    if kind == "presentation":
        return kind, package.title(), read_slides(package)
    if kind == "workbook" or (kind == "document-content" and is_workbook(data)):
        return "workbook", package.title(), workbook_blocks(data)
    if kind == "document-content":
        raise UnreadableDocument("it is an OpenDocument file, which is not supported. Save it as DOCX, PPTX or PDF.")
    if package.main and not kind:
        raise damaged(package.main)
    raise UnreadableDocument("it is an archive or another Office format. Unpack it, or save it as PDF.")


def _word_blocks(package: Package, depth: int) -> list[Block]:
    def read_inserted(part: str) -> list[Block]:
        data = package.read(part)
        if not data.startswith(ZIP):
            return read_text(part, data)[2]
        if depth == MAX_INSERTED_DEPTH:
            raise UnreadableDocument(f"it has documents inserted more than {depth} deep. Save it again in Word.")
        inner = Package(data)
        # All the documents share one limit.
        inner.unpacked += package.unpacked
        blocks = _word_blocks(inner, depth + 1) if inner.kind() == "document" else []
        package.unpacked = inner.unpacked
        return blocks

    return read_word(package, read_inserted)
