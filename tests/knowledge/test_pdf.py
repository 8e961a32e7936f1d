import io
import random
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pypdfium2
import pytest

from surefoot.knowledge import UnreadableDocument, read_document
from surefoot.knowledge.readers.pdf import reading as pdf_reader
from tests.knowledge.samples import line, pdf, picture, texts

RISKS = (
    line(720, "Item 1A. Risk Factors", heavy=True)
    + line(700, "We buy all the oil that our lanterns burn from a small number of third-")
    + line(688, "party suppliers, and each of them ships it through a single harbour in")
    + line(676, "Norway.")
    + line(664, "Storms close that harbour for several weeks in most years, at some cost.")
)


def test_lines_are_rejoined_into_paragraphs_with_their_hyphens():
    document = read_document("filing", pdf(RISKS))
    assert texts(document) == [
        "Item 1A. Risk Factors",
        "We buy all the oil that our lanterns burn from a small number of third-party suppliers,"
        " and each of them ships it through a single harbour in Norway.",
        "Storms close that harbour for several weeks in most years, at some cost.",
    ]
    assert {block.section for block in document.blocks} == {"Item 1A. Risk Factors"}


def test_pages_are_physical_and_lose_their_printed_numbers():
    pages = [
        line(700, f"The {metal} lanterns sold well this year.") + line(40, n, x=300)
        for metal, n in [("tin", "8"), ("brass", "9")]
    ]
    assert [block.page for block in read_document("filing", pdf("", *pages)).blocks] == [2, 3]


def test_rows_of_figures_form_a_table_with_their_column_headings():
    page = line(720, "Results", heavy=True) + line(700, "Year ended June", x=400, heavy=True) + line(688, "Sales:")
    page += line(676, "Brass") + line(676, "1,200", x=450) + line(664, "Tin") + line(664, "300", x=450)
    last = read_document("filing", pdf(page)).blocks[-1]
    assert (last.kind, last.heading) == ("table", "Results")
    assert last.text == "\tYear ended June\nSales:\nBrass\t1,200\nTin\t300"


def test_scanned_pages_among_readable_ones_are_named():
    whole, strips = picture(612, 792), "".join(picture(612, 100, y=y) for y in range(0, 700, 100))
    stamped, logo = whole + line(20, "Received 3 May"), picture(60, 60)
    assert read_document(
        "filing", pdf(RISKS, whole, "", logo, strips, stamped, whole + RISKS), ocr=False
    ).scanned_pages == (
        2,
        5,
        6,
    )


def test_broken_ligatures_and_line_end_hyphens_are_marked():
    page = RISKS + line(600, "Storms af ect a well-run staff of ten, and affect each of our ships.")
    blocks = read_document("filing", pdf(page)).blocks
    assert [block.text[at - 2 : at + 4] for block in blocks for at in block.flaws] == ["rd-par", "af ect"]


def test_many_threads_read_at_once():
    data = pdf(RISKS, line(700, "Nothing else is worth a mention."))
    with ThreadPoolExecutor(8) as pool:
        documents = list(pool.map(lambda _: read_document("filing", data), range(100)))
    assert documents == [read_document("filing", data)] * 100


def test_a_pdf_past_the_page_limit_is_refused(monkeypatch):
    monkeypatch.setattr(pdf_reader, "MAX_PAGES", 1)
    with pytest.raises(UnreadableDocument, match="past the limit"):
        read_document("long", pdf(RISKS, RISKS))


def cells(y, *texts, xs=(72, 300, 400, 500), **options):
    return "".join(line(y, text, x=x, **options) for x, text in zip(xs, texts, strict=False) if text)


def read(*pages, **options):
    return texts(read_document("file", pdf(*pages, **options), ocr=False))


TABLE = cells(500, "Item", "2030", "2031") + cells(486, "Wicks", "", "1,350") + cells(472, "Oil", "4,100", "4,480")


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("matrix", ["1 0 0 1 0 0", "0 0.7 -0.7 0 600 0", "-1 0 0 -1 612 792", "1 0.02 -0.02 1 20 0"])
def test_a_page_reads_the_same_however_it_is_turned(rotate, matrix):
    assert read(f"q {matrix} cm {RISKS}{TABLE} Q", page=f"/Rotate {rotate}") == read(RISKS + TABLE)


