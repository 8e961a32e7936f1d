import tracemalloc

import pytest

from surefoot.knowledge import UnreadableDocument, read_document
from surefoot.knowledge.readers import grid
from tests.knowledge.samples import PROSE, bold, html, table, texts


def test_inline_spans_neither_gain_nor_lose_spaces():
    page = "<p><span>Sales ro</span><span>se by $</span><ix:nonFraction>4</ix:nonFraction>\n&nbsp;<i>million</i>.</p>"
    assert texts(html(page)) == ["Sales rose by $4 million."]


def test_hidden_text_is_dropped_but_its_cover_facts_are_kept():
    document = html(
        '<ix:header><ix:nonNumeric name="dei:EntityCentralIndexKey">0000000042</ix:nonNumeric></ix:header>'
        '<style>p {color: red}</style><script>go()</script><p style="display: none">Unseen</p><!-- aside -->'
        '<p>Listed as <ix:nonNumeric name="dei:TradingSymbol"><b>LAMP</b></ix:nonNumeric>'
        ' and <ix:nonNumeric name="dei:TradingSymbol">LAMP29</ix:nonNumeric>.</p>'
    )
    assert texts(document) == ["Listed as LAMP and LAMP29."]
    assert document.properties == {"EntityCentralIndexKey": "0000000042", "TradingSymbol": "LAMP"}


def test_pages_are_counted_from_css_breaks():
    document = html(
        "<style>div.leaf {break-before: page}</style><p>One.</p>",
        '<p style="page-break-before: always">Two.</p><div class="leaf">Three.</div>',
    )
    assert [block.page for block in document.blocks] == [1, 2, 3]


def test_a_page_without_breaks_has_no_page_numbers():
    assert html(PROSE).blocks[0].page is None


def test_running_headers_and_footers_are_dropped():
    pages = [
        f"<p>Table of Contents</p><p>About {c}.</p><p>Lantern Co | 2031 | {n}</p>" for n, c in enumerate("abcd", 7)
    ]
    assert texts(html(*pages)) == ["About a.", "About b.", "About c.", "About d."]


def test_column_headings_repeated_on_each_page_are_kept():
    pages = ["<p>(in millions)</p>" + table(["", "2031", "2030"], [kind, "1", "2"]) for kind in ("Oil", "Gas", "Tin")]
    assert texts(html(*pages))[-2:] == ["(in millions)", "\t2031\t2030\nTin\t1\t2"]


def test_a_table_keeps_its_rows_and_columns():
    [block] = html(table(["", "2031", "2030"], ["Loss", "$", "(12", ")", "$", "9"])).blocks
    assert (block.kind, block.text) == ("table", "\t2031\t2030\nLoss\t$ (12)\t$ 9")


def test_a_blank_or_merged_cell_keeps_the_next_under_its_heading():
    rows = "<tr><th>Item<th>Retail<th>Trade<tr><td>Oil<td><td>3<tr><td rowspan=2>Wick<td>18<td>9<tr><td>20<td>10"
    [block] = html(f"<table>{rows}</table>").blocks
    assert (block.kind, block.text) == ("table", "Item\tRetail\tTrade\nOil\t\t3\nWick\t18\t9\n\t20\t10")


def test_a_table_that_only_lays_out_bullets_is_text():
    document = html(table(["•", "Oil may run out."], ["(2)", "Wicks may fray."]))
    assert [(block.kind, block.text) for block in document.blocks] == [
        ("text", "• Oil may run out."),
        ("text", "(2) Wicks may fray."),
    ]


def test_only_a_wholly_emphasised_paragraph_is_a_heading():
    document = html(bold("Supply") + "<p><b>Oil.</b> It may run out.</p><p><b>Demand</b><br>It may<br>fall.</p>")
    assert [(block.kind, block.heading, block.text) for block in document.blocks] == [
        ("heading", "Supply", "Supply"),
        ("text", "Supply", "Oil. It may run out."),
        ("heading", "Demand", "Demand"),
        ("text", "Demand", "It may fall."),
    ]


def test_text_after_thousands_of_unclosed_tags_is_not_lost():
    assert texts(html("<div><font>Deeper." * 3000 + "<p>The end.</p>"))[-1] == "The end."


