import signal

from playwright.sync_api import expect

from tests.console.finding import button, choose, confirm, link, part, rows
from tests.processes import step, until
from tests.provider import Provider

FINISHED = "This run has finished. Nothing is left to do."
MARKUP = "<img src=x onerror=alert(1)>"


def test_the_timeline_shows_branches_overlapping_with_a_retry_and_a_takeover(cli, serve):
    file = cli.flow("""
        @flow.step
        def left():
            mark("left"), gate("both")

        @flow.step(backoff=0.1)
        def right(ctx: Context):
            if ctx.attempt == 1:
                raise ConnectionError("not yet")
            mark("right"), gate("both")

        flow.add("join", lambda left, right: time.sleep(0.1))
    """)
    site, doomed = serve(file, "--no-worker"), cli.worker()
    run = site.start()
    page = site.open(f"/runs/{run['id']}?view=timeline")
    lanes = page.get_by_role("list", name="Timeline").get_by_role("listitem")
    until(lambda: cli.marks("left") and cli.marks("right"))
    expect(lanes.locator("[data-kind=running]")).to_have_count(2)
    doomed.send_signal(signal.SIGKILL)
    cli.open("both")
    cli.worker()
    expect(page.get_by_text(FINISHED)).to_be_visible()
    expect(lanes.locator("[data-kind=succeeded]")).to_have_count(3)

    def bar(name, told):
        box = lanes.filter(has_text=name).get_by_role("img", name=told).bounding_box()
        return box["x"], box["x"] + box["width"]

    left, right = bar("left", "taken over"), bar("right", "taken over")
    assert min(left[1], right[1]) - max(left[0], right[0]) > 10
    assert bar("right", "Failed · Attempt 1")[0] < right[0]
    assert bar("join", "Worked")[0] >= max(left[1], right[1]) - 1


def test_a_failure_is_found_from_the_overview_read_and_retried(cli, serve, tmp_path):
    file = cli.flow(f"""
        flow.add("fetch", lambda: mark("fetch") or 12345678901234567891)

        @flow.step(stage="PRICING", attempts=2, backoff=0)
        def price(ctx: Context, fetch):
            ctx.note("asking the feed")
            if not Path("mended.open").exists():
                raise ConnectionError("{MARKUP}")
            return "priced"
    """)
    site = serve(file)
    run = site.until(site.start(), "error")
    page = site.open("/")
    page.get_by_role("link", name="PRICING").click()
    expect(rows(page, "Tasks")).to_contain_text(["Dead letter"])
    link(page, "price").click()
    drawer = page.get_by_role("dialog")
    expect(drawer.get_by_role("tab")).to_have_text(["Attempt 1", "Attempt 2"])
    expect(drawer.get_by_text(MARKUP, exact=True)).to_be_visible()
    expect(part(drawer, "Input")).to_contain_text('"fetch": 12345678901234567891')
    expect(part(drawer, "Process data")).to_contain_text("asking the feed")
    page.keyboard.press("Escape")
    expect(page.get_by_text("Step “price” failed, which ended the run.")).to_be_visible()
    expect(button(page, "Pause")).to_have_count(0)

    cli.open("mended")
    button(page, "Retry").click()
    expect(page.get_by_text(FINISHED)).to_be_visible()
    expect(button(page, "Retry")).to_have_count(0)
    assert site.read(f"/runs/{run['id']}")["output"] == {"price": "priced"} and len(cli.marks("fetch")) == 1

    (tmp_path / "mended.open").unlink()
    second = site.until(site.start(), "error")
    cli.open("mended")
    link(page, "Overview").click()
    button(part(page, "Dead letters"), "Retry").click()
    expect(page.get_by_text("No dead letters")).to_be_visible()
    site.until(second, "finished")


