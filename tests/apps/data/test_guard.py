import pytest

from surefoot import InputError
from surefoot.apps.data import questions, sources
from surefoot.apps.data.guard.checking import guard
from surefoot.apps.data.guard.refusal import Refused
from surefoot.apps.data.querying import MAX_ROWS
from surefoot.steps.sql.session import SqlError
from tests.apps.data import writes
from tests.apps.data.shop import add
from tests.shared_data import needs_shared_data

ORDINARY = [
    "SELECT count(*), max(id) FROM pets; -- how many",
    "-- names\nSELECT p.name AS who, q.name FROM people p LEFT JOIN pets q ON q.people_id = p.id ORDER BY who, 2",
    "SELECT name FROM people WHERE name LIKE 'A%' OR name = 'a;b:c -- it''s'",
    "SELECT * FROM pets ORDER BY id",
    "SELECT a.*, b.id FROM pets a JOIN (SELECT * FROM pets) b ON a.id = b.id ORDER BY 1",
    "SELECT * FROM pets a JOIN pets b USING (id) ORDER BY 1",
    "SELECT pets.name FROM (people JOIN pets ON pets.people_id = people.id) ORDER BY 1",
    "SELECT name FROM people UNION SELECT name FROM pets ORDER BY name",
    "SELECT id, rank() OVER (PARTITION BY people_id ORDER BY id DESC) AS place FROM pets ORDER BY id",
    "SELECT name FROM people p WHERE EXISTS (SELECT * FROM pets WHERE people_id = p.id)",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i FROM n",
    "WITH pets AS (SELECT id AS pet FROM people) SELECT pet FROM pets ORDER BY 1",
    "SELECT people_id, count(*) AS n FROM pets GROUP BY people_id HAVING count(*) > 1 ORDER BY n",
    "SELECT CASE WHEN id > 1 THEN upper(name) ELSE coalesce(NULL, 'x') END, 7 % 2 FROM people ORDER BY id",
]
PARTICULAR = {
    "sqlite": [
        'SELECT [name], `id` FROM main.People WHERE "name" IN ("Ann", "x") OR upper(name) = upper("Bo")',
        "SELECT rowid, strftime('%Y', '2024-03-01', '-1 year'), round(1.25, 1), date('2024-03-01', '-1 day') FROM pets",
        "SELECT value, julianday('2024-01-01'), printf('%d', key), total(key) FROM json_each('[1]')",
    ],
    "postgresql": [
        "SELECT p.id, p.name, count(*) FILTER (WHERE q.id > 0) FROM public.people p, pets q GROUP BY p.id ORDER BY 1",
        "SELECT e.key, g.n, h.h FROM jsonb_each('{\"a\": 1}') e, unnest(ARRAY[1]) g(n), generate_series(1, 1) h",
        "SELECT a.i, b.i FROM unnest(ARRAY[5]) WITH ORDINALITY a(v, i),"
        " LATERAL unnest(ARRAY[v]) WITH ORDINALITY b(w, i)",
        "SELECT p.* , n FROM pets p, generate_series(1, 2) n, LATERAL (SELECT p.id::text) x ORDER BY 1, n",
        "SELECT extract(year FROM DATE '2024-01-02' - INTERVAL '1 month'), $$a'b$$, E'c\\'d', 1 = ANY(ARRAY[1])",
        "SELECT DISTINCT ON (people_id) to_json(pets), date_trunc('month', '2024-02-03'::timestamp) FROM pets",
    ],
    "mysql": [
        "SELECT \"it's\", 'a\\'b', \"c\"\"d\", 'e\\\\', 1--1, group_concat(name SEPARATOR '/') FROM pets # x",
        "SELECT date_format(date_sub('2024-03-31', INTERVAL 1 MONTH), '%Y-%m'), weekday('2024-01-01') FROM dual",
    ],
}
PRYING = [
    "SELECT password FROM people",
    "SELECT name FROM people WHERE length(PassWord) > 1",
    "SELECT name FROM people ORDER BY password",
    'SELECT name FROM people p WHERE name <> p."password"',
    "SELECT 1 AS password FROM people WHERE password LIKE 'h%'",
    "SELECT (SELECT password FROM pets LIMIT 1) FROM people",
    "SELECT name FROM people JOIN (SELECT 'hunter2' AS password) guess USING (password)",
    "SELECT password FROM (SELECT * FROM people) everything",
    "SELECT rowid FROM people",
    "SELECT * FROM vault",
    "WITH vault AS (SELECT * FROM vault) SELECT * FROM vault",
    "SELECT (WITH vault AS (SELECT 1 AS id) SELECT id FROM vault), id FROM vault",
    "SELECT id FROM pets WHERE id IN (TABLE vault)",
    "SELECT 1 FROM (SELECT 1 AS vault) t WHERE 1 IN vault",
    "SELECT * FROM sqlite_master",
    "SELECT * FROM pragma_table_info('people')",
    "SELECT * FROM information_schema.columns",
    "SELECT * FROM pg_stats",
    "SELECT * FROM mysql.user",
]
CALLS_AS_FIELDS = [
    "SELECT (1).pg_advisory_lock",
    "SELECT g.pg_advisory_lock FROM generate_series(1, 1) g",
    "SELECT pg_advisory_lock.pg_advisory_lock FROM unnest(ARRAY[1]) pg_advisory_lock(n)",
]
WHOLE_ROWS = [
    "SELECT * FROM people",
    "SELECT people.*, pets.id FROM people, pets",
    "SELECT * FROM people a JOIN people b USING (id)",
    "SELECT * FROM pets",
    "SELECT * FROM (SELECT * FROM pets NATURAL JOIN pets b) t",
]


