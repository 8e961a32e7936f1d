import asyncio
import itertools
import random
import threading
from contextlib import closing

import pytest

from surefoot import Flow, RunFailed, knowledge
from surefoot.knowledge.models import choice
from surefoot.knowledge.storage import pgvector
from surefoot.model.limits import MAX_THROTTLES
from surefoot.model.named_models import Profile
from tests.ai.hosted import Qwen
from tests.cases.bench import Bench
from tests.knowledge.embeddings import KEY
from tests.processes import step, until
from tests.provider import Refuse

BATCH_TEXTS = Profile().embedding_texts
FILES = {"garage.md": "The car is red.", "clinic.md": "A doctor will see you.", "shed.md": "Spades and rakes."}


def sentences(count):
    pick = random.Random(1)
    return [f"The {' '.join(''.join(pick.choices('abcdefgh', k=6)) for _ in range(12))}." for _ in range(count)]


def sections(count):
    return "".join(f"# Part {number}\n\nLamp number {number}.\n\n" for number in range(count))


async def test_vectors_find_what_keywords_miss_within_the_filters(vector_db_url, open_library, endpoint, request):
    library = await open_library(vector_db_url, **endpoint.settings)
    await library.sync(FILES)
    await library.sync({"../other/showroom.md": "A car."}, topic="other", paths=["other"])
    results = await library.search("automobile")
    assert ([hit.document for hit in results], results.mode, results.notice) == (["garage.md"], "hybrid", None)
    assert await library.names("automobile", document="clinic.md") == []
    assert await library.names("automobile", settings=None) == []
    assert set(await library.names("physician rakes")) == {"clinic.md", "shed.md"}
    if "postgres_url" not in request.fixturenames:
        index = "numpy" if vector_db_url.startswith("sqlite") else "pgvector"
        assert {(topic.index, topic.dimension) for topic in await library.engine.read(knowledge.topics)} == {
            (index, 256)
        }


async def test_a_large_topic_is_searched_by_pgvectors_index(pgvector_url, open_library, endpoint, monkeypatch):
    library = await open_library(pgvector_url, **endpoint.settings)
    await library.sync(
        {"garage.md": "The car.", "fleet.md": "".join(f"# Car {n}\n\nOf the fleet.\n\n" for n in range(30))}
    )
    monkeypatch.setattr(pgvector, "EXACT_PASSAGES", 10)
    monkeypatch.delattr(pgvector, "nearest_in")
    assert (await library.names("automobile"))[0] == "garage.md"


async def test_no_text_is_embedded_twice_whatever_its_name_or_topic(db_url, open_library, endpoint):
    library = await open_library(db_url, **endpoint.settings)
    await library.sync({"a.md": "Nothing yet."})
    endpoint.take()
    await asyncio.gather(library.sync({**FILES, "copy.md": FILES["shed.md"]}), library.sync(topic="other"))
    await library.engine.write(lambda db: knowledge.remove(db, "t"))
    assert (await library.sync())["embedded"] == 0
    assert sorted(endpoint.take()) == sorted(FILES.values())


@pytest.mark.parametrize("between", [" ", "\n\n"])
async def test_changing_one_sentence_embeds_only_the_passages_around_it(sqlite_url, open_library, endpoint, between):
    library = await open_library(sqlite_url, **endpoint.settings)
    text = sentences(600)
    assert (await library.sync({"long.md": between.join(text)}))["embedded"] > 40
    endpoint.take()
    text[20] = "This sentence is new, and a good deal longer than the one that it replaces. " * 3 + "It ends here."
    await library.sync({"long.md": between.join(text)})
    assert 1 <= len(endpoint.texts) <= 3
    assert any("It ends here." in sent for sent in endpoint.texts)


async def test_a_new_model_embeds_everything_and_never_meets_the_old_vectors(vector_db_url, open_library, endpoint):
    library = await open_library(vector_db_url, **endpoint.settings)
    await library.sync(FILES)
    second = library.engine.settings.model_copy(update={"embedding_model": "second"})
    endpoint.take()
    results = await library.search("automobile", settings=second)
    assert (results, results.mode, endpoint.texts) == ([], "keyword", [])
    assert 'from "first", not "second"' in results.notice
    await library.restart(second)
    assert (await library.sync(paths=[]))["embedded"] == 3
    assert await library.names("automobile") == ["garage.md"]


