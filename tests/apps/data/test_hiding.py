import json
import sqlite3

import pytest

from surefoot import InputError, knowledge, terminal
from surefoot.apps.data import flows, questions, sources
from surefoot.apps.research import tables as research
from tests.apps.data import shop as scripted
from tests.apps.data.shop import add, presented, refresh, replying, understood
from tests.apps.data.test_asking import DISABLE
from tests.apps.data.writes import execute
from tests.processes import until
from tests.server.served import Served, problem
from tests.steps.site import reply

PHONE = "555-0142"
TABLES = [
    "CREATE TABLE depts (dept VARCHAR(20) PRIMARY KEY, city VARCHAR(20))",
    "CREATE TABLE staff (id INT PRIMARY KEY, name VARCHAR(20), phone VARCHAR(20), dept VARCHAR(20),"
    " tail VARCHAR(20) GENERATED ALWAYS AS (substr(phone, 5)) STORED)",
    "CREATE TABLE calls (phone VARCHAR(20), minutes INT)",
    "INSERT INTO depts VALUES ('sales', 'Leeds')",
    f"INSERT INTO staff (id, name, phone, dept) VALUES (1, 'Ann', '{PHONE}', 'sales')",
    "INSERT INTO calls VALUES ('other', 3)",
]
# Each with the columns that stay visible while staff.phone is hidden.
VIEWS = {
    "SELECT * FROM staff JOIN depts USING (dept)": "city dept id name",
    "SELECT * FROM staff NATURAL JOIN depts": "city dept id name",
    "SELECT dept, city FROM depts UNION ALL SELECT name, phone FROM staff": "dept",
    "SELECT name, trim(lower(phone)) AS c, length(name) AS n FROM staff": "n name",
    "SELECT name, CASE WHEN phone LIKE '5%' THEN 1 END AS c FROM staff": "name",
    "SELECT city, (SELECT max(phone) FROM staff s WHERE s.dept = d.dept) AS c FROM depts d": "city",
    "WITH depts (a, b) AS (SELECT phone, name FROM staff) SELECT * FROM depts": "b",
    "WITH RECURSIVE r (n, a, b) AS (SELECT 1, name, phone FROM staff UNION ALL"
    " SELECT n + 1, b, a FROM r WHERE n < 2) SELECT * FROM r": "n",
    "SELECT x.* FROM (SELECT phone AS name, name AS who FROM staff) x": "who",
    "SELECT name, rank() OVER (ORDER BY phone) AS c FROM staff": "name",
    "SELECT dept, count(*) AS n, min(phone) AS c FROM staff GROUP BY 1": "dept n",
    "SELECT name, tail FROM staff": "name",
    "SELECT name AS a, c AS b FROM v3": "a",
    "SELECT name FROM staff WHERE phone LIKE '555%'": "",
    "SELECT name, phone AS p FROM staff ORDER BY 2 LIMIT 1": "",
    "SELECT minutes FROM calls JOIN staff USING (phone)": "",
    "SELECT minutes FROM calls NATURAL JOIN staff": "",
    "SELECT city FROM depts WHERE EXISTS (SELECT 1 FROM staff WHERE phone = city)": "",
    "SELECT name, dept FROM staff EXCEPT SELECT name, phone FROM staff": "",
    "SELECT dept, city FROM depts UNION SELECT name, phone FROM staff": "dept",
    "SELECT dept FROM depts EXCEPT SELECT name FROM staff": "dept",
    "SELECT dept FROM depts INTERSECT SELECT dept FROM staff": "dept",
    "SELECT name FROM staff WHERE dept IN (SELECT dept FROM depts UNION SELECT 'x')": "name",
    "WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 3) SELECT n FROM r": "n",
}
OWN_VIEWS = {
    "sqlite": {
        "SELECT name, 'staff'.phone AS a, 'staff'.'phone' AS b, staff.'phone' AS c FROM staff": "name",
        "SELECT name, coalesce(phone -> '$', 0) AS c FROM staff WHERE 0": "name",
        """SELECT name, "on" AS c, rowid AS r FROM staff WHERE name <> \"\" """: "c name r",
        'SELECT "upper(phone)" AS c, name FROM (SELECT upper(phone), name FROM staff)': "name",
    },
    "postgresql": {
        "SELECT name FROM staff WHERE name SIMILAR TO 'A%'": "name",
        "SELECT date_trunc(phone, now()) AS c FROM staff WHERE false": "",
    },
}