MARKUP = {
    "sup": ("$45<sup>2</sup>, 10<sup><i>-</i>6</sup>, CO<sub>2</sub>, 1<sup>st</sup>", "$45², 10⁻⁶, CO₂, 1st"),
    "letter mark": ("$45<sup>b</sup> and $9<sup>C</sup>", "$45ᵇ and $9^C"),
    "filing's mark": ("45<span style='position:relative;top:-3pt;vertical-align:baseline'>(1)</span>", "45⁽¹⁾"),
    "class": ("<style>p .n {vertical-align: super}</style><p>45<a class=n>2</a></p>", "45²"),
    "nudged": ("4<span style='position:relative;top:-1px'>5</span>", "45"),
    "small print": ("<sup>1 Includes $5,000 of fees.</sup>", "1 Includes $5,000 of fees."),
    "struck": ("$<s>45</s><del>44</del><span style='text-decoration:line-through'>43</span><ins>40</ins>", "$40"),
    "invisible": ("<p style='visibility:hidden'>No <b style='visibility:visible'>yes</b></p>", "yes"),
    "no size": ("<p style='font-size:0'>No <span style='font-size:9pt'>yes</span><i style='opacity:0'>no</i>", "yes"),
    "off the page": ("a<span style='position:absolute;left:-9999px'>no</span><dialog>no</dialog>", "a"),
    "hiding rule": ("<style>/* } */ #a, .b > i {display: none}</style><p class=b>a<i>no</i><u id=a>no</u>", "a"),
    "one medium": ("<style>@media print {.a {display: none}}</style><p class=a>yes</p>", "yes"),
    "shown in print": ("<style>.a {display: none} @media print {.a {display: block}}</style><p class=a>yes</p>", "yes"),
    "stronger rule": (
        "<style>.a.on {display: block} .a {display: none}</style><p class='a on'>yes<p class=a>no",
        "yes",
    ),
    "wide screens": (
        r"<style>.no {display: none} @media (min-width: 9px) {.md\:on {display: block}}</style><p class='no md:on'>yes",
        "yes",
    ),
    "fades in": ("<style>.a {opacity: 0; animation: in 1s}</style><p class=a>yes<p style='opacity:0'>no", "yes"),
    "folded": ("<p hidden=until-found>yes<p hidden>no", "yes"),
    "trade mark": ("Acme<sup>TM</sup>", "Acme™"),
    "named parts of a table": (
        "<div role=table><div role=row style='display:flex'><b role=columnheader>A</b><b role=columnheader>B</b></div>"
        "<div role=row><div role=cell></div><div role=cell>2</div></div></div>",
        "A\tB\n\t2",
    ),
    "generated": ("<style>.loss::before {content: '\\2212'}</style><span class=loss>5</span>", "−5"),
    "boxes": ("<p style='display:flex'><span>12</span><span>34</span></p>", "12 34"),
    "list": (
        "<ol start=3><li>a<ol type=i><li>b</ol><li value=9><p>c</p><li hidden>x<li>d</ol>",
        "3. a|i. b|9. c|10. d",
    ),
    "reversed": ("<ol reversed><li>a<li>b</ol><ol style='list-style:none'><li>c</ol>", "2. a|1. b|c"),
    "inputs": ("<input value=5><input placeholder=no><input type=hidden value=no><input type=radio checked>", "5 ☒"),
    "choices": ("<select><option>no<option selected>yes</select><textarea>a <b></textarea>", "yes a <b>"),
    "symbols": ("<font face=Wingdings>þ</font> 5<span style='font-family:Symbol'>m</span>m", "☑ 5μm"),
    "equation": ("1<math><mfrac><mn>1</mn><mn>2</mn></mfrac><msup><mi>x</mi><mn>2</mn></msup></math>", "1 1/2 x²"),
    "ruby": ("<ruby>東<rp>(</rp><rt>とう</rt><rp>)</rp></ruby>京", "東京"),
    "soft hyphen": ("lan&shy;tern<wbr>s", "lanterns"),
    "wrapped": (
        "<p>营业\n  收入<br>增长，サー\nバー and\nmore 서버를\n늘렸다</p>",
        "营业收入增长，サーバー and more 서버를 늘렸다",
    ),
}


