import pytest

from surefoot.knowledge import UnreadableDocument, read_document
from surefoot.knowledge.analysis.cutting import cut_passages
from surefoot.knowledge.readers import sheets
from tests.knowledge.samples import texts

TABLE = "\t2030\t2031\nOil\t\t20\nTin\t5"
SAME_TABLE = {
    "bars.md": "| | 2030 | 2031 |\n|---|--:|:-:|\n| Oil | | 20 |\n| Tin | 5 | |\n",
    "html.md": "<table>\n<tr><td><td>2030<td>2031\n<tr><td>Oil<td><td>20\n<tr><td>Tin<td>5\n</table>\n",
    "grid.rst": "|   |2030|2031|\n+===+====+====+\n|Oil|    |  20|\n+---+----+----+\n|Tin|   5|    |\n",
    "spaces.txt": "         2030     2031\n         ----     ----\n\nOil                 20\n  Tin       5\n",
    "tabs.txt": TABLE,
    "blank line.txt": "\t2030\t2031\n\nOil\t\t20\nTin\t5\n",
    "tab stops.txt": "\t\t2030\t2031\nOil\t\t\t20\nTin\t\t5\n",
    "commas.csv": ",2030,2031\r\nOil,,20\r\n\r\nTin,5,\r\n",
    "semicolons.csv": '"";"2030";"2031"\rOil;;20\rTin;5\r',
    "tabs.tsv": TABLE,
    "declared": 'sep=:\n:2030:2031\nOil::="20"\nTin:5:\n',
}


def read(name, text):
    return texts(read_document(name, text.encode()))


@pytest.mark.parametrize("name", SAME_TABLE)
def test_a_blank_cell_keeps_its_column(name):
    assert read(name, SAME_TABLE[name]) == [TABLE]


def test_figures_to_the_right_of_their_headings_stay_under_them():
    source = "Item    In          Out\nOil          1,200\nTin                      30\n"
    assert read("a.txt", source) == ["Item\tIn\tOut\nOil\t1,200\nTin\t\t30"]


def test_wide_spaces_in_prose_make_no_table():
    source = "1.  Lamps burn oil.  They  are\n    trimmed  at dusk  by hand.\n"
    assert read("a.txt", source) == ["1. Lamps burn oil. They are trimmed at dusk by hand."]


def test_titles_quotes_and_decimal_commas_do_not_hide_the_separator():
    source = 'Fees, by port\n\nPort;Fee;Note\nNorth;1,5;"Two\nlines; one ""cell"""\nSouth;2,5;5" pipe\n'
    assert read("a.csv", source) == [
        "Fees, by port",
        'Port\tFee\tNote\nNorth\t1,5\tTwo lines; one "cell"\nSouth\t2,5\t5" pipe',
    ]


def test_unquoted_tab_separated_text_keeps_its_quotation_marks():
    assert read("a.tsv", '"Big" one\t2\n"Open\t3\n') == ['"Big" one\t2\n"Open\t3']


def test_delimited_text_that_cannot_be_read_rightly_is_refused(monkeypatch):
    with pytest.raises(UnreadableDocument, match="line 2 has an unclosed quote"):
        read("a.csv", 'a,b\n"Oil,1\nTin,2\n')
    monkeypatch.setattr(sheets, "MAX_SHEET_CELLS", 3)
    with pytest.raises(UnreadableDocument, match="limit of 3 cells"):
        read("a.csv", "a,b\n1,2\n")


def test_markdown_loses_what_is_struck_out_or_hidden_but_not_in_code():
    source = "Now ~~$45~~$40<sup>2</sup><!-- check --> for `~~a~~`."
    assert read("a.md", source) == ["Now $40² for `~~a~~`."]


@pytest.mark.parametrize(("name", "start"), [("a.txt", ""), ("a.md", "> ")])
def test_wrapped_chinese_gains_no_spaces(name, start):
    lines = ["一、概况", "本公司的营业收", "入在2031", "年增长。"]
    assert read(name, "".join(f"{start}{line}\r\n" for line in lines)) == ["一、概况", "本公司的营业收入在2031年增长。"]


def test_a_terminals_colour_codes_are_left_out():
    assert read("log.txt", "Paid \x1b[1;32m45\x1b[0m today.") == ["Paid 45 today."]


def test_every_passage_of_a_long_table_keeps_its_leading_blank_cells():
    source = "Port,Fee\n" + "".join(f",{number}.50\n" for number in range(2000))
    passages = cut_passages(read_document("a.csv", source.encode()))
    assert len(passages) > 1
    assert {row.partition("\t")[0] for passage in passages for row in passage.text.split("\n")} == {"Port", ""}


AS_WRITTEN = {
    "open bars.txt": ("Item | In | Out\nOil | | 20\n", ["Item\tIn\tOut\nOil\t\t20"]),
    "no markdown.txt": ("# Sizes\n\n> about ~~10~~ tons", ["Sizes", "> about ~~10~~ tons"]),
    "figures.txt": ("Total: 100\n200 were sold", ["Total: 100", "200 were sold"]),
    "form.txt": ("单价：100\n数量：200", ["单价：100", "数量：200"]),
    "ranges.md": ("5~~10 or 20~~30", ["5~~10 or 20~~30"]),
    "entities.md": ("R&amp;D, &euro;5, `&lt;`\n\n[//]: # (check)", ["R&D, €5, `&lt;`"]),
    "opens with a tag.md": ("<div></div>\n\n|a|b|\n|-|-|\n||2|", ["<div></div>", "a\tb\n\t2"]),
    "one column.csv": ("Fee\n1,50\n1,234\n", ["Fee", "1,50", "1,234"]),
    "stacked.csv": ('Oil,"100\r\n200","June 30\n2031"', ["Oil\t100; 200\tJune 30 2031"]),
    "stacked.md": ("|Oil|100<br>200|", ["Oil\t100; 200"]),
    "table of words.csv": (
        "Port,Fee\nNorth,1\n\nName,Post,Town\nAl,Pilot,Hull",
        ["Port\tFee\nNorth\t1", "Name\tPost\tTown\nAl\tPilot\tHull"],
    ),
    "apostrophes.csv": ("'007,'90s music", ["007\t'90s music"]),
    "two tables.csv": (
        "Port,Fee\nNorth,1\n\nEast,n/a\nWest,2\n,\nStaff\nName,Age\nAl,30\n",
        ["Port\tFee\nNorth\t1\nEast\tn/a\nWest\t2", "Staff", "Name\tAge\nAl\t30"],
    ),
}


@pytest.mark.parametrize("name", AS_WRITTEN)
def test_text_reads_as_its_author_meant_it(name):
    source, expected = AS_WRITTEN[name]
    assert read(name, source) == expected


def test_front_matter_is_not_the_title():
    assert read_document("a.md", b"---\nlayout: post\n---\n# Fees\n").title == "Fees"
