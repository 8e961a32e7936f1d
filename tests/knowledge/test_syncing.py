import os
from datetime import date

import pytest

from surefoot import RunFailed, knowledge
from surefoot.knowledge.syncing import reader
from tests.knowledge.samples import line, pdf, picture

LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<00><00>]"


async def test_files_that_cannot_be_read_are_named_and_the_others_go_in(library):
    files = {
        "scan.pdf": pdf(picture(612, 792)),
        "locked.pdf": pdf(line(700, "Secret"), trailer=LOCK),
        "cut.docx": b"PK\x03\x04 and no more",
        "good.pdf": pdf(line(700, "The harbour lamp burns paraffin all night long."), picture(612, 792)),
        "song.mp3": b"ID3",
        ".hidden.md": "paraffin",
    }
    library.folder.mkdir()
    os.mkfifo(library.folder / "pipe.txt")
    (library.folder / "link.md").symlink_to("nowhere")
    report = await library.sync(files)
    reasons = {each["document"]: each["reason"] for each in report["skipped"]}
    causes = {
        "scan.pdf": "OCR",
        "locked.pdf": "password",
        "cut.docx": "damaged",
        "pipe.txt": "regular",
        "link.md": "No such",
    }
    assert reasons.keys() == causes.keys()
    assert all(name in reasons[name] and cause in reasons[name] for name, cause in causes.items())
    assert (report["scannedPages"], report["otherFiles"]) == ([{"document": "good.pdf", "pages": [2]}], 1)
    assert await library.names("paraffin") == ["good.pdf"]


async def test_a_file_that_kills_its_reader_is_named(library, monkeypatch):
    monkeypatch.setattr(reader, "_SERVE", "import os, sys; sys.stdin.buffer.read(1); os._exit(9)")
    report = await library.sync({"bad.pdf": pdf(line(700, "Text")), "good.md": "Lamps"})
    assert [each["reason"] for each in report["skipped"]] == ["Cannot read bad.pdf: its reader ended with status 9."]
    assert report["added"] == ["good.md"]


async def test_only_changed_files_are_read_again_and_a_damaged_one_keeps_its_old_text(library, monkeypatch):
    await library.sync({"a.md": "brass", "b.md": "tin", "c.md": "lead"})
    read, whole = [], reader.read_known
    monkeypatch.setattr(reader, "read_known", lambda name, *rest: read.append(name) or whole(name, *rest))
    report = await library.sync({"b.md": "zinc", "c.md": ""})
    assert (report["unchanged"], report["replaced"], sorted(read)) == (["a.md"], ["b.md"], ["b.md", "c.md"])
    assert [await library.names(metal) for metal in ("tin", "zinc", "lead")] == [[], ["b.md"], ["c.md"]]
    assert "still find its earlier text" in report["skipped"][0]["reason"]


async def test_a_file_that_is_gone_stays_until_pruned(library):
    await library.sync({"a.md": "brass", "b.md": "tin"})
    (library.folder / "b.md").unlink()
    assert (await library.sync())["documents"] == 2
    assert (await library.sync(prune=True))["removed"] == ["b.md"]
    assert await library.names("tin") == []


async def test_files_of_one_name_are_told_apart_by_their_folders_and_keep_their_names(library):
    await library.sync({"north/notes.md": "brass"})
    report = await library.sync({"south/notes.md": "tin", "old/south/notes.md": "lead"})
    assert (report["unchanged"], report["added"]) == (["notes.md"], ["old/south/notes.md", "files/south/notes.md"])
    assert (await library.sync(paths=[str(library.folder / "south")]))["unchanged"] == ["files/south/notes.md"]


async def test_searches_filter_by_date_and_metadata(db_url, open_library):
    library = await open_library(db_url)
    files = {
        "2031-03-01 memo.md": "lamp one",
        "dated.md": "# Memo\n\n4 July 2031\n\nlamp two",
        "undated.md": "lamp three",
    }
    await library.sync(files, metadata={"kind": "memo"})
    await library.sync(paths=[str(library.folder / "dated.md")], metadata={"team": "legal"})
    assert await library.names("lamp", until=date(2031, 7, 3)) == ["2031-03-01 memo.md"]
    (hit,) = await library.search("lamp", since=date(2031, 7, 4))
    assert (hit.document, hit.date, hit.section) == ("dated.md", date(2031, 7, 4), "Memo")
    assert await library.names("lamp", metadata={"team": "legal", "kind": "memo"}) == ["dated.md"]
    assert await library.names("lamp", metadata={"team": "sales"}) == []
    await library.sync(paths=[str(library.folder / "undated.md")], date="2020-01-01")
    await library.sync()
    assert await library.names("lamp", until=date(2020, 1, 1)) == ["undated.md"]


async def test_a_resource_key_stands_for_its_topic_until_the_topic_is_removed(db_url, open_library):
    library = await open_library(db_url)
    await library.sync({"a.md": "brass"}, resource_keys=["symbol:ACME"])
    await library.sync({"b.md": "tin"}, topic="symbol:ACME")
    assert await library.names("tin", topic="symbol:ACME") == ["b.md"]
    (topic,) = await library.engine.read(knowledge.topics)
    assert (topic.name, topic.keys, topic.documents) == ("t", ["symbol:ACME"], 2)
    assert await library.engine.write(lambda db: knowledge.remove(db, "symbol:ACME")) == ["a.md", "b.md"]
    assert await library.engine.read(knowledge.topics) == []


async def test_a_missing_path_fails_the_run_at_once(library):
    with pytest.raises(RunFailed, match="PermanentError: There is no file or folder"):
        await library.sync()


async def test_a_given_date_outlasts_an_edit_even_if_the_first_text_showed_the_same(library):
    await library.sync({"a.md": "1 March 2031\n\nBrass."})
    assert (await library.sync(date="2031-03-01"))["unchanged"] == ["a.md"]
    await library.sync({"a.md": "2 April 2032\n\nBrass."})
    assert [str(hit.date) for hit in await library.search("brass")] == ["2031-03-01"]
