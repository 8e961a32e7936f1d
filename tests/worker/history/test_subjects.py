"""A tool works on more than its arguments: its `self`, or a framework's context."""

import asyncio
import datetime
import enum
import functools
import time
from collections import deque
from dataclasses import dataclass, field

import pytest

from surefoot import ai
from tests.agents import decide, flow_of, open_approvals, output_of, state_of


@dataclass
class Account:
    owner: str
    closed: list[str]
    seen_at: datetime.datetime = field(default_factory=datetime.datetime.now)

    @ai.tool
    async def balance(self) -> str:
        return f"balance of {self.owner}"

    @ai.tool(approval=True)
    async def close(self) -> str:
        self.closed.append(self.owner)
        return "closed"


def by_closure(owner):
    @ai.tool
    async def balance() -> str:
        return f"balance of {owner}"

    return balance


async def balance_of(owner) -> str:
    return f"balance of {owner}"


def in_turns(*orders):
    """Gathers a call for each owner. They arrive in another order in each pass."""
    passes = iter(orders)

    async def gathered(call):
        order = next(passes, orders[-1])

        async def branch(owner):
            await asyncio.sleep(0.03 * order.index(owner))
            return await call(owner)

        return await asyncio.gather(*map(branch, sorted(order)))

    return gathered


@pytest.mark.parametrize(
    "tool_for",
    [lambda owner: Account(owner, []).balance, by_closure, lambda owner: ai.tool(functools.partial(balance_of, owner))],
    ids=["self", "closure", "partial"],
)
async def test_equal_calls_on_different_objects_keep_their_own_results(engine, tool_for):
    gathered = in_turns("ab", "ba")

    async def act(ctx):
        found = await gathered(lambda owner: tool_for(owner)())
        await ctx.asleep(60)
        return found

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    assert await output_of(engine, run) == ["balance of a", "balance of b"]


async def test_equal_requests_keep_their_own_decisions(engine):
    gathered, closed = in_turns("ab", "ba"), []

    async def act():
        return await gathered(lambda owner: Account(owner, closed).close())

    run = await engine.submit(flow_of(act))
    await engine.settle()
    first, second = await engine.approvals()
    await decide(engine, second["id"], False)
    await decide(engine, first["id"])
    assert ((await output_of(engine, run))[0], closed) == ("closed", ["a"])


async def test_an_approval_does_not_pass_to_another_object(engine):
    owners, closed = iter(["staging"]), []

    async def act():
        return await Account(next(owners, "production"), closed).close()

    run = await engine.submit(flow_of(act))
    await engine.settle()
    await decide(engine, *(await open_approvals(engine)).values())
    assert (await state_of(engine, run), closed) == ("paused", [])
    assert "another self.owner" in (await run.why())["summary"]


@dataclass
class Cart:
    shop: str = "main"
    calls: int = 0
    api_key: str = "given-at-the-start"
    total_tokens: int = 0
    recent: deque = field(default_factory=lambda: deque(maxlen=1))
    items: list[datetime.date] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=lambda: {"empty": "yes"})

    @ai.tool
    def add(self, day: int) -> None:
        self.shop, self.calls, self.api_key = "outlet", self.calls + 1, "never-to-be-stored"
        self.items.append(datetime.date(2030, 1, day))
        self.notes.pop("empty", None)
        self.recent.append(day)
        self.total_tokens += 5


@pytest.mark.parametrize("outlives_the_pass", [False, True])
async def test_what_a_tool_has_changed_is_there_once_after_a_replay(engine, outlives_the_pass):
    kept, carts = Cart(), []

    def act(ctx):
        carts.append(cart := kept if outlives_the_pass else Cart())
        cart.add(1)
        cart.add(2)
        ctx.sleep(60)

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    await output_of(engine, run)
    days = [datetime.date(2030, 1, 1), datetime.date(2030, 1, 2)]
    assert len(carts) == 2 and carts[1] == Cart("outlet", 2, carts[1].api_key, 10, deque([2]), days, {})
    stored = str(await engine.read(lambda db: db.execute("SELECT value FROM sf_checkpoints").fetchall()))
    assert stored.count("2030-01-01") == (0 if outlives_the_pass else 1) and "never-to-be-stored" not in stored


