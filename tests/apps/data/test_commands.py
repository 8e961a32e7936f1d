import os
import pty
import shutil
import subprocess
import sys

from surefoot.apps.data import flows, sources
from surefoot.apps.data.shape import Field
from tests.apps.data.shop import presented, understood
from tests.apps.data.test_asking import DISABLE
from tests.apps.data.writes import execute
from tests.processes import until
from tests.test_docs import examples


def test_the_sample_works_at_once_and_its_cases_pass(cli):
    assert cli.json("data", "sample")["hidden"] == ["users.password"]
    found = cli.json("data", "sql", "sample", "-- mine\nSELECT status FROM users WHERE id = 9")
    assert (found["columns"], found["rows"], found["truncated"], found["labels"]) == (
        ["status"],
        [[1]],
        False,
        [{"1": "停用"}],
    )
    chosen = cli.json("data", "tables", "sample", "上个月各部门新增了多少用户？")
    assert {each["table"] for each in chosen[:2]} == {"users", "departments"}
    assert cli.json("data", "sql", "sample", "DELETE FROM users", status=2)["error"]["code"] == "query_refused"
    assert "SUREFOOT_MODEL" in cli.json("data", "ask", "sample", "How many?", status=2)["error"]["message"]
    if cli.db_url.startswith("sqlite"):
        cli.json("data", "remove", "sample")
        verdicts = [each["verdict"] for each in cli.json("case", "run", "data-sample/ask.yaml")["cases"]]
        assert len(verdicts) == 12 and set(verdicts) == {"passed"}


def test_a_bad_source_is_refused_and_not_stored(terminal_cli):
    for name, url, said in [("a", "missing.db", "There is no database"), ("x://u:hunter2@h", "a", "It comes first")]:
        done = terminal_cli("data", "add", name, url)
        assert done.returncode == 2 and said in done.stderr and "hunter2" not in done.stderr
    assert terminal_cli.json("data", "list") == []


def test_a_waiting_question_is_answered_from_another_process(shop, terminal_cli, tmp_path):
    terminal_cli.env |= shop.provider.env()
    shop.script(understood("change"), DISABLE, understood("list"), "SELECT '[bold]' || char(27)", presented())
    asked = terminal_cli.json("data", "ask", "sample", "Disable user 7", status=1)
    assert (asked["state"], asked["waitingFor"]) == ("waiting", {"type": "approval"}) and not shop.site.requests
    done = terminal_cli.json("data", "reply", asked["runId"], "--approve", asked["request"]["digest"])
    assert done["response"]["status"] == 200 and len(shop.site.requests) == 1
    shown = terminal_cli("data", "ask", "sample", "Anything", "--csv", "rows.csv")
    assert shown.returncode == 0 and "[bold]\\x1b" in shown.stdout and "[bold]" in (tmp_path / "rows.csv").read_text()


def test_the_manuals_yaml_examples_run(shop, terminal_cli, tmp_path):
    nightly, notes, api = examples("docs/data.md", "yaml")
    (tmp_path / "notes.yaml").write_text(notes + api)
    added = terminal_cli.json("data", "add", "sample", shop.url, "--notes", "notes.yaml")
    known = sources.catalogue(shop.store, "sample")
    assert added["warnings"] == [] and "In yuan, with tax" in str(added["tables"])
    assert known.labels[Field("users", "status")] == {"0": "active", "1": "disabled"}
    assert "customers.city = departments.city" in map(str, known.relations)

    shutil.copy(flows.FOLDER / "catalogue.yaml", tmp_path)
    (tmp_path / "nightly.yaml").write_text(nightly)
    execute(shop.url, "ALTER TABLE products ADD origin TEXT")
    assert terminal_cli.json("run", "nightly.yaml")["output"]["refresh"]["publish"]["changed"] == ["products"]
    terminal_cli.worker("nightly.yaml")
    assert [each["flow"] for each in until(lambda: terminal_cli.json("schedules"))] == ["nightly-catalogue"]


def test_a_yes_that_is_typed_twice_for_a_clarification_approves_nothing(shop, tmp_path):
    shop.script(understood("unclear", question="User 7?"), understood("change"), DISABLE)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\ny\n")
    command = [sys.executable, "-m", "surefoot", "data", "ask", "sample", "Disable", "--db", shop.store.settings.db]
    options = {"cwd": tmp_path, "env": os.environ | shop.provider.env(), "stdin": terminal}
    with (shown := tmp_path / "shown").open("w") as out, subprocess.Popen(command, **options, stdout=out, stderr=out):
        until(lambda: "Send this request?" in shown.read_text())
        os.write(keyboard, b"n\n")
    os.close(keyboard)
    os.close(terminal)
    assert "nothing was changed" in shown.read_text() and not shop.site.requests
