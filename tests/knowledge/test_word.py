import io

import docx
import pytest

from surefoot.knowledge import UnreadableDocument, read_document
from surefoot.knowledge.analysis.cutting import cut_passages
from surefoot.knowledge.readers.office import package
from tests.knowledge.office import archive, links, word
from tests.knowledge.samples import texts


def saved(file):
    file.save(data := io.BytesIO())
    return data.getvalue()


def with_body(*parts, **others):
    return read_document("file.docx", archive(word("".join(parts), **others)))


def test_headings_tables_and_page_breaks_are_kept():
    file = docx.Document()
    file.add_heading("Prices")
    grid = file.add_table(2, 2)
    for cell, text in zip(grid._cells, ["Item", "Cost", "Lamp", "12"], strict=True):
        cell.text = text
    file.add_page_break()
    file.add_paragraph().add_run("Terms").bold = True
    file.add_paragraph("Pay\twithin 30 days.")
    assert [(p.page, p.heading, p.text) for p in cut_passages(read_document("file", saved(file)))] == [
        (1, "Prices", "Prices\n\nItem\tCost\nLamp\t12"),
        (2, "Terms", "Terms\n\nPay within 30 days."),
    ]


def test_tracked_changes_read_as_accepted_and_content_controls_as_text():
    changed = "<w:p><w:del><w:r><w:delText>Old</w:delText></w:r></w:del><w:ins><w:r><w:t>New.</w:t></w:r></w:ins></w:p>"
    document = with_body(
        changed, "<w:sdt><w:sdtContent><w:p><w:r><w:t>Inside.</w:t></w:r></w:p></w:sdtContent></w:sdt>"
    )
    assert texts(document) == ["New.", "Inside."]
    assert document.blocks[0].page is None


def test_passages_stay_when_the_pages_move():
    def cut(shift):
        breaks = ["<w:lastRenderedPageBreak/>" * (n % 40 == shift) for n in range(200)]
        paragraphs = (
            f"<w:p><w:r>{mark}<w:t>Lamp {n} is trimmed at dusk.</w:t></w:r></w:p>" for n, mark in enumerate(breaks)
        )
        return cut_passages(with_body(*paragraphs))

    assert [passage.text for passage in cut(30)] == [passage.text for passage in cut(35)]
    assert cut(30)[0].page == 1 < cut(30)[-1].page


def test_what_is_no_docx_is_refused_with_the_remedy(monkeypatch):
    for data, said in [(archive({"notes.txt": "lamp"}), "Unpack it"), (b"\xd0\xcf\x11\xe0" + bytes(500), "password")]:
        with pytest.raises(UnreadableDocument, match=said):
            read_document("file.docx", data)
    monkeypatch.setattr(package, "MAX_XML_BYTES", 1000)
    with pytest.raises(UnreadableDocument, match="size limit"):
        read_document("file.docx", saved(docx.Document()))


def run(text, look=""):
    return f"<w:r><w:rPr>{look}</w:rPr><w:t>{text}</w:t></w:r>"


def para(*runs, look=""):
    return f"<w:p><w:pPr>{look}</w:pPr>{''.join(each if each.startswith('<') else run(each) for each in runs)}</w:p>"


def setting(name, value):
    return f'<w:{name} w:val="{value}"/>'


def cell(text, look=""):
    return f"<w:tc><w:tcPr>{look}</w:tcPr>{text if text.startswith('<') else para(text)}</w:tc>"


def row(*cells, look=""):
    written = (each if each.startswith(("<w:tc", "<w:sdt")) else cell(each) for each in cells)
    return f"<w:tr><w:trPr>{look}</w:trPr>{''.join(written)}</w:tr>"


def field(code, result=None, form=""):
    def mark(kind, inside=""):
        return f'<w:r><w:fldChar w:fldCharType="{kind}">{inside}</w:fldChar></w:r>'

    code = code if code.startswith("<") else f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    return (
        mark("begin", f"<w:ffData>{form}</w:ffData>")
        + code
        + (mark("separate") + run(result) if result else "")
        + mark("end")
    )


