"""Approvals over HTTP."""

from concurrent.futures import ThreadPoolExecutor

from tests.processes import until
from tests.server.served import Served, problem


def test_approvals_are_paged_answered_once_and_audited(cli):
    api = Served(cli, cli.flow("flow.add('ask', lambda ctx, n: ctx.confirm({'n': n}).data)"))
    runs = [api.until(api.act("/runs", flow="test", input={"n": n}), "waiting") for n in range(3)]
    pages = list(api.pages("/api/approvals?limit=2"))
    assert [[each["request"]["n"] for each in page] for page in pages] == [[0, 1], [2]]
    first, second, third = (f"/api/approvals/{each['id']}" for page in pages for each in page)

    with ThreadPoolExecutor(2) as pool:
        raced = pool.map(lambda verb: api.post(f"{first}/{verb}").status_code, ["approve", "reject"])
    assert sorted(raced) == [200, 409]
    for _ in range(2):
        reply = api.post(f"{second}/approve", json={"data": [1]}, headers={"Idempotency-Key": "k"})
        assert reply.json()["decision"] == {
            "approved": True,
            "by": "local",
            "reason": None,
            "data": [1],
            "expired": False,
        }
    assert api.until(runs[1], "finished")["output"] == {"ask": [1]}
    assert problem(api.post(f"{third}/approve", json={"approved": "no"})) == (422, "invalid")
    assert problem(api.post(f"{third[:-1]}/approve")) == (404, "not_found")
    assert api.read("/approvals/count") == {"count": 1} and api.get(third).json()["state"] == "open"
    newest = [
        each["request"]["n"] for page in api.pages("/api/approvals?state=all&order=newest&limit=2") for each in page
    ]
    assert newest == [2, 1, 0]
    assert len(until(lambda: [each for each in api.read("/audit") if each["action"].startswith("approval.")])) == 2
