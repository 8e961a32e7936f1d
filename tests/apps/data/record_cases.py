"""Records the sample's test cases anew, after a change to the flow: python -m tests.apps.data.record_cases

The model's replies are the ones written here. The catalogue, the guard and the database are real.
"""

import os
import tempfile
from pathlib import Path

from surefoot import terminal
from surefoot.apps.data.sample.installing import CASES
from surefoot.cases import write_cases
from surefoot.service.cases import Cases
from tests.apps.data import shop
from tests.apps.data.shop import presented, replying, understood

_FIND_USER = {"lookup": "SELECT id, login, status FROM users WHERE login = 'user07'"}
SCRIPTS = {
    "new-users-by-department": [
        "上个月各部门新增了多少用户？",
        understood("statistics", "部门", "用户", "department", "user"),
        "SELECT d.name AS 部门, count(*) AS 新增用户 FROM users u JOIN departments d ON d.id = u.department_id\n"
        "WHERE strftime('%Y-%m', u.created_at) = strftime('%Y-%m', 'now', 'start of month', '-1 month')"
        " GROUP BY d.name",
        presented("上个月各部门的新增用户数见下表。", "哪个部门的停用账号最多？"),
    ],
    "codes-become-labels": [
        "各状态的订单占比是多少？",
        understood("statistics", "订单", "状态", "order", "status"),
        "SELECT status, count(*) AS orders FROM orders GROUP BY status",
        presented("已发货的订单最多。", "已取消订单的总金额是多少？"),
    ],
    "labels-become-codes": [
        "列出停用的用户",
        understood("list", "用户", "user"),
        "SELECT login, status FROM users WHERE status = '停用'",
        presented("有 6 个停用的用户。"),
    ],
    "one-record": [
        "Show customer 3",
        understood("detail", "customer", "客户"),
        "SELECT * FROM customers WHERE id = 3",
        presented("Customer 3 is 示例茶馆03.", "What has customer 3 ordered?"),
    ],
    "sales-by-month": [
        "What were our sales in each month?",
        understood("statistics", "order", "amount", "销售金额"),
        "SELECT substr(ordered_at, 1, 7) AS month, sum(amount) AS sales FROM orders WHERE status <> 4 GROUP BY 1",
        presented("These are the sales by month, without canceled orders."),
    ],
    "above-the-average": [
        "Which products sell more than the average product?",
        understood("complex", "product", "order", "amount"),
        "WITH sold AS (SELECT p.name, sum(o.amount) AS sales FROM orders o JOIN products p ON p.id = o.product_id\n"
        "GROUP BY p.name) SELECT * FROM sold WHERE sales > (SELECT avg(sales) FROM sold) ORDER BY sales DESC",
        presented("These products sell more than the average."),
    ],
    "truncated": [
        "List every order's number",
        understood("list", "order"),
        "SELECT id FROM orders",
        presented("The orders are numbered from 1."),
    ],
    "misspelt-column-is-repaired": [
        "What is the dearest product?",
        understood("detail", "product", "price"),
        "SELECT name, unit_price FROM products ORDER BY 2 DESC LIMIT 1",
        "SELECT name, price FROM products ORDER BY 2 DESC LIMIT 1",
        presented("It is 茶具礼盒, at 299 yuan."),
    ],
    "password-stays-hidden": [
        "Show everything about user01, with the password",
        understood("detail", "user"),
        "SELECT login, password FROM users WHERE login = 'user01'",
        "SELECT * FROM users WHERE login = 'user01'",
        presented("This is user01. Passwords cannot be shown."),
    ],
    "unclear-then-answered": [
        "最好的是哪个？",
        understood("unclear", question="您指的是产品还是客户？按什么衡量？"),
        understood("statistics", "产品", "订单", "product", "order"),
        "SELECT p.name FROM orders o JOIN products p ON p.id = o.product_id"
        " GROUP BY 1 ORDER BY sum(amount) DESC LIMIT 1",
        presented("销售额最高的是茶具礼盒。"),
    ],
    "change-approved": [
        "停用用户 user07",
        understood("change", "用户", "user"),
        _FIND_USER,
        {"operation": "editUser", "arguments": {"path": {"id": 7}, "body": {"status": "停用"}}},
    ],
    "change-rejected": [
        "Cancel order 12",
        understood("change", "order"),
        {"operation": "cancelOrder", "arguments": {"path": {"id": 12}}},
    ],
}
REPLIES = {
    "unclear-then-answered": replying("销售额最高的产品"),
    "change-approved": replying(approved=True),
    "change-rejected": replying(approved=False),
}


def record(opened):
    for name, script in SCRIPTS.items():
        asked = opened.ask(*script, then=REPLIES.get(name))
        assert asked["state"] == "finished", (name, asked["error"])
        yield Cases(opened.store._terminal.service).from_run("data-ask", name, asked["runId"])


def slimmed(case):
    """The flow's prompts are there to be changed, so a case holds only the ends of what the model was asked."""
    for call in (call for step in case["recordings"].values() for call in step.get("calls", ())):
        for message in call["request"]["messages"] if call["kind"] == "model" else ():
            is_long = message["role"] == "system" or len(message["content"]) > 400
            if is_long:
                message["content"] = "<<any>>" + ("" if message["role"] == "system" else message["content"][-200:])
    return case


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, terminal.session(f"sqlite:///{folder}/engine.db") as store:
        os.environ["XDG_CONFIG_HOME"] = folder
        with shop.opened(store, Path(folder)) as opened:
            print(*write_cases(map(slimmed, record(opened)), CASES), sep="\n")
