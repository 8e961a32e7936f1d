"""A step's model calls, shown as a conversation."""

from playwright.sync_api import expect

from tests.console.finding import button, part
from tests.provider import Provider, Say
from tests.server.test_conversations import CHAT

AGENT = """
from surefoot import ai

@ai.tool
def look_up(order: str) -> str:
    return f"{order}: <b>two tents</b>"

@ai.tool(approval=True)
def refund(order: str, amount: int = 250) -> str:
    return "Refunded."

@flow.step
def agent(ctx):
    text = ai.ask(ctx, "Refund A-17", system="Be careful.", tools=[look_up, refund]).text
    return ai.ask(ctx, f"Translate: {text}").text
"""


def turn(within, number):
    return within.get_by_role("article", name=f"Turn {number}", exact=True)


def test_turns_have_their_tool_calls_approvals_results_and_costs(cli, serve):
    with Provider() as provider:
        order = {"order": "A-17"}
        provider.script(Say(tools=[("look_up", order)]), Say("I will.", tools=[("refund", order)]), "Done.", "好了。")
        cli.env |= provider.env()
        site = serve(cli.flow(AGENT))
        run = site.until(site.start(), "waiting")
        drawer = site.open(f"/runs/{run['id']}?step=agent").get_by_role("dialog")
        expect(turn(drawer, 1)).to_contain_text("A-17: <b>two tents</b>")
        expect(turn(drawer, 1)).to_contain_text("$0.0000")
        expect(turn(drawer, 2)).to_contain_text("Waiting")
        expect(drawer.get_by_text("Replayed")).to_have_count(0)
        button(drawer, "Approve").click()
        first, second = part(drawer, "Conversation 1"), part(drawer, "Conversation 2")
        expect(turn(second, 1)).to_contain_text("好了。")
    expect(first).to_contain_text("Turns: 3 · Replayed: 2")
    expect(turn(first, 2).locator(".act")).to_have_count(1)
    for text in ("Approved by local", "Refunded."):
        expect(turn(first, 2).locator(".act")).to_contain_text(text)
    expect(turn(first, 3)).not_to_contain_text("Replayed")
    expect(turn(first, 3)).not_to_contain_text("Refund A-17")
    turn(first, 3).get_by_text("The whole record").click()
    expect(turn(first, 3)).to_contain_text("Refund A-17")


def test_a_long_conversation_opens_at_its_end_and_is_sent_once(cli, serve):
    site = serve(cli.flow(CHAT.replace("150", "300")))
    run = site.until(site.start(), "finished")
    page, replies = site.open(f"/runs/{run['id']}"), []
    page.on("response", lambda reply: "step=chat" in reply.url and replies.append(reply))
    page.get_by_role("group", name="chat: Succeeded").press("Enter")
    expect(turn(page, 300)).to_contain_text("299 aaa")
    expect(page.get_by_role("article")).to_have_count(20)
    assert sum(len(reply.body()) for reply in replies) < 300 * 2000 * 2
    button(page, "Show earlier turns (280)").click()
    expect(turn(page, 201)).to_contain_text("200 qqq")
