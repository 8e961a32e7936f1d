import asyncio
import copy
import json
import threading

import pytest

from surefoot import InputError, PermanentError
from surefoot.apps.data import sources
from surefoot.apps.data.asking import changes, sending
from surefoot.apps.data.asking.masking import LEFT_OUT
from tests.apps.data.shop import API, add, replying, understood
from tests.apps.data.test_asking import DISABLE
from tests.apps.data.writes import execute
from tests.processes import until
from tests.steps.site import Site, drip, reply

UNKNOWN = "unknown: check before you retry"


def approved(shop):
    return shop.ask("Disable user 7", understood("change"), DISABLE, then=replying(approved=True))


def approved_and_retried(shop, between=lambda: None):
    async def then(run, asked):
        await replying(approved=True)(run, asked)
        with pytest.raises(Exception, match="send"):
            await run.result()
        between()
        await run.retry()

    return shop.ask("Disable user 7", understood("change"), DISABLE, then=then)


@pytest.mark.parametrize(
    ("answer", "change"),
    [
        (reply(504), "unknown"),
        (reply(503, retry_after=1), "unknown"),
        (reply(302, location="/login"), "unknown"),
        (reply(body=drip()), "unknown"),
        (reply(body=b"{", content_length=99), "unknown"),
        (reply(body={"rtn": "E1"}), "unknown"),
        (reply(body={"code": 500, "msg": "不允许操作"}), "refused"),
        (reply(429), "refused"),
    ],
)
def test_a_change_that_may_have_arrived_is_never_sent_again(shop, monkeypatch, answer, change):
    monkeypatch.setattr(sending, "SEND_SECONDS", 2)
    shop.site.replies = [answer, reply(body={"ok": True})]
    asked = approved_and_retried(shop)
    assert (asked["state"], asked["change"], len(shop.site.requests)) == ("error", change, 1)
    assert (UNKNOWN in asked["error"]["message"]) == (change == "unknown")


def test_a_change_that_found_no_server_is_sent_when_there_is_one(shop, monkeypatch):
    with Site() as late:
        # Nobody else can take a port that is bound, and it refuses connections until it listens.
        late.shutdown()
        late.socket.close()
        late.socket, late.replies = type(late.socket)(), [reply(204)]
        late.server_bind()
        add(shop.store, "sample", shop.url, api_url=late.url)

        def listen():
            late.server_activate()
            threading.Thread(target=late.serve_forever, args=[0.01], daemon=True).start()

        assert approved_and_retried(shop, listen)["change"] == "done" and len(late.requests) == 1


def test_an_operation_that_declares_a_key_is_repeated_under_it(shop):
    api = copy.deepcopy(API)
    api["paths"]["/users/{id}"]["put"]["parameters"] = [{"name": "X-Idempotency-Key", "in": "header"}]
    add(shop.store, "sample", shop.url, openapi=api)
    shop.site.replies = [reply(504), reply(401)]
    asked = approved(shop)
    assert asked["change"] == "unknown" and len(shop.site.requests) == 2
    assert len({each.headers["X-Idempotency-Key"] for each in shop.site.requests} - {None}) == 1


def test_the_notes_declare_another_envelope(shop):
    for api in ({"success": "0"}, {"idempotency": "false"}, {"sucess": {}}):
        with pytest.raises(InputError, match="api"):
            sources.add(shop.store, "sample", shop.url, sources.Details(notes={"api": api}))
    add(shop.store, "sample", shop.url, notes={"api": {"success": {"head.rtn": ["S", "500"]}}})
    shop.site.replies = [reply(body=each) for each in ({"head": {"rtn": 500}}, {"head": {"rtn": "E"}}, {"ok": True})]
    assert [approved(shop)["change"] for _ in range(3)] == ["done", "refused", "unknown"]