async def test_an_edit_inside_a_list_and_one_before_an_error_are_made_again(engine):
    def finish(tasks, title):
        tasks[0]["done"] = True
        tasks.append({"title": title})
        raise ValueError("Half done.")

    def act(ctx):
        tasks = [first := {"at": time.time(), "done": False}]
        with pytest.raises(ValueError, match="Half done"):
            ai.tool(functools.partial(finish, tasks))("write")
        ctx.sleep(60)
        return [first["done"], tasks[1:]]

    run = await engine.submit(flow_of(act))
    await engine.advance(61)
    assert await output_of(engine, run) == [True, [{"title": "write"}]]


class Service:
    def __init__(self):
        self.cache, self.requests = {}, 0

    @ai.tool
    def price(self, sku: str) -> int:
        return self.cache.setdefault(sku, 10)

    @ai.tool(approval=True)
    def send(self) -> None:
        self.requests += 1

    @ai.tool
    def keep(self) -> None:
        self.cache["self"] = Service()


async def test_an_object_that_runs_share_is_neither_rewound_nor_taken_for_another(engine):
    shared = Service()
    flow = flow_of(lambda: [shared.price("pen"), shared.send()])
    runs = [await engine.submit(flow) for _ in range(2)]
    await engine.settle()
    shared.cache.clear()
    for each in await engine.approvals():
        await decide(engine, each["id"])
    assert [await output_of(engine, run) for run in runs] == [[10, None]] * 2
    assert (shared.cache, shared.requests) == ({}, 2)


async def test_a_change_that_cannot_be_stored_pauses_the_replay(engine):
    run = await engine.submit(flow_of(lambda ctx: [Service().keep(), ctx.sleep(60)]))
    await engine.advance(61)
    assert await state_of(engine, run) == "paused" and "self.cache.self" in (await run.why())["summary"]


@pytest.mark.parametrize("login", ["ya29.never-to-be-stored-1", {"password": "never-to-be-stored"}])
async def test_a_login_is_not_stored_and_the_replay_does_not_go_on_without_it(engine, login):
    class Mailer:
        access_token = None

        @ai.tool
        def sign_in(self) -> None:
            self.access_token = login

    run = await engine.submit(flow_of(lambda ctx: [Mailer().sign_in(), ctx.sleep(60)]))
    await engine.advance(61)
    assert await state_of(engine, run) == "paused" and "self.access_token" in (await run.why())["summary"]
    assert "never-to" not in str(await engine.read(lambda db: db.execute("SELECT * FROM sf_checkpoints").fetchall()))


async def test_the_steps_own_variables_are_restored_and_those_that_outlive_it_are_not(engine):
    log = []

    def act(ctx):
        found, total, rows = [], 0, [{"done": False} for _ in range(3_000)]

        @ai.tool
        def add(number: int) -> None:
            nonlocal total
            total += number
            found.append(number)
            rows[-number]["done"] = True
            log.append(number)

        add(1)
        add(2)
        ctx.sleep(60)
        return [found, total, sum(row["done"] for row in rows)]

    run = await engine.submit(flow_of(act))
    await engine.settle()
    log.clear()
    await engine.advance(61)
    assert (await output_of(engine, run), log) == ([[1, 2], 3, 2], [])


async def test_a_call_that_was_rejected_is_false(engine):
    @ai.tool(approval=True)
    def pay() -> dict:
        return {"paid": True}

    run = await engine.submit(flow_of(lambda: [bool(said := pay()), said]))
    await engine.settle()
    await decide(engine, *(await open_approvals(engine)).values(), False)
    assert await output_of(engine, run) == [False, "This call was not made: a person rejected it."]


async def test_a_person_sees_a_default_of_any_type(engine):
    class Place(enum.Enum):
        STAGING = "staging"

    @ai.tool(approval=True)
    def wipe(place: Place = Place.STAGING) -> None: ...

    await engine.submit(flow_of(lambda: wipe()))
    await engine.settle()
    assert (await engine.approvals())[0]["request"]["arguments"] == {"place": "staging"}
