"""A file is read again when there is a better way to read it."""

from dataclasses import replace

import pytest

from surefoot import knowledge
from surefoot.knowledge import Block
from surefoot.knowledge.readers import version
from surefoot.knowledge.syncing import reader
from tests.knowledge.test_routes import ended, post
from tests.server.served import Served

FORGET_READINGS = "UPDATE knowledge_documents SET reading_version = NULL"


@pytest.fixture
def improve(monkeypatch):
    """Raises the reading's version. The new reader finds a date and a footnote."""

    def better(name, data, _):
        read = knowledge.read_document(name, data)
        return replace(read, blocks=(Block("1 March 2031"), *read.blocks, Block("A footnote.", section="Notes")))

    def improve():
        monkeypatch.setattr(version, "READING_VERSION", version.READING_VERSION + 1)
        monkeypatch.setattr(reader, "read_known", better)

    return improve


async def test_a_better_reader_reads_once_more_and_dates_metadata_and_vectors_stay(
    db_url, open_library, endpoint, improve
):
    library = await open_library(db_url, **endpoint.settings)
    files = {"given.md": "# A\n\nBrass.", "shown.md": "# A\n\n4 July 2031\n\nTin.", "edited.md": "# A\n\nLead."}
    await library.sync(files, metadata={"team": "ops"})
    await library.sync(paths=[str(library.folder / "given.md")], date="2020-01-01")
    endpoint.take()
    improve()
    report = await library.sync({"edited.md": "# A\n\nZinc."})
    assert (report["reread"], report["replaced"], report["outdated"]) == (["given.md", "shown.md"], ["edited.md"], [])
    assert not [text for text in endpoint.take() if "Brass" in text or "Tin" in text]
    stored = await library.engine.read(lambda db: knowledge.documents(db, "t"))
    assert [str(each.date) for each in stored] == ["2031-03-01", "2020-01-01", "2031-07-04"]
    assert [each.metadata for each in stored] == [{"team": "ops"}] * 3
    assert len(await library.names("footnote", settings=None)) == len((await library.sync())["unchanged"]) == 3


async def test_with_no_path_the_files_that_are_still_there_are_read_again(library, improve):
    await library.sync({"same.md": "brass", "gone.md": "tin", "edited.md": "lead", "moved.md": "iron"})
    (library.folder / "gone.md").unlink()
    (library.folder / "moved.md").unlink()
    await library.sync({"cellar/moved.md": "iron"})
    improve()
    report = await library.sync({"edited.md": "zinc"}, paths=[], metadata={"team": "ops"})
    assert (report["reread"], report["outdated"]) == (["moved.md", "same.md"], ["edited.md", "gone.md"])
    assert [await library.names(metal) for metal in ("tin", "lead", "zinc")] == [["gone.md"], ["edited.md"], []]
    assert await library.names("brass", metadata={"team": "ops"}) == []


async def test_unread_scanned_pages_are_tried_once_when_ocr_is_installed(library, monkeypatch):
    def read(name, data, _):
        return replace(knowledge.read_document(name, data), scanned_pages=(2,) if name == "scan.md" else ())

    monkeypatch.setattr(reader, "read_known", read)
    monkeypatch.setattr(version, "can_recognise", lambda: False)
    await library.sync({"scan.md": "brass", "text.md": "tin"})
    assert (await library.sync())["reread"] == []
    monkeypatch.setattr(version, "can_recognise", lambda: True)
    assert [(await library.sync())["reread"] for _ in range(2)] == [["scan.md"], []]


def test_the_user_is_told_what_was_read_again_and_an_upload_is_renewed_by_sending_it(sqlite_cli):
    (sqlite_cli.folder / "a.md").write_text("Brass.")
    sqlite_cli.json("kb", "add", "t", "a.md")
    api = Served(sqlite_cli)
    ended(api, post(api, "sent.md", b"Tin.", topic="t"))
    sqlite_cli.write(FORGET_READINGS)
    said = " ".join(sqlite_cli("kb", "add", "t").stdout.split())
    assert "Read again, with a newer reader: a.md" in said and "sent.md. Add or upload their files again." in said
    assert [each["outdated"] for each in api.read("/knowledge/documents", topic="t")] == [False, True]
    report = ended(api, post(api, "sent.md", b"Tin.", topic="t"))["output"]["refresh"]
    assert (report["reread"], report["outdated"]) == (["sent.md"], [])
