"""OCR, with the real models. The pictures are small, since each takes its time."""

import io
import signal
import sys

import pypdfium2
import pytest
from PIL import Image, ImageOps

from surefoot import knowledge
from surefoot.knowledge import UnreadableDocument, read_document
from surefoot.knowledge.readers import pictures, text_files
from surefoot.knowledge.readers.ocr.recognition import _is_dollar_sign
from surefoot.knowledge.readers.ocr.runs import Run
from surefoot.knowledge.readers.reading import read_with
from surefoot.knowledge.syncing import uploads
from tests.knowledge.samples import line, pdf, picture, texts
from tests.knowledge.test_pdf import RISKS, cells
from tests.processes import until

XS = (10, 120, 190)
PAGE = "BT /R 10 Tf 10 80 Td (The harbour fee is $45) Tj /R 7 Tf 4 Ts (2) Tj 0 Ts ET\n" + cells(
    55, "Item", "2030", "2031", xs=XS
)
PAGE += cells(41, "Wicks", "", "1,350", xs=XS) + cells(27, "Lamp oil", "\\(4.5\\)", "7", xs=XS) + "10 51 m 220 51 l S"
READ = ["The harbour fee is $45²", "Item\t2030\t2031\nWicks\t\t1,350\nLamp oil\t(4.5)\t7"]


def scan(content=PAGE):
    page = pypdfium2.PdfDocument(pdf(content))[0]
    return page.render(200 / 72, crop=(0, 0, 612 - 240, 792 - 100), grayscale=True).to_pil()


def saved(kind, first, *rest, **options):
    first.save(file := io.BytesIO(), kind, **options, **({"save_all": True, "append_images": rest} if rest else {}))
    return file.getvalue()


def joined(*files):
    whole = pypdfium2.PdfDocument.new()
    for data in files:
        whole.import_pages(pypdfium2.PdfDocument(data))
    whole.save(file := io.BytesIO())
    return file.getvalue()


def as_pdf(image):
    return saved("PDF", image, resolution=200)


def sideways_photo():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved("JPEG", scan().rotate(90, expand=True), exif=exif)


def on_transparent_paper():
    return saved("PNG", Image.merge("LA", (Image.new("L", scan().size), ImageOps.invert(scan()))))


@pytest.mark.parametrize(
    "make",
    [
        lambda: as_pdf(scan()),
        lambda: saved("PNG", scan().rotate(180)),
        lambda: saved("PNG", scan().rotate(270, expand=True)),
        lambda: saved("JPEG", scan().rotate(2, Image.Resampling.BICUBIC, expand=True, fillcolor=255)),
        lambda: saved("TIFF", scan().convert("1", dither=Image.Dither.NONE), compression="group4"),
        lambda: saved("WEBP", ImageOps.invert(scan())),
        sideways_photo,
        on_transparent_paper,
    ],
    ids=["pdf", "upside down", "on its side", "crooked", "fax", "light on dark", "photo", "transparent"],
)
def test_a_scan_is_read_as_its_page_is_and_marked(make):
    document = read_document("scan", make())
    assert texts(document) == READ
    assert all(block.recognised for block in document.blocks)
    assert (document.recognised_pages, document.scanned_pages) == ((1,), ())


def test_a_tail_is_not_the_baseline_and_a_close_sign_opens_the_next_column():
    page = line(80, "Item 3. Legal notes", x=10) + cells(55, "Oil", "2,072", "$", "18", xs=(10, 100, 127, 170))
    page += cells(41, "Tin", "1,981", "", "19", xs=(10, 100, 127, 170))
    assert texts(read_document("scan", saved("PNG", scan(page)))) == [
        "Item 3. Legal notes",
        "Oil\t2,072\t$ 18\nTin\t1,981\t19",
    ]


def test_a_small_dollar_sign_is_told_from_a_digit():
    def run(left, top, bottom):
        return Run(left, top, left + 8, bottom, 20, 20 - top, None, 1, is_detected=True, is_mark=False)

    sign, digit, figure = run(0, 6, 22), run(0, 8, 20), run(60, 8, 20)
    assert [_is_dollar_sign(each, "5", 0.6, [figure]) for each in (sign, digit)] == [True, False]
    assert not _is_dollar_sign(sign, "5", 0.99, [figure])


def test_a_struck_out_price_in_a_scan_is_left_out():
    page = line(80, "The price is", x=10) + line(80, "$45.00", x=65) + line(80, "$50.00 a lamp.", x=100)
    document = read_document("scan", saved("PNG", scan(page + "0.7 w 65 83.5 m 96 83.5 l S")))
    assert " ".join(texts(document)).split() == ["The", "price", "is", "$50.00", "a", "lamp."]


def test_only_the_pages_that_need_it_are_recognised():
    recognised_before = picture(612, 792) + "3 Tr " + RISKS.replace("harbour", "fjord")
    outlined = "".join(f"{x} 700 m" + f" {x + 4} 704 {x + 2} 708 {x} 702 c" * 4 + " f\n" for x in range(72, 400, 8))
    pages = [
        line(700, "A page of text."),
        picture(612, 792),
        line(700, "A page with a logo.") + picture(60, 60),
        "",
        recognised_before,
        outlined,
        RISKS + picture(500, 400),
    ]
    asked = []
    document = read_with("file", pdf(*pages), lambda number, _: asked.append(number))
    assert (asked, document.scanned_pages, document.recognised_pages) == ([2, 6, 7], (2, 6, 7), (5,))