def visible(store, name="hr"):
    tables = sources.catalogue(store, name).tables
    return {name: " ".join(sorted(each.name for each in table.columns)) for name, table in tables.items()}


def everything_readable(store):
    rows = [questions.run_sql(store, "hr", f"SELECT * FROM {name}")["rows"] for name in visible(store)]
    return str([rows, sources.describe(store, "hr")])


def test_what_derives_from_something_hidden_is_hidden(store, empty_url, tmp_path):
    views = VIEWS | OWN_VIEWS.get(empty_url.partition(":")[0], {})
    execute(empty_url, *TABLES, *(f"CREATE VIEW v{n} AS {sql}" for n, sql in enumerate(views)))
    add(store, "hr", empty_url, hide=["staff.phone"])
    found = visible(store)
    assert {sql: found.get(f"v{n}", "") for n, sql in enumerate(views)} == views
    assert found["staff"] == "dept id name" and "0142" not in everything_readable(store)
    assert "0142" not in str(store.read(lambda db: db.execute("SELECT body FROM data_entries").fetchall()))

    sources.set_hidden(store, "hr", ["staff"], hides=True)
    assert set(visible(store)) == {"calls", "depts", "v5", "v23"} and visible(store)["v5"] == "city"
    sources.set_hidden(store, "hr", ["v0", "v3.c"], hides=False)
    assert (visible(store)["v0"], visible(store)["v3"]) == ("city dept id name", "c")

    execute(empty_url, "DROP VIEW v0", "CREATE VIEW v0 AS SELECT phone AS name FROM staff")
    with pytest.raises(InputError, match="Refresh the catalogue"):
        questions.run_sql(store, "hr", "SELECT name FROM v0")


@pytest.mark.parametrize("empty_url", ["postgresql", "mysql"], indirect=True)
def test_what_cannot_be_traced_is_hidden_until_it_is_unhidden(store, empty_url):
    if is_mysql := empty_url.startswith("mysql"):
        more = [
            "CREATE FUNCTION peek() RETURNS TEXT READS SQL DATA RETURN (SELECT max(phone) FROM staff)",
            "CREATE TABLE part (phone TEXT) ENGINE = MyISAM",
            "CREATE TABLE merged (p TEXT) ENGINE = MERGE UNION = (part)",
        ]
    else:
        more = [
            "CREATE FUNCTION peek() RETURNS TEXT LANGUAGE sql AS 'SELECT max(phone) FROM staff'",
            "CREATE MATERIALIZED VIEW kept AS"
            " SELECT name, phone || '' AS c, to_json(s)::text AS j, s::text AS t FROM staff s",
            "CREATE TABLE heir (more INT) INHERITS (staff)",
            f"INSERT INTO heir (id, phone) VALUES (2, '{PHONE}')",
        ]
    execute(empty_url, *TABLES, *more, "CREATE VIEW v AS SELECT city, peek() AS c FROM depts")
    warnings = add(store, "hr", empty_url, hide=["staff.phone"])["warnings"]
    assert '"v" cannot be traced' in warnings[-1] and "0142" not in everything_readable(store)
    found = visible(store)
    assert found["v"] == "city" and ("merged" not in found if is_mysql else found["kept"] == "name")
    sources.set_hidden(store, "hr", ["v.c"], hides=False)
    assert questions.run_sql(store, "hr", "SELECT c FROM v")["rows"] == [[PHONE]]


