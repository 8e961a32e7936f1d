"""Giving a flow by its name."""

import pytest

from surefoot import Engine, Flow, InputError, NotFound


def greeting(text="hello"):
    flow = Flow("greeting")
    flow.add("greet", "value", args=text)
    return flow


async def test_a_flow_that_the_engine_has_can_be_given_by_name(db_url):
    parent = Flow("parent")
    parent.add("child", greeting())
    async with Engine(db_url, flows=[parent]) as engine:
        assert await engine.run("parent") == {"child": {"greet": "hello"}}
        run = await engine.submit("greeting")
        assert await run.result() == {"greet": "hello"}
        await engine.run(greeting("hi"))
        assert await (await run.fork("greet", onto="greeting")).result() == {"greet": "hi"}


async def test_what_is_no_flow_of_the_engine_is_refused_with_advice(engine):
    run = await engine.submit(greeting())
    for give in (engine.submit, engine.run, lambda flow: run.fork(onto=flow)):
        with pytest.raises(NotFound, match='Did you mean "greeting"'):
            await give("greting")
        with pytest.raises(NotFound, match=r"Engine\(flows="):
            await give("other")
        with pytest.raises(InputError, match="Give a Flow"):
            await give(greeting)


@pytest.mark.parametrize("flows", [["greeting"], "greeting", greeting()])
def test_an_engine_takes_only_a_list_of_flows(flows):
    with pytest.raises(InputError, match="`flows` takes"):
        Engine(flows=flows)
