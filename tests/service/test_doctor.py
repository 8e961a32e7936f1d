import pytest

from surefoot import InputError
from surefoot.extras import require_extra
from surefoot.model.settings import load_settings
from tests.processes import Cli
from tests.servers import AMQP, Postgres, free_port, reachable


def statuses(report):
    return {check["service"]: check["status"] for check in report["checks"]}


def test_healthy_services_pass(cli, redis_url):
    report = cli.json("doctor", env={"SUREFOOT_REDIS_URL": redis_url, "SUREFOOT_AMQP_URL": reachable(AMQP, "RabbitMQ")})
    assert statuses(report) == dict.fromkeys(["settings", "database", "redis", "rabbitmq"], "ok")


@pytest.mark.parametrize(
    "password", ["s3cret", "s3c%40ret", "s3c@ret", "s3c/ret", "s3c#ret", "s3c%zzret", "s3c?ret", "1/s3cret"]
)
def test_each_broken_service_is_named_with_a_fix_and_never_its_password(sqlite_url, tmp_path, password):
    schemes = {"DB": "postgresql", "REDIS_URL": "redis", "AMQP_URL": "amqp"}
    with Cli(tmp_path, sqlite_url) as cli:
        cli.env |= {
            f"SUREFOOT_{name}": f"{scheme}://127.0.0.1:{password}@127.0.0.1:{free_port()}/0"
            for name, scheme in schemes.items()
        }
        report, plain = cli.json("doctor", status=1), cli("runs")
    assert statuses(report) == {"settings": "ok", "database": "failed", "redis": "failed", "rabbitmq": "failed"}
    assert all(check["fix"] for check in report["checks"][1:])
    assert plain.returncode == 2 and "s3c" not in f"{report}{plain.stderr}" and "Traceback" not in plain.stderr


def test_production_refuses_every_unsafe_setting_at_once():
    with pytest.raises(InputError) as caught:
        load_settings(
            profile="Production", allow_local_lease_fallback="true", amqp_url="amqp://guest:guest@broker.invalid/"
        )
    assert [fault.split()[0] for fault in caught.value.faults] == ["DB", "ALLOW_LOCAL_LEASE_FALLBACK", "AMQP_URL"]


def test_production_refuses_a_database_that_can_lose_commits(tmp_path):
    with Postgres("-c", "fsync=off") as server, Cli(tmp_path, server.url) as cli:
        assert statuses(cli.json("doctor"))["database"] == "warning"
        refused = cli("runs", env={"SUREFOOT_PROFILE": "production"})
    assert refused.returncode == 2 and "fsync = off" in refused.stderr


def test_a_missing_extra_gives_an_install_line_that_is_never_the_bare_name():
    with pytest.raises(InputError, match=r"pip install .*(/.*\[redis\]|\[redis\] @ )"):
        require_extra("redis", "a_module_that_is_not_there", "REDIS_URL")


@pytest.mark.parametrize(
    ("setting", "url"),
    [
        ("REDIS_URL", "redis://s3cret@127.0.0.1:{port}"),
        ("REDIS_URL", "redis://127.0.0.1:{port}?s3cret@elsewhere"),
        ("REDIS_URL", "redis://:s3cret@127.0.0.1:{port}?no_such_option=1"),
        ("DB", "postgresql://me:s3c%ffret@127.0.0.1:{port}/db"),
        ("DB", "postgresql://127.0.0.1:{port}/db?password=a&s3cret"),
    ],
)
def test_a_mistyped_url_is_refused_without_its_password(sqlite_url, tmp_path, setting, url):
    with Cli(tmp_path, sqlite_url) as cli:
        report = cli.json("doctor", status=1, env={f"SUREFOOT_{setting}": url.format(port=free_port())})
    assert "failed" in statuses(report).values() and "s3c" not in str(report)


def test_a_user_without_rights_is_told_what_to_grant(tmp_path):
    with Postgres() as server, Cli(tmp_path, server.url) as cli:
        cli.write("CREATE ROLE reader LOGIN")
        env = {"SUREFOOT_DB": f"{server.url}?user=reader"}
        refused = cli("runs", env=env)
        assert refused.returncode == 2 and "surefoot doctor" in refused.stderr
        cli.write("GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader")
        assert "GRANT SELECT, INSERT" in cli.json("doctor", status=1, env=env)["checks"][1]["detail"]
        run = cli.json("submit", cli.flow("flow.add('a', lambda: 1)"))["id"]
        assert cli.json("why", run, env=env)["reasons"][0]["code"] == "no_worker"
        cli.write("GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO reader")
        assert cli.json("doctor", env=env)["ok"]
