import subprocess

import pytest

from surefoot import PermanentError
from surefoot.steps.sql.address import Address
from surefoot.steps.sql.session import in_transaction
from tests import servers

_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
_SIGNED = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
ADMIN_SYSTEM = "useUnicode=true&characterEncoding=utf8&zeroDateTimeBehavior=convertToNull&serverTimezone=GMT%2B8"


@pytest.fixture(scope="module")
def secure():
    """Its certificate is for 127.0.0.1, and not for localhost."""
    server = servers.MariaDb()
    for name, more in {"ca": "", "other": "", "client": _SIGNED, "server": _SIGNED}.items():
        more += " -addext subjectAltName=IP:127.0.0.1" * (name == "server")
        make = f"req -x509 {_KEY} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        subprocess.run([servers.program("openssl"), *make.split()], check=True, capture_output=True, cwd=server.folder)
        (server.folder / f"{name}.key").chmod(0o644)
    files = {"ca": "ca.pem", "cert": "server.pem", "key": "server.key"}
    server.command += [f"--ssl-{option}={server.folder / file}" for option, file in files.items()]
    with server:
        yield server


async def first_row(url, sql="SHOW SESSION STATUS LIKE 'Ssl_version'"):
    return (await in_transaction(Address.parse(url), lambda session: session.run(sql), timeout=30))["rows"][0]


def url_of(server, options, host="127.0.0.1", user="root"):
    return f"mysql://{user}@{host}:{server.port}/?{options.replace('DIR', str(server.folder))}"


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ("", "TLSv1.3"),
        ("ssl-mode=DISABLED", ""),
        ("ssl-mode=DISABLED&ssl-ca=DIR/other.pem", ""),
        ("useSSL=false&verifyServerCertificate=false&allowPublicKeyRetrieval=true", ""),
        ("ssl-mode=REQUIRED", "TLSv1.3"),
        ("useSSL=false&sslMode=REQUIRED", "TLSv1.3"),
        ("useSSL=true&enabledTLSProtocols=TLSv1.1,TLSv1.2", "TLSv1.2"),
        ("tls=skip-verify&parseTime=true", "TLSv1.3"),
        ("ssl_mode=verify_identity&ssl_ca=DIR/ca.pem", "TLSv1.3"),
        ("sslaccept=strict&sslcert=DIR/ca.pem", "TLSv1.3"),
    ],
)
async def test_the_connection_is_encrypted_as_asked(secure, options, version):
    assert (await first_row(url_of(secure, options)))[1] == version


@pytest.mark.parametrize(
    "options",
    [
        "ssl-mode=VERIFY_CA",
        "ssl-ca=DIR/other.pem",
        "ssl-mode=REQUIRED&ssl-ca=DIR/other.pem",
        "useSSL=true&verifyServerCertificate=true",
        'ssl={"rejectUnauthorized":true}',
        "sslaccept=strict",
        "tls=true",
        "ssl_verify_cert=true&ssl_ca=DIR/other.pem",
    ],
)
async def test_a_certificate_from_another_authority_is_refused(secure, options):
    with pytest.raises(PermanentError, match="certificate verify failed"):
        await first_row(url_of(secure, options))


async def test_the_hosts_name_is_checked_only_for_its_identity(secure):
    assert (await first_row(url_of(secure, "ssl-mode=VERIFY_CA&ssl-ca=DIR/ca.pem", "localhost")))[1] == "TLSv1.3"
    for options in ("ssl-mode=VERIFY_IDENTITY&ssl-ca=DIR/ca.pem", "ssl_ca=DIR/ca.pem"):
        with pytest.raises(PermanentError, match="Hostname mismatch"):
            await first_row(url_of(secure, options, "localhost"))


async def test_a_clients_certificate_is_presented(secure):
    with secure.admin() as admin:
        admin.query("CREATE USER holder@localhost REQUIRE X509")
    with pytest.raises(PermanentError, match="Access denied"):
        await first_row(url_of(secure, "ssl-mode=REQUIRED", user="holder"))
    url = url_of(secure, "ssl-cert=DIR/client.pem&ssl-key=DIR/client.key", user="holder")
    assert await first_row(url, "SELECT current_user()") == ["holder@localhost"]


@pytest.mark.parametrize(
    "options", ["ssl-mode=REQUIRED", "ssl", "ssl=true", "useSSL=true&amp;requireSSL=true", "tls-version=TLSv1.3"]
)
async def test_a_server_without_tls_is_refused_where_tls_is_required(mysql_url, options):
    with pytest.raises(PermanentError, match="SSL is required"):
        await first_row(f"{mysql_url}?{options}")


async def test_a_jdbc_url_works_as_it_is_pasted(mysql_url):
    url = f"jdbc:{mysql_url.replace('root@', '')}?{ADMIN_SYSTEM}&useSSL=true&user=root&password="
    assert await first_row(url, "SELECT '茶🍵', current_user()") == ["茶🍵", "root@localhost"]
    with pytest.raises(PermanentError, match="SSL is required"):
        await first_row(url.replace("mysql:", "mariadb:"))
    assert await first_row(f"{mysql_url}?charset=gbk", "SELECT @@character_set_client") == ["gbk"]
    assert await first_row(f"{mysql_url}?charset=UTF-8", "SELECT '茶🍵', @@character_set_client") == ["茶🍵", "utf8mb4"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("useUnicod=hunter2", '"useUnicod" is not supported'),
        ("trustCertificateKeyStorePassword=hunter2", '"trustCertificateKeyStorePassword" is not supported. Export'),
        ("ssl-mode=hunter2", '"ssl-mode" must be one of: DISABLED, PREFERRED'),
        ("charset=hunter2", '"charset" names no character set'),
        ("ssl-mode=", '"ssl-mode" must be one of'),
        ("requireSSL=hunter2", '"requireSSL" must be true or false'),
        ("tls-version=TLSv1", "must name TLSv1.2 or TLSv1.3"),
        ("ssl-ca=missing.pem", "ssl-ca names missing.pem, which does not exist"),
    ],
)
async def test_a_bad_option_is_refused_by_its_name(mysql_url, options, said):
    with pytest.raises(PermanentError, match=said) as refusal:
        await first_row(f"{mysql_url}?{options}")
    assert "hunter2" not in str(refusal.value)


def test_the_step_stores_no_password_of_a_jdbc_url(cli, mariadb, tmp_path):
    with mariadb.admin() as admin:
        admin.query("CREATE USER IF NOT EXISTS pasted@localhost IDENTIFIED BY 'hunter2'")
    url = f"jdbc:mysql://pasted:{{{{ 'hunter' ~ 2 }}}}@127.0.0.1:{mariadb.port}/?{ADMIN_SYSTEM}"
    (tmp_path / "one.yaml").write_text(f'name: one\nsteps:\n  one: {{use: sql, with: {{url: "{url}", sql: SELECT 1}}}}')
    run = cli.json("run", "one.yaml")
    assert run["output"]["one"]["rows"] == [[1]]
    assert "hunter2" not in cli("show", run["id"], "--step", "one", "--json").stdout
