import pytest

from surefoot.steps.sql.text import Statement, has_template, split

TRIGGER = "CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE WHEN 1 THEN new.end END; DELETE FROM b; END"
PROCEDURE = "CREATE PROCEDURE p() BEGIN IF 1 THEN SELECT 1; END IF; CASE WHEN 1 THEN SELECT 2; END CASE; END"


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        ("sqlite", """SELECT ';', 'it''s; :a', "b;", `c;`, [d;], '\\' /* ; :e */ -- ; ' :f\n, 1"""),
        ("sqlite", TRIGGER),
        ("sqlite", "CREATE TABLE a (event text, begin int)"),
        ("postgresql", "SELECT $$ ; :a $$, $x$ $$; $x$, E'\\';', '\\', 1::text, b[1:c] /* /* ; */ ; ' */, d$e$"),
        ("mysql", """SELECT '\\';:a', "\\";", `;`, @b := 1--1 # ; ' :c\n, 2"""),
        ("mysql", PROCEDURE),
    ],
)
def test_semicolons_and_colons_count_only_in_code(dialect, statement):
    found = list(split(f"\ufeff-- first\r\n{statement};;\r\nSELECT :名字; -- last", dialect))
    assert [(each.text, each.parameters) for each in found] == [(statement, set()), ("SELECT :名字", {"名字"})]


@pytest.mark.parametrize(
    ("sql", "verb", "is_plain"),
    [
        ("(SELECT 1) UNION (SELECT 2)", "select", True),
        ("WITH a(b) AS (SELECT 1) SELECT replace(b, 'delete', '') FROM a", "select", True),
        ("WITH a AS (SELECT 1) DELETE FROM b", "delete", False),
        ("WITH a AS (DELETE FROM b RETURNING 1) SELECT * FROM a", "select", False),
        ("SELECT 1 INTO b", "select", False),
    ],
)
def test_a_query_is_plain_only_if_it_changes_nothing(sql, verb, is_plain):
    statement = Statement.read(sql, "postgresql")
    assert (statement.verb, statement.is_plain_query) == (verb, is_plain)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT {{ input.id }}", True),
        ("SELECT '{{input.id}}'", True),
        ("SELECT 'a%{{ name }}'", True),
        ("SELECT 1 {% if x %}", True),
        ("""SELECT '{{1,2},{3,4}}', '{{a}}', '{"a":{"b":1}}' -- {{ input.id }}""", False),
    ],
)
def test_a_template_is_told_from_an_array(sql, expected):
    assert has_template(sql, "postgresql") == expected


@pytest.mark.parametrize(
    ("sql", "bound"),
    [
        ("a IN :v", "a IN ($1, $2)"),
        ("a not in ( :v )", "a NOT IN ($1, $2)"),
        ("(a IN :v)", "(a IN ($1, $2) )"),
        ("a IN (:v, 3)", "a IN ( $1 , 3)"),
        ("a IN (:v::int)", "a IN ( $1 ::int)"),
        ("min(:v)", "min( $1 )"),
    ],
)
def test_a_list_is_spread_only_after_in(sql, bound):
    assert Statement.read(sql, "postgresql").bind({"v": [1, 2]})[0].split() == bound.split()
