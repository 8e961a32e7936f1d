"""Real servers: the machine's own for scratch data, and private ones for tests that stop them."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pymysql
import pytest

from tests.processes import until

POSTGRES = os.environ.get("TEST_POSTGRES_URL", "postgresql://postgres@127.0.0.1:5432/postgres")
AMQP = os.environ.get("TEST_AMQP_URL", "amqp://guest:guest@127.0.0.1:5672/")

# PostgreSQL and PgBouncer refuse to run as root.
_UNPRIVILEGED = {"user": "nobody"} if os.getuid() == 0 else {}


def missing(what):
    (pytest.fail if os.environ.get("TEST_REQUIRE_SERVERS") else pytest.skip)(f"{what} is not available")


def listening(port, host="127.0.0.1"):
    with contextlib.suppress(OSError), socket.create_connection((host, port), 1):
        return True
    return False


def reachable(url, what):
    if not listening(urlsplit(url).port, urlsplit(url).hostname):
        missing(what)
    return url


def free_port():
    # Below the range that outgoing connections draw from, or one could take the port while its server restarts.
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port := 16_000 + secrets.randbelow(16_000)))
            return port


@cache
def accepts_login(url):
    with contextlib.suppress(psycopg.Error), psycopg.connect(url, connect_timeout=5):
        return True
    return False


@contextlib.contextmanager
def scratch_database(server=POSTGRES, template="template0"):
    if not accepts_login(server):
        missing("PostgreSQL (TEST_POSTGRES_URL)")
    name = f"surefoot_test_{secrets.token_hex(6)}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} ENCODING 'UTF8'")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            _disconnect(admin, name)
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _disconnect(admin, database):
    """DROP DATABASE would end the sessions too, but then sleep for 100 ms, which is longer than most tests take."""
    ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
    for _ in range(20):
        if not admin.execute(ending, [database]).fetchall():
            return
        time.sleep(0.003)


def program(name, *patterns):
    found = [str(path) for pattern in patterns for path in sorted(Path("/").glob(f"{pattern}/{name}"))]
    return found[-1] if found else shutil.which(name) or missing(name)


class Server:
    """A process of our own on a free port, with a folder of its own."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="surefoot-server-"))
        self.folder.chmod(0o777)
        self.options, self._process = {}, None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        with log.open("a") as out:
            options = {"stdout": out, "stderr": out, "cwd": self.folder, "start_new_session": True, **self.options}
            self._process = subprocess.Popen(list(map(str, self.command)), **options)
        until(lambda: self._process.poll() is not None or self.is_ready(), 120)
        assert self._process.poll() is None, log.read_text()
        return self

    def is_ready(self):
        return listening(self.port)

    def stop(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, self.stop_signal)
            self._process.wait()
            until(lambda: not listening(self.port))

    def restart(self):
        self.stop()
        self.start()


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # immediate: the next start is a crash recovery

    def __init__(self, *settings, programs="usr/lib/postgresql/*/bin", standby_of=None):
        self._programs = programs.lstrip("/")
        postgres = program("postgres", self._programs)
        super().__init__()
        self.options, data = _UNPRIVILEGED, self.folder / "data"
        if standby_of:
            self._run("pg_basebackup", "-d", standby_of.url, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
        else:
            self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.command = [postgres, "-D", data, "-p", self.port, "-h", "127.0.0.1", "-k", "", *settings]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def is_ready(self):
        return accepts_login.__wrapped__(self.url)

    def _run(self, name, *args):
        command = [program(name, self._programs), "-D", self.folder / "data", *args]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **self.options)

    def sql(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def promote(self):
        self._run("pg_ctl", "promote")

    @contextlib.contextmanager
    def hung(self):
        """Its kernel still accepts connections, and acknowledges what is sent."""
        with psycopg.connect(self.url, autocommit=True) as admin:
            self._process.send_signal(signal.SIGSTOP)
            # Each child has a process group of its own.
            children = admin.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()").fetchall()

        def send(number):
            for (pid,) in children:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)

        try:
            send(signal.SIGSTOP)
            yield
        finally:
            send(signal.SIGCONT)
            self._process.send_signal(signal.SIGCONT)


