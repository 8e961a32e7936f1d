import asyncio
import contextlib
import dataclasses
import datetime
import sys
import threading
import types
import uuid
from functools import partial

import numpy
import pytest
from PIL import Image

from surefoot import Flow, RunFailed


def by_default(ctx):
    return [ctx.once("page", lambda n=n: n) for n in range(3)]


def by_closure(ctx):
    return [ctx.once("page", lambda: n) for n in range(3)]  # noqa: B023


def by_partial(ctx):
    return [ctx.once("page", partial(str, datetime.date(2025, 1, n))) for n in (1, 2)]


def by_method(ctx):
    return [ctx.once("page", each.upper) for each in ("a" * 500, "b" * 500)]


def by_changing_a_dict(ctx):
    state = {"seen": list(range(10_000)), "cursor": 0}
    while state["cursor"] < 3:
        state["cursor"] += ctx.once("page", lambda: state["cursor"] + 1)


def by_changing_an_object(ctx):
    pager = types.SimpleNamespace(page=0)
    for pager.page in range(3):
        ctx.once("page", lambda: pager.page)


def by_a_cursor_that_the_call_moves(ctx):
    state = {"cursor": 0}
    return [ctx.once("page", lambda: state.update(cursor=state["cursor"] + 1)) for _ in range(3)]


def by_a_queue(ctx):
    pages = [1, 2, 3]
    return [ctx.once("page", pages.pop) for _ in range(3)]


def by_a_variable(ctx):
    return [[ctx.set_var("n", n), ctx.once("page", lambda: ctx.vars["n"])] for n in range(3)]


def by_an_iterator(ctx):
    pages = iter(range(3))
    return [ctx.once("page", lambda: next(pages)) for _ in range(3)]


def by_other_functions(ctx):
    return [ctx.once("page", each) for each in (lambda: 1, lambda: 2)]


def in_a_transaction(ctx):
    return [ctx.transact("page", lambda db, n=n: n) for n in range(3)]


async def at_once(ctx):
    return await asyncio.gather(*(ctx.aonce("page", partial(asyncio.sleep, 0, n)) for n in range(3)))


async def in_an_async_transaction(ctx):
    return [await ctx.atransact("page", lambda db, n=n: n) for n in range(3)]


def variable(ctx):
    return ctx.vars["n"]


def by_a_variable_in_a_helper(ctx):
    return [[ctx.set_var("n", n), ctx.once("page", lambda: variable(ctx))] for n in range(3)]


LOOPS = [by_default, by_closure, by_partial, by_method, by_changing_a_dict, by_changing_an_object, by_an_iterator]
LOOPS += [by_a_cursor_that_the_call_moves, by_a_queue, by_a_variable, by_a_variable_in_a_helper]
LOOPS += [by_other_functions, in_a_transaction, at_once, in_an_async_transaction]


async def test_a_name_that_a_loop_uses_again_with_other_values_is_refused(engine):
    for loop in LOOPS:
        flow = Flow(loop.__name__)
        flow.add("read", loop)
        run = await engine.submit(flow)
        with pytest.raises(RunFailed, match="'page' is asked for again"):
            await run.result()
        assert len(await run.attempts("read")) == 1


async def test_the_same_call_may_be_asked_for_again_and_another_line_may_read_a_record(engine):
    calls, flow = [], Flow("memo")

    @flow.step(backoff=0)
    def read(ctx):
        def token(day):
            return ctx.once("token", lambda: calls.append([day, ctx.attempt]) or len(calls))

        seen = [token(datetime.date(2025, 1, 1)) for _ in range(50)]
        assert ctx.attempt == 2
        return {*seen, ctx.once("token", lambda: 2), ctx.once("token", lambda: 3)}

    assert (await engine.run(flow), len(calls)) == ({"read": [1]}, 1)


async def test_a_name_whose_call_raised_is_free_for_a_fallback(engine, tmp_path):
    flow = Flow("fallback")

    @flow.step
    def ask(ctx):
        with (tmp_path / "log").open("w") as log:
            for divisor in (0, 2, 2):
                with contextlib.suppress(ZeroDivisionError):
                    answer = ctx.once("answer", lambda divisor=divisor: log.write("x") / divisor)
        return answer

    assert await engine.run(flow) == {"ask": 0.5}


@dataclasses.dataclass
class Row:
    n: int


def by_changing(make, change):
    def loop(ctx):
        large = make()
        for n in (-1, -2):
            change(large, n)
            ctx.once("page", lambda: len(large))

    return loop


def tree(depth):
    return [tree(depth - 1) for _ in range(6)] if depth else [0]


def ring():
    rows = [{"n": 0} for _ in range(5000)]
    rows[0]["all"] = rows
    return rows


FAR = {
    "list": by_changing(lambda: [0] * 100_000, lambda rows, n: rows.__setitem__(70_000, n)),
    "dicts": by_changing(lambda: [{"n": 0} for _ in range(5000)], lambda rows, n: rows[-1].update(n=n)),
    "objects": by_changing(lambda: [Row(0) for _ in range(5000)], lambda rows, n: setattr(rows[-1], "n", n)),
    "tree": by_changing(lambda: tree(4), lambda top, n: top[5][5][5][5].__setitem__(0, n)),
    "ring": by_changing(ring, lambda rows, n: rows[-1].update(n=n)),
    "array": by_changing(lambda: numpy.zeros(100_000), lambda array, n: array.put(50_000, n)),
}