def test_unhiding_an_untraced_view_shows_nothing_that_may_be_hidden(store, tmp_path):
    views = {
        "named": "SELECT 'staff'.phone AS c FROM staff",
        "starred": "SELECT 'staff'.* FROM staff",
        "on_a_view": "SELECT 'named'.c AS d FROM named",
        "on_a_table": "SELECT 'calls'.minutes AS m FROM calls",
        "alike": "SELECT 'depts'.city AS phone, 'depts'.dept AS e FROM depts",
    }
    execute(url := f"sqlite:///{tmp_path}/hr.db", *TABLES, *(f"CREATE VIEW {k} AS {v}" for k, v in views.items()))
    add(store, "hr", url, hide=["staff.phone", "calls"])
    for name in ("named", "starred", "on_a_view", "on_a_table"):
        with pytest.raises(InputError, match="Name each to unhide"):
            sources.set_hidden(store, "hr", [name], hides=False)
    sources.set_hidden(store, "hr", ["alike", "named.c"], hides=False)
    assert (visible(store)["alike"], visible(store)["named"]) == ("e", "c")
    sources.set_hidden(store, "hr", ["depts.dept"], hides=True)
    assert "alike" not in visible(store)


def test_a_rowid_is_hidden_with_the_key_that_it_stands_for(store, tmp_path):
    table = "CREATE TABLE cards (number INTEGER PRIMARY KEY, name TEXT)"
    execute(url := f"sqlite:///{tmp_path}/hr.db", table, "CREATE VIEW v AS SELECT rowid AS r, name FROM cards")
    add(store, "hr", url, hide=["cards.number"])
    assert visible(store)["v"] == "name"


def test_labels_go_with_what_they_were_read_from(shop):
    def has_labels(pattern, hides):
        sources.set_hidden(shop.store, "sample", [pattern], hides=hides)
        at_once = "待付款" in str(sources.describe(shop.store, "sample"))
        refresh(shop.store, "sample")
        return at_once, "待付款" in str(sources.describe(shop.store, "sample"))

    assert has_labels("sys_dict_data", hides=True) == (False, False)
    assert has_labels("sys_dict_data.dict_label", hides=False) == (False, True)
    assert "sys_dict_data" not in sources.catalogue(shop.store, "sample").tables
    assert has_labels("sys_dict_data.dict_label", hides=True) == (False, False)


def test_hiding_covers_stored_cases_and_their_batches(cli, tmp_path):
    with terminal.session(cli.db_url) as store, scripted.opened(store, tmp_path) as shop:
        run = shop.ask("Which users?", understood("list"), "SELECT login FROM users", presented())["runId"]
        api = Served(cli, env=shop.provider.env())
        flow = api.read(f"/runs/{run}")["flow"]
        api.act("/cases", flow=flow, name="logins", fromRun=run)

        def batch():
            id = api.act("/batches", flow=flow)["id"]
            return until(lambda: (now := api.read(f"/batches/{id}"))["endedAt"] and now)

        def shown(of):
            runs = [of["id"], *filter(None, (case["runId"] for case in of["cases"]))]
            replies = [api.get("/api/cases/logins", params={"flow": flow}), api.get(f"/api/batches/{of['id']}")]
            return "".join(
                [*(all_that_is_shown(api, each, each != of["id"]) for each in runs), *(each.text for each in replies)]
            )

        earlier = batch()
        assert earlier["passed"] and "user0" in shown(earlier)
        sources.set_hidden(store, "sample", ["users.login"], hides=True)
        later = batch()
        assert "user0" not in shown(earlier) + shown(later) and "hidden since" in later["cases"][0]["message"]
        sources.set_hidden(store, "sample", ["users.login"], hides=False)
        assert batch()["passed"] and "user0" in shown(earlier)