class PgBouncer(Server):
    def __init__(self, database_url):
        pgbouncer, target = program("pgbouncer", "usr/sbin"), urlsplit(database_url)
        super().__init__()
        password = f" password={target.password}" if target.password else ""
        (self.folder / "ini").write_text(
            f"[databases]\npooled = host={target.hostname} port={target.port} dbname={target.path[1:]}"
            f" user={target.username}{password}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n"
        )
        self.command, self.options = [pgbouncer, "ini"], _UNPRIVILEGED
        self.url = f"postgresql://anyone@127.0.0.1:{self.port}/pooled"


class Nginx(Server):
    """A proxy in front of `url`. As root, its workers are another user's unless `user` says otherwise."""

    def __init__(self, url, settings="", user=None):
        nginx = program("nginx", "usr/sbin")
        super().__init__()
        temporary = "".join(f"{each}_temp_path temp;" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.folder / "conf").write_text(
            f"{f'user {user};' if user else ''} daemon off; pid pid; events {{}} http {{ access_log off; {temporary}"
            f" server {{ listen 127.0.0.1:{self.port}; location / {{ proxy_pass {url}; {settings} }} }} }}"
        )
        self.command = [nginx, "-p", self.folder, "-c", "conf", "-e", "stderr"]
        self.url = f"http://127.0.0.1:{self.port}"


class Socat(Server):
    """It passes bytes on unchanged, as a tunnel does."""

    def __init__(self, port):
        socat = program("socat")
        super().__init__()
        self.command = [socat, f"TCP-LISTEN:{self.port},bind=127.0.0.1,fork,reuseaddr", f"TCP:127.0.0.1:{port}"]
        self.url = f"http://127.0.0.1:{self.port}"


class Redis(Server):
    def __init__(self, *settings):
        server = program("redis-server")
        super().__init__()
        self.command = [server, "--port", self.port, "--bind", "127.0.0.1", "--save", "", *settings]
        self.url = f"redis://127.0.0.1:{self.port}/0"


class MariaDb(Server):
    def __init__(self):
        install, server = program("mariadb-install-db"), program("mariadbd", "usr/sbin")
        super().__init__()
        self.options = _UNPRIVILEGED
        shared = ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=8M"]
        # A server that starts deletes the temporary tables that it finds, even those of another.
        shared.append(f"--tmpdir={self.folder}")
        setup = [install, *shared, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, check=True, capture_output=True, cwd=self.folder, **self.options)
        address = [f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder}/socket"]
        self.command = [server, *shared, *address, "--character-set-server=utf8mb4", "--max-allowed-packet=64M"]

    def admin(self):
        return pymysql.connect(host="127.0.0.1", port=self.port, user="root", autocommit=True)

    def is_ready(self):
        with contextlib.suppress(pymysql.Error), self.admin():
            return True
        return False

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        with self.admin() as admin:
            admin.query(f"CREATE DATABASE {name}")
        return f"mysql://root@127.0.0.1:{self.port}/{name}"


class Epmd(Server):
    def __init__(self):
        epmd = program("epmd")
        super().__init__()
        self.command = [epmd, "-port", self.port, "-address", "127.0.0.1"]


class RabbitMq(Server):
    """It closes a channel that holds a message for more than a second."""

    def __init__(self, epmd):
        self.command = [program("rabbitmq-server", "usr/lib/rabbitmq/bin")]
        super().__init__()
        (self.folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\nconsumer_timeout = 1000\n"
        )
        (self.folder / "advanced.config").write_text("[{rabbit, [{channel_tick_interval, 200}]}].")
        (self.folder / "plugins").write_text("[].")
        files = {
            "CONFIG_FILE": "rabbitmq.conf",
            "ADVANCED_CONFIG_FILE": "advanced.config",
            "ENABLED_PLUGINS_FILE": "plugins",
            "CONF_ENV_FILE": "none",
            "MNESIA_BASE": "data",
            "LOG_BASE": "logs",
        }
        env = {f"RABBITMQ_{name}": str(self.folder / file) for name, file in files.items()} | {
            "HOME": str(self.folder),
            "PATH": os.environ["PATH"],
            "ERL_EPMD_PORT": str(epmd.port),
            "ERL_FLAGS": "-kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_NODENAME": f"surefoot{self.port}@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
        }
        self.options, self.url = {"env": env}, f"amqp://guest:guest@127.0.0.1:{self.port}/"
