import base64
from concurrent.futures import ThreadPoolExecutor

from tests.apps.data.shop import presented, understood
from tests.apps.data.test_asking import DISABLE
from tests.processes import until
from tests.server.served import Served, problem


def test_a_source_is_added_asked_and_downloaded(shop, terminal_cli):
    api = Served(terminal_cli, env=shop.provider.env())
    assert api.until(api.act("/data/sources", name="茶", url=shop.url), "finished", "error")["state"] == "finished"
    assert problem(api.post("/api/data/sources", json={"name": "x", "url": "sqlite:///none.db"}))[1] == "invalid"
    broken = {"name": "x", "url": shop.url, "openapi": base64.b64encode("a: 1\n乙: [".encode("gb18030")).decode()}
    assert api.post("/api/data/sources", json=broken).json()["detail"].startswith("The OpenAPI file:2: this is not")
    assert "users.login" in api.patch("/api/data/sources/茶", json={"patterns": ["users.login"]}).json()["hidden"]
    status, code = problem(api.post("/api/data/sources/茶/sql", json={"sql": "SELECT login FROM users"}))
    assert status < 500 and code == "query_refused"
    assert api.read("/data/sources/茶/tables", question="产品", limit=1)[0]["table"] == "products"

    shop.script(understood("unclear", question="Which?"), understood("list"), "SELECT '=1' AS n", presented())
    path = f"/data/questions/{api.act('/data/sources/茶/questions', question='That one')['runId']}"
    until(lambda: api.read(path)["waitingFor"])
    assert problem(api.get(f"/api{path}/csv")) == (409, "conflict")
    api.act(f"{path}/reply", text="This one")
    until(lambda: api.read(path)["state"] in ("finished", "error"))
    assert api.get(f"/api{path}/csv").content.decode("utf-8-sig") == '"n"\r\n"\'=1"\r\n'


def test_a_doubled_request_starts_one_run_and_a_reply_answers_one_question(shop, terminal_cli):
    api = Served(terminal_cli, env=shop.provider.env())

    def twice(path, key=None, **body):
        headers = {"Idempotency-Key": key} if key else {}
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda _: api.post(f"/api{path}", json=body, headers=headers), range(2)))

    for path, body in [("/sources", {"name": "b", "url": shop.url}), ("/sources/sample/refresh", {})]:
        assert len({each.json()["id"] for each in twice(f"/data{path}", path, **body)}) == 1
    shop.script(understood("unclear", question="Really?"), understood("change"), DISABLE)
    (run_id,) = {each.json()["runId"] for each in twice("/data/sources/sample/questions", "k", question="User 7")}
    path = f"/data/questions/{run_id}"
    first = until(lambda: api.read(path)["waitId"])
    assert problem(api.post(f"/api{path}/reply", json={"approved": False})) == (409, "conflict")
    assert sorted(each.status_code for each in twice(f"{path}/reply", text="yes", waitId=first)) == [200, 409]

    asked = until(lambda: (now := api.read(path))["waitingFor"] == {"type": "approval"} and now)
    yes = {"approved": True, "digest": asked["request"]["digest"]}
    for stale in ({"text": "yes"}, {"text": "yes", "waitId": asked["waitId"]}, yes | {"waitId": first}):
        assert problem(api.post(f"/api{path}/reply", json=stale)) == (409, "conflict")
    assert not shop.site.requests
    assert [each.status_code for each in twice(f"{path}/reply", "yes", **yes, waitId=asked["waitId"])] == [200, 200]
    assert problem(api.post(f"/api{path}/reply", json=yes)) == (409, "conflict")
    until(lambda: api.read(path)["change"] == "done")
    assert len(shop.site.requests) == 1

    api.delete("/api/data/sources/sample").raise_for_status()
    refusals = [
        api.get("/api/data/sources/nothing"),
        api.post("/api/data/sources", json={"name": "c", "url": shop.url, "apiUrl": shop.site.url}),
    ]
    assert not [each.text for each in refusals if "surefoot " in each.text or " --" in each.text or each.is_success]
    assert len({each.json()["id"] for each in twice("/data/sample", "sample")}) == 1