def test_a_page_reads_the_same_in_whatever_order_it_is_drawn():
    parts = (RISKS + TABLE).splitlines(keepends=True)
    for seed in range(20):
        random.Random(seed).shuffle(parts)
        assert read("".join(parts)) == read(RISKS + TABLE)


def test_columns_of_prose_are_read_in_turn_between_a_title_and_a_table():
    columns = [
        ["The lamp room was painted in", "the spring and its brass was", "polished twice a week."],
        ["The boat was hauled out for", "repairs after the first of the", "autumn storms had passed."],
        ["The garden gave us enough of", "its potatoes to last us all the", "winter and some to sell."],
    ]
    page = line(720, "The keeper's report on the year at the northern light, as sent to the board", heavy=True)
    page += "".join(cells(700 - 12 * n, *row, xs=(72, 240, 410)) for n, row in enumerate(zip(*columns, strict=True)))
    assert read(page + TABLE)[1:] == [*map(" ".join, columns), "Item\t2030\t2031\nWicks\t\t1,350\nOil\t4,100\t4,480"]


def test_terms_stay_beside_their_definitions():
    page = cells(700, "Wick", "The cord that draws oil up from the", xs=(72, 220)) + line(
        688, "tank to the flame", x=220
    )
    page += cells(670, "Lens", "The glass that bends the light into a", xs=(72, 220)) + line(658, "level beam", x=220)
    assert read(page) == [
        "Wick\tThe cord that draws oil up from the tank to the flame\n"
        "Lens\tThe glass that bends the light into a level beam"
    ]


@pytest.mark.parametrize("figures_at", [660, 654, 648], ids=["top", "middle", "bottom"])
def test_a_wrapped_label_is_one_label_wherever_its_figures_stand(figures_at):
    page = cells(700, "", "2030", "2031") + line(688, "Costs:") + cells(674, "Oil", "12", "13")
    page += line(660, "Repairs to the tower, the lamp room and") + line(648, "the landing stage", x=80)
    page += cells(figures_at, "", "1,200", "1,350") + cells(634, "Wages", "7", "8")
    assert read(page) == [
        "\t2030\t2031\nCosts:\nOil\t12\t13\n"
        "Repairs to the tower, the lamp room and the landing stage\t1,200\t1,350\nWages\t7\t8"
    ]


def test_a_table_keeps_its_columns_and_its_wrapped_label_across_pages():
    first = cells(90, "Item", "2029", "2030", "2031") + cells(76, "Oil", "10", "11", "12")
    first += line(62, "Repairs to the tower, the lamp room and")
    second = cells(740, "the landing stage", "", "", "1,350") + cells(726, "Wages", "", "", "8")
    assert [(block.page, block.text) for block in read_document("file", pdf(first, second)).blocks] == [
        (1, "Item\t2029\t2030\t2031\nOil\t10\t11\t12"),
        (2, "Repairs to the tower, the lamp room and the landing stage\t\t\t1,350\nWages\t\t\t8"),
    ]


def test_column_headings_on_every_page_are_not_taken_for_a_running_header():
    pages = [
        line(760, "Harbour Board") + cells(720, "Item", "Bought", "Sold") + cells(706, item, "", str(n))
        for n, item in enumerate(["Oil", "Tin", "Rope", "Tar"], 20)
    ]
    letterhead, *tables = read(*pages)
    assert letterhead == "Harbour Board"
    assert tables == [f"Item\tBought\tSold\n{row}" for row in ("Oil\t\t20", "Tin\t\t21", "Rope\t\t22", "Tar\t\t23")]


def test_a_column_with_a_heading_and_no_figures_keeps_its_place():
    page = (
        cells(700, "Item", "Debit", "Credit", "Total")
        + cells(686, "Oil", "", "5", "5")
        + cells(672, "Tin", "", "6", "11")
    )
    assert read(page) == ["Item\tDebit\tCredit\tTotal\nOil\t\t5\t5\nTin\t\t6\t11"]