def test_a_stamp_on_a_scan_is_read_once_and_in_its_place():
    whole = pypdfium2.PdfDocument(as_pdf(scan()))
    stamp = pypdfium2.PdfDocument(pdf(line(4, "Received 3 May.", x=10)))
    page = whole[0]
    page.insert_obj(stamp.page_as_xobject(0, whole).as_pageobject())
    page.gen_content()
    whole.save(file := io.BytesIO())
    assert texts(read_document("scan", file.getvalue())) == [*READ, "Received 3 May."]


def test_without_the_extra_the_message_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    for data in (saved("PNG", scan()), as_pdf(scan())):
        with pytest.raises(UnreadableDocument, match=r"scan without text.*pip install .*\[ocr\]"):
            read_document("scan", data)
    assert read_document("mixed", joined(pdf(RISKS), as_pdf(scan()))).scanned_pages == (2,)


def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PICTURE_PIXELS", 1000)
    with pytest.raises(UnreadableDocument, match="limit of 1,000 pixels"):
        read_document("large", saved("PNG", scan())[:200])


def test_a_thin_strip_is_not_enlarged(monkeypatch):
    from rapidocr.ch_ppocr_det import TextDetector

    sizes, detect = [], TextDetector.__call__
    monkeypatch.setattr(TextDetector, "__call__", lambda own, given: sizes.append(given.size) or detect(own, given))
    with pytest.raises(UnreadableDocument, match="OCR found nothing"):
        read_document("spacer", saved("PNG", Image.new("L", (600, 1))))
    assert max(sizes) < 200_000


async def test_a_cut_picture_and_a_fault_in_a_reader_stop_no_other_file(library, monkeypatch):
    whole = saved("TIFF", scan(), scan(), scan())
    monkeypatch.setattr(text_files, "read_delimited", lambda _: 1 / 0)
    report = await library.sync({"a.tif": whole[: len(whole) // 2], "b.csv": "1,2", "c.md": "Brass."})
    assert report["added"] == ["c.md"]
    cut, fault = (each["reason"] for each in report["skipped"])
    assert "a.tif: the picture is damaged" in cut
    assert "b.csv: Surefoot's reader failed, and the file may be fine" in fault


PAGES = "SELECT page FROM knowledge_recognised"


def stored_pages(db):
    return len(db.execute(PAGES).fetchall())


def test_a_sync_that_is_killed_goes_on_at_the_next_page_and_a_removal_takes_the_pages(sqlite_cli):
    metals = ["brass", "copper", "silver", "pewter", "nickel", "bronze"]
    sheets = [scan(line(50 + n, f"This lamp is made of {metal}.", x=10)) for n, metal in enumerate(metals)]
    (sqlite_cli.folder / "lamps.tif").write_bytes(saved("TIFF", *sheets))
    (sqlite_cli.folder / "other.md").write_text("Tin.")
    sqlite_cli.json("kb", "add", "other", "other.md")
    first = sqlite_cli.start("kb", "add", "t", "lamps.tif")
    until(lambda: len(sqlite_cli.sql(PAGES)))
    first.send_signal(signal.SIGKILL)
    first.wait()
    assert len(sqlite_cli.sql(PAGES)) < len(metals)
    # Only a page that is taken from the store can have this word.
    sqlite_cli.write("UPDATE knowledge_recognised SET layout = replace(layout, 'brass', 'zinc')")
    assert "Recognised 6 pages of lamps.tif" in sqlite_cli("kb", "add", "t", "lamps.tif").stdout
    hits = sqlite_cli.json("kb", "search", "t", "zinc bronze brass")
    assert sorted((hit["page"], hit["text"], hit["recognised"]) for hit in hits) == [
        (1, "This lamp is made of zinc.", True),
        (6, "This lamp is made of bronze.", True),
    ]
    assert "recognised by OCR" in sqlite_cli("kb", "search", "t", "zinc").stdout
    sqlite_cli("kb", "remove", "t")
    assert len(sqlite_cli.sql(PAGES)) == 0


async def test_an_upload_marks_only_its_scanned_pages_and_a_replacement_takes_them(db_url, open_library):
    library = await open_library(db_url)

    async def send(body):
        await library.engine.write(lambda db: uploads.keep(db, "sent", body))
        return (await library.engine.run(uploads.upload, {"topic": "t", "name": "a.pdf", "file": "sent"}))["refresh"]

    report = await send(joined(pdf(RISKS), as_pdf(scan())))
    assert (report["recognisedPages"], report["scannedPages"]) == ([{"document": "a.pdf", "pages": [2]}], [])
    stored = await library.engine.read(lambda db: knowledge.passages(db, "t", "a.pdf"))
    assert {(passage.page, passage.recognised) for passage in stored} == {(1, False), (2, True)}
    assert await library.engine.read(stored_pages) == 1
    await send(pdf(RISKS))
    assert await library.engine.read(stored_pages) == 0