def test_a_record_is_known_by_its_tables_columns(shop):
    shop.site.replies = [reply(body={"id": 7, "status": 1, "fault": "cracked screen"})] * 2
    assert approved(shop)["change"] == "unknown"
    execute(shop.url, "ALTER TABLE users ADD COLUMN fault TEXT")
    add(shop.store, "sample", shop.url)
    assert approved(shop)["change"] == "done"


RECORD = {"id": 7, "login": "hush-1", "password": "hush-2"}


def test_no_form_of_reply_shows_a_hidden_column_or_a_password(shop):
    def shown(text, content_type="text/plain"):
        shop.site.replies = [reply(body=text.encode(), content_type=content_type)]
        asked = approved(shop)
        assert "hush" not in str(asked)
        return asked["response"]["body"] if asked["change"] == "done" else asked["error"]["message"]

    sources.set_hidden(shop.store, "sample", ["users.login"], hides=True)
    masked = {"code": 200, "data": {"id": 7, "login": "***", "password": "***"}}
    assert shown(json.dumps({"code": 200, "data": RECORD}), "text/html") == masked
    assert shown("\ufeff" + json.dumps({"code": 200, "data": json.dumps(RECORD)})) == masked
    assert shown('{"code": 200, "data": "<u:login>hush</u:login>"}') == {"code": 200, "data": LEFT_OUT}
    assert LEFT_OUT in shown("<user><login>hush</login></user>", "application/xml")
    for text in (
        "ok=1&password=hush",
        f"done({json.dumps(RECORD)})",
        "7,hush",
        "<td>账号</td><td>hush</td>",
        "login: hush",
    ):
        assert LEFT_OUT in shown(text)
    assert "Invalid token" in shown("Invalid token")


def test_a_worker_that_is_killed_in_the_call_leaves_the_outcome_unknown(shop, terminal_cli):
    terminal_cli.env |= shop.provider.env() | {"SUREFOOT_LEASE_SECONDS": "2"}
    shop.site.replies = [reply(body=drip())]
    asked = shop.ask("Disable user 7", understood("change"), DISABLE)
    sender = terminal_cli.start("data", "reply", asked["runId"], "--approve", asked["request"]["digest"])
    until(lambda: shop.site.requests)
    sender.kill()
    sender.wait()
    done = terminal_cli("data", "reply", asked["runId"])
    assert done.returncode == 1 and UNKNOWN in done.stdout and len(shop.site.requests) == 1


@pytest.mark.parametrize(("is_earlier", "change", "sent"), [(True, "unknown", 0), (False, "done", 1)])
def test_a_try_with_no_record_may_have_arrived_only_from_an_earlier_release(
    shop, monkeypatch, is_earlier, change, sent
):
    async def stop(*_, **__):
        raise PermanentError("Stopped.")

    shop.site.replies = [reply(204)]
    with monkeypatch.context() as before:
        before.setattr(sending, "deliver", stop)
        if is_earlier:
            before.setattr(changes, "_RECORDS", "absent")
        asked = approved_and_retried(shop, before.undo)
    assert (asked["change"], len(shop.site.requests)) == (change, sent)


def test_a_run_that_is_terminated_in_the_call_leaves_the_outcome_unknown(shop):
    async def then(run, asked):
        await replying(approved=True)(run, asked)
        await asyncio.to_thread(until, lambda: shop.site.requests)
        await run.terminate()

    shop.site.replies = [reply(body=drip())]
    assert shop.ask("Disable user 7", understood("change"), DISABLE, then=then)["change"] == "unknown"


def test_a_reply_shows_nothing_hidden_of_another_table(shop):
    sources.set_hidden(shop.store, "sample", ["orders.amount", "customers"], hides=True)
    record = {"id": 7, "orders": [{"id": 1, "amount": 991}], "customers": [{"city": "hush"}]}
    shop.site.replies = [reply(body={"code": 200, "data": record})]
    shown = {"id": 7, "orders": [{"id": 1, "amount": "***"}], "customers": "***"}
    assert approved(shop)["response"]["body"]["data"] == shown