def test_rows_of_words_above_the_first_figures_are_not_taken_for_headings():
    page = cells(700, "Item", "Kind", "Price") + cells(688, "Oil", "Fuel", "free") + cells(676, "Tin", "Metal", "4.50")
    assert read(page) == ["Item\tKind\tPrice\nOil\tFuel\tfree\nTin\tMetal\t4.50"]


def test_currency_signs_and_leading_dots_are_no_columns():
    page = cells(700, "Oil " + "." * 60, "$", "1,200", "$", "\\(35\\)", xs=(72, 300, 330, 357, 390))
    page += cells(686, "Tin " + ". " * 30, "", "4,100", "", "7", xs=(72, 300, 330, 357, 400))
    assert read(page) == ["Oil\t$ 1,200\t$ (35)\nTin\t4,100\t7"]


def test_headings_printed_on_their_sides_stand_over_their_columns():
    page = "".join(f"BT /R 10 Tf 0 1 -1 0 {x} 712 Tm ({text}) Tj ET\n" for x, text in [(308, "North"), (408, "South")])
    assert read(page + cells(698, "Oil", "12", "13") + cells(684, "Tin", "", "8")) == [
        "\tNorth\tSouth\nOil\t12\t13\nTin\t\t8"
    ]


def test_a_ruled_table_has_the_cells_that_its_rules_draw():
    page = "".join(f"70 {y} m 330 {y} l S\n" for y in (712, 696, 668, 652))
    page += "".join(f"{x} 712 m {x} {bottom} l S\n" for x, bottom in [(70, 652), (150, 668), (270, 652), (330, 652)])
    xs = (74, 154, 274)
    page += cells(700, "Port", "Cargo", "Tons", xs=xs) + cells(684, "North", "Grain", xs=xs) + line(672, "Quay", x=74)
    page += line(678, "10", x=274) + cells(656, "Total of all the ports and quays", "", "30", xs=xs)
    assert read(page) == ["Port\tCargo\tTons\nNorth Quay\tGrain\t10\nTotal of all the ports and quays\t\t30"]


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("(The fee is $45) Tj /R 7 Tf 4 Ts (2) Tj", "The fee is $45²"),
        ("(Up to 10) Tj 4 Ts (6) Tj 0 Ts ( cells) Tj", "Up to 10⁶ cells"),
        ("(Tons of CO) Tj /R 7 Tf -2 Ts (2) Tj", "Tons of CO₂"),
        ("(On the 1) Tj /R 7 Tf 4 Ts (st) Tj /R 10 Tf 0 Ts ( of May) Tj", "On the 1st of May"),
    ],
)
def test_a_raised_or_lowered_digit_does_not_join_its_figure(shown, expected):
    assert read(f"BT /R 10 Tf 72 700 Td {shown} ET") == [expected]


def test_a_slanted_letter_does_not_cover_the_space_beside_it():
    source = pdf("BT /B 10 Tf 72 700 Td [(cost) -250 (of) -250 (fuel) -250 (for) -250 (pilots)] TJ ET")
    assert texts(read_document("file", source.replace(b"Helvetica-Bold", b"Times-Italic  "))) == [
        "cost of fuel for pilots"
    ]


def test_what_a_reader_cannot_see_or_sees_struck_out_is_left_out():
    page = line(700, "The price is") + line(700, "$45", x=128) + line(700, "$50", x=145) + "128 703 m 144.5 703 l S\n"
    page += line(670, "It is underlined.") + "72 668.5 m 140 668.5 l S\n" + line(900, "Off the page.")
    page += "72 610 200 20 re f 1 g\n" + line(640, "White on white.") + line(616, "White on black.")
    assert read(page) == ["The price is $50", "It is underlined.", "White on black."]


