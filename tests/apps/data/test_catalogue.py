import itertools
import secrets
import sqlite3
from urllib.parse import urlsplit

import pymysql
import pytest

from surefoot import InputError, PermanentError
from surefoot.apps.data import documents, questions, sources
from surefoot.apps.data.catalogue import openapi
from surefoot.apps.data.catalogue.hiding import visible_part
from surefoot.apps.data.shape import Column, Field, Table
from tests.apps.data.shop import add, presented, refresh, understood
from tests.apps.data.writes import execute
from tests.shared_data import DATA, needs_shared_data


def test_password_like_columns_are_hidden_and_their_neighbours_are_not():
    secret = ["password", "passwordHash", "user_pwd", "loginpassword", "api_key", "AccessToken", "salt", "密码"]
    secret[:0] = ["userpass", "pwdmd5", "security_answer", "otp_seed", "private_key_pem", "ConnectionString"]
    plain = ["passenger", "pass_rate", "secretary", "token_type", "password_changed_at", "is_pass", "sort_key"]
    columns = [Column(name, "TEXT", "text") for name in secret + plain]
    columns += [Column("mm", "TEXT", "text", "登录密码"), Column("tokens", "INT", "number")]
    table = Table("users", None, columns)
    assert visible_part(table, {}).hidden == [*secret, "mm"]
    assert visible_part(table, {"u*": False}).hidden == [*secret, "mm"]
    assert visible_part(table, {"*.*key": True, "users.salt": False}).hidden[-3:] == ["密码", "sort_key", "mm"]


def test_a_refresh_redoes_only_what_changed(store, empty_url):
    execute(
        empty_url,
        "CREATE TABLE t_dept (id INT PRIMARY KEY, parent_id INT, name VARCHAR(20))",
        "CREATE TABLE staff (id INT PRIMARY KEY, home_dept_id INT, boss INT, digest VARCHAR(99),"
        " FOREIGN KEY (boss) REFERENCES staff (id))",
        "CREATE TABLE old (id INT)",
        "CREATE VIEW names AS SELECT name FROM t_dept",
        "INSERT INTO staff VALUES (1, 1, 1, '$2a$10$invented')",
    )
    assert sorted(add(store, "db", empty_url)["changed"]) == ["names", "old", "staff", "t_dept"]
    known = sources.catalogue(store, "db")
    assert {str(each): each.origin for each in known.relations} == {
        "staff.boss = staff.id": "declared",
        "staff.home_dept_id = t_dept.id": "inferred",
        "t_dept.parent_id = t_dept.id": "inferred",
    }
    assert known.tables["staff"].hidden == ["digest"]
    assert refresh(store, "db") == {"changed": [], "removed": [], "warnings": []}
    execute(empty_url, "DROP TABLE old", "INSERT INTO t_dept VALUES (1, 0, 'Shipping')")
    done = refresh(store, "db")
    assert (sorted(done["changed"]), done["removed"]) == (["names", "t_dept"], ["old"])
    assert questions.choose_tables(store, "db", "Who is in shipping?", 2)[0]["table"] in ("t_dept", "names")


def test_names_that_run_together_suggest_relations(store, tmp_path):
    execute(
        url := f"sqlite:///{tmp_path}/users.db",
        "CREATE TABLE dept (deptno INT PRIMARY KEY, parentid INT)",
        "CREATE TABLE emp (empno INT PRIMARY KEY, deptno INT, paid INT, casino INT)",
        "CREATE TABLE 客户 (编号 INT PRIMARY KEY)",
        "CREATE TABLE 订单表 (订单号 INT PRIMARY KEY, 客户编号 INT, 型号 INT)",
        "CREATE TABLE 明细 (订单号 INT, empno INT)",
    )
    add(store, "db", url)
    assert set(map(str, sources.catalogue(store, "db").relations)) == {
        "dept.parentid = dept.deptno",
        "emp.deptno = dept.deptno",
        "订单表.客户编号 = 客户.编号",
        "明细.订单号 = 订单表.订单号",
        "明细.empno = emp.empno",
    }


