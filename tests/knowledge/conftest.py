import contextlib

import pytest

from surefoot import Engine, knowledge
from surefoot.knowledge.caching import caches
from tests.knowledge.embeddings import Endpoint
from tests.processes import Cli


class Library:
    """A folder of files, and the topic "t" that is synced with it."""

    def __init__(self, engine, folder):
        self.engine, self.folder = engine, folder

    async def sync(self, files=None, topic="t", **options):
        for name, content in (files or {}).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        given = {"topic": topic, "paths": [str(self.folder)], **options}
        return (await self.engine.run(knowledge.sync, given))["refresh"]

    async def search(self, query, topic="t", **options):
        options = {"settings": self.engine.settings, **options}
        return await self.engine.read(lambda db: knowledge.search(db, topic, query, **options))

    async def restart(self, settings):
        await self.engine.__aexit__()
        self.engine.settings = settings
        await self.engine.__aenter__()

    async def names(self, query, **options):
        return [hit.document for hit in await self.search(query, **options)]

    async def counts(self, cache):
        state = await self.engine.read(lambda db: caches.cache_state(db, self.engine.settings))
        return state["caches"][cache]["hits"], state["caches"][cache]["misses"]


@pytest.fixture
async def open_library(tmp_path):
    async with contextlib.AsyncExitStack() as stack:

        async def opened(db, **settings):
            engine = Engine(db, flows=[knowledge.sync], **{"embedding_model": "none", **settings})
            return Library(await stack.enter_async_context(engine), tmp_path / "files")

        yield opened


@pytest.fixture
async def library(sqlite_url, open_library):
    return await open_library(sqlite_url)


@pytest.fixture
def sqlite_cli(tmp_path, sqlite_url):
    with Cli(tmp_path, sqlite_url) as running:
        running.env["SUREFOOT_EMBEDDING_MODEL"] = "none"
        yield running


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres", "pgvector"])
def vector_db_url(request):
    return request.getfixturevalue(f"{request.param}_url")
