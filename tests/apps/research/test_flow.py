"""The five steps on the real engine."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from surefoot import Engine, PermanentError, RunFailed, knowledge
from surefoot.apps.research import tables
from surefoot.apps.research.flow import (
    ANALYSIS,
    INDEX,
    INGESTION,
    build_flow,
    index_documents,
    input_for,
    report_of,
    research,
)
from surefoot.apps.research.versions import load_report
from tests.apps.research.invented import FACTS, PRICES, company_facts, filing, on_sqlite, submissions, write, year

FILED = submissions(("10-K", "2024-02-20", "2023-12-31", ""))


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "files", {"facts": FACTS, "filed": FILED, "report": filing(), "prices": PRICES})


@pytest.fixture
async def engine(db_url):
    async with Engine(db_url, flows=[research]) as engine:
        yield engine


async def finish(engine, run):
    await run.result()
    described = await run.describe()
    return await engine.read(lambda db: report_of(db, described))


async def report(engine, folder):
    return await finish(engine, await engine.submit(research, input_for(folder)))


async def test_unchanged_evidence_reuses_its_version_and_changed_evidence_makes_the_next(engine, folder):
    first, again = await report(engine, folder), await report(engine, folder)
    write(folder, {"facts": company_facts(year(2023, Revenues=1001))})
    changed = await report(engine, folder)
    write(folder, {"facts": FACTS})
    back = await report(engine, folder)
    versions = [(each.version, each.reused) for each in (first, again, changed, back)]
    assert versions == [(1, False), (1, True), (2, False), (1, True)]
    assert (await engine.read(lambda db: load_report(db, "acme"))).version == 1
    assert first.snapshot_hash == again.snapshot_hash != changed.snapshot_hash


@on_sqlite
async def test_a_changed_filing_makes_a_new_version_even_where_it_is_not_quoted(engine, folder):
    await report(engine, folder)
    write(folder, {"report": filing().replace("</body>", "<p>An added line.</p></body>")})
    assert (await report(engine, folder)).version == 2


@on_sqlite
async def test_a_moving_price_makes_no_new_version_but_is_shown(engine, folder):
    await report(engine, folder)
    write(folder, {"prices": PRICES + "2024-03-04,13.75\n"})
    moved = await report(engine, folder)
    assert (moved.version, moved.reused, moved.market.close) == (1, True, 13.75)


async def test_runs_at_once_on_the_same_files_share_one_version(engine, folder):
    reports = await asyncio.gather(*(report(engine, folder) for _ in range(3)))
    assert sorted((each.version, each.reused) for each in reports) == [(1, False), (1, True), (1, True)]


async def test_the_filings_are_searchable_under_the_symbol(engine, folder):
    await report(engine, folder)
    (hit,) = await engine.read(lambda db: knowledge.search(db, "ACME", "blacksmiths"))
    assert (hit.document, hit.section) == ("report", "Item 1. Business")


async def test_a_product_of_many_parts_and_odd_characters_comes_back_whole(engine, folder, monkeypatch):
    monkeypatch.setattr(tables, "PART_CHARS", 700)
    write(folder, {"filed": FILED | {"name": "Acme Anvil \x00 铁砧"}})
    assert (await report(engine, folder)).company == "Acme Anvil \x00 铁砧"


@on_sqlite
async def test_without_data_the_stage_fails_at_once_and_no_report_is_issued(engine, tmp_path):
    folder = write(tmp_path / "thin", {"prices": PRICES, "facts.json": '{"cik": 7, "facts'})
    run = await engine.submit(research, input_for(folder))
    with pytest.raises(RunFailed, match=r"facts\.json was left out: damaged JSON"):
        await run.result()
    first, *rest = (await run.describe())["steps"]
    assert (first["status"], first["stage"], first["attempts"]) == ("FAILED", "INGESTING_DATA", 1)
    assert {step["state"] for step in rest} == {"canceled"}
    assert await engine.read(lambda db: db.execute("SELECT * FROM research_reports").fetchall()) == []

    write(folder, {"facts.json": FACTS})
    await run.retry()
    assert (await finish(engine, run)).financials[-1].revenue == 1000


@on_sqlite
async def test_adding_a_filing_parses_and_indexes_only_that_filing(engine, folder):
    await report(engine, folder)
    run = await engine.submit(research, input_for(write(folder, {"older": filing(year=2022)})))
    assert (await finish(engine, run)).version == 2
    outputs = {step["name"]: step["output"] for step in (await run.describe())["steps"]}
    assert (outputs[INGESTION]["parsed"], outputs[INDEX]["indexed"]) == (["older"], ["older"])


@on_sqlite
async def test_a_filing_is_indexed_again_by_a_better_reader_and_read_again_once_there_is_ocr(
    engine, folder, monkeypatch
):
    async def work():
        run = await engine.submit(research, input_for(folder))
        await finish(engine, run)
        outputs = {step["name"]: step["output"] for step in (await run.describe())["steps"]}
        return "report" in outputs[INGESTION]["parsed"], outputs[INDEX]["indexed"]

    monkeypatch.setattr(knowledge, "can_recognise", lambda: False)
    await work()
    await engine.write(lambda db: db.execute("UPDATE knowledge_documents SET reading_version = NULL").rowcount)
    assert await work() == (False, ["report"])
    monkeypatch.setattr(knowledge, "can_recognise", lambda: True)
    assert await work() == (True, [])


async def test_old_runs_products_are_pruned_and_every_version_stays(engine, folder, monkeypatch):
    def count(db):
        return db.execute("SELECT COUNT(*) FROM research_products").fetchone()[0]

    first = await report(engine, folder)
    for day in range(4, 9):
        await report(engine, write(folder, {"prices": PRICES + f"2024-03-0{day},13.75\n"}))
    before, later = await engine.read(count), time.time() + (tables.KEPT_DAYS + 1) * 86_400
    monkeypatch.setattr(tables, "time", SimpleNamespace(time=lambda: later))
    await report(engine, folder)
    # Five series of prices as they were read, and the four settings that only their runs held.
    assert await engine.read(count) == before - 9
    assert await engine.read(lambda db: load_report(db, "ACME", 1)) == first


async def test_a_fork_finds_the_products_of_the_steps_that_it_does_not_repeat(engine, folder):
    first = await report(engine, folder)
    forked = await finish(engine, await engine.get(first.run_id).fork(ANALYSIS))
    assert (forked.version, forked.reused, forked.market) == (1, True, first.market)


@on_sqlite
async def test_a_retry_works_from_what_was_stored_though_the_files_are_gone(db_url, folder):
    def fail_first(ctx):
        if ctx.attempt == 1:
            raise PermanentError("not yet")
        return index_documents(ctx)

    flow = build_flow(replacing={INDEX: fail_first})
    async with Engine(db_url, flows=[flow]) as engine:
        run = await engine.submit(flow, input_for(folder))
        with pytest.raises(RunFailed):
            await run.result()
        for path in folder.iterdir():
            path.unlink()
        await run.retry()
        finished = await finish(engine, run)
        attempts = {step["name"]: step["attempts"] for step in (await run.describe())["steps"]}
    assert (attempts.pop(INDEX), attempts[ANALYSIS], set(attempts.values())) == (2, 1, {1})
    assert any("We forge anvils" in claim.text for claim in finished.claims)