@pytest.mark.parametrize("rotate", [0, 90])
def test_a_figure_that_is_painted_over_or_clipped_away_gives_way_to_the_one_that_shows(rotate):
    page = line(700, "Rent") + line(700, "1,200", x=300) + "1 g 298 696 40 14 re f 0 g\n" + line(701, "1,350", x=300)
    page += line(686, "Oil") + line(686, "75", x=300) + "q 0 0 9 9 re W n " + line(686, "80", x=300) + "Q\n"
    page += (
        line(672, "Wages")
        + line(672, "9,999", x=300)
        + "298 668 40 14 re f\n"
        + line(658, "Tin")
        + line(658, "7", x=300)
    )
    page += "q 0 0 9 9 re W n 60 650 300 16 re f Q\n"
    assert read(page, page=f"/Rotate {rotate}") == ["Rent\t1,350\nOil\t75\nWages\nTin\t7"]


def test_a_filled_form_shows_its_values_and_its_ticks():
    def field(y, entries, width=200):
        return (
            f"<</Type/Annot/Subtype/Widget/T(f{y})/Rect[140 {y - 4} {140 + width} {y + 12}]/DA(/R 10 Tf 0 g){entries}>>"
        )

    looks = "/AP<</N<</Yes 4 0 R/Off 4 0 R>>>>"
    fields = (
        field(700, "/FT/Tx/F 4/V(Marigold Shipping)"),
        field(670, "/FT/Ch/F 4/Ff 131072/V(NO)/Opt[[(NO)(Norway)][(SE)(Sweden)]]"),
        field(640, f"/FT/Btn/F 4/V/Yes/AS/Yes{looks}", 12),
        field(610, f"/FT/Btn/F 4/V/Off/AS/Off{looks}", 12),
        field(580, "/FT/Tx/F 2/V(Hidden)"),
        field(550, "/FT/Tx/F 4/Ff 8192/V(hunter2)"),
        field(520, "/FT/Ch/F 4/V(Gold)/Opt[(Silver)(Gold)]"),
        field(490, "/FT/Tx/F 4/Ff 16777216/MaxLen 4/V(1234)"),
    )
    listed = " ".join(f"{5 + n} 0 R" for n in range(len(fields)))
    form = f"/AcroForm<</NeedAppearances true/Fields[{listed}]/DR<</Font<</R<</Subtype/Type1/BaseFont/Helvetica>>>>>>>>"
    page = "".join(line(700 - 30 * n, label) for n, label in enumerate(["Company:", "Country:", "Insured:", "Bonded:"]))
    found = " ".join(" ".join(read(page, page=f"/Annots[{listed}]", catalog=form, more=fields)).split())
    assert found == "Company: Marigold Shipping Country: Norway Insured: ☒ Bonded: ☐ Gold 1234"


def test_a_page_placed_inside_another_keeps_its_rules():
    ruled = "".join(f"70 {y} 260 0.5 re f " for y in (712, 696, 668)) + "".join(
        f"{x} 668 0.5 44 re f " for x in (70, 150, 330)
    )
    inner = pypdfium2.PdfDocument(
        pdf(
            ruled
            + cells(700, "Port", "Tons", xs=(74, 154))
            + cells(684, "North", "10", xs=(74, 154))
            + line(672, "Quay", x=74)
        )
    )
    outer = pypdfium2.PdfDocument.new()
    placed, page = inner.page_as_xobject(0, outer).as_pageobject(), outer.new_page(612, 792)
    placed.transform(pypdfium2.PdfMatrix().scale(0.8, 0.8).translate(50, 20))
    page.insert_obj(placed)
    page.gen_content()
    outer.save(saved := io.BytesIO())
    assert texts(read_document("file", saved.getvalue())) == ["Port\tTons\nNorth Quay\t10"]


