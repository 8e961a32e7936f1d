import pytest

from tests.processes import step
from tests.test_docs import examples


@pytest.fixture
def kb(tmp_path, sqlite_cli):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/lamps.txt").write_text("Brass lamps.\f# Oil [bold]\n\nThe lamps burn paraffin.\x9b2J")
    (tmp_path / "notes/wicks.md").write_text("Wicks soak in paraffin.")
    assert sqlite_cli.json("kb", "add", "t", "notes", "--meta", "team=ops")["added"] == ["lamps.txt", "wicks.md"]
    return sqlite_cli


def test_add_search_list_and_remove(kb):
    (hit,) = kb.json("kb", "search", "t", "paraffin", "--document", "lamps.txt", "--meta", "team=ops")
    assert hit.items() >= {"document": "lamps.txt", "page": 2, "mode": "keyword"}.items()
    assert "The lamps burn paraffin." in hit["text"] and hit["score"] > 0
    shown = kb("kb", "search", "t", "burn")
    assert "1. lamps.txt · page 2 · Oil [bold]" in shown.stdout and "\x9b" not in shown.stdout
    assert "Keyword search only" in shown.stderr
    assert [(each["name"], each["documents"]) for each in kb.json("kb", "list")] == [("t", 2)]
    assert kb.json("kb", "remove", "t", "lamps.txt")["removed"] == ["lamps.txt"]
    assert "team=ops" in kb("kb", "list", "t").stdout
    assert kb.json("kb", "remove", "t")["removed"] == ["wicks.md"]
    assert kb.json("kb", "list") == kb.sql("SELECT * FROM knowledge_passages") == []


def test_mistakes_get_a_message_and_status_2(kb, tmp_path):
    (tmp_path / "empty").mkdir()
    for args, said in [
        (("add", "t", "absent.pdf"), "no file or folder"),
        (("add", "t", "empty"), "There is no document"),
        (("add", "new"), 'no topic "new"'),
        (("add", "t", "notes", "--meta", "team"), "KEY=VALUE"),
        (("search", "t", "lamps", "--until", "1/2/2031"), "YYYY-MM-DD"),
        (("remove", "t", "wicks.md", "lamp.txt"), 'Did you mean "lamps.txt"?'),
    ]:
        assert said in kb.json("kb", *args, status=2)["error"]["message"]
    assert len(kb.json("kb", "list", "t")) == 2


def test_adding_nothing_but_unreadable_files_fails(kb, tmp_path):
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.4\n")
    done = kb("kb", "add", "other", "cut.pdf")
    assert (done.returncode, "Cannot read cut.pdf" in done.stdout) == (1, True)


def test_a_yaml_flow_searches_and_fails_at_once_on_an_unknown_topic(kb, tmp_path):
    (tmp_path / "ask.yaml").write_text(
        """
name: ask
input: {topic: {type: string}}
steps:
  evidence:
    use: search
    with: {topic: "{{ input.topic }}", query: paraffin, document: wicks.md, metadata: {team: ops}}
  quote:
    use: value
    after: [evidence]
    with: {text: "{{ steps.evidence[0].text }}"}
"""
    )
    assert kb.json("run", "ask.yaml", "--input", '{"topic": "t"}')["output"] == {
        "quote": {"text": "Wicks soak in paraffin."}
    }
    failed = step(kb.json("run", "ask.yaml", "--input", '{"topic": "absent"}', status=1), "evidence")
    assert (failed["state"], failed["attempts"]) == ("failed", 1)


def test_the_manuals_example_runs(sqlite_cli, tmp_path):
    (tmp_path / "library.py").write_text(examples("docs/knowledge.md")[0])
    assert sqlite_cli.json("run", "library.py")["output"] == {"ask": ["Fuel\n\nThe lamps burn paraffin."]}


def test_the_manuals_search_step_runs(sqlite_cli, tmp_path):
    for day in ("2024-06-30", "2025-06-30"):
        (tmp_path / f"{day}.md").write_text("The lamps burn paraffin.")
        sqlite_cli.json("kb", "add", "filings", f"{day}.md")
    (tmp_path / "ask.yaml").write_text(examples("docs/knowledge.md", "yaml")[0])
    found = sqlite_cli.json("run", "ask.yaml", "--input", '{"question": "paraffin"}')["output"]["evidence"]
    assert [hit["document"] for hit in found] == ["2024-06-30.md"]


def test_a_found_table_shows_each_figure_under_its_heading(kb, tmp_path):
    (tmp_path / "oil.csv").write_text("Item,First quarter,Second quarter\nParaffin,,75\n")
    kb("kb", "add", "t", "oil.csv")
    header, row = kb("kb", "search", "t", "quarter").stdout.splitlines()[1:3]
    assert row.index("75") == header.index("Second")
