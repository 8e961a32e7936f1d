import pytest

from surefoot.apps.data.asking.charts import chart_for

THREE = [["a", 5], ["b", 3], ["c", 2]]


@pytest.mark.parametrize(
    ("columns", "rows", "question", "chart"),
    [
        (["month", "sales"], [["2024-01", 1], ["2024-02", 2]], "", ("line", 0, [1], None)),
        (["month", "sales"], [["2024-01", 1], ["2024-01", 2]], "", None),
        (["city", "year", "n"], [["a", 2023, 1], ["b", 2023, 2]], "", ("line", 1, [2], 0)),
        (["id", "name", "n"], [[1, "a", 1], [2, "b", None]], "", ("bar", 1, [2], None)),
        (["name", "n", "sales_rank"], [["a", 9, 1], ["b", 8, 2]], "", ("bar", 0, [1], None)),
        (["name", "orders_per_day"], [["a", 9], ["b", 8]], "", ("bar", 0, [1], None)),
        (
            ["region", "total_sales", "sales_this_year"],
            [["a", 2000, 1990], ["b", 9, 2001]],
            "",
            ("bar", 0, [1, 2], None),
        ),
        (["region", "n", "sales_year"], [["a", 9, 40], ["b", 8, 55]], "", ("bar", 0, [1, 2], None)),
        (["地区", "年度", "销售额"], [["a", 2025, 1], ["b", 2025, 2]], "", ("line", 1, [2], 0)),
        (["month", "n"], [[12, 1], [1, 2]], "", ("line", 0, [1], None)),
        (["city", "month", "n"], [["a", 2, 1], ["b", 1, 2], ["b", 2, 3]], "", ("bar", 1, [2], 0)),
        (["id", "name"], [[1, "a"], [2, "b"]], "", None),
        (["name", "avg"], [["a", "14.2857142857142857"], ["b", 2.5]], "", ("bar", 0, [1], None)),
        (["name", "version"], [["a", "1.10"], ["b", "2.0"]], "", None),
        (["n"], [[1], [2]], "", None),
        (["a", "b"], [[None, None], [None, None]], "", None),
        (["name", "pct"], [["a", 22.5], ["b", 12.0], ["c", 9.5]], "The top three's share", ("bar", 0, [1], None)),
        (["name", "占比", "avg"], [["a", 66.7, 5], ["b", 33.3, 9]], "各类占比", ("pie", 0, [1], None)),
        (["name", "share"], [["a", "0.33333333333333333333"], ["b", 0.667]], "share", ("pie", 0, [1], None)),
        (["name", "share"], [["a", 60], ["b", 40], ["c", None]], "share", ("bar", 0, [1], None)),
        (["name", "share"], [["a", 110], ["b", -10]], "share", ("bar", 0, [1], None)),
        (["name", "n", "avg"], [["a", 1, 5], ["b", 2, 9]], "share", ("bar", 0, [1, 2], None)),
        (["name", "sales", "pct"], [["a", 900, 60], ["b", 600, 40]], "Sales by name", ("bar", 0, [1], None)),
    ],
)
def test_the_chart_fits_the_rows(columns, rows, question, chart):
    assert chart_for(columns, rows, question) == (chart and dict(zip(["type", "x", "y", "series"], chart, strict=True)))


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("SELECT kind, count(*) FROM t GROUP BY 1", "pie"),
        ("SELECT `kind`, round(sum(x), 2) AS n FROM t WHERE day > '2024' GROUP BY kind ORDER BY n DESC", "pie"),
        ("SELECT k.name, sum(t.x) FROM t JOIN k ON k.id = t.k WHERE t.paid = 1 GROUP BY k.name", "pie"),
        ("SELECT k.name, sum(t.x) FROM t JOIN k ON k.id = t.k WHERE k.id < 4 GROUP BY k.name", "bar"),
        ("SELECT kind, count(*) FROM t GROUP BY 1 ORDER BY 2 DESC LIMIT 3", "bar"),
        ("SELECT kind, count(*) FROM t GROUP BY 1 HAVING count(*) > 1", "bar"),
        ("SELECT kind, count(*) FROM t WHERE kind IN ('a', 'b', 'c') GROUP BY 1", "bar"),
        ("SELECT kind, count(*) FROM t GROUP BY ROLLUP (kind)", "bar"),
        ("SELECT kind, count(*) FROM t GROUP BY kind WITH ROLLUP", "bar"),
        ("SELECT kind, count(*) FROM t GROUP BY 1 UNION ALL SELECT 'all', count(*) FROM t", "bar"),
        ("SELECT kind, count(DISTINCT x) FROM t GROUP BY 1", "bar"),
        ("SELECT kind, avg(x) FROM t GROUP BY 1", "bar"),
        ("SELECT kind, sum(x) * 100.0 / (SELECT sum(x) FROM t) FROM t GROUP BY 1", "bar"),
        ("SELECT kind, n FROM top_three", "bar"),
        ("SELECT k, count(*) FROM (SELECT kind k FROM t WHERE kind IN ('a', 'b', 'c')) s GROUP BY 1", "bar"),
        ("WITH s AS (SELECT kind k FROM t WHERE kind < 'd') SELECT k, count(*) FROM s GROUP BY 1", "bar"),
        ("WITH s AS (SELECT kind k FROM t WHERE paid = 1) SELECT k, count(*) FROM s GROUP BY 1", "pie"),
    ],
)
def test_totals_are_a_pie_only_if_they_are_the_whole(sql, kind):
    assert chart_for(["kind", "n"], THREE, "各类占比", sql)["type"] == kind


def test_totals_beside_shares_that_are_text_are_no_pie():
    sql = "SELECT kind, sum(x > 9), round(100.0 * sum(x > 9) / count(*), 1) || '%' FROM t GROUP BY 1"
    rows = [["a", 8, "7.3%"], ["b", 2, "1.5%"]]
    assert chart_for(["kind", "n", "占比"], rows, "各类占比", sql)["type"] == "bar"
