"""Every use of Redis, against a real cluster."""

import contextlib
import subprocess

import pytest
import redis

from surefoot.cluster.gates import GateDown
from surefoot.cluster.redis_gate import RedisGate
from surefoot.model.urls import ServiceUrl
from tests.processes import Cli, until
from tests.servers import Redis, free_port, program


@contextlib.contextmanager
def cluster(count, replicas=0):
    """Each node, with a client of it."""
    with contextlib.ExitStack() as stack:
        options = ("--cluster-enabled", "yes", "--cluster-node-timeout", 1000, "--repl-diskless-sync-delay", 0)
        nodes = [stack.enter_context(Redis(*options, "--cluster-port", free_port())) for _ in range(count)]
        create = ["--cluster", "create", *(f"127.0.0.1:{node.port}" for node in nodes), "--cluster-yes"]
        subprocess.run([program("redis-cli"), *create, "--cluster-replicas", str(replicas)], check=True)
        clients = {node: stack.enter_context(redis.Redis.from_url(node.url, decode_responses=True)) for node in nodes}
        until(lambda: all(client.cluster("info")["cluster_state"] == "ok" for client in clients.values()))
        yield clients


def gate_at(url):
    return RedisGate(ServiceUrl(url), "test")


def test_through_any_node_the_gate_the_caches_and_the_doctor_work(tmp_path, sqlite_url):
    with cluster(3) as nodes, Cli(tmp_path, sqlite_url) as cli:
        cli.env |= {"SUREFOOT_EMBEDDING_MODEL": "none", "SUREFOOT_ALLOW_LOCAL_LEASE_FALLBACK": "false"}
        flow = cli.flow('flow.add("guarded", lambda: 1, single_flight="the one")')
        (tmp_path / "a.md").write_text("brass")
        for hits, node in enumerate(list(nodes)[:2]):
            cli.env["SUREFOOT_REDIS_URL"] = node.url
            assert "grants leases" in cli("doctor").stdout
            assert cli.json("run", flow)["output"] == {"guarded": 1}
            cli.json("kb", "add", "t", "a.md")
            assert [cli.json("kb", "search", "t", "brass")[0]["text"] for _ in range(2)] == ["brass"] * 2
            state = cli.json("kb", "refresh")
            assert (state["backend"], state["caches"]["results"]["hits"]) == ("redis", hits + 1)
        assert len([key for client in nodes.values() for key in client.keys("*:fencing")]) == 2

        # Managed services keep INFO from their users.
        for client in nodes.values():
            client.execute_command("ACL SETUSER default -info")
        first, *others = (gate_at(node.url) for node in nodes)
        assert first.acquire("key", "first", 600)
        assert [gate.acquire("key", "other", 600) for gate in others] == [None, None]

        with pytest.raises(GateDown, match="not allowed in cluster mode"):
            gate_at(node.url.removesuffix("0") + "1").check()


def test_a_lease_outlives_the_node_that_held_it_and_that_the_url_named():
    with cluster(6, replicas=1) as nodes:
        gate_at(next(iter(nodes)).url).check()
        (holder,) = (node for node, client in nodes.items() if client.keys() and client.role()[0] == "master")
        gate = gate_at(holder.url)
        ticket = gate.acquire("key", "first", 600)
        until(lambda: sum(bool(client.keys("*:lease:key")) for client in nodes.values()) == 2)
        holder.stop()

        def is_renewed():
            with contextlib.suppress(GateDown):
                return gate.renew("key", ticket, 600)

        until(is_renewed)
        assert gate.acquire("key", "second", 600) is None
        gate.release("key", ticket)
        assert gate.acquire("key", "second", 600)
