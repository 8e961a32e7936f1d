"""Vectors go with the last document that has their text, and no sooner."""

import asyncio
import threading

import pytest

from surefoot import Engine, PermanentError, RunFailed, Schema, knowledge
from surefoot.knowledge.storage import indexing, schema
from tests.knowledge.test_embedding import FILES, sections
from tests.server.served import Served


@pytest.fixture
async def library(vector_db_url, open_library, endpoint):
    return await open_library(vector_db_url, **endpoint.settings)


def vector_counts(db, models=("first",)):
    """The count of vectors, and of pgvector's copies if it has any. They should be the same."""

    def count(table):
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    copies = [count(schema.pgvector_table(model)) for model in models if schema.has_pgvector_table(db, model)]
    return {count("knowledge_vectors"), *([sum(copies)] if copies else [])}


async def test_every_models_vectors_go_with_the_last_document_that_uses_them(library):
    async def left_after(remove):
        await library.engine.write(remove)
        return await library.engine.read(lambda db: vector_counts(db, ("first", "second")))

    await library.sync({**FILES, "long.md": sections(70), "both.md": f"# A\n\nOne.\n\n{sections(1)}"})
    await library.restart(library.engine.settings.model_copy(update={"embedding_model": "second"}))
    await library.sync(paths=[])
    await library.sync(topic="other", paths=[str(library.folder / "garage.md")])
    assert await left_after(lambda db: None) == {2 * 74}
    assert await left_after(lambda db: knowledge.remove(db, "t", ["long.md"])) == {2 * 5}
    assert await left_after(lambda db: knowledge.keep_only(db, "t", FILES)) == {2 * 3}
    assert await left_after(lambda db: knowledge.remove(db, "t")) == {2}
    assert await library.names("automobile", topic="other") == ["garage.md"]
    assert await left_after(lambda db: knowledge.remove(db, "other")) == {0}


async def test_a_sync_pays_only_for_new_text_and_drops_the_vectors_of_what_is_gone(library, endpoint):
    await library.sync({**FILES, "long.md": sections(3), "old.md": "Renamed.", "gone.md": "Pruned."})
    endpoint.take()
    (library.folder / "old.md").rename(library.folder / "renamed.md")
    (library.folder / "gone.md").unlink()
    swapped = {"clinic.md": FILES["shed.md"], "shed.md": FILES["clinic.md"]}
    await library.sync({**swapped, "long.md": sections(2), "garage.md": "The car is blue."}, prune=True)
    assert endpoint.take() == ["The car is blue."]
    assert await library.engine.read(vector_counts) == {6}


async def test_text_that_moves_to_a_later_file_is_not_paid_for_after_an_interruption(library, endpoint, monkeypatch):
    await library.sync({"a.md": "The car."})
    store = indexing.store

    def stop_at_b(ctx, topic, prepared):
        if prepared.name == "b.md":
            raise PermanentError("Interrupted.")
        return store(ctx, topic, prepared)

    with monkeypatch.context() as patch, pytest.raises(RunFailed, match="Interrupted"):
        patch.setattr(indexing, "store", stop_at_b)
        await library.sync({"a.md": "A doctor.", "b.md": "The car."})
    await library.sync(topic="other", paths=[str(library.folder / "a.md")])
    assert (await library.sync())["embedded"] == 0
    assert endpoint.take() == ["The car.", "A doctor."]


async def test_a_document_that_is_removed_while_it_is_embedded_leaves_no_vector(library, endpoint):
    asked, removed = threading.Event(), threading.Event()
    endpoint.before = lambda _: asked.set() or (removed.wait(60) and None)
    syncing = asyncio.create_task(library.sync(FILES))
    await asyncio.to_thread(asked.wait, 60)
    await library.engine.write(lambda db: knowledge.remove(db, "t", ["shed.md"]))
    removed.set()
    await syncing
    assert await library.engine.read(vector_counts) == {2}
    assert [topic.embedded for topic in await library.engine.read(knowledge.topics)] == [True]
    assert (await library.sync())["embedded"] == 1


async def test_a_name_whose_vectors_are_all_gone_may_come_back_with_another_width(library, endpoint):
    await library.sync(FILES)
    await library.engine.write(lambda db: knowledge.remove(db, "t"))
    endpoint.width = 128
    await library.sync()
    assert (await library.names("automobile"))[0] == "garage.md"


async def test_a_removal_on_sqlite_scans_no_table_that_grows_with_the_store(sqlite_url, open_library, endpoint):
    library = await open_library(sqlite_url, **endpoint.settings)
    await library.sync(FILES)
    plans = []

    class Explained:
        dialect = "sqlite"

        def __init__(self, db):
            self._db = db

        def execute(self, sql, params=None):
            plans.extend(row[3] for row in self._db.execute(f"EXPLAIN QUERY PLAN {sql}", params))
            return self._db.execute(sql, params)

    await library.engine.write(lambda db: knowledge.remove(Explained(db), "t", ["shed.md"]))
    assert {plan.split()[1] for plan in plans if plan.startswith("SCAN")} <= {"json_each", "knowledge_watermark"}


async def test_an_upgrade_deletes_the_vectors_that_earlier_releases_left(vector_db_url, open_library, endpoint):
    def leave(db):
        for model in ("first", "second"):
            db.execute("INSERT INTO knowledge_vectors VALUES (:model, 'gone', :v)", {"model": model, "v": b"0000"})
        db.execute("INSERT INTO knowledge_vectors VALUES ('first', 'used', :v)", {"v": b"0000"})
        db.execute("INSERT INTO knowledge_passages VALUES (1, 'used', 1, '', '', 'text', '', '')")
        if db.dialect == "postgresql":
            copies = schema.pgvector_table("first")
            db.execute(f"CREATE TABLE {copies} AS SELECT text_hash FROM knowledge_vectors WHERE model = 'first'")

    async with Engine(vector_db_url) as earlier:
        await earlier.write(leave, schemas=[Schema("knowledge", schema.MIGRATIONS[:2])])
    library = await open_library(vector_db_url, **endpoint.settings)
    assert await library.engine.read(vector_counts) == {1}


def test_the_command_and_the_route_delete_all_of_a_long_document(sqlite_cli, endpoint):
    sqlite_cli.env |= endpoint.env
    (sqlite_cli.folder / "a.md").write_text(sections(130))
    (sqlite_cli.folder / "b.md").write_text(sections(200))
    sqlite_cli.json("kb", "add", "t", "a.md", "b.md")
    sqlite_cli.json("kb", "remove", "t", "b.md")
    assert len(sqlite_cli.sql("SELECT 1 FROM knowledge_vectors")) == 130
    assert Served(sqlite_cli).delete("/api/knowledge/documents?topic=t&name=a.md").json() == ["a.md"]
    assert sqlite_cli.sql("SELECT 1 FROM knowledge_vectors UNION SELECT 1 FROM knowledge_passages") == []