HELPERS = """
import contextlib
PAGE, STATE, _page = 0, {"page": 0}, 0

def direct(): return PAGE
def nested(n=1): return nested(0) if n else direct()
def private(): return _page
def in_state(): return STATE["page"]
def importing():
    from paging import PAGE
    return PAGE

@contextlib.contextmanager
def decorated(): yield PAGE

class Client:
    def fetch(self): return PAGE

class Settings:
    page = 0

client = Client()
"""
THROUGH_HELPERS = {
    "direct()": "PAGE = n",
    "nested()": "PAGE = n",
    "private()": "_page = n",
    "in_state()": "STATE['page'] = n",
    "importing()": "PAGE = n",
    "decorated().__enter__()": "PAGE = n",
    "Client().fetch()": "PAGE = n",
    "client.fetch()": "PAGE = n",
    "Settings.page": "Settings.page = n",
    "PAGE": "PAGE = n",
}


async def is_refused(engine, name, loop):
    flow = Flow(name)
    flow.add("read", loop)
    try:
        await engine.run(flow)
    except RunFailed as failure:
        assert "'page' is asked for again" in str(failure)
        return True
    return False


async def test_a_difference_far_inside_a_large_value_is_noticed(engine):
    assert [name for name, loop in FAR.items() if not await is_refused(engine, name, loop)] == []


def paging_loop(module, change, ask, pages):
    def loop(ctx):
        for n in pages:
            exec(f"n = {n}; {change}", vars(module))
            ask(ctx)

    return loop


@pytest.mark.parametrize("prefix", ["", "paging."])
async def test_a_global_that_is_read_through_a_helper_is_compared(engine, monkeypatch, prefix):
    for number, (call, change) in enumerate(THROUGH_HELPERS.items()):
        monkeypatch.setitem(sys.modules, "paging", paging := types.ModuleType("paging"))
        exec(HELPERS, vars(paging))
        namespace = {"__name__": "steps", "paging": paging} if prefix else vars(paging)
        ask = eval(f"lambda ctx: ctx.once('page', lambda: {prefix}{call})", namespace)
        assert await is_refused(engine, f"other {number}", paging_loop(paging, change, ask, [1, 2])), call
        assert not await is_refused(engine, f"same {number}", paging_loop(paging, change, ask, [1, 1])), call


CALLS, LOG, CACHE, _lock = 0, [], {}, None


class Unreadable:
    __hash__ = None

    def __eq__(self, other):
        return False

    def __repr__(self):
        raise RuntimeError("It is not connected.")


PROXY = Unreadable()


def busy_helper(key):
    global CALLS, _lock
    CALLS += 1
    LOG.append(key)
    if _lock is None:
        _lock = threading.Lock()
    with _lock:
        return PROXY is not None and str(uuid.uuid4())


def caching_helper(key):
    return CACHE.setdefault(key, str(uuid.uuid4()))


async def test_the_same_name_with_the_same_values_is_a_memo(engine):
    flow = Flow("memos")

    @flow.step
    def read(ctx):
        seen, array, rows = [], numpy.arange(5000), ring()
        for n in range(3):
            fresh = [{"n": str(each), "row": Row(each)} for each in range(1000)]
            ctx.once(f"other {n}", partial(busy_helper, n))
            seen += (
                ctx.once("id", uuid.uuid4),
                ctx.once("busy", lambda: busy_helper("key")),
                ctx.once("cached", lambda: caching_helper(ctx.run_id)),
                ctx.once("large", lambda fresh=fresh: [array, rows, fresh] and uuid.uuid4()),
            )
        return len(set(seen))

    assert await engine.run(flow) == {"read": 4}


class Watched:
    def __getattribute__(self, name):
        if name == "__dict__":
            WATCHED.append(1)
        return object.__getattribute__(self, name)


WATCHED = []


async def test_a_loop_of_many_names_does_not_read_a_large_value_for_each(engine):
    rows, flow = [Watched(), *range(100_000)], Flow("batches")
    WATCHED.clear()

    @flow.step(backoff=0)
    def read(ctx):
        def ask(n):
            return ctx.once(f"page {n}", lambda: rows[n])

        total = sum(map(ask, range(1, 101)))
        assert ctx.attempt == 2 and ask(50) == 49
        rows[-1] = total
        ask(60)

    with pytest.raises(RunFailed, match="'page 60' is asked for again"):
        await engine.run(flow)
    assert 0 < len(WATCHED) < 20


class Chat:
    def __init__(self):
        self.calls, self.page, self.log, self._messages = 0, 0, [], [""]

    def add(self, message):
        self._messages.append(message)

    def turn(self):
        self.page += 1

    def send(self):
        self.calls += 1
        self.log.append(1)
        return self._messages[-1] + str(uuid.uuid4())


def by_a_picture(ctx):
    return [ctx.once("page", Image.new("L", (8, 8), shade).getextrema) for shade in (1, 2)]


def by_a_private_list(ctx):
    chat = Chat()
    return [chat.add(each) or ctx.once("page", chat.send) for each in "ab"]


def by_a_count_that_the_caller_reads(ctx):
    chat = Chat()
    return [chat.turn() or ctx.once("page", lambda: chat.page) for _ in "ab"]


@pytest.mark.parametrize("fn", [by_a_picture, by_a_private_list, by_a_count_that_the_caller_reads])
async def test_what_an_object_holds_counts_though_it_is_not_public(engine, fn):
    flow = Flow("paged")
    flow.add("read", fn)
    with pytest.raises(RunFailed, match="'page' is asked for again"):
        await engine.run(flow)


async def test_a_clients_own_tally_does_not_make_a_repeated_name_another_call(engine):
    flow, chat = Flow("words"), Chat()
    flow.add("ask", lambda ctx: [ctx.once(word, lambda: chat.send()) for word in "aba"])
    first, second, third = (await engine.run(flow))["ask"]
    assert first == third != second
