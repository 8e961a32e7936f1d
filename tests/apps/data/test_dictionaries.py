import pytest

from surefoot.apps.data import questions, sources
from surefoot.apps.data.catalogue.dictionaries import labels_in_comment
from surefoot.apps.data.guard.checking import guard
from surefoot.apps.data.guard.refusal import Refused
from surefoot.apps.data.shape import Field
from tests.apps.data.shop import add
from tests.apps.data.writes import execute

STATES = {"1": "待付款", "2": "已付款", "3": "已发货"}
# The dictionary's id, key and title, and then an entry's id, code and label.
_ENTRIES = [
    *((7, "order_state", "订单状态", 10 + int(code), code, label) for code, label in STATES.items()),
    (8, "sex", "性别", 21, "1", "男"),
    (8, "sex", "性别", 22, "2", "女"),
]
_HEADINGS = "SELECT DISTINCT d, k, t FROM e"
LAYOUTS = {
    "by key": {"system_dict_data (id INT PRIMARY KEY, label, value, dict_type)": "SELECT i, l, c, k FROM e"},
    "by id": {
        "sys_dict (id INT PRIMARY KEY, dict_code, dict_name)": _HEADINGS,
        "sys_dict_item (id INT PRIMARY KEY, dict_id, item_text, item_value)": "SELECT i, d, l, c FROM e",
        "area_lookup (id INT PRIMARY KEY, code, name)": "VALUES (7, 'N', 'North'), (8, 'S', 'South')",
    },
    "name as key": {
        "dict (dict_id INT PRIMARY KEY, name, description)": _HEADINGS,
        "dict_detail (detail_id INT PRIMARY KEY, dict_id, label, value)": "SELECT i, d, l, c FROM e",
    },
    "value as label": {
        "app_dict (id INT PRIMARY KEY, parent_id, code, dict_key, dict_value)": "SELECT i, d, k, c, l FROM e"
        " UNION SELECT d, 0, k, -1, t FROM e"
    },
    "tree": {
        "DataDictionary (Id INT PRIMARY KEY, ParentId, Code, Name)": "SELECT i, d, c, l FROM e"
        " UNION SELECT d, 0, k, t FROM e"
    },
    "lookups": {"LOOKUP_VALUES (LOOKUP_TYPE, LOOKUP_CODE, MEANING)": "SELECT upper(k), c, l FROM e"},
    "Chinese": {"数据字典 (类型, 编码, 名称)": "SELECT t, c, l FROM e"},
    "deleted entry": {
        "dict (id INT PRIMARY KEY, type, type_name, code, name, del_flag)": "SELECT i, k, t, c, l, 0 FROM e"
        " UNION SELECT 1, 'order_state', '订单状态', '1', '旧', 1",
        "empty_dict (id INT PRIMARY KEY, type, code, name)": "SELECT i, k, c, l FROM e WHERE 0",
    },
}


@pytest.mark.parametrize(
    ("comment", "labels"),
    [
        ("状态（0正常 1停用）", {"0": "正常", "1": "停用"}),
        ("删除标志（0代表存在 2代表删除）", {"0": "存在", "2": "删除"}),
        ("菜单类型（M目录 C菜单）", {"M": "目录", "C": "菜单"}),
        ("范围(1：全部 2：本部门及以下)", {"1": "全部", "2": "本部门及以下"}),
        ("订单状态：0->待付款；1->待发货", {"0": "待付款", "1": "待发货"}),
        ("性别 1-男,2-女,-1-未知", {"1": "男", "2": "女", "-1": "未知"}),
        ("状态0:禁用1:启用", {"0": "禁用", "1": "启用"}),
        ("state: 1 = not paid, 2 = sent", {"1": "not paid", "2": "sent"}),
        ("Gender (M: male, F: female)", {"M": "male", "F": "female"}),
        ("性别1男2女", {"1": "男", "2": "女"}),
        ("待付款(0)、已付款(1)", {"0": "待付款", "1": "已付款"}),
        ("active=1, on hold=2", {"1": "active", "2": "on hold"}),
        ("0 means off, 1 means on", {"0": "off", "1": "on"}),
        ("来源: pc-电脑端, app-手机端", {"pc": "电脑端", "app": "手机端"}),
        ("From 1 to 5 stars", {}),
        ("保留2位小数，最多8位", {}),
        ("Price in USD, 2 decimals", {}),
        ("unit: kg", {}),
        ("2020-2024 totals, 1.5 times", {}),
    ],
)
def test_codes_are_read_from_a_comment(comment, labels):
    assert labels_in_comment(comment) == labels


