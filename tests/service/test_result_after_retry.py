import asyncio
import threading

import pytest

from surefoot import Flow, RunFailed
from surefoot.service.results import Results


async def test_a_look_from_before_a_retry_does_not_answer_a_later_wait(engine, monkeypatch):
    flow, has_read, may_answer, read = Flow("second time"), threading.Event(), threading.Event(), Results._read
    may_finish = threading.Event()
    flow.add("work", lambda ctx: 1 // (ctx.attempt - 1) * may_finish.wait(60), attempts=1)
    run = await engine.submit(flow)
    with pytest.raises(RunFailed):
        await run.result()

    def slow_read(*given):
        answers = read(*given)
        has_read.set()
        may_answer.wait(60)
        return answers

    monkeypatch.setattr(Results, "_read", slow_read)
    earlier = asyncio.ensure_future(run.result())
    await asyncio.to_thread(has_read.wait, 60)
    await run.retry()
    later = asyncio.ensure_future(run.result())
    await asyncio.sleep(0)
    may_answer.set()
    with pytest.raises(RunFailed):
        await earlier
    may_finish.set()
    assert await later == {"work": 1}