UP = setting("vertAlign", "superscript")
STYLES = (
    f'<w:style w:styleId="Mark"><w:rPr>{UP}</w:rPr></w:style>'
    f'<w:style w:styleId="MyMark">{setting("basedOn", "Mark")}</w:style>'
    f'<w:style w:styleId="Draft">{setting("basedOn", "Draft")}<w:rPr><w:vanish/></w:rPr></w:style>'
)
PROMPT = "<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{}</w:sdtContent></w:sdt>"
BOX = "<w:txbxContent>" + para("In a box.") + "</w:txbxContent>"
CHOICES = setting("listEntry", "a") + setting("listEntry", "b")
MARKUP = {
    "superscript": (para("$45", run("1", UP), run("2", UP)), "$45¹²"),
    "inherited superscript": (para("$45", run("b", setting("rStyle", "MyMark"))), "$45ᵇ"),
    "raised": (para("10", run("6", setting("position", 6)), " of CO", run("2", setting("position", -4))), "10⁶ of CO₂"),
    "all raised": (para(run("12", setting("position", 6))), "12"),
    "struck": (para("Now $", run("45", "<w:strike/>"), run("40", setting("strike", 0))), "Now $40"),
    "hidden": (para("1", run("9", "<w:vanish/>"), run("2", "<w:webHidden/>")), "12"),
    "hidden style": (para("No", look=setting("pStyle", "Draft")) + para("Yes"), "Yes"),
    "deleted mark": (para("Lan", look="<w:rPr><w:del/></w:rPr>") + para("tern"), "Lantern"),
    "field": (para("On ", field(field("MERGEFIELD day", "9"), "3 May")), "On 3 May"),
    "check box": (para(field("FORMCHECKBOX", form="<w:checkBox><w:checked/></w:checkBox>"), " Paid"), "☒ Paid"),
    "list": (
        para(
            field(
                "FORMDROPDOWN",
                form=f"<w:ddList>{setting('result', 1)}{CHOICES}</w:ddList>",
            )
        ),
        "b",
    ),
    "prompt": (para("Name: ", PROMPT.format(run("Click here"))) + PROMPT.format(para("Click here")), "Name:"),
    "stacked figures": (para("100", "<w:r><w:br/></w:r>", "200"), "100; 200"),
    "symbol": (para("5", '<w:r><w:sym w:font="Symbol" w:char="F0B1"/></w:r>', "2"), "5±2"),
    "hyphens": (para("lan", "<w:r><w:softHyphen/><w:t>tern</w:t><w:noBreakHyphen/></w:r>", "lit"), "lantern-lit"),
    "ruby": (
        para(f"<w:r><w:ruby><w:rt>{run('とう')}</w:rt><w:rubyBase>{run('東')}</w:rubyBase></w:ruby></w:r>", "京"),
        "東京",
    ),
    "fraction": (
        para("1", "<m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f></m:oMath>", "cups"),
        "1 1/2 cups",
    ),
    "text box": (
        para(
            "Be",
            f"<w:r><mc:AlternateContent><mc:Choice><w:drawing>{BOX}</w:drawing></mc:Choice>"
            f"<mc:Fallback><w:pict>{BOX}</w:pict></mc:Fallback></mc:AlternateContent></w:r>",
            "side.",
        ),
        "Beside.\n\nIn a box.",
    ),
}


@pytest.mark.parametrize(("body", "expected"), MARKUP.values(), ids=MARKUP)
def test_markup_reads_as_it_is_printed(body, expected):
    assert "\n\n".join(texts(with_body(body, styles=STYLES))) == expected


def test_every_cell_stays_under_its_heading():
    inner = f"<w:tbl>{row('a', '1')}{row('b', '2')}</w:tbl>"
    rows = [
        row("", "Cargo", "2030", "2031"),
        row(cell("North", setting("vMerge", "restart")), "Oil", "", "20"),
        row(cell("North", "<w:vMerge/>"), "Tin", PROMPT.format(cell("Click here")), "21"),
        row("South", "Gas", "8", "9", look="<w:del/>"),
        row("5", "6", look=setting("gridBefore", 2)),
        row("East", inner, "7", ""),
        row(cell("Total", setting("gridSpan", 2)), "30", "40"),
    ]
    [table] = texts(with_body(f"<w:tbl>{''.join(rows)}</w:tbl>"))
    assert table.split("\n") == [
        "\tCargo\t2030\t2031",
        "North\tOil\t\t20",
        "\tTin\t\t21",
        "\t\t5\t6",
        "East\ta | 1; b | 2\t7",
        "Total\t\t30\t40",
    ]


def test_lists_and_headings_have_their_numbers():
    def level(depth, style, pattern):
        own = setting("start", 1) + setting("numFmt", style) + setting("lvlText", pattern)
        return f'<w:lvl w:ilvl="{depth}">{own}</w:lvl>'

    def entry(depth, number=1, mark=""):
        return para("x", look=f"<w:numPr>{setting('ilvl', depth)}{setting('numId', number)}</w:numPr>{mark}")

    levels = level(0, "decimal", "%1.") + level(1, "lowerLetter", "%1(%2)")
    again = f'<w:lvlOverride w:ilvl="0">{setting("startOverride", 7)}</w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{number}">{setting("abstractNumId", 0)}{own}</w:num>' for number, own in [(1, ""), (2, again)]
    )
    numbered = f"<w:pPr><w:numPr>{setting('numId', 1)}</w:numPr></w:pPr>"
    styles = f'<w:style w:styleId="H">{setting("name", "heading 1")}{numbered}</w:style>'
    body = [
        para("Terms", look=setting("pStyle", "H")),
        entry(1),
        entry(1),
        entry(0),
        entry(1),
        entry(0, 0),
        entry(0, 2),
    ]
    document = with_body(*body, entry(0, 2), numbering=numbering, styles=styles)
    assert texts(document) == ["1. Terms", "1(a) x", "1(b) x", "2. x", "2(a) x", "x", "7. x", "8. x"]
    assert document.blocks[-1].heading == "1. Terms"


