"""Pages are given as words, since a PDF in Chinese needs a font."""

from surefoot.knowledge.readers.layout.blocks import blocks_of
from surefoot.knowledge.readers.layout.page import Page, Rule, Word


def word(text, left, baseline):
    return Word(text, left, left + sum(5 if each.isascii() else 10 for each in text), baseline, 10)


def ruled(number, *rows, xs=(70, 180, 240, 300)):
    """A table with every cell boxed in. A cell is a list of lines."""
    words, ys = [], [100]
    for row in rows:
        for x, cell in zip(xs, row, strict=False):
            words += (word(text, x + 4, ys[-1] + 12 * (at + 1)) for at, text in enumerate(cell))
        ys.append(ys[-1] + 12 * max(map(len, row)) + 4)
    return Page(number, words, [Rule(y, xs[0], xs[-1]) for y in ys], [Rule(x, ys[0], ys[-1]) for x in xs])


def test_lines_join_without_spaces_and_numbered_headings_stand_apart():
    full = "港" * 40
    rows = [("一、经营情况", 90), (full[2:], 110), (full, 90), ("收入增长。", 90), ("利润也增长。", 110)]
    page = Page(1, [word(text, left, 100 + 14 * row) for row, (text, left) in enumerate(rows)])
    assert [(block.kind, block.text) for block in blocks_of([page])] == [
        ("heading", "一、经营情况"),
        ("text", "港" * 78 + "收入增长。"),
        ("text", "利润也增长。"),
    ]


def test_a_figure_that_wraps_in_its_cell_is_one_figure():
    page = ruled(1, [["项目"], ["本期"], ["上期"]], [["灯油"], ["12,345,678", ".90"], ["1,234,5", "67.89"]])
    assert [block.text for block in blocks_of([page])] == ["项目\t本期\t上期\n灯油\t12,345,678.90\t1,234,567.89"]


def test_two_figures_above_each_other_in_a_box_stay_two():
    page = ruled(1, [["项目"], ["本期"], ["上期"]], [["灯油", "灯芯"], ["1,200", "345"], ["7", "8"]])
    assert [block.text for block in blocks_of([page])] == ["项目\t本期\t上期\n灯油\t1,200\t7\n灯芯\t345\t8"]


def test_a_label_that_a_page_break_cuts_is_whole_and_a_blank_row_stays_a_row():
    first = ruled(1, [["项目"], ["本期"], ["上期"]], [["购建灯塔和其他长期资"], [], ["1,200"]])
    second = ruled(2, [["产支付的现金"]], [["灯油"], ["7"], ["8"]])
    third = ruled(3, [["灯芯"]], [["合计"], ["7"], ["1,208"]])
    assert [(block.page, block.text) for block in blocks_of([first, second, third])] == [
        (1, "项目\t本期\t上期\n购建灯塔和其他长期资产支付的现金\t\t1,200"),
        (2, "灯油\t7\t8"),
        (3, "灯芯\n合计\t7\t1,208"),
    ]


def test_a_label_that_is_spaced_out_is_one_cell():
    rows = [word("灯油费用", 70, 100), word("1,200", 300, 100), word("合", 70, 114), word("计", 100, 114)]
    assert blocks_of([Page(1, [*rows, word("1,200", 300, 114)])])[0].text == "灯油费用\t1,200\n合计\t1,200"


def test_a_label_is_whole_across_a_repeated_header():
    header = [["项目"], ["本期"], ["上期"]]
    first = ruled(1, header, [["购建灯塔和其他长期资"], [], ["1,200"]])
    second = ruled(2, header, [["产支付的现金"]], [["灯油"], ["7"], ["8"]])
    assert [block.text for block in blocks_of([first, second])] == [
        "项目\t本期\t上期\n购建灯塔和其他长期资产支付的现金\t\t1,200",
        "项目\t本期\t上期\n灯油\t7\t8",
    ]


def test_the_gap_between_a_date_s_digits_and_its_characters_parts_no_cells():
    words = [word("项目", 70, 100), word("2031", 200, 100), word("年", 222.5, 100), word("2030", 300, 100)]
    words += [word("年", 322.5, 100), word("灯油", 70, 114), word("1,200", 205, 114), word("1,100", 305, 114)]
    assert blocks_of([Page(1, words)])[0].text == "项目\t2031 年\t2030 年\n灯油\t1,200\t1,100"
