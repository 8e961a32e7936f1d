"""Answers, double clicks, and what the overview claims."""

from playwright.sync_api import expect

from tests.console.finding import button, confirm, link, part, rows
from tests.processes import step, until

# Both clicks come before the page can disable the button.
TWICE = "button => { button.click(); button.click(); }"


def states(site, run):
    return {each["name"]: each["state"] for each in site.read(f"/runs/{run['id']}")["steps"]}


def lose_the_first_reply(page, path):
    def lose(route):
        route.fetch()
        route.abort()

    page.route(f"**{path}", lambda route: lose(route) if route.request.method == "POST" else route.fallback(), times=1)


def test_an_answer_reaches_the_step_and_the_question_that_were_shown(cli, serve):
    site = serve(
        cli.flow("""
        flow.add("legal", "wait", args={"signal": "approved"})
        flow.add("finance", lambda ctx: [ctx.wait_for("approved"), ctx.wait_for("approved")])
    """)
    )
    run = site.until(site.start(), "waiting")
    first, second = (site.open(f"/runs/{run['id']}?step=finance") for _ in range(2))
    for page in (first, second):
        confirm(page, "Answer")
        expect(button(page, "Send")).to_be_enabled()
    asked = step(site.read(f"/runs/{run['id']}"), "finance")["waitId"]
    button(first, "Send").evaluate(TWICE)
    until(lambda: step(site.read(f"/runs/{run['id']}"), "finance")["waitId"] not in (None, asked))
    expect(second.get_by_text("This question is no longer open")).to_be_visible()
    confirm(second, "Send")
    expect(second.get_by_role("alert")).to_contain_text("has been answered already")
    assert states(site, run) == {"legal": "waiting", "finance": "waiting"}
    first.goto(f"{site.base_url}/runs/{run['id']}?view=audit&events=signaled")
    expect(first.get_by_role("button", name="by: local · name: approved · data").first).to_contain_text(
        '"approved":true'
    )


def test_a_double_click_or_a_lost_reply_starts_and_forks_one_run(cli, serve):
    site = serve(cli.flow('flow.add("one", lambda: 1)'))
    page = site.open("/flows/test")
    button(page, "Start").click()
    start = button(page.get_by_role("dialog"), "Start")
    expect(start).to_be_enabled()
    start.evaluate(TWICE)
    button(page, "Fork").click()
    expect(page.get_by_text("console:")).to_have_count(0)
    assert len(site.read("/runs")) == 1

    lose_the_first_reply(page, "/fork")
    confirm(page, "Fork")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    button(page.get_by_role("dialog"), "Fork").dblclick()
    expect(page.get_by_text("Forked from")).to_be_visible()
    assert len(site.read("/runs")) == 2


def test_an_edit_after_a_lost_reply_is_told_of_the_run_that_was_started(cli, serve):
    site = serve(cli.flow('flow.add("one", lambda word: word)'))
    page = site.open("/flows/test")
    button(page, "Start").click()
    lose_the_first_reply(page, "/api/runs")
    for word, said in (("a", "cannot be reached"), ("b", "Your earlier try did arrive")):
        page.get_by_role("dialog").get_by_label("word").fill(word)
        confirm(page, "Start")
        expect(page.get_by_role("alert")).to_contain_text(said)
    (run,) = site.read("/runs")
    expect(page.get_by_role("alert")).to_contain_text(run["id"])


def test_the_overview_tells_waits_from_work_and_a_child_warns_before_it_ends_its_parent(cli, serve):
    site = serve(
        cli.flow("""
        flow.add("tried", lambda item: 1 / item, for_each=[0, 1], collect=True, attempts=1)
        flow.add("review", lambda ctx, item: ctx.wait_for("approved"), for_each=["a"], after="tried")
    """)
    )
    finished, waiting = (site.until(site.start(), "waiting") for _ in range(2))
    site.act(f"/runs/{finished['id']}/signal", name="approved")
    site.until(finished, "finished")
    until(lambda: site.read("/workflows", waitsFor="signal"))
    page = site.open("/")
    for figure in ("Tasks in progress: 0", "Waiting for an answer: 1", "Dead letters: 0"):
        expect(link(page, figure)).to_be_visible()
    expect(page.get_by_text("LEASE_ACQUIRED")).to_have_count(0)
    expect(part(page, "Dead letters")).to_contain_text("No dead letters")
    expect(page.locator("[data-tone=bad]")).to_have_count(0)
    link(page, "Waiting for an answer: 1").click()
    expect(rows(page, "Tasks")).to_contain_text(["Waiting for an answer"])

    child = site.read(f"/runs/{waiting['id']}/children")[-1]
    page.goto(f"{site.base_url}/runs/{child['id']}")
    button(page, "Terminate").click()
    expect(page.get_by_role("dialog")).to_contain_text("ends the parent run")
    confirm(page, "Terminate")
    site.until(waiting, "error")
