import re
import threading

import uvicorn
from fastapi import FastAPI
from playwright.sync_api import expect

from surefoot import Engine, Flow
from surefoot.server import create_app
from tests import servers
from tests.console.finding import button, link, rows
from tests.processes import until


def test_a_token_is_asked_for_and_its_role_decides_what_is_offered(cli, serve):
    site = serve(cli.flow('flow.add("approval", "wait")'), "--require-tokens")
    tokens = {role: cli.json("token", "create", role, "--role", role)["token"] for role in ("viewer", "operator")}
    site.headers["Authorization"] = f"Bearer {tokens['operator']}"
    run = site.until(site.start(), "waiting")
    page = site.open(f"/runs/{run['id']}?view=audit")

    def sign_in(token):
        page.get_by_role("textbox", name="Token").fill(token)
        page.keyboard.press("Enter")

    sign_in("错误")
    expect(page.get_by_text("The token is unknown")).to_be_visible()
    sign_in(tokens["viewer"])
    expect(page.get_by_text("step.waiting")).to_be_visible()
    expect(page.get_by_text("is waiting for an answer")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_role("main")).to_contain_text(re.compile("cannot be reached.*Version"))  # above the heading
    expect(page.get_by_role("alert")).to_have_count(1)
    page.context.set_offline(False)
    assert [name for name in ("Answer", "Pause", "Terminate", "Fork") if button(page, name).count()] == []
    button(page, "Sign out").click()
    sign_in(tokens["operator"])
    expect(button(page, "Answer")).to_be_visible()
    cli.json("token", "revoke", "operator")
    expect(page.get_by_role("textbox", name="Token")).to_be_visible()
    expect(page.get_by_text("The token is unknown")).to_be_visible()


def test_it_works_under_a_prefix_in_chinese_and_dark_and_says_when_the_server_is_gone(visit, sqlite_url):
    flow = Flow("digest")
    flow.add("fetch", lambda: 1)
    engine = Engine(sqlite_url, flows=[flow])

    async def lifespan(app):
        async with engine:
            await engine.run(flow)
            yield

    app = FastAPI(lifespan=lifespan)
    app.mount("/jobs", create_app(engine))
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_level="error", timeout_graceful_shutdown=1))
    (thread := threading.Thread(target=server.run)).start()
    try:
        until(lambda: server.started)
        root = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/jobs"
        page = visit(f"{root}/runs/NOSUCHRUN", locale="zh-CN", color_scheme="dark")
        expect(page.get_by_role("alert")).to_contain_text("未找到")
        expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", "dark")
        link(page, "运行").click()
        link(page, "digest").click()
        expect(rows(page, "步骤")).to_contain_text(["fetch成功"])
        page.get_by_text("English").click()
        page.reload()
        expect(rows(page, "Steps")).to_contain_text(["fetchSucceeded"])
        page.goto(f"{root}/runs")
        expect(rows(page, "Runs")).to_have_count(1)
    finally:
        server.should_exit = True
        thread.join()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached. What is shown may be out of date.")
    expect(rows(page, "Runs")).to_have_count(1)


def test_the_sign_in_link_admits_behind_a_proxy_and_every_tab_follows_who_is_signed_in(cli, serve, visit):
    site = serve(cli.flow('flow.add("one", lambda: 1)'))
    with servers.Nginx(str(site.base_url)) as proxy:
        page = visit(proxy.url)
        expect(page.get_by_role("textbox", name="Token")).to_be_visible()
        other = page.context.new_page()
        other.goto(f"{proxy.url}/#{site.sign_in_link.partition('#')[2]}")
        for tab in (other, page):
            expect(tab.get_by_text("sign-in link", exact=True)).to_be_visible()
        assert "token" not in other.url
        button(other, "Sign out").click()
        other.get_by_role("textbox", name="Token").fill(cli.json("token", "create", "grace")["token"])
        other.keyboard.press("Enter")
        expect(page.get_by_text("grace", exact=True)).to_be_visible()