def test_the_tables_that_join_two_distant_ones_are_chosen(store, tmp_path):
    chain = ["farm", "plot", "harvest", "crate", "parcel", "shop"]
    links = [*itertools.pairwise(chain), *((end, f"aside{n}{end[0]}") for end in ("farm", "shop") for n in range(6))]
    with sqlite3.connect(tmp_path / "chain.db") as db:
        db.execute("CREATE TABLE farm (id INTEGER PRIMARY KEY)")
        for parent, child in links:
            db.execute(f"CREATE TABLE {child} (id INTEGER PRIMARY KEY, up INT REFERENCES {parent})")
    add(store, "chain", f"sqlite:///{tmp_path}/chain.db")
    chosen = questions.choose_tables(store, "chain", "Which farms supply each shop?", 6)
    assert {each["table"] for each in chosen} == set(chain)


def test_a_file_that_is_no_database_is_named(store, tmp_path):
    (tmp_path / "sheet.db").write_text("id,name\n" * 100)
    with pytest.raises(InputError, match=r"sheet.db cannot be read: file is not a database\.$"):
        add(store, "sheet", str(tmp_path / "sheet.db"))


def test_sqlites_loose_types_and_index_tables_uncover_nothing(store, tmp_path):
    execute(
        url := f"sqlite:///{tmp_path}/users.db",
        "CREATE TABLE mail_data (id INT, token STRING, salt DECIMAL(5, 2))",
        "CREATE VIRTUAL TABLE letters USING fts5(subject, secret)",
        "INSERT INTO letters VALUES ('Hello', 'hunter2')",
    )
    add(store, "db", url)
    known = sources.catalogue(store, "db")
    assert {name: table.hidden for name, table in known.tables.items()} == {
        "letters": ["secret"],
        "mail_data": ["token"],
    }
    assert questions.run_sql(store, "db", "SELECT * FROM letters")["rows"] == [["Hello"]]


def test_postgres_schemas_comments_and_partitions(store, postgres_url):
    execute(
        postgres_url,
        "CREATE SCHEMA sales",
        'CREATE TABLE sales."Deal" (id int, "Stage" int) PARTITION BY RANGE (id)',
        'CREATE TABLE first_deals PARTITION OF sales."Deal" DEFAULT',
        'COMMENT ON COLUMN sales."Deal"."Stage" IS \'1=open, 2=won\'',
        'INSERT INTO sales."Deal" VALUES (1, 2)',
        "CREATE VIEW broken AS SELECT 1 / (id - 1) AS n FROM first_deals",
    )
    assert '"broken" has no samples' in add(store, "db", postgres_url)["warnings"][0]
    assert sorted(sources.catalogue(store, "db").tables) == ["broken", "sales.Deal"]
    assert questions.run_sql(store, "db", 'SELECT * FROM sales."Deal"')["labels"] == [None, {"2": "won"}]
    with pytest.raises(InputError, match="double quotes"):
        questions.run_sql(store, "db", "SELECT * FROM sales.Deal")


