"""Recognises what a file of text holds, and reads it."""

import re

from surefoot import decode_text
from surefoot.knowledge.document import Block, UnreadableDocument
from surefoot.knowledge.readers.plain import read_plain
from surefoot.knowledge.readers.sheets import declares_delimiter, read_delimited

_SNIFF_CHARS = 8192
_NO_DOCUMENT = "it is not a document. Give a PDF, a picture, HTML, an Office file or text."
_HTML_TAG = re.compile(r"<(?:!doctype\s+html|html|head|body|div|p|h[1-6]|table|article|section)[\s>]", re.I)
# Part of a page may open with any tag, or with text.
_HTML_NAME, _ANY_END_TAG = re.compile(r"\.x?html?$", re.I), re.compile(r"</[a-z][a-z0-9]*>|<(?:br|p)\b[^<>]*>", re.I)
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a]")
_DELIMITED_NAME, _MARKDOWN_NAME = re.compile(r"\.(?:[ct]sv|tab)$", re.I), re.compile(r"\.(?:md|markdown)$", re.I)
_PLAIN_NAME = re.compile(r"\.(?:txt|log)$", re.I)
_WHOLE_PAGE = re.compile(r"<(?:!doctype|html|body)", re.I)
# A page may name its encoding. These are the ones that `decode` does not know, which it would read as nonsense.
_NAMED_ENCODING = re.compile(
    rb"(?=\s*<).*?<(?:meta|\?xml)\s[^<>]*?(?:charset|encoding)\s*=\s*[\"']?"
    rb"(shift[-_]jis|euc-jp|euc-kr|iso-2022-jp|ks_c_5601-1987|big5|koi8-[ru]|windows-125[013-8]|iso-8859-[2-9])\b",
    re.I | re.S,
)
# Browsers take these names to mean their supersets on Windows.
_SUPERSETS = {"shift_jis": "cp932", "shift-jis": "cp932", "euc-kr": "cp949", "ks_c_5601-1987": "cp949", "big5": "cp950"}
# Text that is saved from a terminal has these.
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_HASH_HEADING = re.compile(r"^#{1,6} \w", re.M)
_WEB_ARCHIVE = re.compile(rb"(?:[\w-]+:.*\n(?:[ \t].*\n)*){0,20}?content-type:\s*multipart/related", re.I)


def read_text(name: str, data: bytes) -> tuple[str, dict[str, str], list[Block], bool]:
    """The title, the cover facts, the blocks, and whether it is a page that is cut short."""
    if data.startswith(b"{\\rtf"):
        raise UnreadableDocument("it holds Rich Text Format, which is not supported. Save it as DOCX.")
    page = _archived_page(data)
    text = _text(page or data)
    is_markdown = _MARKDOWN_NAME.search(name) and not _WHOLE_PAGE.search(text, 0, _SNIFF_CHARS)
    if page or (is_html(text) and not is_markdown) or (_HTML_NAME.search(name) and _ANY_END_TAG.search(text)):
        from surefoot.knowledge.readers.html.reading import read_html

        is_cut_short = bool(re.search(r"<html[\s>]", text, re.I)) and not re.search("</(body|html)", text, re.I)
        return *read_html(text), is_cut_short
    if _DELIMITED_NAME.search(name) or declares_delimiter(text):
        return "", {}, read_delimited(text), False
    if _MARKDOWN_NAME.search(name) or (_HASH_HEADING.search(text, 0, _SNIFF_CHARS) and not _PLAIN_NAME.search(name)):
        from surefoot.knowledge.readers.markdown import read_markdown

        return "", {}, read_markdown(text), False
    return "", {}, read_plain(text), False


def _archived_page(data: bytes) -> bytes | None:
    """The page in a file that holds it together with its pictures, as browsers and Word save it."""
    if not _WEB_ARCHIVE.match(data, 0, _SNIFF_CHARS):
        return None
    import email

    pages = (part for part in email.message_from_bytes(data).walk() if part.get_content_type() == "text/html")
    return next((page for part in pages if isinstance(page := part.get_payload(decode=True), bytes)), None)


def _text(data: bytes) -> str:
    named = _NAMED_ENCODING.match(data, 0, _SNIFF_CHARS)
    encoding = named[1].decode().lower() if named else ""
    try:
        text = data.decode(_SUPERSETS.get(encoding, encoding), "replace") if named else decode_text(data)
    except ValueError as error:
        # Binary data may be refused as text for any reason.
        raise UnreadableDocument(_NO_DOCUMENT if _is_binary(data.decode("latin-1")) else f"{error}.") from error
    if _is_binary(text):
        raise UnreadableDocument(_NO_DOCUMENT)
    return _COLOUR_CODE.sub("", text)


def _is_binary(text: str) -> bool:
    # A stray control character is forgiven; in binary data about one byte in ten is one.
    sample = text[:_SNIFF_CHARS]
    return len(_CONTROL.findall(sample)) > 1 + len(sample) // 100


def is_html(text: str) -> bool:
    start = text[:_SNIFF_CHARS].lstrip()
    # Markdown may open with a tag or a comment, but is no page.
    is_markdown = _HASH_HEADING.search(start) and not _WHOLE_PAGE.search(start)
    return start.startswith("<") and _HTML_TAG.search(start) is not None and not is_markdown