def test_a_footnote_follows_its_paragraph_and_an_endnote_the_document():
    def cite(kind, number):
        return f'<w:r><w:{kind}Reference w:id="{number}"/></w:r>'

    footnotes = "".join(f'<w:footnote w:id="{n}">{para(text)}</w:footnote>' for n, text in [(5, "Net."), (9, "Due.")])
    document = with_body(
        para("It is $45", cite("footnote", 9), cite("footnote", 5), "."),
        para('<w:r><w:br w:type="page"/></w:r>', "Later", cite("endnote", 1)),
        para("Last."),
        footnotes=footnotes,
        endnotes=f'<w:endnote w:id="1">{para("Source.")}</w:endnote>',
    )
    assert texts(document) == ["It is $45¹,².", "¹ Due.", "² Net.", "Laterⁱ", "Last.", "ⁱ Source."]
    assert [block.page for block in document.blocks] == [1, 1, 1, 2, 2, 2]


def test_a_section_starts_a_page_unless_it_is_continuous():
    ends = [f"<w:sectPr>{kind}</w:sectPr>" for kind in ("", setting("type", "continuous"), "")]
    document = with_body(para("One.", look=ends[0]), para("Two.", look=ends[1]), para("Three."), ends[2])
    assert [block.page for block in document.blocks] == [1, 1, 2]


def test_inserted_files_are_read_and_parts_that_are_not_needed_are_never_opened(monkeypatch):
    monkeypatch.setattr(package, "MAX_XML_BYTES", 50_000)
    targets = [("aFChunk", "a.html"), ("aFChunk", "b.docx"), ("image", "NULL"), ("header", "bad.xml"), ("image", "big")]
    parts = word('<w:altChunk r:id="a.html"/><w:altChunk r:id="b.docx"/>') | {
        "word/_rels/document.xml.rels": links(*targets),
        "word/a.html": "<html><p>A page.</p></html>",
        "word/b.docx": archive(word(para("A document."))),
        "word/bad.xml": "<",
        "word/big": bytes(100_000),
    }
    assert texts(read_document("file", archive(parts))) == ["A page.", "A document."]


def test_the_strict_form_of_the_format_is_read():
    parts = word(para("10", run("6", UP)))
    strict = {name: xml.replace("schemas.openxmlformats.org", "purl.oclc.org/ooxml") for name, xml in parts.items()}
    assert texts(read_document("file", archive(strict))) == ["10⁶"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [("<w:p>", "damaged.*word/document.xml"), ("<w:sdt>" * 300 + "</w:sdt>" * 300, "256 levels")],
    ids=["cut", "deep"],
)
def test_a_body_that_cannot_be_parsed_is_refused_with_the_true_cause(body, cause):
    with pytest.raises(UnreadableDocument, match=cause):
        with_body(body)


def test_a_table_typed_with_tabs_keeps_its_blank_cells():
    file = docx.Document()
    for line in ["\t2030\t2031", "Oil\t10\t20", "Tin\t\t5", "Terms:", "1.\tPay 5.", "2.\tShip 6."]:
        file.add_paragraph(line)
    expected = ["\t2030\t2031\nOil\t10\t20\nTin\t\t5", "Terms:", "1. Pay 5.", "2. Ship 6."]
    assert texts(read_document("a.docx", saved(file))) == expected


def test_the_headers_and_footers_that_are_printed_are_read_once_without_page_numbers():
    uses = '<w:headerReference w:type="first" r:id="unused.xml"/><w:headerReference r:id="hdr.xml"/>'
    section = f'<w:sectPr>{uses}<w:footerReference r:id="ftr.xml"/></w:sectPr>'
    footer = para("VAT no. 123") + para("Page ", field("PAGE", "2"))
    body = para("One.", look=section) + para("Two.") + section
    read = with_body(body, unused=para("No"), hdr=para("Invoice 77"), ftr=footer)
    assert texts(read) == ["Invoice 77", "One.", "Two.", "VAT no. 123"]