def test_surefoots_own_tables_are_never_catalogued(cli):
    with terminal.session(cli.db_url) as store:
        store.read(lambda db: None, schemas=[knowledge.SCHEMA, research.SCHEMA])
        mine = ["CREATE TABLE data_points (n INT)", "CREATE TABLE sf_accounts (n INT)"]
        store.write(
            lambda db: [db.execute(sql) for sql in [*mine, "CREATE VIEW v AS SELECT named FROM sf_credentials"]]
        )
        add(store, "hr", cli.db_url)
        shown = sources.describe(store, "hr")
        assert (sorted(each["name"] for each in shown["tables"]), shown["hidden"]) == (
            ["data_points", "sf_accounts"],
            [],
        )


def all_that_is_shown(api, run_id, is_a_question=True):
    run = api.read(f"/runs/{run_id}")
    paths = [f"/runs/{run_id}{more}" for more in ("/events", "/why")] + [
        *[f"/data/questions/{run_id}"] * is_a_question,
        "/runs",
        "/workflows",
    ]
    for step in (step for step in run["steps"] if step["attempts"]):
        paths += [f"/runs/{run_id}/attempts?step={step['name']}", f"/workflows/{step['id']}"]
    return json.dumps([run, *(api.get(f"/api{path}").raise_for_status().json() for path in paths)], ensure_ascii=False)


def test_hiding_covers_earlier_answers_wherever_they_are_read(cli, tmp_path):
    with terminal.session(cli.db_url) as store, scripted.opened(store, tmp_path) as shop:
        execute(shop.url, "CREATE VIEW logins AS SELECT upper(login) || '/' || login AS l FROM users")
        refresh(store, "sample")
        ask = lambda *replies, **more: shop.ask("Which users?", *replies, **more)["runId"]  # noqa: E731
        direct = ask(understood("list"), "SELECT login FROM users", presented("Such as user01."))
        viewed = ask(understood("list"), "SELECT l FROM logins", presented())
        other = ask(understood("statistics"), "SELECT count(*) FROM users", presented())
        failed = ask(understood("list"), *["SELECT json_extract('1', login) FROM users"] * 2)
        shop.site.replies = [reply(body={"id": 7, "login": "user07"})]
        changed = ask(understood("change"), DISABLE, then=replying(approved=True))
        execute(shop.url, "DROP VIEW logins")
        refresh(store, "sample")

        api = Served(cli, "--no-worker")
        fork = api.act(f"/runs/{direct}/fork", **{"from": ["present"]})["id"]
        paused = api.act(f"/runs/{direct}/fork", **{"from": ["write"]})["id"]
        api.act(f"/runs/{paused}/pause")
        runs = [direct, viewed, other, failed, changed, fork]
        assert all("user0" in all_that_is_shown(api, each) for each in runs)
        api.patch("/api/data/sources/sample", json={"patterns": ["users.login"]}).raise_for_status()
        assert [each for each in runs if "user0" in all_that_is_shown(api, each)] == []
        assert api.read(f"/data/questions/{other}")["rows"] == [[60]]
        assert api.read(f"/data/questions/{direct}")["withheld"]
        refused = [
            api.get(f"/api/data/questions/{direct}/csv"),
            api.post(f"/api/runs/{direct}/fork", json={}),
            api.post(f"/api/runs/{failed}/retry"),
            api.post(f"/api/runs/{paused}/resume", json={}),
        ]
        assert {problem(each) for each in refused} == {(409, "conflict")}
        assert "hidden since" in cli("case", "add", flows.FOLDER / "ask.yaml", "copy", "--from-run", direct).stderr
        cli.env |= shop.provider.env()
        calls = len(shop.provider.requests)
        for command in (["data", "reply", fork, "--csv", "rows.csv"], ["show", direct, "--step", "run"]):
            assert "withheld" in (said := cli(*command).stdout) and "user0" not in said
        assert len(shop.provider.requests) == calls and not (tmp_path / "rows.csv").exists()

        sources.set_hidden(store, "sample", ["users.login"], hides=False)
        assert "user01" in api.get(f"/api/data/questions/{direct}/csv").text


