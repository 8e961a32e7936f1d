"""Real `surefoot` processes, and ways to see what they did from outside."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
import textwrap
import time

from surefoot.engine.views import run_views
from surefoot.store.connect import open_store
from surefoot.store.user_transaction import call_with_database
from tests.forking import Forked

# Steps tell the test where they are through files, and wait for files that the test makes.
PRELUDE = """
import asyncio, os, signal, time
from pathlib import Path
from surefoot import Context
from surefoot import Flow
from surefoot import PermanentError
from surefoot import Schema

def mark(name):
    with open(f"{name}.marks", "a") as file:
        file.write(f"{os.getpid()}\\n")

def gate(name):
    while not Path(f"{name}.open").exists():
        time.sleep(0.01)

LEDGER = Schema("ledger", [lambda db: db.execute("CREATE TABLE ledger (run TEXT, step TEXT, pid INTEGER)")])

def book(ctx):
    row = {"run": ctx.run_id, "step": ctx.step, "pid": os.getpid()}
    ctx.transact("book", lambda db: db.execute("INSERT INTO ledger VALUES (:run, :step, :pid)", row).rowcount)

flow = Flow("test", schemas=[LEDGER])
"""


def until(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited condition never came"
        time.sleep(pause)
    return value


class Cli:
    def __init__(self, folder, db_url):
        self.folder, self.db_url = folder, db_url
        self.env = {"SUREFOOT_DB": db_url}
        self._started = []
        self._store = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_all()
        if self._store:
            self._store.close()

    def kill_all(self):
        for process in self._started:
            process.kill()
            process.wait()

    def __call__(self, *args, env=None):
        process = self.start(*args, env=env)
        return subprocess.CompletedProcess(args, process.wait(), process.out.read_text(), process.err.read_text())

    def python(self, *args, env=None, input=None):
        options = {"cwd": self.folder, "env": os.environ | self.env | (env or {}), "text": True, "input": input}
        return subprocess.run([sys.executable, *map(str, args)], **options, capture_output=True, timeout=150)

    def json(self, *args, status=0, env=None):
        done = self(*args, "--json", env=env)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    def start(self, *args, env=None):
        out, err = (self.folder / f"process-{secrets.token_hex(4)}.{stream}" for stream in ("out", "err"))
        process = Forked(args, self.folder, os.environ | self.env | (env or {}), out, err)
        self._started.append(process)
        return process

    def worker(self, *args, env=None):
        process = self.start("worker", *(args or ["flow.py"]), env=env)
        until(lambda: "is working on" in process.err.read_text() or process.poll() is not None)
        return process

    def flow(self, source, name="flow.py"):
        (self.folder / name).write_text(PRELUDE + textwrap.dedent(source))
        return name

    def marks(self, name):
        """The process ids that passed this mark, in order."""
        with contextlib.suppress(FileNotFoundError):
            return [int(line) for line in (self.folder / f"{name}.marks").read_text().split()]
        return []

    def open(self, name):
        (self.folder / f"{name}.open").touch()

    @property
    def store(self):
        self._store = self._store or open_store(self.db_url)
        return self._store

    def sql(self, sql, **params):
        return self.store.read(lambda tx: call_with_database(tx, lambda db: db.execute(sql, params).fetchall()))

    def write(self, sql):
        self.store.write(lambda tx: tx.run(sql))

    def freeze(self, process):
        """Outside a write: a process frozen inside a SQLite write holds up all others, which is a stated limit."""

        def stop(tx):
            process.send_signal(signal.SIGSTOP)
            until(process.is_stopped)

        self.store.write(stop)

    def stall_writers(self, seconds):
        self.store.write(lambda tx: time.sleep(seconds))

    def ended(self, run_id):
        until(lambda: self.sql("SELECT 1 FROM sf_runs WHERE id = :id AND ended_at IS NOT NULL", id=run_id))
        return self.show(run_id)

    def show(self, run_id):
        """What `surefoot show --json` prints, without the cost of a process."""
        return self.store.read(lambda tx: run_views.whole(tx, run_views.find(tx, run_id)))


def step(run, name):
    return next(each for each in run["steps"] if each["name"] == name)
