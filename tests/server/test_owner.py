"""Without a token, only a direct request from the user who started the server is answered."""

import getpass
import os
import socket
import subprocess
import sys

import httpx2
import pytest

from tests.processes import Cli
from tests.server.served import Served, problem
from tests.servers import Nginx, Socat, program

REFUSED = (401, "unauthorized")
AS_ROOT = pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another user")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owner")
    with Cli(folder, f"sqlite:///{folder}/test.db") as cli:
        yield Served(cli, cli.flow("flow.add('one', lambda: 1)"))


def address(api):
    return f"http://127.0.0.1:{api.base_url.port}"


def curl(url, *options, **how):
    command = [program("curl"), "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", *options, url]
    return int(subprocess.run(command, capture_output=True, cwd="/", check=True, **how).stdout)


def link_header(api):
    return {"Authorization": f"Bearer {api.sign_in_link.partition('#token=')[2]}"}


def test_the_owners_curl_needs_no_token(api):
    assert [curl(f"http://localhost:{api.base_url.port}/api/runs") for _ in range(5)] == [200] * 5


@AS_ROOT
def test_another_user_of_the_machine_needs_a_token(api):
    assert [curl(f"{address(api)}{path}", user="nobody") for path in ("/api/runs", "/metrics")] == [401, 401]
    assert curl(f"{address(api)}/api/health", user="nobody") == 200
    assert curl(f"{address(api)}/api/audit", "-H", "Authorization: " + link_header(api)["Authorization"]) == 200


@AS_ROOT
def test_another_user_who_gets_the_port_of_the_owners_connection_is_still_refused(api):
    # Bound first, since a port that `connect` picks may be shared with other connections, and curl could not bind it.
    with socket.create_connection(("127.0.0.1", api.base_url.port), source_address=("", 0)) as own:
        own.sendall(b"GET /api/me HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b" 200 " in own.recv(1000)
        port = own.getsockname()[1]
        # Closed with a reset, which frees the port at once.
        own.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
    assert curl(f"{address(api)}/api/me", "--local-port", str(port), user="nobody") == 401


@pytest.mark.parametrize(
    "settings",
    ["", "proxy_http_version 1.1; proxy_set_header Connection '';", "proxy_set_header Host jobs.example;"],
)
@pytest.mark.parametrize("user", [None, getpass.getuser()])
def test_behind_nginx_a_token_is_needed_and_is_enough(api, settings, user):
    with Nginx(address(api), settings, user) as nginx, httpx2.Client(base_url=nginx.url, trust_env=False) as outside:
        assert problem(outside.get("/api/runs")) == problem(outside.post("/api/runs", json={"flow": "test"})) == REFUSED
        assert outside.get("/").status_code == 200
        outside.headers.update(link_header(api) | {"Origin": "https://jobs.example"})
        assert outside.get("/api/me").json() == {"name": "sign-in link", "role": "admin"}
        run = outside.post("/api/runs", json={"flow": "test"}).json()
        followed = outside.get(f"/api/runs/{run['id']}/events", headers={"Accept": "text/event-stream"})
        assert '"finished"' in followed.text


def test_the_owners_own_tunnel_admits_nobody(api):
    with Socat(api.base_url.port) as tunnel:
        assert curl(f"{tunnel.url}/api/runs") == 401


def test_a_program_that_other_machines_can_reach_needs_a_token(api):
    ask = f"import httpx2; print(httpx2.get('{address(api)}/api/me', trust_env=False).status_code)"
    for host, status in (("127.0.0.1", 200), ("0.0.0.0", 401)):
        script = f"import socket; listener = socket.create_server(('{host}', 0)); {ask}"
        assert int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout) == status


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via"])
def test_a_request_that_says_it_was_forwarded_needs_a_token(api, header):
    assert problem(api.get("/api/me", headers={header: "127.0.0.1"})) == REFUSED


def test_a_link_works_only_on_the_server_that_printed_it_and_is_not_stored(api, tmp_path):
    with Cli(tmp_path, f"sqlite:///{tmp_path}/test.db") as cli:
        other = Served(cli)
        assert other.get("/api/me", headers=link_header(other)).status_code == 200
        assert problem(other.get("/api/me", headers=link_header(api))) == REFUSED
        assert cli.json("token", "list") == []
        strict = Served(cli, "--require-tokens")
        assert problem(strict.get("/api/me")) == REFUSED and "#token" not in strict.process.err.read_text()