def test_a_run_is_stepped_approved_forked_paused_terminated_and_deleted(cli, serve, tmp_path):
    (tmp_path / "refund.yaml").write_text("""
        input: {amount: {type: integer}}
        steps:
          draft: {use: llm, with: {prompt: "Refund {{ input.amount }}?"}}
          approval: {use: wait, after: draft, with: {signal: go}}
    """)
    with Provider() as provider:
        cli.env |= provider.env()
        site = serve("refund.yaml")
        run = site.start("refund", input={"amount": 250}, breakpoints=["draft"])
        page = site.open(f"/runs/{run['id']}")
        button(page, "Step").click()
        expect(page.get_by_text("Step “approval” is at a breakpoint.")).to_be_visible()
    button(page, "Continue").click()
    button(page, "Answer").click()
    expect(part(page, "What the step was given")).to_contain_text('"amount": 250')
    data = page.get_by_label("Data for the signal “go”")
    data.fill("{approved")
    confirm(page, "Send")
    expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    data.fill('{"approved": true, "note": "同意"}')
    confirm(page, "Send")
    expect(page.get_by_text(FINISHED)).to_be_visible()
    assert step(site.read(f"/runs/{run['id']}"), "approval")["output"] == {"approved": True, "note": "同意"}

    page.get_by_role("group", name="draft: Succeeded").press("Enter")
    expect(part(page, "Conversation")).to_contain_text("echo: Refund 250?")
    page.keyboard.press("Escape")
    button(page, "Fork").click()
    page.get_by_label("Run these steps again").first.fill("appr")
    page.get_by_role("option", name="approval").click()
    page.get_by_role("heading", name="Fork this run").click()
    confirm(page, "Fork")
    button(page, "Pause").click()
    expect(button(page, "Resume")).to_be_visible()
    button(page, "Terminate").click()
    confirm(page, "Terminate")
    button(page, "Delete").click()
    confirm(page, "Delete")
    expect(rows(page, "Runs")).to_contain_text([run["id"]])
    assert [each["id"] for each in site.read("/runs")] == [run["id"]]


def test_typing_is_debounced_and_a_slow_earlier_reply_never_replaces_a_later_one(cli, serve):
    site = serve(cli.flow('flow.add("one", lambda: 1)'))
    for key in ("apple", "banana"):
        site.start(key=key)
    page = site.open("/runs")
    expect(rows(page, "Runs")).to_have_count(2)
    # The page's own abort would make the race impossible to lose, so the first reply is held past it.
    page.evaluate("""() => {
        const real = window.fetch, held = new Promise((resolve) => (window.release = resolve));
        window.asked = new Set();
        window.fetch = async (request) => {
            const q = new URL(request.url).searchParams.get("q");
            if (q) window.asked.add(q);
            const reply = await real(request.url);
            if (q === "apple") await held;
            return reply;
        };
    }""")
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    box = page.get_by_role("searchbox")
    with page.expect_response("**/api/runs?q=apple"):
        box.press_sequentially("apple")
        page.clock.resume()
    box.fill("banana")
    expect(rows(page, "Runs")).to_have_count(1)
    page.evaluate("async () => { window.release(); await new Promise((done) => setTimeout(done, 300)); }")
    assert ["banana" in text for text in rows(page, "Runs").all_inner_texts()] == [True]
    assert page.evaluate("[...window.asked]") == ["apple", "banana"] and page.url.endswith("/runs?q=banana")