async def test_a_model_that_changes_its_width_under_one_name_is_refused(sqlite_url, open_library, endpoint):
    library = await open_library(sqlite_url, **endpoint.settings)
    await library.sync(FILES)
    endpoint.width = 8
    assert (await library.search("car")).mode == "keyword"
    with pytest.raises(RunFailed, match="vectors of 8 numbers, and earlier of 256"):
        await library.sync({"new.md": "More."})


def test_keywords_work_during_embedding_and_a_killed_sync_goes_on(sqlite_cli, endpoint, tmp_path):
    (tmp_path / "long.md").write_text(sections(3 * BATCH_TEXTS))
    sqlite_cli.env |= endpoint.env
    held, release = threading.Event(), threading.Event()

    def hold_the_second_batch(_):
        if endpoint.texts and not held.is_set():
            held.set()
            release.wait(60)
            return 500, {}
        return None

    endpoint.before = hold_the_second_batch
    process = sqlite_cli.start("kb", "add", "t", "long.md")
    until(held.is_set)
    hit = sqlite_cli.json("kb", "search", "t", "lamp 70")[0]
    assert (hit["section"], hit["mode"]) == ("Part 70", "keyword")
    process.kill()
    process.wait()
    release.set()
    done = sqlite_cli("kb", "add", "t", "long.md")
    assert "Picked up" in done.stderr
    assert len(endpoint.texts) == len(set(endpoint.texts)) == 3 * BATCH_TEXTS


async def test_a_failing_endpoint_leaves_a_search_its_keywords_and_is_asked_again(sqlite_url, open_library, endpoint):
    library = await open_library(sqlite_url, **endpoint.settings)
    await library.sync(FILES)
    for status, reply in [(500, {}), (429, {}), (200, {"data": []}), (200, {"data": [{"embedding": [0] * 256}]})]:
        endpoint.before = lambda _, answer=(status, reply): answer
        results = await library.search("red automobile")
        assert (len(results), results.mode) == (1, "keyword")
        assert results.notice.startswith("Keyword search only. The embedding endpoint")
    endpoint.before = lambda _: None
    assert (await library.search("red automobile")).mode == "hybrid"


async def test_a_refused_key_fails_the_sync_without_being_stored(sqlite_url, open_library, endpoint):
    library = await open_library(sqlite_url, **endpoint.settings | {"embedding_key": "sk-wrong-key"})
    with pytest.raises(RunFailed, match="answered 401") as raised:
        await library.sync(FILES)
    assert "sk-wrong-key" not in str(raised.value.error)
    assert await library.names("spades") == ["shed.md"]


async def test_a_plain_model_name_is_asked_of_the_model_provider(sqlite_url, open_library, endpoint):
    provider = {"model_url": endpoint.settings["embedding_url"], "model_key": KEY}
    library = await open_library(sqlite_url, embedding_model="first", **provider)
    assert (await library.sync(FILES))["embedded"] == 3


async def test_without_the_default_model_search_is_keyword_only_and_says_so(sqlite_url, open_library, monkeypatch):
    monkeypatch.setattr(choice, "DEFAULT_EMBEDDING_MODEL", "./absent")
    library = await open_library(sqlite_url, embedding_model=None)
    report = await library.sync(FILES)
    assert report["notice"].startswith('Keyword search only. The model "./absent" cannot be loaded')
    results = await library.search("spades")
    assert (len(results), results.mode) == (1, "keyword")
    assert await library.engine.read(lambda db: db.execute("SELECT * FROM knowledge_vectors").fetchall()) == []


async def test_a_named_model_that_is_missing_fails_the_sync(sqlite_url, open_library):
    with pytest.raises(RunFailed, match="cannot be loaded"):
        await (await open_library(sqlite_url, embedding_model="./absent")).sync(FILES)


