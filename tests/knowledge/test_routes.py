from concurrent.futures import ThreadPoolExecutor

from tests.knowledge.samples import line, pdf, picture
from tests.server.served import Served, problem

PAGE = "".join(line(700 - 12 * row, "The lamps of the north tower burn paraffin all night.") for row in range(9))


def post(api, name, body, key="", **query):
    headers = {"Content-Type": "application/octet-stream", "Idempotency-Key": key}
    return api.post("/api/knowledge/documents", params={"name": name, **query}, content=body, headers=headers)


def ended(api, reply):
    return api.until({"id": reply.raise_for_status().json()["runId"]}, "finished", "error")


def test_a_file_that_is_sent_is_read_by_a_run_and_can_be_found_and_removed(cli):
    api = Served(cli, env={"SUREFOOT_EMBEDDING_MODEL": "none"})

    def send(name, body):
        return ended(api, post(api, name, body, topic="手册/a"))

    assert send("lamps.md", b"# Fuel\n\nThe lamps burn paraffin.")["output"]["refresh"]["documents"] == 1
    assert "broken.pdf" in send("broken.pdf", b"%PDF-1.7 and no more")["error"]["message"]
    found = api.read("/knowledge/search", topic="手册/a", q="What do lamps burn?")
    assert (found["mode"], found["results"][0]["document"]) == ("keyword", "lamps.md")
    assert api.act("/knowledge/refresh")["build"] == api.read("/knowledge/caches")["build"]
    assert problem(api.post("/api/runs", json={"flow": "knowledge-sync"})) == (404, "not_found")
    assert problem(api.delete("/api/knowledge/documents?topic=手册/a")) == (422, "invalid")
    assert api.delete("/api/knowledge/documents?topic=手册/a&everything=true").json() == ["lamps.md"]
    assert api.read("/knowledge/topics") == cli.sql("SELECT id FROM knowledge_uploads") == []


def test_an_upload_keeps_the_date_and_metadata_and_says_what_it_did(sqlite_cli):
    (sqlite_cli.folder / "lamps.pdf").write_bytes(first := pdf(PAGE))
    sqlite_cli.json("kb", "add", "t", "lamps.pdf", "--date", "2024-05-06", "--meta", "team=ops")
    api, scan = Served(sqlite_cli), pdf(PAGE, picture(612, 792), PAGE)

    def send(name, body, **query):
        read = ended(api, post(api, name, body, topic="t", **query))["output"]["refresh"]
        (outcome,) = (each for each in ("added", "replaced", "unchanged") if read[each] == [name])
        return outcome, read["date"], read["metadata"], read["pages"], [each["pages"] for each in read["scannedPages"]]

    assert send("lamps.pdf", first) == ("unchanged", "2024-05-06", {"team": "ops"}, 1, [])
    assert send("lamps.pdf", scan) == ("replaced", "2024-05-06", {"team": "ops"}, 3, [[2]])
    assert send("lamps.pdf", scan, date="2025-01-02")[:3] == ("replaced", "2025-01-02", {"team": "ops"})
    assert send("other.pdf", first) == ("added", None, {}, 1, [])
    skipped = ended(api, post(api, "lamps.pdf", b"%PDF-1.7 and no more", topic="t"))
    assert skipped["error"]["message"].endswith("Searches still find its earlier text.")
    found = sqlite_cli.json("kb", "search", "t", "paraffin", "--since", "2025-01-01", "--meta", "team=ops")
    assert {hit["document"] for hit in found} == {"lamps.pdf"}


def test_an_upload_that_is_repeated_under_its_key_makes_one_run_and_leaves_no_file_behind(cli):
    api = Served(cli, env={"SUREFOOT_EMBEDDING_MODEL": "none"})
    with ThreadPoolExecutor() as clicks:
        replies = list(clicks.map(lambda _: post(api, "a.md", b"Brass.", "k", topic="t"), range(3)))
    run = ended(api, replies[0])
    replies.append(post(api, "a.md", b"Brass.", "k", topic="t"))
    assert [reply.json() for reply in replies] == [{"runId": run["id"]}] * 4
    assert run["output"]["refresh"]["added"] == ["a.md"] and len(api.read("/runs")) == 1
    assert problem(post(api, "a.md", b"Tin.", "k", topic="t")) == (409, "conflict")
    assert cli.sql("SELECT id FROM knowledge_uploads") == []


def test_only_the_command_line_is_told_of_commands(sqlite_cli, endpoint):
    (sqlite_cli.folder / "a.md").write_text("Brass.")
    sqlite_cli.json("kb", "add", "t", "a.md")
    sqlite_cli.env |= endpoint.env
    flow = "name: f\nsteps: {s: {use: search, with: {topic: absent, query: brass}}}"
    (sqlite_cli.folder / "f.yaml").write_text(flow)
    api = Served(sqlite_cli, "f.yaml")
    said = {
        "no vectors yet": api.read("/knowledge/search", topic="t", q="brass")["notice"],
        'topic "absent"': api.get("/api/knowledge/documents?topic=absent").json()["detail"],
        'document "zzz"': api.delete("/api/knowledge/documents?topic=t&name=zzz").json()["detail"],
        "no topic": api.until(api.act("/runs", flow="f"), "error")["error"]["message"],
    }
    assert "surefoot kb add t" in sqlite_cli("kb", "search", "t", "brass").stderr
    assert "surefoot kb add" in sqlite_cli("kb", "list", "absent").stderr
    sqlite_cli.write("UPDATE knowledge_watermark SET build = 'x'")
    said["Refresh the caches"] = api.get("/api/knowledge/search?topic=t&q=brass").json()["detail"]
    for cause, message in said.items():
        assert cause in message and "surefoot" not in message