def with_dictionary(store, folder, layout, *statements):
    rows = ", ".join(map(repr, _ENTRIES))
    for table, source in LAYOUTS[layout].items():
        filling = f"WITH e (d, k, t, i, c, l) AS (VALUES {rows}) INSERT INTO {table.split()[0]} {source}"
        statements += (f"CREATE TABLE {table}", filling)
    execute(url := f"sqlite:///{folder}/users.db", *statements)
    assert add(store, "db", url)["warnings"] == []
    return sources.catalogue(store, "db")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_dictionary_table_is_read_however_it_is_laid_out(store, tmp_path, layout):
    orders = "CREATE TABLE t_orders (state INT, -- 订单状态\n amount INT)", "INSERT INTO t_orders VALUES (1, 1), (3, 2)"
    labels = with_dictionary(store, tmp_path, layout, *orders).labels
    assert {field: each for field, each in labels.items() if field.table == "t_orders"} == {
        Field("t_orders", "state"): STATES
    }


def test_labels_go_only_with_columns_that_hold_their_codes(store, tmp_path):
    known = with_dictionary(
        store,
        tmp_path,
        "by key",
        "CREATE TABLE orders (state TEXT, sex TEXT, gender INT, -- 见字典 sex\n stars INT -- 1=worst, 5=best\n)",
        "INSERT INTO orders VALUES ('已付款', 'F', 1, 1), ('已发货', 'M', 2, 2), (NULL, 'F', 1, 3), (NULL, 'F', 1, 4)",
    )
    assert known.labels == {Field("orders", "gender"): {"1": "男", "2": "女"}}


def test_labels_fit_a_columns_type_and_follow_it_through_views_as_hiding_does(store, empty_url):
    flag = {"mysql": "BIT(1)", "postgresql": "BOOLEAN", "sqlite": ""}[empty_url.partition(":")[0]]
    execute(
        empty_url,
        f"CREATE TABLE deals (id INT, stage INT, gone {flag})",
        "INSERT INTO deals VALUES (1, 1, false), (2, 2, true)",
        "CREATE VIEW some_deals AS SELECT d.id, d.stage AS step, d.gone FROM deals d JOIN deals e ON e.id = d.id",
        "CREATE VIEW report AS SELECT step, gone, step + 0 AS stage FROM some_deals",
    )
    labels = {"deals.stage": {"01": "open", "02": "won"}, "deals.gone": {"0": "kept", "1": "deleted"}}
    add(store, "db", empty_url, notes={"labels": labels})
    query = guard("SELECT * FROM report WHERE gone = 'deleted'", sources.catalogue(store, "db"), labels_to_codes=True)
    assert questions.run_sql(store, "db", query.sql)["labels"] == [{"2": "won"}, {"1": "deleted"}, None]
    sources.set_hidden(store, "db", ["deals.gone"], hides=True)
    assert questions.run_sql(store, "db", "SELECT * FROM report")["columns"] == ["step", "stage"]


def test_a_word_that_is_no_label_goes_back_with_the_codes(shop):
    known = sources.catalogue(shop.store, "sample")
    for test in (
        "orders WHERE status = '已完成'",
        "orders WHERE status IN (1, 'paid')",
        "customers WHERE level = '重要'",
    ):
        with pytest.raises(Refused, match=r"is not a code of .* It has: (1=待付款|A=重点)"):
            guard(f"SELECT id FROM {test}", known, labels_to_codes=True)
        assert guard(f"SELECT id FROM {test}", known).sql.endswith(test)
    for test in ("orders WHERE status = '9'", "customers WHERE level <> 'D'", "customers WHERE level <> ''"):
        assert guard(f"SELECT id FROM {test}", known, labels_to_codes=True).sql.endswith(test)