@pytest.mark.parametrize("empty_url", ["postgresql", "mysql"], indirect=True)
def test_a_login_with_few_rights_gets_what_it_may_select(store, empty_url):
    login, place = f"reader_{secrets.token_hex(4)}", urlsplit(empty_url)
    is_mysql = place.scheme == "mysql"
    user = f"{login}@localhost" if is_mysql else login
    execute(
        empty_url,
        "CREATE TABLE staff (id INT PRIMARY KEY, name VARCHAR(9), pay INT)",
        "CREATE TABLE vault (id INT)",
        "CREATE VIEW names AS SELECT name FROM staff",
        "INSERT INTO staff VALUES (1, 'Ann', 5)",
        f"CREATE USER {user} {'IDENTIFIED BY' if is_mysql else 'PASSWORD'} 'invented'",
        f"GRANT SELECT (id, name) ON staff TO {user}",
        f"GRANT SELECT ON names TO {user}",
    )
    try:
        url = place._replace(netloc=f"{login}:invented@{place.netloc.rpartition('@')[2]}").geturl()
        # Without SHOW VIEW, MySQL does not say what a view reads.
        assert ["cannot be traced" in each for each in add(store, "db", url)["warnings"]] == [True] * is_mysql
        sources.set_hidden(store, "db", ["names"], hides=False)
        assert refresh(store, "db")["warnings"] == []
        tables = sources.catalogue(store, "db").tables
        assert {name: [each.samples for each in table.columns] for name, table in tables.items()} == {
            "staff": [[1], ["Ann"]],
            "names": [["Ann"]],
        }
        assert questions.run_sql(store, "db", "SELECT * FROM staff")["rows"] == [[1, "Ann"]]
    finally:
        execute(empty_url, *[f"DROP OWNED BY {user}"] * (not is_mysql), f"DROP USER {user}")


def test_notes_are_checked_and_then_kept(shop, tmp_path):
    notes = tmp_path / "notes.yaml"
    notes.write_text(
        "descriptions: {Products: Our merchandise}\nrelations: {customers.city: departments.city}\n"
        "labels:\n  users.status: {0: no, 1: 1.0}\n  users.id: order_status\n"
    )
    add(shop.store, "sample", shop.url, notes=documents.read_notes(notes))
    with pytest.raises(InputError, match=r'Did you mean "users\.status"'):
        add(shop.store, "sample", shop.url, notes={"labels": {"users.statsu": {"0": "x"}}})
    with pytest.raises(InputError, match=r'Did you mean "users\.login"'):
        sources.set_hidden(shop.store, "sample", ["users.logn"], hides=True)
    notes.write_text("")
    with pytest.raises(InputError, match="is empty"):
        documents.read_notes(notes)
    add(shop.store, "sample", shop.url)
    known = sources.catalogue(shop.store, "sample")
    assert known.labels[Field("users", "status")] == {"0": "no", "1": "1.0"}
    assert known.labels[Field("users", "id")]["1"] == "待付款"
    assert "customers.city = departments.city" in map(str, known.relations) and len(known.operations) == 3
    assert questions.choose_tables(shop.store, "sample", "merchandise", 1) == [{"table": "products", "score": 1}]
    sources.set_hidden(shop.store, "sample", ["departments", "*.login"], hides=True)
    shown = sources.describe(shop.store, "sample")
    assert shown.pop("hidden") == ["departments", "users.login", "users.password"]
    assert "departments" not in str(shown) and "user01" not in str(shown)


def test_a_description_is_paid_for_once(shop, monkeypatch):
    for name, value in shop.provider.env().items():
        monkeypatch.setenv(name, value)
    add(shop.store, "sample", shop.url, describe=True)
    execute(shop.url, "ALTER TABLE products ADD origin TEXT")
    refresh(shop.store, "sample")
    assert len(shop.provider.bills) == 6 + 1 and "password" not in str(shop.provider.requests)
    assert "echo: Table products" in sources.catalogue(shop.store, "sample").tables["products"].comment


def test_swagger_with_a_cycle_is_read_and_attached():
    body = [{"in": "body", "name": "d", "schema": {"$ref": "#/definitions/Dept"}}]
    document = {
        "host": "erp.example.com",
        "basePath": "/v1/",
        "paths": {"/system/depts": {"put": {"parameters": body}}, "/x": {"post": {"tags": ["部门管理"]}}},
        "definitions": {"Dept": {"properties": {"parent": {"$ref": "#/definitions/Dept"}}}},
    }
    api = openapi.read_api(document, None, None)
    assert api["url"] == "https://erp.example.com/v1"
    assert api["operations"][0]["arguments"]["properties"]["body"]["properties"] == {"parent": {}}
    tables = {name: Table(name, None, [], said) for name, said in [("sys_role_dept", ""), ("sys_dept", "部门表")]}
    assert [each["tables"] for each in openapi.attached(api["operations"], tables, {})] == [["sys_dept"]] * 2
    for broken in ({}, {"paths": {"/x": {"get": 1}}}, {"paths": {}}):
        with pytest.raises(InputError):
            openapi.read_api(broken, None, None)


