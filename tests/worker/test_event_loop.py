"""No step can end the event loop that it shares, and a loop that ends anyway strands no step."""

import asyncio
import socket
import sys
import threading

import pytest

from surefoot import Engine, Flow
from tests.flows.written import eventually


class Abort(BaseException):
    pass


def throw(error):
    raise error


async def exiting(error):
    await asyncio.sleep(0)
    raise error


async def in_a_gathered_task(error):
    await asyncio.gather(exiting(error))


async def in_a_task_group(error):
    async with asyncio.TaskGroup() as group:
        group.create_task(exiting(error))


async def in_a_task_that_nobody_awaits(error):
    task = asyncio.create_task(exiting(error))
    task.add_done_callback(lambda done: done.exception())
    await asyncio.Event().wait()


async def in_a_timer(error):
    asyncio.get_running_loop().call_later(0.001, throw, error)
    await asyncio.Event().wait()


async def in_a_done_callback(error):
    asyncio.create_task(asyncio.sleep(0)).add_done_callback(lambda _: throw(error))
    await asyncio.Event().wait()


async def in_a_protocol(error):
    protocol = type("Exiting", (asyncio.Protocol,), {"data_received": lambda *_: throw(error)})
    ours, theirs = socket.socketpair()
    transport, _ = await asyncio.get_running_loop().create_connection(protocol, sock=ours)
    with theirs:
        theirs.send(b"!")
        try:
            await asyncio.Event().wait()
        finally:
            transport.close()


PLACES = [in_a_gathered_task, in_a_task_group, in_a_task_that_nobody_awaits, in_a_timer, in_a_done_callback]
EXITS = [
    *((place, error) for place in (*PLACES, in_a_protocol) for error in (SystemExit, KeyboardInterrupt)),
    (in_a_gathered_task, Abort),
    (in_a_timer, Abort),
]


def rude_and_polite():
    """Each rude step gives way to a default, and a polite one is in progress all the while."""
    flow, names = Flow("mixed"), [f"s{number}" for number in range(len(EXITS))]
    over = threading.Event()

    async def polite():
        await eventually(over.is_set)
        return "unharmed"

    async def last(ctx):
        over.set()
        return [ctx.errors[name]["type"] for name in names]

    flow.add("polite", polite, attempts=1)
    for name in names:

        async def rude(ctx):
            place, error = EXITS[int(ctx.step[1:])]
            await place(error())

        flow.add(name, rude, attempts=1, default=0)
    flow.add("last", last, after=names)
    return flow, {"polite": "unharmed", "last": [error.__name__ for _, error in EXITS]}


def test_an_exit_fails_only_its_step_on_the_workers_own_loop(db_url):
    flow, expected = rude_and_polite()
    assert flow.run(db=db_url) == expected


def test_an_exit_fails_only_its_step_on_the_applications_loop(db_url):
    flow, expected = rude_and_polite()

    async def application():
        async with Engine(db_url) as engine:
            return await engine.run(flow)

    try:
        assert asyncio.run(application()) == expected
    except KeyboardInterrupt:
        pytest.fail("the application's loop was ended")


def test_the_application_can_still_exit_and_gets_its_loop_back_as_it_was(db_url):
    flow = Flow("plain")
    flow.add("nap", lambda: asyncio.sleep(0))

    async def application():
        before = set(vars(asyncio.get_running_loop()))
        async with Engine(db_url) as engine:
            async with Engine(db_url) as other:
                await other.run(flow)
            await engine.run(flow)
        assert set(vars(asyncio.get_running_loop())) == before
        async with Engine(db_url) as engine:
            await engine.run(flow)
            asyncio.get_running_loop().call_soon(sys.exit, 7)
            await asyncio.sleep(30)

    with pytest.raises(SystemExit, match="7"):
        asyncio.run(application())


def test_the_workers_own_loop_outlasts_being_stopped_and_an_exit_from_outside(db_url):
    async def meddle():
        loop = asyncio.get_running_loop()
        loop.stop()
        await asyncio.sleep(0.01)
        (thread := threading.Thread(target=loop.call_soon_threadsafe, args=[sys.exit])).start()
        thread.join()
        await asyncio.sleep(0.01)
        return "done"

    flow = Flow("meddling")
    flow.add("meddle", meddle, attempts=1, timeout=20)
    assert flow.run(db=db_url) == {"meddle": "done"}


@pytest.mark.parametrize("is_closed", [True, False], ids=["closed", "stopped"])
async def test_steps_on_an_applications_loop_that_has_died_are_handed_back(db_url, is_closed):
    flow, loops, entered = Flow("stranded"), [], threading.Event()

    @flow.step(attempts=1)
    async def wait():
        while not entered.is_set():
            await asyncio.sleep(0.01)
        loops.append(asyncio.get_running_loop())
        if len(loops) == 1:
            loops[0].stop()
            await asyncio.Event().wait()

    def application():
        loop = asyncio.new_event_loop()
        engine = loop.run_until_complete(Engine(db_url, flows=[flow], lease_seconds=3).__aenter__())
        entered.set()
        while not loops:
            loop.run_forever()
        if is_closed:
            loop.close()
        return engine

    async with Engine(db_url, slots=0) as client:
        run = await client.submit(flow)
        engine = await asyncio.to_thread(application)

        async def handed_back():
            return "step.handed_back" in [event["kind"] for event in await run.events()]

        await eventually(handed_back)
        async with Engine(db_url, flows=[] if is_closed else [flow]):
            assert await run.result() == {"wait": None}
    await engine.__aexit__()
    if not is_closed:
        await asyncio.to_thread(loops[0].run_until_complete, asyncio.sleep(0.01))
        loops[0].close()


@pytest.mark.parametrize("place", ["await parse()", "await asyncio.gather(parse())"])
def test_the_applications_signal_handler_still_exits_and_fails_no_step(cli, place):
    cli.flow(f"""
    import sys
    from surefoot import Engine

    async def parse():
        signal.raise_signal(signal.SIGTERM)

    @flow.step(attempts=1)
    async def work():
        {place}

    async def main():
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
        async with Engine(grace_seconds=0) as engine:
            await engine.run(flow)

    if __name__ == "__main__":
        asyncio.run(main())
    """)
    assert cli.python("flow.py").returncode == 7
    assert [(run["endedAt"], run["errorCount"]) for run in cli.json("runs")] == [(None, 0)]
