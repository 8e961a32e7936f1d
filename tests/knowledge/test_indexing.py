import asyncio
from dataclasses import replace
from datetime import date
from functools import partial
from threading import Barrier

import pytest

from surefoot import Context, Engine, Flow, InputError, NotFound
from surefoot.knowledge import SCHEMA, Block, documents, index_document, keep_only, passages, search
from surefoot.knowledge.analysis.cutting import cut_passages
from surefoot.knowledge.storage import catalogue, discards
from surefoot.knowledge.storage.keywords import BATCH_PASSAGES, holders
from tests.knowledge.samples import bold, document, html

SIZE = 2 * BATCH_PASSAGES + 5
FILING = html(
    bold("Item 1A. Risk Factors") + "<p>Storms may close the harbour. Storms sink ships.</p>",
    bold("Item 7. Management’s Discussion") + "<p>Sales of café lanterns rose to 32,765 after a storm passed by.</p>",
    "<p>We employ 765 keepers in 32 towers.</p>",
)


def long(word, name="long"):
    blocks = (Block(f"{word} number {page}.", page) for page in range(1, SIZE + 1))
    return replace(document(*blocks), name=name, content_hash=word)


def stored(db):
    """The count of passages, and of those that the keyword index lists. They should be the same."""
    return {
        db.execute("SELECT count(*) FROM knowledge_passages").fetchone()[0],
        len(holders(db, ["number"], 0, 2**62)["number"]),
    }


class Watched:
    """A step's context that calls `after` whenever a transaction has been carried out."""

    def __init__(self, ctx, after):
        self.read, self._ctx, self._after = ctx.read, ctx, after

    def transact(self, name, work):
        value = self._ctx.transact(name, work)
        self._after()
        return value


@pytest.fixture
async def in_step(db_url):
    """Runs a function of the context as a step, and gives its result."""
    jobs, results = [], {}
    flow = Flow("library", schemas=[SCHEMA])

    @flow.step
    def work(ctx: Context, job: int) -> None:
        results[job] = jobs[job](ctx)

    async with Engine(db_url, flows=[flow]) as engine:

        async def run(job):
            number = len(jobs)
            jobs.append(job)
            await engine.run(flow, {"job": number})
            return results[number]

        yield run


@pytest.fixture
def add(in_step):
    return lambda source, topic="t": in_step(lambda ctx: index_document(ctx, topic, source))


@pytest.fixture
def read(in_step):
    return lambda fn, *args, **options: in_step(lambda ctx: ctx.read(lambda db: fn(db, *args, **options)))


async def test_stored_passages_come_back_in_order_and_by_section(add, read):
    assert await add(FILING) == 3
    assert await read(passages, "t", "filing") == cut_passages(FILING)
    assert [p.page for p in await read(passages, "t", "filing", section="MANAGEMENT'S")] == [2, 3]
    assert await read(passages, "t", "filing", section="%") == []


async def test_search_ranks_by_keywords_and_matches_their_other_forms(add, read):
    await add(FILING)
    first, second = await read(search, "t", "What is the storm?")
    assert (first.document, first.page, first.section) == ("filing", 1, "Item 1A. Risk Factors")
    assert first.score > second.score > 0
    assert [hit.page for hit in await read(search, "t", "CAFE")] == [2]
    assert [hit.page for hit in await read(search, "t", "$32,765")] == [2]


async def test_search_keeps_to_its_topic_document_section_and_limit(add, read):
    await add(FILING)
    await add(long("storm"))
    await add(long("calm"), "other")
    assert await read(search, "other", "storm") == []
    assert len(await read(search, "t", "storm", limit=3)) == 3
    assert [hit.page for hit in await read(search, "t", "storm", document="filing")] == [1, 2]
    assert [hit.page for hit in await read(search, "t", "storm", section="item 7")] == [2]


async def test_a_mistaken_topic_document_or_limit_is_refused_with_the_remedy(add, in_step):
    await add(FILING, "filings")

    def refusal(db, topic="filings", query="storm", **options):
        with pytest.raises((NotFound, InputError)) as raised:
            search(db, topic, query, **options)
        return str(raised.value)

    for options, said in [
        ({"topic": "filing"}, 'Did you mean "filings"?'),
        ({"document": "Filing"}, 'Did you mean "filing"?'),
        ({"limit": 0}, "from 1 to 1,000"),
        ({"query": "a" * 10_001}, "Shorten it"),
    ]:
        assert said in await in_step(lambda ctx, options=options: ctx.read(partial(refusal, **options)))


async def test_nothing_in_a_query_is_syntax(add, read):
    await add(FILING)
    for noise in ['"', "' --", "AND NOT", "NEAR(", "*", "words:", "\x00", "\ud800", "!&|<->", "\\", ":topic %s"]:
        assert [hit.page for hit in await read(search, "t", f"{noise} keepers {noise}")] == [3], noise
    assert await read(search, "t", "keep* OR") != await read(search, "t", "keepers")
    assert await read(search, "t", '"*"') == []


