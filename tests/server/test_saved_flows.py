"""Flows that are sent over HTTP."""

from tests.server.served import Served

STARTED = "name: started\nsteps: {own: {use: 'served_jobs:allowed'}}"


def test_a_saved_flow_runs_on_another_worker_and_outlives_the_server(cli, tmp_path):
    (tmp_path / "served_jobs.py").write_text("def allowed(): return 'allowed'")
    (tmp_path / "started.yaml").write_text(STARTED)
    api = Served(cli, "started.yaml", "--no-worker")
    cli.worker("started.yaml", "--for-server")
    source = "name: sent\nsteps: {a: {use: 'served_jobs:allowed'}, b: {use: flow, with: {file: started.yaml}}}"
    api.act("/flows", source=source.replace("a: {", "old: {"))
    saved = api.act("/flows", source=source)
    assert [each["savedBy"] for each in saved["versions"]] == ["local", "local"]
    assert api.until(api.act("/runs", flow="sent"), "finished")["output"] == {"a": "allowed", "b": {"own": "allowed"}}
    api.act("/flows", source="name: started\nsteps: {edited: {use: value}}")
    api = Served(cli, "started.yaml")
    assert (api.read("/flows/sent")["source"], api.read("/flows/started")["steps"][0]["name"]) == (source, "edited")
    (tmp_path / "started.yaml").write_text(STARTED.replace("own", "deployed"))
    assert Served(cli, "started.yaml").read("/flows/started")["steps"][0]["name"] == "deployed"


def test_a_sent_flow_cannot_import_or_read_what_the_server_was_not_started_with(cli, tmp_path):
    (tmp_path / "planted.py").write_text("open('imported', 'w')\ndef f(): pass")
    (tmp_path / "private.yaml").write_text("steps: {a: {use: value}}")
    api = Served(cli, cli.flow("flow.add('one', lambda: 1)"))
    source = """name: sent
steps:
  a: {use: "planted:f"}
  b: {use: value, undo: {use: planted.f}}
  c: {use: flow, with: {file: private.yaml}}
  d: {use: flow, with: {file: planted.py}}
  e: {use: sql, with: {url: "sqlite:///test.db", sql: SELECT 1}}
  f: {use: sql, with: {url: "{{ input.url }}", sql: SELECT 1}}
  g: {use: sql, with: {url: "{{ secrets.DB }}", sql: [SELECT 1, "/* */ attach 'test.db' AS t"]}}
  h: {use: value, undo: {use: sql, with: {url: "{{ secrets.DB }}", sql: "SELECT 1; VACUUM INTO 'copy.db'"}}}
  allowed: {use: sql, with: {url: "{{ secrets.DB }}", sql: "SELECT 'attach'"}}
input:
  i: {$ref: "file:private.json"}
  j: {items: {$dynamicRef: "file:private.json"}}
"""
    assert [fault["line"] for fault in api.act("/flow-checks", source=source)["faults"]] == [*range(3, 11), 13, 14]
    assert api.post("/api/flows", json={"source": source}).status_code == 422 and not (tmp_path / "imported").exists()
    assert "Python flow" in api.post("/api/flows", json={"source": "name: test\nsteps: {a: {use: value}}"}).text
    assert "test cases" in api.act("/flow-checks", source="name: test (test cases)")["faults"][0]["message"]
    assert {"value", "sql", "llm"} <= {kind["name"] for kind in api.read("/kinds")}


def test_an_edit_that_the_first_release_saved_still_outranks_its_file(cli, tmp_path):
    (tmp_path / "priced.yaml").write_text("steps: {a: {use: value, with: 2.50}}")
    Served(cli, "priced.yaml").act("/flows", source="name: priced\nsteps: {edited: {use: value}}")
    # The version that it gave this file.
    cli.write("UPDATE sf_sources SET replaces = '53a80b4d4653e2ae', file_stamp = NULL")
    assert Served(cli, "priced.yaml").read("/flows/priced")["steps"][0]["name"] == "edited"
    (tmp_path / "priced.yaml").write_text("schedule: 0 0 1 1 *\nsteps: {a: {use: value, with: 2.50}}")
    assert Served(cli, "priced.yaml").read("/flows/priced")["steps"][0]["name"] == "a"