def test_the_record_pages_steps_and_finds_a_nested_child_without_drawing_them_all(cli, serve):
    file = cli.flow("""
        def check(item):
            if item == 217:
                raise PermanentError("bad item")

        inner = Flow("inner")
        inner.add("check", check, for_each=lambda: list(range(230)), collect=True)
        flow.add("audit", inner)
        for number in range(24):
            flow.add(f"plain_{number}", lambda: 1)
    """)
    site = serve(file)
    run = site.until(site.start(), "finished")
    page = site.open(f"/runs/{run['id']}")
    expect(rows(page, "Steps")).to_have_count(10)
    button(page, "3").click()
    expect(rows(page, "Steps")).to_have_count(5)

    tree, items = page.get_by_role("tree"), page.get_by_role("treeitem")
    tree.press("ArrowDown")
    expect(items.nth(1)).to_have_attribute("aria-selected", "true")
    tree.press("ArrowRight")
    expect(items.nth(2)).to_contain_text("check #0")
    assert items.count() < 50
    tree.press("End")
    expect(items.filter(has_text="check #200")).to_have_count(1)

    page.get_by_label("Search child runs").fill("check error")
    expect(items).to_have_count(2)
    items.filter(has_text="check #217").click()
    expect(rows(page, "Steps")).to_contain_text(["bad item"])
    page.reload()
    expect(rows(page, "Steps")).to_contain_text(["bad item"])
    for item in ("#5", "#229", "#100"):  # on a page at rest, where nothing else would redraw the tree
        page.get_by_label("Search child runs").fill(item)
        expect(items.last).to_contain_text(f"check {item}")

    link(page, "Open the child run inner #217").click()
    link(page, "Parent run").click()
    page.get_by_role("tab", name="Timeline").click()
    lanes = page.get_by_role("list", name="Timeline").get_by_role("listitem")
    expect(lanes).to_have_count(1)
    page.get_by_text("Steps and child runs").click()
    page.get_by_label("Filter the timeline").fill("#199")
    expect(lanes).to_contain_text(["check #199"])
    page.get_by_label("Filter the timeline").clear()
    page.get_by_text("Failures and takeovers").click()
    expect(lanes).to_contain_text(["check #217"])  # which is past the first 200

    link(page, "Tasks").click()
    expect(page.get_by_role("heading", name="Tasks")).to_be_visible()
    choose(page, "Any state", "Failed")
    expect(rows(page, "Tasks")).to_contain_text(["bad item"])
    expect(button(page, "Retry")).to_have_count(0)  # its loop absorbed it


def test_a_failure_deep_in_child_runs_is_named_opened_and_retried_from_the_top(cli, serve):
    file = cli.flow("""
        def parse():
            if not Path("mended.open").exists():
                raise PermanentError("no such sheet")

        inner, middle = Flow("inner"), Flow("middle")
        inner.add("parse", parse)
        middle.add("read", inner)
        for number in range(12):
            flow.add(f"plain_{number}", lambda: 1)
        flow.add("load", middle)
    """)
    site = serve(file)
    page = site.open(f"/runs/{site.until(site.start(), 'error')['id']}")
    expect(page.get_by_text("Step “parse” of a child run failed")).to_be_visible()
    expect(rows(page, "Steps")).to_contain_text(["plain_10", "plain_11", "load"])
    link(page, "Open the step").click()
    expect(page.get_by_role("dialog").get_by_text("no such sheet", exact=True)).to_be_visible()
    expect(page.get_by_role("dialog")).to_contain_text("in the child run inner")
    cli.open("mended")
    button(page, "Retry the run").click()
    expect(page.get_by_text(FINISHED)).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("treeitem").last.get_by_role("img", name="Errors")).to_be_visible()


def test_a_deadlocks_snapshot_is_drawn_on_the_graph(cli, serve):
    cli.env["SUREFOOT_SWEEP_SECONDS"] = "0.05"
    file = cli.flow("""
        inner = Flow("inner")
        inner.add("work", lambda: 1, single_flight="seat")
        flow.add("hold", inner, single_flight="seat")
        flow.add("publish", lambda hold: 1)
    """)
    site = serve(file)
    run = site.until(site.start(), "error")
    page = site.open(f"/runs/{run['id']}")
    link(page, "See what was stuck").click()
    expect(page.get_by_role("group", name="hold: Waiting")).to_be_visible()
    expect(page.get_by_role("group", name="publish: Pending")).to_be_visible()
    expect(part(page, "Blocked in other runs")).to_contain_text("work")