def test_any_scatter_of_words_and_rules_is_read_with_each_figure_once():
    words = [
        "Oil",
        "and",
        "Total costs of the",
        "$",
        "%",
        "\\(a\\)",
        "-",
        "2031",
        "Item 1.",
        "....",
        "N/A",
        "per share:",
    ]
    for seed in range(150):
        chance, pages, figures = random.Random(seed), [], []
        for _ in range(2):
            page = ""
            for y in range(700, 560, -chance.choice([6, 12, 14])):
                for x in sorted(chance.sample(range(72, 560, 80), chance.randint(1, 4))):
                    figures += [f"{len(figures) + 10},500"] * (is_figure := chance.random() < 0.4)
                    page += line(
                        y, figures[-1] if is_figure else chance.choice(words), x=x, size=chance.choice([7, 10, 10])
                    )
                page += f"70 {y - 3} m 560 {y - 3} l S\n" * (chance.random() < 0.3)
            pages.append(
                page + "".join(f"{x} 720 m {x} 550 l S\n" for x in chance.sample(range(70, 560, 80), seed % 4))
            )
        found = unicodedata.normalize("NFKC", " ".join(read(*pages)))
        assert sorted(re.findall(r"\d\d\d?,500", found)) == sorted(figures), seed


def test_lines_that_repeat_in_the_body_of_each_page_are_no_running_headers():
    pages = [
        line(770, f"Invoice {1000 + n}")
        + line(690, "Class: Ordinary")
        + line(660, f"Sold to {name}.")
        + line(40, "Total due: $970.00")
        + line(20, f"Page {n} of 3", x=300)
        for n, name in enumerate(["Ann", "Bob", "Cy"], 1)
    ]
    assert read(*pages) == [
        text
        for n, name in enumerate(["Ann", "Bob", "Cy"], 1)
        for text in (f"Invoice {1000 + n}", "Class: Ordinary", f"Sold to {name}.", "Total due: $970.00")
    ]


def test_a_sign_after_its_figure_stays_with_it():
    page = cells(700, "Tee", "2,50 \\200", "1.020,00 \\200") + cells(686, "Kaffee", "", "24,00 \\200")
    source = pdf(page).replace(b"/Helvetica>>/B", b"/Helvetica/Encoding/WinAnsiEncoding>>/B")
    assert texts(read_document("file", source)) == ["Tee\t2,50 €\t1.020,00 €\nKaffee\t\t24,00 €"]


def test_a_figure_set_against_the_text_of_the_next_cell_is_a_cell_of_its_own():
    page = cells(700, "Item", "Stock", "Size", xs=(72, 200, 260))
    page += cells(686, "Rope", "250", "100 m", xs=(72, 240, 260)) + cells(672, "Tar", "7", "tin", xs=(72, 251, 260))
    assert read(page) == ["Item\tStock\tSize\nRope\t250\t100 m\nTar\t7\ttin"]


def test_a_row_without_its_upright_rules_keeps_its_columns():
    page = (
        "".join(f"70 {y} m 480 {y} l S\n" for y in range(712, 640, -16)) + "70 712 m 70 648 l 480 648 l 480 712 l S\n"
    )
    page += "".join(f"{x} {y} m {x} {y - 16} l S\n" for x in (290, 390) for y in (712, 696, 664))
    rows = [("Item", "2030", "2031"), ("Rent", "12", "13"), ("Power", "", "95"), ("Oil", "30", "35")]
    page += "".join(cells(700 - 16 * n, *row) for n, row in enumerate(rows))
    assert read(page) == ["\n".join(map("\t".join, rows))]


def test_rows_of_words_among_rows_of_figures_stay_rows():
    rows = [("Name", "Role", "Berth"), ("Ann", "Pilot", "12"), ("Cy", "Clerk"), ("Di", "Cook", "none"), ("Ed", "", "7")]
    page = "".join(cells(700 - 14 * n, *row) for n, row in enumerate(rows))
    assert read(page) == ["\n".join(map("\t".join, rows))]


def test_an_address_above_a_table_is_not_its_header():
    page = cells(560, "Bill to", "Ship to") + cells(548, "Harbour Board", "North Quay")
    page += cells(520, "Item", "Count", "Price", heavy=True) + cells(506, "Oil", "2", "4.50")
    assert read(page) == ["Bill to Harbour Board\tShip to North Quay", "Item\tCount\tPrice\nOil\t2\t4.50"]


