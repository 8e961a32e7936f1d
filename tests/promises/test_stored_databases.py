"""What a release has stored opens, whole, in every later one."""

import gzip
import subprocess
from pathlib import Path

import openpyxl
import pytest

from surefoot.model.states import RunState
from tests.ai.hosted import OpenAI
from tests.promises.write_databases import MODEL_URL
from tests.server.served import Served
from tests.servers import program

HERE = Path(__file__).parent
FLOWS = HERE / "stored_flows.py"
RELEASES = sorted({path.name.rsplit(".", 2)[0] for path in (HERE / "databases").iterdir()})


def restore(release, url):
    if url.startswith("sqlite"):
        Path(url.removeprefix("sqlite:///")).write_bytes(
            gzip.decompress((HERE / f"databases/{release}.sqlite.gz").read_bytes())
        )
    else:
        dump = gzip.decompress((HERE / f"databases/{release}.postgres.gz").read_bytes())
        subprocess.run(
            [program("psql"), "-q", "-v", "ON_ERROR_STOP=1", url], input=dump, check=True, capture_output=True
        )


@pytest.mark.parametrize("release", RELEASES)
def test_its_runs_finish_and_its_reports_topics_and_cases_are_there(cli, release):
    restore(release, cli.db_url)
    cli.env["SUREFOOT_EMBEDDING_MODEL"] = "none"
    runs = {run["key"]: run for run in cli.json("runs", "--flow", "stored")}
    assert [runs[state]["state"] for state in RunState] == list(RunState)
    cli.worker(FLOWS)
    for state in ("paused", "debugging"):
        cli.json("resume", runs[state]["id"])
    cli.json("retry", runs["error"]["id"])
    for state in ("waiting", "paused"):
        cli.json("signal", runs[state]["id"], "go", "--data", '"!"')
    for state in ("finished", "debugging", "running", "error", "waiting", "paused"):
        said = "!" if state in ("waiting", "paused") else ""
        ended = cli.ended(runs[state]["id"])
        assert (ended["output"], ended["usage"]["costUsd"]) == ({"last": f"kept ab{said} 1"}, 0.25), state
    # Nothing of this run had been done, so it pays.
    assert cli.ended(runs["init"]["id"])["output"] == {"last": "anew ab 1"}
    assert cli.json("case", "run", FLOWS)["passed"]
    assert "paraffin" in cli.json("kb", "search", "manuals", "lamp fuel")[0]["text"]
    if release in ("first", "second", "third", "fourth", "fifth", "sixth"):
        assert [each["outdated"] for each in cli.json("kb", "list", "manuals")] == [True]
    assert len(cli.json("research", "versions", "FICT")) == 1
    cli.json("research", "export", "FICT", "--out", "exported", "--format", "html,xlsx")
    assert openpyxl.load_workbook(cli.folder / "exported/report.xlsx")["Metrics"]["G5"].data_type == "f"
    assert "FICT" in next((cli.folder / "exported").rglob("*.html")).read_text()


@pytest.mark.parametrize("release", sorted({*RELEASES} - {"first", "second", "third", "fourth"}))
def test_its_agent_is_approved_and_keeps_its_history_under_new_instructions(cli, release):
    restore(release, cli.db_url)
    (asked,) = cli.json("approvals")
    assert asked["request"] == {"tool": "erase", "arguments": {"what": "cache"}}
    cli.worker(HERE / "stored_agent.py")
    cli.json("approve", asked["id"])
    assert cli.ended(asked["runId"])["output"] == {"act": ["mailed cache", "helped", "erased cache"]}


@pytest.mark.parametrize("release", sorted({*RELEASES} - {"first", "second", "third", "fourth", "fifth"}))
def test_its_batched_call_is_sent_with_its_picture(cli, release):
    restore(release, cli.db_url)
    with OpenAI() as host:
        host.model, host.finishes_at_once = "gpt-4o-mini", True
        cli.write(f"UPDATE sf_batched_calls SET route = replace(route, '{MODEL_URL}', '{host.url}')")
        cli.env |= host.env()
        cli.worker(HERE / "stored_agent.py")
        (run,) = cli.json("runs", "--flow", "stored-batched")
        assert cli.ended(run["id"])["output"]["look"].startswith("echo: Look.")
    assert len(host.bills) == 1 and [kind for kind, _ in host.files] == ["image/png"]


def test_flows_that_were_saved_before_revisions_keep_their_texts_runs_and_verdicts(cli):
    """It holds two saves of "child", a waiting run of its caller, and a batch, one of whose cases was then replaced."""
    restore("../saved_flows/second", cli.db_url)
    api = Served(cli)
    child, (run,), (batch,) = (
        api.read("/flows/child"),
        api.read("/runs", flow="top"),
        api.read("/batches", flow="child"),
    )
    newer, older = (api.read(f"/versions/{each['version']}")["source"] for each in child["versions"])
    assert newer == child["source"] == older.replace("first", "second") != older
    assert [each["flow"] for each in api.read("/schedules")] == ["top"]
    assert [(case["verdict"], case["current"]) for case in batch["cases"]] == [("passed", True), ("passed", False)]
    for shown in (api.read("/cases/kept", flow="child"), cli.json("show", batch["id"], "--step", "cases")):
        assert "[secret ACCESS_TOKEN]" in str(shown) and "tok_1234567890" not in str(shown)
    api.act("/flows", source=newer.replace("second", "third"), base=child["revision"])
    api.act(f"/runs/{run['id']}/signal", name="go")
    assert api.until(run, "finished", "error")["output"] == {"call": {"a": "second"}}
