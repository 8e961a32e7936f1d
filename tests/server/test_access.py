import re

import httpx2
import pytest

from surefoot import Engine
from surefoot.server import create_app
from tests.processes import Cli
from tests.server.served import Served, problem

ROLES = ["viewer", "operator", "admin"]
# Whatever else changes something is for operators, and whatever only reads is for viewers.
FOR_ADMINS = re.compile(
    r"(POST|DELETE) /api/(flows|flow-checks)|GET /api/audit"
    r"|(POST|PUT|PATCH|DELETE) /api/data/(sample|sources(/\{\w+\})?)$"
)


@pytest.fixture
def cli(tmp_path, sqlite_url):
    with Cli(tmp_path, sqlite_url) as running:
        yield running


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_every_route_with_every_role(cli):
    tokens = {role: cli.json("token", "create", role, "--role", role)["token"] for role in ROLES}
    api = Served(cli, env={"SUREFOOT_PROFILE": "production"})
    routes = [
        (verb.upper(), path) for path, verbs in api.get("/openapi.json").json()["paths"].items() for verb in verbs
    ]
    assert len(routes) > 40
    for verb, path in routes:
        least = "admin" if FOR_ADMINS.match(f"{verb} {path}") else "viewer" if verb == "GET" else "operator"
        url = re.sub(r"\{\w+\}", "nothing", path)
        anonymous, wrong = api.request(verb, url), api.request(verb, url, headers=bearer("sf_wrong"))
        expected = 200 if path in ("/api/health", "/api/ready") else 401
        assert (anonymous.status_code, wrong.status_code) == (expected, expected), path
        for role, token in tokens.items():
            status = api.request(verb, url, headers=bearer(token)).status_code
            assert (status == 403) == (ROLES.index(role) < ROLES.index(least)), (verb, path, role)
            assert status != 401 and status < 500, (verb, path, role)


def test_a_token_is_stored_hashed_names_its_holder_and_can_be_revoked(cli, tmp_path):
    made = cli.json("token", "create", "night shift", "--role", "operator")
    api = Served(cli, cli.flow("flow.add('one', lambda: 1)"), "--require-tokens")
    api.headers.update(bearer(made["token"]) | {"Host": "jobs.example"})
    run = api.act("/runs", flow="test")
    assert api.read(f"/runs/{run['id']}/events")[0]["data"] == {"by": "night shift"}
    assert not any(made["token"].encode() in path.read_bytes() for path in tmp_path.glob("test.db*") if path.is_file())
    cli.json("token", "revoke", "night shift")
    assert problem(api.get("/api/runs")) == (401, "unauthorized")
    assert cli.json("token", "list")[0]["revokedAt"]


def test_without_a_login_only_this_machines_own_pages_are_answered(cli):
    api = Served(cli)
    own = str(api.base_url)
    assert api.get("/api/me", headers={"Origin": own}).json() == {"name": "local", "role": "admin"}
    assert api.get("/api/me", headers={"Host": "localhost:1"}).status_code == api.get("/docs").status_code == 200
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert [problem(api.get(path, headers=headers)) for path in ("/api/runs", "/")] == [(403, "forbidden")] * 2


async def test_a_request_from_another_address_needs_a_token(sqlite_url):
    async with Engine(sqlite_url) as engine:
        transport = httpx2.ASGITransport(create_app(engine), client=("192.0.2.7", 1))
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
            assert problem(await client.get("/api/runs")) == (401, "unauthorized")


def test_bodies_past_the_limits_are_refused(cli):
    api = Served(cli, cli.flow("flow.add('one', lambda: 1)"))
    api.headers["Content-Type"] = "application/json"
    assert problem(api.post("/api/runs", content="[" * 100_000)) == (413, "too_large")
    assert problem(api.post("/api/runs", content=(b" " * 2**20 for _ in range(33)))) == (413, "too_large")
    assert problem(api.post("/api/runs", content="{")) == problem(api.get("/api/runs?cursor=x")) == (422, "invalid")
    assert api.post("/api/runs", json={"flow": "test", "input": {"text": '\\"' + "[" * 1000}}).status_code == 201


def test_a_body_is_judged_by_its_type_and_the_wrong_type_names_the_right_one(sqlite_url, tmp_path):
    with Cli(tmp_path, sqlite_url) as cli:
        api, upload = Served(cli, "--no-worker"), "/api/knowledge/documents?topic=t&name=a.txt"
        for headers in ({}, {"Content-Type": "text/plain"}, {"Content-Type": "application/pdf"}):
            assert api.post(upload, content=b"[" * 300, headers=headers).status_code == 202
        assert "application/octet-stream" in api.post(upload, json={}).json()["detail"]
        as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
        assert "application/json" in api.post("/api/runs", content="{}", headers=as_curl_sends_it).json()["detail"]