def test_hiding_covers_the_samples_that_a_model_has_repeated(shop, terminal_cli, tmp_path):
    execute(url := f"sqlite:///{tmp_path}/hr.db", *TABLES)
    add(shop.store, "hr", url, openapi=scripted.API, api_url=shop.site.url, notes={"operations": {"editUser": "staff"}})
    wrong, right = f"SELECT nope FROM staff WHERE name = '{PHONE}'", "SELECT name FROM staff"
    failing = f"SELECT json_extract('1', name) FROM staff WHERE name <> '{PHONE}'"

    def ask(kind, *replies, **more):
        return shop.ask("Staff", understood(kind, "staff"), *replies, source="hr", **more)["runId"]

    repaired = ask("list", wrong, right, presented())
    request = {"operation": "editUser", "arguments": {"path": {"id": 1}, "body": {"status": 1}}}
    changed = ask("change", {"lookup": wrong}, request, then=replying(approved=True))
    runs = [
        ask("list", f"CANNOT: phones such as {PHONE}"),
        ask("list", wrong, wrong, wrong),
        ask("list", failing, f"CANNOT: {PHONE}"),
        ask("list", f"SELECT name, '{PHONE}' AS c FROM staff", presented()),
        ask("list", "SELECT 'staff'.'phone' FROM staff", presented()),
        ask("change", {"cannot": f"Two have {PHONE}"}),
        *(repaired, changed),
    ]
    api = Served(terminal_cli, "--no-worker")
    assert PHONE in api.get(f"/api/runs/{repaired}/events").text
    sources.set_hidden(shop.store, "hr", ["staff.phone"], hides=True)
    assert [at for at, each in enumerate(runs) if "0142" in all_that_is_shown(api, each)] == []
    answer, change = (api.read(f"/data/questions/{each}") for each in (repaired, changed))
    assert (answer["rows"], answer["withheld"], change["change"], change["withheld"]) == (
        [["Ann"]],
        False,
        "done",
        False,
    )


def as_the_last_release_stored_it(store):
    """It noted no readings, and knew nothing of a column's sources."""
    with sqlite3.connect(store.settings.db.removeprefix("sqlite:///")) as db:
        db.executescript(
            """DELETE FROM sf_readings; DELETE FROM sf_withheld; UPDATE sf_schemas SET version = 1 WHERE name = 'data';
            UPDATE data_sources SET revision = revision || 'old', options = '{"hiding": {"staff.phone": true}}'"""
        )
        for name, body in db.execute("SELECT name, body FROM data_entries WHERE kind = 'table'").fetchall():
            table = {key: value for key, value in json.loads(body).items() if key != "definitions"}
            new = ("sources", "chosen_by", "is_traced")
            table["columns"] = [{k: v for k, v in each.items() if k not in new} for each in table["columns"]]
            db.execute("UPDATE data_entries SET body = ? WHERE name = ?", [json.dumps(table), name])


def test_what_an_earlier_release_stored_becomes_safe_with_no_refresh(shop, terminal_cli, tmp_path):
    file, view = tmp_path / "hr.db", "CREATE VIEW v AS SELECT name, 'tel ' || phone AS c FROM staff"
    execute(f"sqlite:///{file}", *TABLES, view)
    add(shop.store, "hr", f"sqlite:///{file}")
    leaked, harmless = (
        shop.ask("Staff", understood("list"), f"SELECT {column} FROM v", presented(), source="hr")["runId"]
        for column in ("c", "name")
    )
    as_the_last_release_stored_it(shop.store)
    file.rename(away := tmp_path / "away.db")
    assert "0142" not in str(sources.describe(shop.store, "hr"))
    away.rename(file)
    api = Served(terminal_cli, "--no-worker")
    assert api.read(f"/data/questions/{harmless}")["rows"] == [["Ann"]]
    assert "0142" not in all_that_is_shown(api, leaked) + all_that_is_shown(api, harmless)
    assert visible(shop.store)["v"] == "name" and "0142" not in everything_readable(shop.store)
