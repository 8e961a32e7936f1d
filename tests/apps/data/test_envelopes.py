import pytest

from surefoot.apps.data.asking.envelopes import judge

COLUMNS = ["id", "name", "status", "code", "deleted", "fault", "error", "failed", "order_id", "price", "born"]


def saying(code, *messages):
    return [{"code": code, "msg": each} for each in messages]


DONE = [
    *saying(
        200, "操作成功", "审核成功", "审批通过", "拒绝成功", "请求成功", "用户已停用", "成功更新10条", "Order cancelled"
    ),
    *saying(0, "", "保存成功！", "success", "已保存", "User updated successfully."),
    *({"code": 0, "data": None}, {"code": "00000", "data": {"status": 0}}, {"code": 1, "msg": "保存成功"}),
    *({"code": 20000, "message": "success"}, {"errcode": 0, "errmsg": "ok"}, {"success": True, "code": 1}),
    *({"status": "success"}, {"ok": True, "error": None}, {"message": "User updated"}, {"deleted": True}),
    *({"code": 200, "success": True, "msg": "暂无承载数据"}, {"success": True, "message": "Leave request rejected"}),
    *({"code": 200, "data": {"id": 7, "fault": "屏幕碎裂"}}, {"acknowledged": True, "modifiedCount": 1}),
    *({"id": 7}, {"id": 7, "href": "/users/7"}, {"data": {"id": 7}}, {"user": {"id": 7, "name": "Ann"}}),
    *({"id": 7, "code": "A1", "status": 0, "deleted": False}, {"status": 0, "name": "Ann"}, {"id": 7, "status": "0"}),
    *({"id": 7, "status": 0, "fault": "cracked screen"}, {"id": 7, "status": 0, "error": "disk full", "failed": 3}),
    {"id": 7, "status": 0, "statusText": "Off", "fullName": "Ann Lee", "state": "inactive", "unreadMessages": 3},
    {"id": 7, "status": 0, "failedLogins": 2, "lastMessage": "hi"},
    {"data": {"id": "7", "type": "users", "attributes": {"status": 0}}, "meta": {"took": 3}},
    *({}, "", "OK", True, [{"id": 7}], {"meta": {"code": 200}}, {"jsonrpc": "2.0", "id": 1, "result": True}),
]
REFUSED = [
    *saying(500, "不允许操作", "成功", "x"),
    *saying(0, "用户不存在"),
    *({"code": "401", "message": "认证失败"}, {"code": -1}, {"code": 1, "msg": "库存不足"}),
    *({"code": "A0400", "msg": "参数错误"}, {"errcode": 40001, "errmsg": "x"}, {"success": False, "code": 7001}),
    *({"Success": "false"}, {"ok": False, "id": 3}, {"status": "error"}, {"error": {"code": 3}}, {"ret": -2}),
    *({"data": None, "errors": [{"message": "x"}]}, {"code": 500, "msg": "x", "status": 1}, {"resultCode": "FAIL"}),
    *({"meta": {"code": 403}}, {"result": False}, False, "操作失败", {"message": "Not found"}),
    *({"status": 0, "info": "操作失败"}, {"id": 7, "retCode": "9999", "retDesc": "余额不足"}),
    *({"jsonrpc": "2.0", "id": 1, "result": False}, {"orderId": "A1", "result": "失败"}),
    {"id": 7, "detail": "Not found."},
]
NOT_UNDERSTOOD = [
    *saying(0, "余额为零", "已拒绝", "已标记为异常", "订单已完成", "Marked as failed"),
    *saying(1, "", "只有已完成的订单才能退款", "请完成实名认证", "仅支付成功的订单可退款", "订单已支付成功"),
    *saying(200, "操作失败", "已提交审批", "额度用尽", "成功更新0条", "部分成功"),
    *({"code": 7001, "msg": "额度用尽"}, {"code": 504, "msg": "x"}, {"code": 500, "msg": "Read timed out"}),
    *({"code": 200, "data": each} for each in (False, 0, "操作失败", {"success": False}, [{"ok": False}])),
    *({"code": 200, "data": each} for each in ({"affectedRows": 0}, {"id": 7, "status": 1}, {"code": 40001})),
    *({"code": 200, "success": False}, {"code": 0, "msg": "", "time": 1}, {"head": {"rtn": "E1"}}, {"status": 0}),
    *({"message": each} for each in ("Record was updated by another user", "Only draft invoices can be deleted")),
    *({"message": each} for each in ("删除不成功", "0 rows updated", "Already deleted", "Drafts can be deleted")),
    *({"id": "r1", "status": "failed"}, {"id": "r1", "code": 7001}, {"id": "r1", "message": "额度用尽"}),
    *({"id": 7, "status": 1}, {"id": 7, "updated": False}, {"id": 7, "outcome": "E1"}, {"status": "disabled"}),
    *({"id": 7, "status": 0, "exception": "x"}, {"acknowledged": True, "matchedCount": 0, "modifiedCount": 0}),
    *({"message": "Account disabled"}, {"status": 0, "name": "error"}, {"id": 7, "status": 0, "applied": False}),
    *({"ok": 1, "nModified": 0}, {"code": 200, "message": {"zh": "失败"}}, {"code": 200, "data": "false"}),
    *("<html>Log in successfully</html>", 0, None, [], [{"ok": True}, {"ok": False}], {"anything": "else"}),
]


@pytest.mark.parametrize("status", [200, 201])
@pytest.mark.parametrize(("verdict", "bodies"), [("done", DONE), ("refused", REFUSED), ("unknown", NOT_UNDERSTOOD)])
def test_a_reply_with_a_good_status_is_judged_by_its_body(status, verdict, bodies):
    found = [(body, judge(status, body, {"status": 0}, columns=COLUMNS)) for body in bodies]
    assert [(body, each) for body, each in found if each != verdict] == []


@pytest.mark.parametrize(
    ("sent", "got", "verdict"),
    [
        ({"status": "1"}, {"status": "0"}, "unknown"),
        ({"price": 12.5}, {"price": 10.5}, "unknown"),
        ({"roles": [1, 2]}, {"roles": [1]}, "unknown"),
        ({"name": "Ann"}, {"name": None}, "unknown"),
        (None, {"status": "rejected"}, "unknown"),
        (None, {"status": "cancelled"}, "done"),
        ({"price": 12.5, "name": "ann "}, {"price": "12.50", "name": "Ann"}, "done"),
        ({"born": "1990-01-02", "password": "x"}, {"born": "1990-01-02T00:00:00Z", "password": "$2a$"}, "done"),
        ({"roles": [1, 2]}, {"roles": [{"id": 2}, {"id": 1}]}, "done"),
    ],
)
def test_a_record_proves_a_change_only_if_it_has_what_was_sent(sent, got, verdict):
    assert judge(200, {"id": 7, **got}, sent, columns=COLUMNS) == verdict


def test_a_trial_or_a_sign_in_is_not_the_change():
    bodies = [
        *({"success": True, "dryRun": True}, {"code": 200, "data": {"id": 7, "dry_run": 1}}),
        *({"message": "Login successful"}, *saying(200, "登录成功", "Validation succeeded")),
    ]
    assert [judge(200, body) for body in bodies] == ["unknown"] * len(bodies)
    assert judge(200, {"success": True, "dryRun": False}) == "done"
