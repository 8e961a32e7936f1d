"""Real `surefoot` processes, forked from a server that has done the importing. It saves most of a second on each."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        "pytest",
        "tests.forking",
        "surefoot.cli",
        "surefoot.store.postgres.store",
        "surefoot.server.serving",
        "surefoot.flows.yaml_flow",
        "surefoot.flows.names",
        "jsonschema",
        "surefoot.ai.sending.exchange",
        "surefoot.ai.openai_api",
        "surefoot.ai.prices",
        "surefoot.knowledge.commands",
        "surefoot.apps.data.routes",
        "surefoot.apps.research.routes",
        "surefoot.knowledge.routes",
        # Libraries that commands import on first use.
        "aio_pika",
        "anyio._backends._asyncio",
        "genai_prices.data",
        "httpcore2",
        "numpy",
        "pymysql",
        "redis",
        "rjieba",
        "uvicorn.protocols.http.auto",
    ]
)


def _command(args, folder, env, out, err):
    from surefoot.cli import main

    # A collection would visit all that the server has imported, and so copy every page of it.
    gc.freeze()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, path in ((1, out), (2, err)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    sys.argv = ["surefoot", *args]
    main()


class Forked:
    """The part of Popen that tests use. Its output goes to the files `out` and `err`."""

    def __init__(self, args, folder, env, out, err):
        self.out, self.err = out, err
        out.touch()
        err.touch()
        self._process = _SERVER.Process(target=_command, args=(list(map(str, args)), folder, env, out, err))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=150):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("surefoot", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def is_stopped(self):
        return subprocess.check_output(["ps", "-o", "state=", "-p", str(self.pid)], text=True).startswith("T")