def test_a_stamp_is_read_apart_from_the_table_under_it_and_an_initial_with_its_word():
    assert read(TABLE + line(474, "PAID", x=280, size=60)) == [*read(TABLE), "PAID"]
    page = line(688, "R", size=28) + line(700, "ent rose to 1,200", x=93) + line(688, "in the spring.", x=93)
    assert read(page) == ["Rent rose to 1,200 in the spring."]


def test_two_lists_side_by_side_are_read_in_turn():
    lists = [["- Brass lamps", "- Spare wicks", "- Oil for a year"], ["- Carriage by sea", "- Cleaning of lenses"]]
    page = "".join(
        line(700 - 14 * n, text, x=x) for x, own in zip((72, 320), lists, strict=True) for n, text in enumerate(own)
    )
    assert read(page) == [*lists[0], *lists[1]]


def test_a_sidebar_is_read_before_the_prose_beside_it():
    side = ["Skills", "Rowing", "Splicing", "Morse"]
    prose = ["She kept the northern light for nine years and in", "that time it never once went out, not even in the"]
    prose += ["winter when the tower was cut off by the ice for", "eleven weeks."]
    page = "".join(cells(700 - 12 * n, *row, xs=(72, 220)) for n, row in enumerate(zip(side, prose, strict=True)))
    assert read(page) == [*side, " ".join(prose)]


@pytest.mark.parametrize("has_figures_first", [True, False])
def test_a_label_is_whole_across_a_running_header_and_repeated_column_headings(has_figures_first):
    top, figures = line(770, "Harbour Trust report"), ("300", "320")
    first = top + cells(120, "Item", "2030", "2031") + cells(106, "Oil", "10", "11")
    first += cells(92, "Repairs to the tower and", *figures * has_figures_first)
    second = top + cells(700, "Item", "2030", "2031") + cells(686, "the quay", *figures * (not has_figures_first))
    tables = [text.split("\n") for text in read(first, second + cells(672, "Wages", "", "8")) if "\t" in text]
    assert [rows[0] for rows in tables] == ["Item\t2030\t2031"] * 2
    assert tables[0][1:] + tables[1][1:] == ["Oil\t10\t11", "Repairs to the tower and the quay\t300\t320", "Wages\t\t8"]


@pytest.mark.parametrize(
    "rows",
    [
        [("Item", "2030", "2031"), ("Units sold", "1980", "2040"), ("Fees", "4100", "4480")],
        [("Item", "2030", "2031"), ("", "", "7"), ("Fees", "20", "50"), ("", "", "57")],
    ],
    ids=["figures like years", "small figures without a label"],
)
def test_figures_are_not_taken_for_headings_or_for_text(rows):
    assert read("".join(cells(700 - 14 * n, *row) for n, row in enumerate(rows))) == ["\n".join(map("\t".join, rows))]


def test_where_rows_stand_further_apart_than_lines_the_spacing_decides():
    page = cells(700, "Oil", "1", "2") + cells(682, "Tin", "3", "4") + cells(664, "Rent paid to Marigold", "5", "6")
    page += line(653, "Shipping") + line(635, "Dredging and upkeep of the outer channel") + cells(617, "Tar", "7", "8")
    assert read(page) == [
        "Oil\t1\t2\nTin\t3\t4\nRent paid to Marigold Shipping\t5\t6\n"
        "Dredging and upkeep of the outer channel\nTar\t7\t8"
    ]


@pytest.mark.parametrize(
    "right",
    [
        ["The board thanks them all for it."],
        ["Talks were held in the town of", "Bergen with the union led by", "Captain Reed."],
    ],
    ids=["one line", "capitals"],
)
def test_a_second_column_is_found_however_its_lines_start(right):
    left = ["The lamp room was painted in", "the spring and its brass was", "polished twice a week."]
    page = "".join(line(700 - 12 * n, text, x=x) for x, own in [(72, left), (320, right)] for n, text in enumerate(own))
    assert " ".join(read(page)) == " ".join(left + right)
