"""An Office file's archive. Only the parts that hold text are unpacked, so pictures and broken links cost nothing."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from lxml import etree

from surefoot.knowledge.characters import collapse
from surefoot.knowledge.document import UnreadableDocument

# Several thousand pages of a document. A part counts each time that it is read.
MAX_XML_BYTES = 50 * 1024 * 1024

Element: TypeAlias = etree._Element  # noqa: SLF001 (lxml has no public name for it)

_USUAL_MAIN_PARTS = ("word/document.xml", "ppt/presentation.xml", "xl/workbook.xml", "xl/workbook.bin", "content.xml")
_ROOT = re.compile(rb"<(?:[\w.-]+:)?([\w-]+)[\s/>]")


class Link(NamedTuple):
    kind: str
    part: str


class Package:
    def __init__(self, data: bytes) -> None:
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(data))
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise UnreadableDocument("the file is damaged or incomplete. Fetch it again.") from error
        self._parts = {_key(part.filename): part for part in self._archive.infolist()}
        self._links: dict[str, dict[str, Link]] = {}
        self.limit, self.unpacked = MAX_XML_BYTES, 0
        self.main = self.linked("", "officeDocument") or next(filter(self._parts.get, _USUAL_MAIN_PARTS), "")

    def kind(self) -> str:
        """The name of the main part's root, such as `document` or `workbook`. It is empty for any other archive."""
        if self.main.endswith(".bin"):
            return "workbook"
        # Dropping the zero bytes lets the pattern match UTF-16 too.
        root = _ROOT.search(self.read(self.main, 4096).replace(b"\0", b"")) if self.main else None
        return root[1].decode() if root else ""

    def title(self) -> str:
        try:
            return collapse(self.tree(self.linked("", "core-properties")).findtext("{*}title") or "")
        except UnreadableDocument:
            return ""

    def links(self, part: str) -> dict[str, Link]:
        """The parts that this one refers to and that exist, by their ids."""
        if part not in self._links:
            folder, name = posixpath.split(part)
            listing = posixpath.join(folder, "_rels", f"{name}.rels")
            self._links[part] = {
                link.get("Id", ""): Link(link.get("Type", "").rpartition("/")[2], target)
                for link in self.tree(listing if listing in self._parts else None)
                if (target := _key(posixpath.join(folder, link.get("Target", "")))) in self._parts
            }
        return self._links[part]

    def linked(self, part: str, kind: str) -> str | None:
        return next((link.part for link in self.links(part).values() if link.kind == kind), None)

    def target(self, part: str, reference: Element, name: str = "id") -> str | None:
        """The part that an element of `part` refers to."""
        ids = (value for key, value in reference.items() if key.endswith(f"relationships}}{name}"))
        link = self.links(part).get(next(ids, ""))
        return link.part if link else None

    def read(self, part: str, most: int | None = None) -> bytes:
        entry = self._parts[part]
        if entry.flag_bits & 1:
            raise UnreadableDocument("it is an archive with a password. Save it without one.")
        self.unpacked += most or entry.file_size
        if self.unpacked > self.limit:
            raise UnreadableDocument(
                f"its text unpacks to more than the size limit of {self.limit >> 20} MiB. Split it into parts."
            )
        try:
            with self._archive.open(entry) as file:
                return file.read(most or entry.file_size + 1)
        except NotImplementedError as error:
            raise UnreadableDocument("it is compressed in a way that is not supported. Save it again.") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError) as error:
            raise damaged(part) from error

    def tree(self, part: str | None) -> Element:
        """The root of a part. With no part it is an empty element, since most parts are optional."""
        if part is None:
            return etree.Element("absent")
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        try:
            return etree.fromstring(self.read(part), parser)
        except etree.XMLSyntaxError as error:
            raise _unparsed(part, error) from error


def stream(part: str, data: bytes, *names: str) -> Iterator[Element]:
    """Each element with one of these names, once it is complete. Call `release` on those that are done with."""
    tags = [f"{{*}}{name}" for name in names]
    events = etree.iterparse(io.BytesIO(data), tag=tags, resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        for _, element in events:
            yield element
    except etree.XMLSyntaxError as error:
        raise _unparsed(part, error) from error


def release(element: Element) -> None:
    """Free an element and those before it."""
    element.clear()
    while (earlier := element.getprevious()) is not None and (parent := element.getparent()) is not None:
        parent.remove(earlier)


def damaged(part: str) -> UnreadableDocument:
    return UnreadableDocument(f"the file is damaged or incomplete, in its part {part}. Fetch it again.")


def name_of(element: Element) -> str:
    """An element's name without its namespace, which differs between the strict and the usual form of the format."""
    return _split(str(element.tag))[1]


def attribute(element: Element | None, name: str = "val") -> str | None:
    """An attribute in the element's own namespace, as Word writes them."""
    return None if element is None else element.get(_split(str(element.tag))[0] + name)


def integer(text: str | None, default: int = 0) -> int:
    try:
        return int(float(text)) if text else default
    except (ValueError, OverflowError):
        return default


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")


def chosen(alternatives: Element) -> Element | None:
    """Of the versions of some content that are kept for newer and older programs, the one to read."""
    holders = ("{*}t", "{*}chart", "{*}relIds")
    with_text = (version for version in alternatives if next(version.iter(*holders), None) is not None)
    return next(with_text, alternatives[-1] if len(alternatives) else None)


@lru_cache(maxsize=4096)
def _split(tag: str) -> tuple[str, str]:
    namespace, brace, name = tag.rpartition("}")
    return namespace + brace, name


def _key(name: str) -> str:
    # Office ignores case in the names of parts, and forgives the separator of Windows.
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()


def _unparsed(part: str, error: etree.XMLSyntaxError) -> UnreadableDocument:
    if re.search("depth|huge|too long|limit exceeded", str(error), re.I):
        return UnreadableDocument(
            f"its part {part} is past the limit of 256 levels of nesting, or of 10 MB in one piece. Save it as PDF."
        )
    return damaged(part)
