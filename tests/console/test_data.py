import datetime
import json
import sqlite3
import threading

from playwright.sync_api import expect

from surefoot.apps.data.sample.company import write_database
from tests.apps.data.shop import API, presented, understood
from tests.console.finding import button, confirm, link, part, rows
from tests.provider import Provider, Say
from tests.steps.site import Site, reply


def downloaded(page):
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    return download.value.path().read_text("utf-8-sig").splitlines()


def test_the_sample_is_added_with_a_click_and_queried_with_no_model(cli, serve):
    page = serve("--no-worker").open("/data")
    button(page, "Add the sample").click()
    expect(page.get_by_text("This is held up.")).to_be_visible()
    cli.start("worker", "--for-server")
    expect(page.get_by_text("Asking needs a model")).to_be_visible()
    link(page, "Write SQL").click()
    button(page, "Run the query").click()
    expect(rows(page, "Result")).to_contain_text(["1 (待付款)", "2 (已付款)", "3 (已发货)", "4 (已取消)"])
    expect(part(page, "Chart").locator(".recharts-bar-rectangle")).to_have_count(4)

    sql = page.get_by_label("SQL", exact=True)
    ticks = part(page, "Chart").locator(".recharts-xAxis-tick-labels .recharts-cartesian-axis-tick-value")
    for months, last in [("11 12 1", "1"), ("12/2025 01/2026", "01/2026"), ("2026-1 2025-12", "2026-1")]:
        sql.fill(" UNION ALL ".join(f"SELECT '{each}' AS month, 5 AS total" for each in months.split()))
        sql.press("Control+Enter")
        expect(ticks.last).to_have_text(last)
    sql.fill("SELECT password FROM users")
    sql.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("password")
    sql.fill("SELECT '=1+1' AS formula, '<b>007</b>' AS markup FROM orders")
    sql.press("Control+Enter")
    expect(part(page, "Result")).to_contain_text("Truncated: the first 200 of 300 rows")
    expect(rows(page, "Result").first).to_have_text("=1+1<b>007</b>")
    expect(rows(page, "Result").first.locator("td").first).not_to_have_css("text-align", "right")
    with sqlite3.connect(cli.folder / "data-sample/sample.db") as db:
        db.execute("DELETE FROM orders")
    assert downloaded(page) == ['"formula","markup"', *['"\'=1+1","<b>007</b>"'] * 200]


def test_a_question_is_clarified_and_answered_and_a_change_is_sent_once_approved(cli, serve, tmp_path):
    write_database(tmp_path / "tea.db", datetime.date.today())
    with Provider() as provider, Site() as erp:
        erp.replies, writing = [reply(body={"ok": True}), reply(504)], threading.Event()
        provider.script(
            json.dumps(understood("unclear", question="Share of what?")),
            json.dumps(understood("statistics", "order", "status")),
            Say("SELECT status, count(*) AS orders FROM orders GROUP BY status", hold=writing),
            json.dumps(presented("Most have <i>shipped</i>.", "Disable user 7")),
            json.dumps(understood("change", "user")),
            json.dumps({"operation": "editUser", "arguments": {"path": {"id": 7}, "body": {"status": "停用"}}}),
            json.dumps(understood("change", "order")),
            json.dumps({"operation": "cancelOrder", "arguments": {"path": {"id": 12}}}),
        )
        cli.env |= provider.env() | {"XDG_CONFIG_HOME": str(tmp_path)}
        page = serve().open("/data")
        button(page, "Add a database").click()
        page.get_by_label("Name").fill("茶")
        page.get_by_label("URL").fill("sqlite:///tea.db")
        page.get_by_text("An API for changes").click()
        document = {"name": "api.json", "mimeType": "application/json", "buffer": json.dumps(API).encode("utf-16")}
        page.locator("input[type=file]").set_input_files(document)
        page.get_by_label("The API's address").fill(erp.url)
        confirm(page, "Add it")

        page.get_by_label("Question", exact=True).fill("What is the share?")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Share of what?")).to_be_visible()
        page.get_by_label("Your answer").fill("Orders, by status")
        button(page, "Send").click()
        steps = page.get_by_role("list", name="Steps")
        # A list, so that it keeps waiting while two earlier steps are busy at once.
        expect(steps.locator("[data-tone=busy] > a")).to_have_text(["writeWRITING"])
        writing.set()
        expect(page.get_by_text("Most have <i>shipped</i>.")).to_be_visible()
        expect(rows(page, "Result")).to_contain_text(["待付款", "已付款", "已发货", "已取消"])
        expect(part(page, "Chart").locator(".recharts-pie-sector")).to_have_count(4)
        expect(part(page, "Chart")).to_contain_text("orders by status")
        expect(part(page, "Chart")).not_to_contain_text("%")
        expect(part(page, "The query")).to_contain_text("GROUP BY status")
        assert downloaded(page)[1].startswith('"待付款",')
        answered = page.url

        button(page, "Disable user 7").click()
        expect(part(page, "The request")).to_contain_text(f"PUT {erp.url}/users/7")
        link(page, "Its run").click()
        expect(part(page, "Approval for “approval”")).to_contain_text(f"{erp.url}/users/7")
        link(part(page, "Approval for “approval”"), "See the question").click()
        expect(part(page, "The request").get_by_role("term")).to_have_text(["status"])
        assert erp.requests == []
        button(page, "Approve and send").click()
        expect(part(page, "The API's response")).to_contain_text('"ok": true')
        assert [(sent.method, sent.path, json.loads(sent.body)) for sent in erp.requests] == [
            ("PUT", "/users/7", {"status": 1})
        ]

        page.get_by_label("Question", exact=True).fill("Cancel order 12")
        button(page, "Ask").dblclick()
        button(page, "Approve and send").dblclick()
        expect(page.get_by_role("alert")).to_contain_text("The outcome is unknown: check before you retry")
        expect(button(page, "Retry")).to_have_count(0)
        assert len(erp.requests) == 2 and len(cli.json("runs", "--flow", "data-ask")) == 3

        cli.json("data", "hide", "茶", "orders.status")
        page.goto(answered)
        expect(page.get_by_text("This is withheld")).to_be_visible()
        expect(page.get_by_text("待付款")).to_have_count(0)