def test_a_parameters_choices_take_its_type_and_its_place_must_exist():
    def read(**parameter):
        paths = {"/users": {"put": {"parameters": [{"name": "status", "in": "query"} | parameter]}}}
        (operation,) = openapi.read_api({"paths": paths}, "https://erp.example.com", None)["operations"]
        return operation["arguments"]["properties"]["query"]["properties"]["status"]["enum"]

    assert read(type="integer", enum=["0", "-1"]) == [0, -1]
    assert read(type="string", enum=[0, True, "01"]) == ["0", "true", "01"]
    with pytest.raises(InputError, match='"status" is "in": "Query"'):
        read(**{"in": "Query"})


@needs_shared_data
def test_the_chinese_admin_schema_on_mariadb(shop, mariadb, terminal_cli, tmp_path, monkeypatch):
    name, password = mariadb.new_database().rpartition("/")[2], "pw-0123456789"
    flag = pymysql.constants.CLIENT.MULTI_STATEMENTS
    with pymysql.connect(host="127.0.0.1", port=mariadb.port, user="root", database=name, client_flag=flag) as admin:
        cursor, login = admin.cursor(), "reader@'127.0.0.1'"
        cursor.execute((DATA / "sql/ruoyi/ry_20260417.sql").read_text())
        while cursor.nextset():
            pass
        cursor.execute(f"GRANT SELECT ON {name}.* TO {login} IDENTIFIED BY '{password}'")
    added = terminal_cli("data", "add", "ry", f"mysql://reader:{password}@127.0.0.1:{mariadb.port}/{name}", "--json")
    assert added.returncode == 0, added.stderr

    known = sources.catalogue(shop.store, "ry")
    assert len(known.tables) == 20 and known.tables["sys_user"].hidden == ["password"]
    assert {"sys_user.dept_id = sys_dept.dept_id", "sys_role_menu.menu_id = sys_menu.menu_id"} <= set(
        map(str, known.relations)
    )
    assert known.labels[Field("sys_oper_log", "business_type")]["9"] == "清空数据"
    assert known.labels[Field("sys_job", "job_group")] == {"DEFAULT": "默认", "SYSTEM": "系统"}
    # A dictionary has this column's title, and is about another.
    assert known.labels[Field("sys_menu", "status")] == {"0": "正常", "1": "停用"}
    for question in ("上个月各部门新增了多少用户？", "How many users joined each department last month?"):
        assert {each["table"] for each in questions.choose_tables(shop.store, "ry", question, 2)} == {
            "sys_user",
            "sys_dept",
        }

    sql = "SELECT dept_name, sex, count(*) FROM sys_user JOIN sys_dept USING (dept_id) WHERE sex = '女' GROUP BY 1, 2"
    asked = shop.ask("各部门有多少女性用户？", understood("statistics"), sql, presented(), source="ry")
    assert sorted(asked["rows"]) == [["测试部门", "女", 1], ["研发部门", "女", 1]]
    assert "用户性别" in shop.prompt(1) and "'1'=女" in shop.prompt(1) and "$2a$" not in shop.prompt(1)

    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if password.encode() in path.read_bytes() or b"$2a$" in path.read_bytes()]
    key = tmp_path / "config/surefoot/data.key"
    assert key.stat().st_mode & 0o077 == 0
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another machine"))
    with pytest.raises(PermanentError, match="SUREFOOT_SECRET_DATA_KEY"):
        questions.run_sql(shop.store, "ry", "SELECT 1")
    monkeypatch.setenv("SUREFOOT_SECRET_DATA_KEY", key.read_text())
    assert questions.run_sql(shop.store, "ry", "SELECT 1")["rows"] == [[1]]