async def test_characters_that_a_database_refuses_are_escaped(add, read):
    name = "odd\x00\udcff"
    await add(replace(document(Block("Oil\x00 \ud800 burns.", section=name)), name=name, title=name), name)
    [hit] = await read(search, name, "oil", document=name, section=name)
    assert hit.text == "Oil\\x00 \\ud800 burns."


async def test_readers_see_the_old_version_or_the_new_and_never_half(add, in_step, read):
    await add(long("brass"))
    seen = []

    def look(db):
        return tuple(len(search(db, "t", word, limit=1000)) for word in ("brass", "tin"))

    await in_step(lambda ctx: index_document(Watched(ctx, lambda: seen.append(ctx.read(look))), "t", long("tin")))
    assert seen[:2] == [(SIZE, 0)] * 2
    assert set(seen[2:]) == {(0, SIZE)}
    assert await read(stored) == {SIZE}


async def test_a_retry_goes_on_from_the_last_stored_batch(in_step, read):
    totals = []

    def job(ctx):
        def fail_once():
            totals.append(ctx.read(stored))
            if len(totals) == 2:
                raise ConnectionError

        return index_document(Watched(ctx, fail_once), "t", long("brass"))

    assert await in_step(job) == SIZE
    assert totals == [{BATCH_PASSAGES}, {2 * BATCH_PASSAGES}, {SIZE}]


async def test_the_part_that_an_interruption_left_goes_when_another_text_takes_its_place(in_step, read):
    def interrupt():
        raise InterruptedError

    def job(ctx):
        with pytest.raises(InterruptedError):
            index_document(Watched(ctx, interrupt), "t", long("brass"))
        index_document(ctx, "t", long("tin"))

    await in_step(job)
    assert await read(stored) == {SIZE}


async def test_equal_content_is_stored_once_and_outlives_one_of_its_names(add, in_step, read):
    await add(long("brass", "a"))
    await add(long("brass", "b"))
    await add(long("brass", "a"), "other")
    assert await read(stored) == {SIZE}
    await in_step(lambda ctx: ctx.transact("drop", lambda db: keep_only(db, "t", ["b"])))
    assert [len(await read(passages, *key)) for key in [("t", "a"), ("t", "b"), ("other", "a")]] == [0, SIZE, SIZE]


async def test_two_runs_may_index_the_same_document_at_once(in_step, read):
    together = Barrier(2)

    def job(ctx):
        together.wait(30)
        return index_document(ctx, "t", long("brass"))

    assert await asyncio.gather(in_step(job), in_step(job)) == [SIZE, SIZE]
    assert await read(stored) == {SIZE}


async def test_a_dropped_document_that_is_partly_swept_comes_back_whole(in_step, read):
    def job(ctx):
        index_document(ctx, "t", long("brass"))
        ctx.transact("drop", lambda db: (catalogue.discard(db, "t", ["long"]), discards.sweep(db)))
        assert ctx.read(stored) == {2 * BATCH_PASSAGES}
        dropped = ctx.read(lambda db: search(db, "t", "brass"))
        index_document(ctx, "t", long("brass"))
        return dropped

    assert await in_step(job) == []
    assert await read(passages, "t", "long") == cut_passages(long("brass"))
    assert await read(stored) == {SIZE}


@pytest.mark.parametrize("is_from_an_earlier_release", [False, True])
async def test_a_new_text_keeps_a_given_date_and_metadata_but_not_a_date_that_the_old_text_showed(
    in_step, read, is_from_an_earlier_release
):
    async def add(name, text, **labels):
        source = replace(document(Block(text), Block("Brass lamps.")), name=name, content_hash=text)
        await in_step(lambda ctx: index_document(ctx, "t", source, **labels))
        return next((str(each.date), each.metadata) for each in await read(documents, "t") if each.name == name)

    await add("given", "1 March 2031", date=date(2030, 1, 1), metadata={"team": "ops", "company": "Acme"})
    await add("shown", "1 March 2031")
    if is_from_an_earlier_release:
        forget = "UPDATE knowledge_documents SET is_day_given = NULL"
        await in_step(lambda ctx: ctx.transact("forget", lambda db: db.execute(forget).rowcount))
    assert await add("given", "2 April 2032") == ("2030-01-01", {"team": "ops", "company": "Acme"})
    assert await add("given", "Later", metadata={"team": "law"}) == ("2030-01-01", {"team": "law", "company": "Acme"})
    assert [await add("shown", text) for text in ("2 April 2032", "No day")] == [("2032-04-02", {})] * 2