@pytest.mark.parametrize(("markup", "expected"), MARKUP.values(), ids=MARKUP)
def test_markup_reads_as_it_is_printed(markup, expected):
    assert "|".join(texts(html(markup))) == expected


TABLES = {
    "a filing's spacers and signs": (
        "<tr><td><td colspan=3>2031<td><td colspan=3>2030"
        "<tr><td>Sales<td>$<td>(12<td>)<td><td>$<td>9<td><sup>(1)</sup>"
        "<tr><td>Fees<td colspan=3><td><td colspan=2>4<td>%"
        "<tr><td>Other<td>$<td><td><td><td><td>7<td>",
        "\t2031\t2030\nSales\t$ (12)\t$ 9⁽¹⁾\nFees\t\t4%\nOther\t\t7",
    ),
    "spans": (
        "<tr><th rowspan=2>Port<th colspan=2>Tons<th rowspan=2>Fee<tr><th>In<th>Out<tr><td colspan=2>All<td>3<td>4",
        "Port\tTons\t\tFee\n\tIn\tOut\nAll\t\t3\t4",
    ),
    "a column of units": (
        "<tr><th>Item<th>Unit<th>Size<tr><td>Oil<td>$<td>4<tr><td>Tax<td>%<td>5",
        "Item\tUnit\tSize\nOil\t$\t4\nTax\t%\t5",
    ),
    "groups": (
        "<thead><tr><th rowspan=9>Item<th>Cost<tfoot><tr><td>Total<td>3<tbody><tr><td>Oil<td>3",
        "Item\tCost\nOil\t3\nTotal\t3",
    ),
    "hidden cells": (
        "<tr><th>Item<th>Old<th>New<tr><td>Item 1<td hidden>x<td style='visibility:hidden'>1<td>$2.50",
        "Item\tOld\tNew\nItem 1\t\t$2.50",
    ),
    "nested": (
        f"<tr><th>Item<th>Sizes<th>Cost<tr><td>Oil<td>{table(['S', '1'], ['L', '2'])}<td>3",
        "Item\tSizes\tCost\nOil\tS | 1; L | 2\t3",
    ),
    "ticks": (
        "<tr><td><img alt=Logo><th>Free<th>Pro<tr><td>Help<td><img alt=No><td><svg aria-label=Yes></svg>",
        "\tFree\tPro\nHelp\tNo\tYes",
    ),
    "stacked figures": (
        "<tr><th>Item<th>Tons<tr><td>Oil<td><p>100<p>200<tr><td>Tin<td>3<br>4",
        "Item\tTons\nOil\t100; 200\nTin\t3; 4",
    ),
    "absurd spans": ("<tr><td colspan=999999999 rowspan=999999999>a<td>1<tr><td>2", "a\t1\n\t2"),
}


@pytest.mark.parametrize(("rows", "expected"), TABLES.values(), ids=TABLES)
def test_every_figure_stays_under_its_heading(rows, expected):
    assert texts(html(f"<table>{rows}</table>")) == [expected]


def test_a_table_whose_spans_stand_for_too_many_cells_is_refused(monkeypatch):
    monkeypatch.setattr(grid, "MAX_TABLE_CELLS", 1000)
    with pytest.raises(UnreadableDocument, match="limit of 1,000 cells"):
        html("<table>" + "<tr><td rowspan=0>a<td>1" * 100)


def test_an_embedded_font_takes_little_memory():
    html("Loads the reader.")
    tracemalloc.start()
    try:
        read = html(f"<style>@font-face {{src: url(data:font/woff;base64,{'A' * 200_000})}} p {{top: 0}}</style>Yes")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert texts(read) == ["Yes"]
    assert peak < 10_000_000


@pytest.mark.parametrize(
    ("name", "encoding", "text"),
    [("Shift_JIS", "cp932", "売上高は①"), ("big5", "big5", "營業收入"), ("windows-1251", "cp1251", "Выручка")],
)
def test_a_page_is_read_in_the_encoding_that_it_names(name, encoding, text):
    page = f'<html><meta http-equiv=Content-Type content="text/html; charset={name}"><p>{text}</p></html>'
    assert texts(read_document("a", page.encode(encoding))) == [text]
