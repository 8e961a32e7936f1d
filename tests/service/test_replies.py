"""Python, the command line and HTTP get their replies from one service."""

import httpx2
import pydantic
import pytest

from surefoot import Context, Engine, Flow, RunFailed, withholding
from surefoot.model import replies
from surefoot.server import create_app


def client_of(engine):
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(create_app(engine)), base_url="http://localhost/api")


async def failed_run(engine, flow):
    run = await engine.submit(flow)
    with pytest.raises(RunFailed):
        await run.result()
    return run


def without_extras(shape, reply):
    """Validation drops the keys that the shape lacks, and fails for those that the reply lacks."""
    adapter = pydantic.TypeAdapter(shape)
    return adapter.dump_python(adapter.validate_python(reply), mode="json")


async def test_python_the_command_line_and_http_give_the_same_replies_in_the_declared_shapes(cli):
    flow = Flow("loop")
    flow.add("first", lambda ctx: ctx.note("hello", n=ctx.once("n", lambda: 1)))
    flow.add("each", lambda item: 1 / item, for_each=[1, 0], attempts=1, after="first")
    async with Engine(cli.db_url, flows=[flow]) as engine, client_of(engine) as api:
        run = await failed_run(engine, flow)
        for shape, reply, path, command in [
            (replies.Run, await run.describe(), "", ["show", run.id]),
            (replies.Why, await run.why(), "/why", ["why", run.id]),
            (list[replies.Event], await run.events(), "/events", ["show", run.id, "--events"]),
            (
                list[replies.Attempt],
                await run.attempts("first"),
                "/attempts?step=first",
                ["show", run.id, "--step=first"],
            ),
        ]:
            assert reply == (await api.get(f"/runs/{run.id}{path}")).json() == cli.json(*command)
            assert reply == without_extras(shape, reply)
        children = await run.children()
        assert len(children) == 2 and children == cli.json("runs", "--parent", run.id)
        assert (await api.get(f"/runs/{run.id}/children")).json() == [
            each | {"parentStep": "each"} for each in children
        ]


async def test_a_task_is_listed_as_retryable_only_if_retrying_it_works(db_url):
    flow, subject = Flow("reads"), ["shop", "salaries"]

    @flow.step(attempts=1, after="absorbed")
    async def read(ctx: Context):
        await withholding.note_reading(ctx, [subject], spares=())
        if ctx.attempt == 1:
            raise ValueError("once")

    flow.add("absorbed", lambda: 1 / 0, attempts=1, default=0)

    async def listed_and_retried(name):
        (task,) = (await api.get("/workflows", params={"type": name})).json()
        return task["retryable"], (await api.post(f"/workflows/{task['id']}/retry")).status_code

    async with Engine(db_url, flows=[flow]) as engine, client_of(engine) as api:
        await failed_run(engine, flow)
        assert await listed_and_retried("absorbed") == (False, 409)
        await engine.write(lambda db: withholding.update(db, withheld=[subject], released=[]))
        assert await listed_and_retried("read") == (False, 409)
        await engine.write(lambda db: withholding.update(db, withheld=[], released=[subject]))
        assert await listed_and_retried("read") == (True, 200)
