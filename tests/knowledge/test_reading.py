import random

import pytest

from surefoot.knowledge import UnreadableDocument, is_document, read_document
from surefoot.knowledge.readers import reading
from tests.knowledge.samples import line, pdf, picture, texts

LOCKED = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<00><00>]"


@pytest.mark.parametrize(
    "page",
    [
        "<ul><li>Oil &amp; <b>wicks</b></li></ul><script>draw()</script>",
        "Oil &amp; <i>wicks</i>",
        f"<!-- {'licence ' * 2000} --><p>Oil &amp; wicks",
    ],
    ids=["list", "text first", "long comment"],
)
def test_a_file_named_html_is_html_however_it_opens(page):
    assert texts(read_document("part.HTM", page.encode())) == ["Oil & wicks"]
    assert "<" in texts(read_document("part.md", page.encode()))[0]


def test_the_format_comes_from_the_content_and_not_the_name():
    assert texts(read_document("a.pdf", b"<html><p>Lanterns <b>sell</b>.</p>")) == ["Lanterns sell."]
    assert texts(read_document("a.html", pdf(line(700, "Lanterns sell.")))) == ["Lanterns sell."]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (pdf(""), True),
        (b"\xef\xbb\xbf<?xml version='1.0'?><!-- made by a tool --><html xmlns='x'>", True),
        ("<html><p>Hi</p>".encode("utf-16"), True),
        (b'{"description": "<html> or %PDF-1.4"}', False),
        (b"Date,Close\n2024-01-02,3.5\n", False),
        (b"<p align='center'>Logo</p>\n\n# Read me\n", False),
        (b"", False),
    ],
)
def test_only_html_and_pdf_are_sniffed_as_documents(data, expected):
    assert is_document(data) is expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf(picture(612, 792), picture(612, 792)), "scan without text"),
        (pdf(line(700, "Secret"), trailer=LOCKED), "password"),
        (pdf(line(700, "Cut short"))[:60], "damaged"),
        (random.Random(1).randbytes(4000), "not a document"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR" + bytes(40), "picture is damaged"),
        (b"{\\rtf1\\ansi Lamps}", "Rich Text Format"),
        (b"", "no text"),
        (b"<html><script>draw()</script></html>", "no text"),
    ],
    ids=["scan", "locked", "cut", "noise", "image", "rtf", "empty", "script"],
)
def test_an_unreadable_file_is_named_with_its_cause(data, cause):
    with pytest.raises(UnreadableDocument, match=rf"report\.bin.*{cause}"):
        read_document("report.bin", data)


def test_a_file_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_DOCUMENT_BYTES", 1 << 20)
    with pytest.raises(UnreadableDocument, match="limit of 1 MiB"):
        read_document("big", b"word " * 300_000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_chinese_text_is_read_in_each_supported_encoding(encoding):
    text = "本公司生产灯笼，并销往世界各地的港口。"
    assert texts(read_document("note", text.encode(encoding))) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_page_is_read_as_it_was_saved_whatever_it_declares(encoding):
    page = '<html><meta charset="windows-1252"><p>The Company’s café sells 灯笼 and oil.</p>'
    assert texts(read_document("old", page.encode(encoding))) == ["The Company’s café sells 灯笼 and oil."]


def test_a_page_saved_in_windows_1252_is_an_ordinary_file():
    assert texts(read_document("old", "<html><p>The Company’s café</p>".encode("cp1252"))) == ["The Company’s café"]


def test_markdown_gives_headings_paragraphs_and_tables():
    source = "# Lanterns\n\nThey burn\noil.\n\nPrices\n---\n| Kind | Price |\n| Brass | 4 |\n\n```\n# a comment\n```\n"
    document = read_document("notes", source.encode())
    assert document.title == "Lanterns"
    assert [(block.kind, block.heading, block.text) for block in document.blocks] == [
        ("heading", "Lanterns", "Lanterns"),
        ("text", "Lanterns", "They burn oil."),
        ("heading", "Prices", "Prices"),
        ("table", "Prices", "Kind\tPrice\nBrass\t4"),
        ("text", "Prices", "``` # a comment ```"),
    ]


def test_a_form_feed_starts_a_page_of_plain_text():
    assert [block.page for block in read_document("notes", b"One.\fTwo.").blocks] == [1, 2]


def test_any_jumble_of_markup_is_read_or_refused_by_name():
    markup = (
        "<table>|</table>|<tr>|<td>|</td>|<p>|</div>|<b>|<br>|<pre>|<title>|</title>|Item 1.|Item 7. Risk| 12|\x00|"
        "&#0;|&#xD800;|<hr style='page-break-after:always'>|<ix:nonNumeric name='dei:X'>|Signatures|\u200b|# |\n\n|\f"
    )
    for seed in range(500):
        chance = random.Random(seed)
        data = (chance.choice(["<html>", ""]) + "".join(chance.choices(markup.split("|"), k=30))).encode()
        try:
            found = texts(read_document("jumble", data))
        except UnreadableDocument as error:
            assert "jumble" in str(error) and "reader failed" not in str(error), seed
        else:
            assert all(text.strip() and "\x00" not in text for text in found), seed


def test_a_file_in_an_encoding_that_is_not_read_is_refused_with_the_cause():
    with pytest.raises(UnreadableDocument, match=r"note\.txt: it seems to be in Shift_JIS.*UTF-8"):
        read_document("note.txt", "大阪の工場でサーバーを増やしました。".encode("cp932"))
