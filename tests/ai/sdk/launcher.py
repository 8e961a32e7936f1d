"""A process that imports the frameworks once, and forks for each job. Importing them takes longer than any job."""

import asyncio
import contextlib
import gc
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path

ONE_OF_EACH = ["pydantic_ai messages streamed", "openai_agents responses awaited", "langgraph chat blocking"]


class Launcher:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen([sys.executable, "-m", __name__], cwd=Path(__file__).parents[3], **pipes)

    def __call__(self, folder, job, *args):
        """Run a job of this file in `folder`. Return its exit status and what it printed."""
        print(json.dumps([str(folder), job, args]), file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline()), (folder / "printed").read_text()

    def close(self):
        self._process.kill()
        self._process.communicate()


def command(*args):
    from surefoot.cli import main

    sys.argv = ["surefoot", *args]
    main()


def finish(agent, root, point=None, nth=None):
    """Start or pick up the folder's run, approve what it asks, and print it. Die at the `nth` commit."""
    from surefoot import Engine
    from surefoot.service import runtime
    from surefoot.service.engine import service_of
    from tests.ai.sdk.frameworks import deploy

    def open_doomed_store(*args, opened=runtime.open_store, commits=itertools.count()):  # noqa: B008
        store = opened(*args)
        store.at_fault_point = lambda at: at == point and next(commits) == nth and os._exit(9)
        return store

    async def work():
        async with Engine("sqlite:///test.db", flows=[flow], sweep_seconds=0.05) as engine:
            run = await engine.submit(flow, {"question": "Where is it?"}, key="only", budget_usd=5)
            while not (described := await run.describe())["endedAt"] and described["state"] != "paused":
                for asked in (approvals := service_of(engine).approvals).list().items:
                    await asyncio.to_thread(approvals.approve, asked["id"])
                await asyncio.sleep(0.01)
            print(json.dumps(described))

    runtime.open_store, flow = open_doomed_store, deploy(agent, root)
    asyncio.run(work())


def _warm_up():
    """The SDKs import their parts and build their types on first use, so each agent takes its first turn here."""
    from surefoot.testing import ClockedEngine
    from tests.ai.sdk import frameworks
    from tests.provider import Provider

    async def first_turn(flow):
        async with ClockedEngine() as engine:
            await engine.submit(flow, {"question": "Where is it?"})
            await engine.settle()

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), Provider() as provider:
        provider.answer = frameworks.model
        for agent in ONE_OF_EACH:
            asyncio.run(first_turn(frameworks.deploy(agent, provider.root)))
    # A fork would inherit any lock that a thread still holds.
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join()


def _serve():
    import surefoot.cli  # noqa: F401

    _warm_up()
    gc.freeze()
    for line in sys.stdin:
        folder, job, args = json.loads(line)
        if (child := os.fork()) == 0:
            _work(folder, globals()[job], args)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _work(folder, job, args):
    status = 1
    try:
        os.chdir(folder)
        os.dup2(os.open("printed", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
        job(*args)
        status = 0
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


if __name__ == "__main__":
    _serve()
