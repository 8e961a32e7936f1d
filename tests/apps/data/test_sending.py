import asyncio
import copy
import threading

import pytest

from surefoot import InputError
from surefoot.apps.data import sources
from surefoot.apps.data.asking import sending
from surefoot.apps.data.asking.envelopes import judge
from tests.apps.data.shop import API, add, replying, understood
from tests.apps.data.test_asking import DISABLE
from tests.processes import until
from tests.steps.site import Site, drip, reply

UNKNOWN = "unknown: check before you retry"
DONE = [
    *({"code": 200, "msg": "操作成功"}, {"code": 0, "data": None}, {"code": "00000", "msg": "", "data": {"status": 4}}),
    *({"code": 1, "msg": "保存成功"}, {"code": 20000, "message": "success"}, {"errcode": 0, "errmsg": "ok"}),
    *({"success": True, "code": 1}, {"status": "success"}, {"ok": True, "error": None}, {"message": "User updated"}),
    *({"id": 7, "code": "A1", "status": 1, "deleted": False}, {"status": 1, "name": "Ann"}, {"data": {"id": 7}}),
    *({"code": 200, "data": {"status": "pending", "desc": "Not allowed indoors", "error": None}}, {"deleted": True}),
    *({}, "", "OK", True, '{"code": 200}', [{"id": 7}], {"meta": {"code": 200}}),
]
REFUSED = [
    *(
        {"code": 500, "msg": "不允许操作"},
        {"code": "401", "message": "认证失败"},
        {"code": -1},
        {"code": 500, "msg": "成功"},
    ),
    *({"code": 0, "msg": "用户不存在"}, {"code": 1, "msg": "库存不足"}, {"code": "A0400", "msg": "参数错误"}),
    *({"errcode": 40001, "errmsg": "x"}, {"success": False}, {"Success": "false"}, {"ok": False, "id": 3}),
    *({"status": "error"}, {"error": {"code": 3}}, {"data": None, "errors": [{"message": "x"}]}, {"ret": -2}),
    *({"code": 500, "msg": "x", "status": 1}, {"resultCode": "FAIL"}, {"meta": {"code": 403}}, {"result": False}),
    *(False, "操作失败", '{"code": 500, "msg": "x"}', {"message": "Not found"}, {"status": 0, "info": "没有权限"}),
]
NOT_UNDERSTOOD = [
    *({"code": 1}, {"code": 0, "msg": "余额为零"}, {"code": 7001, "msg": "额度用尽"}, {"code": 200, "msg": "操作失败"}),
    *({"code": 200, "data": False}, {"code": 200, "success": False}, {"code": 200, "data": {"success": False}}),
    *(
        {"code": 504, "msg": "x"},
        {"code": 500, "msg": "Read timed out"},
        {"code": 0, "msg": "", "time": 1},
        {"status": 1, "msg": "额度用尽"},
        {"code": 200, "msg": "已提交审批"},
        {"head": {"rtn": "E1"}},
        {"status": 0},
    ),
    *(
        {"id": "r1", "status": "failed"},
        {"id": "r1", "code": 7001},
        {"id": "r1", "message": "额度用尽"},
        {"id": 7, "status": 0},
    ),
    *("<html>Log in successfully</html>", 0, None, [], [{"ok": True}, {"ok": False}], {"message": "删除不成功"}),
]


@pytest.mark.parametrize(("verdict", "bodies"), [("done", DONE), ("refused", REFUSED), ("unknown", NOT_UNDERSTOOD)])
def test_a_reply_with_status_200_is_judged_by_its_body(verdict, bodies):
    assert [(body, found) for body in bodies if (found := judge(200, body, {"status": 1})) != verdict] == []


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


def test_a_run_that_is_terminated_in_the_call_leaves_the_outcome_unknown(shop):
    async def then(run, asked):
        await replying(approved=True)(run, asked)
        await asyncio.to_thread(until, lambda: shop.site.requests)
        await run.terminate()

    shop.site.replies = [reply(body=drip())]
    assert shop.ask("Disable user 7", understood("change"), DISABLE, then=then)["change"] == "unknown"
