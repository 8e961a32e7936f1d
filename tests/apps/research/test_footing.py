"""Totals found by arithmetic alone."""

import random

import pytest

from surefoot.apps.research.statement import Row
from surefoot.apps.research.statements.footing import add_up


def statement(rng, rows, depth, signs):
    """Appends a total with its parts, under captions that say nothing, and returns its place."""
    if depth == 0 or (rows and rng.random() < 0.6):
        rows.append((tuple(rng.randint(1000, 99_999) for _ in range(3)), ()))
        return len(rows) - 1
    parts = [(statement(rng, rows, depth - 1, signs), rng.choice(signs)) for _ in range(rng.randint(2, 5))]
    rows.append((tuple(sum(sign * rows[at][0][n] for at, sign in parts) for n in range(3)), tuple(parts)))
    return len(rows) - 1


@pytest.mark.parametrize("signs", [(1,), (1, -1)])
def test_every_total_is_found_with_its_signs_and_none_is_invented(signs):
    for seed in range(60):
        statement(random.Random(seed), rows := [], 3, signs)
        found = add_up([Row("Row", values) for values, _ in rows], any_may_subtract=len(signs) > 1)
        assert [row.parts for row in found.rows] == [parts for _, parts in rows], seed


def test_a_statement_with_any_one_figure_changed_no_longer_comes_to_one_total():
    for seed in range(60):
        statement(rng := random.Random(seed), rows := [], 3, (1, -1))
        values = [list(values) for values, _ in rows]
        rng.choice(values)[rng.randrange(3)] += rng.randint(20, 900)
        found = add_up([Row("Row", tuple(each)) for each in values], any_may_subtract=True)
        assert len(found.open_after[len(rows) - 1]) > 1, seed


def test_rows_that_were_rounded_one_by_one_still_add_up():
    rows = [Row("A", (1204, 877)), Row("B", (3310, 2906)), Row("C", (451, 398)), Row("Total", (4966, 4180))]
    assert len(add_up(rows).rows[-1].parts) == 3


def test_small_figures_that_agree_by_chance_make_no_total():
    assert not add_up([Row("Preferred", (2, 2)), Row("Class B", (3, 3)), Row("Common", (5, 5))]).rows[-1].parts


def test_a_chinese_total_stands_above_its_parts_and_of_which_rows_are_not_counted_twice():
    rows = [("二、营业总成本", 9_640.25), ("其中：营业成本", 8_000.1), ("财务费用", 540.15), ("其中：利息费用", 610.3)]
    rows += [("利息收入", 70.15), ("资产减值损失", 1_100.0)]
    found = add_up([Row(caption, (value, 2 * value), step=0.01) for caption, value in rows], any_may_subtract=True)
    assert found.rows[0].parts == ((1, 1), (2, 1), (5, 1))