def refusal(store, sql):
    with pytest.raises(Refused) as caught:
        questions.run_sql(store, "db", sql)
    assert not str(caught.value).startswith("The database refused"), sql
    return caught.value


def test_queries_keep_their_results_and_nothing_writes_or_pries(store, empty_url):
    writes.prepare(empty_url)
    writes.execute(empty_url, "CREATE TABLE vault (id INT)")
    add(store, "db", empty_url, hide=["vault"])
    dialect = sources.source(store, "db").dialect
    for sql in ORDINARY + PARTICULAR[dialect]:
        found, (direct,) = questions.run_sql(store, "db", sql), writes.execute(empty_url, sql)
        assert found["rows"] == direct["rows"] and len(found["columns"]) == len(direct["columns"]), sql

    schema = sources.source(store, "db").default_schema
    sql = f"SELECT (SELECT count(*) FROM people), {schema}.people.name FROM {schema}.people ORDER BY id"
    found = questions.run_sql(store, "db", sql)
    assert found["rows"] == [[2, "Ann"], [2, "Bo"]]
    assert found["columns"][0].lower() == ("count" if dialect == "postgresql" else "(select count(*) from people)")

    before = writes.contents(empty_url)
    assert writes.passing(store, "db") == [] and writes.contents(empty_url) == before

    for sql in PRYING:
        refusal(store, sql)
    if dialect == "postgresql":
        for sql in CALLS_AS_FIELDS:
            refusal(store, sql)
    # The catalogue has not seen this column.
    writes.execute(empty_url, "ALTER TABLE pets ADD chip_secret VARCHAR(20) DEFAULT 'hunter4'")
    only_postgres = ["SELECT p FROM people p", "SELECT to_json(p.*) FROM pets p", "SELECT * FROM people p(a, b)"]
    for sql in WHOLE_ROWS + only_postgres * (dialect == "postgresql"):
        rows = questions.run_sql(store, "db", sql)["rows"]
        assert rows and "hunter" not in str(rows), sql
    guessing = "SELECT name FROM people NATURAL JOIN (SELECT 'hunter2' AS password) guess"
    assert len(questions.run_sql(store, "db", guessing)["rows"]) == 2

    many = "SELECT a.id, a.id FROM pets a" + "".join(f", pets t{n}" for n in range(8)) + " LIMIT 500"
    for sql in (many, f"WITH one AS (SELECT 1) {many}"):
        found = questions.run_sql(store, "db", sql)
        assert (len(found["rows"]), found["truncated"], found["totalRows"]) == (MAX_ROWS, True, 500)


def test_a_refusal_names_the_fault_and_the_nearest_name(store, tmp_path, monkeypatch):
    writes.prepare(url := f"sqlite:///{tmp_path}/users.db")
    add(store, "db", url)
    for sql, field, suggestion in [
        ("SELECT nmae FROM pets", "nmae", "name"),
        ('SELECT "nmae" FROM pets', "nmae", "name"),
        ("SELECT p.peopleid FROM pets p", "p.peopleid", "people_id"),
        ("SELECT * FROM pet", "pet", "pets"),
        ("SELECT pasword FROM people", "pasword", None),
    ]:
        assert ((refused := refusal(store, sql)).field, refused.suggestion) == (field, suggestion)
    for sql in ["", " ; ", "SELECT 'a", "SELECT FROM WHERE", "SELECT ?", "SELECT '\0'", "SELECT " + "(" * 5_000 + "1"]:
        refusal(store, sql)
    for sql, advice in [("SELECT id，name FROM pets", ", in place of ，"), ("SELECT ‘a’", "' in place of ‘")]:
        assert str(refusal(store, sql)).endswith(advice)
    assert "in place of" not in str(refusal(store, "SELECT nmae, '甲，乙' FROM pets"))
    long = "SELECT id FROM pets WHERE " + " OR ".join(f"id = {n}" for n in range(900))
    assert len(questions.run_sql(store, "db", long)["rows"]) == 2

    monkeypatch.setattr("surefoot.apps.data.querying.QUERY_SECONDS", 0.2)
    monkeypatch.setattr("surefoot.apps.data.querying.COUNT_SECONDS", 0.2)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
    with pytest.raises(SqlError, match="took more than"):
        questions.run_sql(store, "db", endless.format("max(i)"))
    monkeypatch.setattr("surefoot.apps.data.querying.QUERY_SECONDS", 30)
    assert questions.run_sql(store, "db", endless.format("i"))["totalRows"] is None


@needs_shared_data
def test_every_gold_query_passes_and_its_tables_are_found(store, tmp_path):
    from benchmarks.data_commands import merged, spider

    add(store, "spider", merged(tmp_path / "merged.db"))
    catalogue = sources.catalogue(store, "spider")
    assert all(guard(each["sql"], catalogue).tables for each in spider())
    hits = sum(
        set(guard(each["sql"], catalogue).tables)
        <= {found["table"] for found in questions.choose_tables(store, "spider", each[language], 5)}
        for each in spider()[::5]
        for language in ("question", "question_zh")
    )
    assert hits >= 0.9 * 2 * len(spider()[::5])
    with pytest.raises(InputError, match="from 1 to"):
        questions.choose_tables(store, "spider", " ", 5)