def test_an_endpoints_tokens_are_in_the_runs_usage_and_a_throttle_costs_none(sqlite_cli, endpoint, tmp_path):
    (tmp_path / "long.md").write_text(sections(BATCH_TEXTS + 1))
    refusals, env = [(429, {})], endpoint.env | {"SUREFOOT_PRICES": '{"first": {"input": 0.02, "output": 0}}'}
    endpoint.before = lambda _: refusals.pop() if refusals and endpoint.texts else None
    run = sqlite_cli.show(sqlite_cli.json("kb", "add", "t", "long.md", env=env)["runId"])
    assert run["usage"]["costUsd"] == pytest.approx(10 * (BATCH_TEXTS + 1) * 0.02 / 1e6)
    assert (run["usage"]["inputTokens"], len(endpoint.texts)) == (10 * (BATCH_TEXTS + 1), BATCH_TEXTS + 1)
    assert (refusals, step(run, "embed")["attempts"]) == ([], 1)


async def test_a_text_that_the_endpoint_finds_too_long_is_cut_and_no_other(sqlite_url, open_library, endpoint):
    library = await open_library(sqlite_url, **endpoint.settings)
    endpoint.before = lambda texts: (500, {"error": "input is too large"}) if max(map(len, texts)) > 500 else None
    long, short = " ".join(sentences(10)), " ".join(sentences(5))
    await library.sync({"a.md": long, "b.md": short})
    cut, whole = endpoint.texts
    assert (long.startswith(cut), whole) == (True, short)


async def test_qwen_gets_ten_texts_a_request_and_its_limit_per_minute_is_waited_for(sqlite_url, open_library):
    with Qwen() as qwen:
        said = "You exceeded your current quota, please check your plan and billing details."
        qwen.script(Refuse(429, said, code="insufficient_quota", headers={"Retry-After": "0.01"}))
        library = await open_library(sqlite_url, **qwen.settings(), embedding_model="text-embedding-v4")
        assert (await library.sync({"long.md": sections(25)}))["embedded"] == 25
    assert [len(each["input"]) for each in qwen.requests] == [10, 10, 10, 5] and not qwen.violations


@pytest.mark.parametrize("most", [1, 10, 25])
async def test_an_unknown_endpoints_limit_is_found_in_a_few_requests(sqlite_url, open_library, endpoint, most):
    sizes = []

    def limited(texts):
        sizes.append(len(texts))
        return (400, {"error": "Too many."}) if len(texts) > most else None

    endpoint.before = limited
    await (await open_library(sqlite_url, **endpoint.settings)).sync({"long.md": sections(200)})
    assert len(endpoint.texts) == len(set(endpoint.texts)) == 200
    assert sizes[-2] == most and len(sizes) <= 200 / most + 12


async def test_a_sync_that_is_throttled_after_every_request_pays_once_and_ends(sqlite_url, open_library, endpoint):
    count, answers = 2 * (MAX_THROTTLES + 5), itertools.cycle([None, (429, {})])
    endpoint.before = lambda texts: (400, {"error": "Too many."}) if len(texts) > 2 else next(answers)
    library = await open_library(sqlite_url, **endpoint.settings)
    await library.sync({"long.md": sections(count)})
    assert len(endpoint.texts) == len(set(endpoint.texts)) == count


async def test_an_e5_model_gets_its_prefixes_through_an_endpoint(sqlite_url, open_library, endpoint):
    library = await open_library(sqlite_url, **endpoint.settings | {"embedding_model": "multilingual-E5-large"})
    await library.sync({"garage.md": "The car is red."})
    assert await library.names("automobile") == ["garage.md"]
    assert endpoint.texts == ["passage: The car is red.", "query: automobile"]


def test_a_case_replays_a_search_without_the_topic_or_the_endpoint(sqlite_url, endpoint, tmp_path):
    (tmp_path / "garage.md").write_text("The car is red.")
    flow = Flow("ask")
    flow.add("evidence", "search", args={"topic": "t", "query": "automobile", "since": "2031-01-01"})
    with closing(Bench(sqlite_url, **endpoint.settings)) as bench:
        bench.wait(bench.submit(knowledge.sync, {"topic": "t", "paths": ["garage.md"], "date": "2031-02-03"}))
        case = bench.record(flow)
    assert case["expect"]["output"]["evidence"][0]["text"] == "The car is red."
    assert endpoint.take() == ["The car is red.", "automobile"]
    with closing(Bench(f"sqlite:///{tmp_path}/ci.db", **endpoint.settings)) as bench:
        bench.cases.put("ask", [case])
        assert (bench.one(flow)["verdict"], endpoint.take()) == ("passed", [])
