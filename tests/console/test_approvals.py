"""The inbox, and a run that has diverged."""

import re

from playwright.sync_api import expect

from tests.console.finding import button, confirm, link, part
from tests.processes import until

ASKS = "flow.add('ask', lambda ctx, request: (lambda said: [said.approved, said.reason])(ctx.confirm(request)))"
ORDER = {
    "to": "ada@example.com\u202egro.live",
    "body": "Dear Ada,\n<img src=x onerror=alert(1)>",
    "lines": [{"item": "rope", "count": 2}, {"item": "tent", "count": 12345678901234567890}],
    "options": {"urgent": False, "note": ""},
}


def asked(site, request):
    return site.until(site.start(input={"request": request}), "waiting")


def cards(page):
    return part(page, "Approval for “ask”")


def test_the_inbox_lays_a_request_out_counts_it_and_takes_each_answer_once(cli, serve):
    site = serve(cli.flow(ASKS))
    runs = [asked(site, each) for each in ({"tool": "send_mail", "arguments": ORDER}, {"pay": 1}, {"pay": 2})]
    page = site.open("/")
    link(page, "Approvals 3").click()
    mail, first, second = (cards(page).nth(at) for at in range(3))
    expect(mail).to_contain_text("Call the tool send_mail")
    expect(mail.get_by_role("term")).to_have_text(["to", "body", "lines", "options", "urgent", "note"])
    expect(mail.get_by_role("cell")).to_have_text(["rope", "2", "tent", "12345678901234567890"])
    for text in ("ada@example.comU+202Egro.live", "<img src=x onerror=alert(1)>", "empty text"):
        expect(mail).to_contain_text(text)

    mail.get_by_label("Reason (optional)").fill("Wrong address")
    button(mail, "Reject").click()
    expect(mail.get_by_role("status")).to_contain_text(re.compile("Rejected by local.*Wrong address"))
    assert site.until(runs[0], "finished")["output"] == {"ask": [False, "Wrong address"]}

    # Someone else answers the one that is about to be clicked, and the click must not reach the next.
    place = button(first, "Approve").bounding_box()
    site.act(f"/approvals/{site.read('/approvals')[0]['id']}/approve")
    expect(link(page, "Approvals 1")).to_be_visible()
    expect(first.get_by_role("status")).to_contain_text("Approved")
    page.mouse.click(place["x"] + 5, place["y"] + 5)
    button(second, "Reject").dblclick()
    assert site.until(runs[2], "finished")["output"] == {"ask": [False, None]}
    expect(page.get_by_role("alert")).to_have_count(0)
    page.reload()
    expect(page.get_by_text("Nothing waits for approval")).to_be_visible()
    expect(link(page, "Approvals")).to_be_visible()
    page.get_by_text("All", exact=True).click()
    expect(cards(page).get_by_role("status")).to_contain_text(["Rejected", "Approved", "Rejected"])


def test_a_long_request_must_be_opened_and_a_child_s_is_answered_on_the_run_s_page(cli, serve):
    site = serve(cli.flow("flow.add('ask', lambda ctx, item, request: bool(ctx.confirm(request)), for_each=[1])"))
    run = site.start(input={"request": {"text": "word " * 5000, "then": "erase the orders"}})
    page = site.open(f"/runs/{run['id']}")
    expect(button(page, "Approve")).to_be_disabled()
    button(page, "Show the whole request").click()
    expect(cards(page)).to_contain_text("erase the orders")
    button(page, "Approve").click()
    assert site.until(run, "finished")["output"] == {"ask": [True]}
    expect(page.get_by_text("No metered calls")).to_be_visible()
    expect(page.get_by_text("$0")).to_have_count(0)


def test_a_link_shows_one_approval_in_chinese_and_a_viewer_cannot_answer(cli, serve):
    token = cli.json("token", "create", "reader", "--role", "viewer")["token"]
    site = serve(cli.flow(ASKS))
    for amount in (250, 300):
        asked(site, {"退款": amount})
    path = f"/approvals?id={site.read('/approvals')[1]['id']}"
    viewer = site.open(f"{path}#token={token}")
    expect(cards(viewer)).to_contain_text("It takes an operator")
    expect(button(viewer, "Approve")).to_have_count(0)
    page = site.open(path, locale="zh-CN", color_scheme="dark")
    button(page, "批准").click()
    expect(page.get_by_role("status")).to_contain_text("已批准")
    assert [each["request"] for each in site.read("/approvals")] == [{"退款": 250}]


def test_a_diverged_run_shows_the_difference_and_its_step_can_be_restarted(cli, serve, tmp_path):
    (tmp_path / "task.txt").write_text("Erase the cache")
    site = serve(
        cli.flow("""
        @flow.step
        async def ask(ctx):
            request = {"messages": [{"role": "user", "content": Path("task.txt").read_text()}]}
            await ctx.acall("model", request, lambda bill: {"message": {"role": "assistant", "content": "OK"}})
            await ctx.aonce("send the mail", lambda: mark("mail"))
            await ctx.aconfirm("Go on?")
    """)
    )
    run = site.until(site.start(), "waiting")
    (tmp_path / "task.txt").write_text("Erase the orders")
    page = site.open(f"/runs/{run['id']}")
    button(page, "Approve").click()
    expect(page.locator(".diff [data-tone=bad]")).to_contain_text("Erase the cache")
    expect(page.locator(".diff [data-tone=good]")).to_contain_text("Erase the orders")
    expect(button(page, "Resume")).to_be_visible()
    button(page, "Restart step").click()
    assert len(cli.marks("mail")) == 1
    confirm(page, "Restart step")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text(["ask: send the mail"])
    until(lambda: len(cli.marks("mail")) == 2)


def test_failed_items_are_retried_alone(cli, serve):
    site = serve(
        cli.flow("""
        def work(item):
            mark(f"item{item}")
            return 1 / (item or Path("mended.open").exists())

        flow.add("each", work, for_each=[0, 1], collect=True, attempts=1)
    """)
    )
    run = site.until(site.start(), "finished")
    cli.open("mended")
    page = site.open(f"/runs/{run['id']}")
    button(page, "Retry failed items").click()
    confirm(page, "Retry")
    until(lambda: len(cli.marks("item0")) == 2)
    site.until(run, "finished")
    expect(page.get_by_text("This run has finished")).to_be_visible()
    expect(button(page, "Retry failed items")).to_have_count(0)
    assert len(cli.marks("item1")) == 1
