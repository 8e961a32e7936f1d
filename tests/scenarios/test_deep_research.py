"""The deep-research example, on real workers that are killed and redeployed."""

import json
import threading
from collections import Counter
from pathlib import Path

from tests.processes import until
from tests.provider import Provider, Say

EXAMPLE = Path(__file__).parents[2] / "examples" / "deep_research.py"


class Scholar:
    """Plans two questions and then a third. It holds up one call in each round, for the test to kill the worker."""

    def __init__(self):
        self.finished, self.held, self.systems = Counter(), [], {}

    def __call__(self, body):
        system, first, *rest = (each["content"] for each in body["messages"])
        turn = (first, len(rest))
        if turn in (("goats", 2), ("hens", 4)) and turn not in self.held:
            self.held.append(turn)
            return Say("never read", hold=threading.Event())
        self.finished[turn] += 1
        self.systems[turn] = system
        if first.endswith("Write the report."):
            return f"Report {self.finished[turn]} on {first.count('Found')} findings"
        if first.startswith("Question"):
            return json.dumps({"questions": {0: ["goats", "sheep"], 2: ["hens"], 3: []}[first.count("Found")]})
        calls = {0: [("search", {"word": first})], 2: [("read", {"name": f"{first}.md"})]}
        return Say(tools=calls[len(rest)]) if len(rest) in calls else f"Found: {rest[-1]}"


def test_it_survives_two_kills_and_a_prompt_edit_and_repeats_nothing(cli, tmp_path):
    def deploy(words):
        (tmp_path / "flow.py").write_text(EXAMPLE.read_text().replace('"You ', f'"{words}, you '))
        return cli.worker()

    def running():
        return cli.sql("SELECT COUNT(owner) FROM sf_tasks")[0][0]

    (tmp_path / "notes").mkdir()
    for name in ("goats", "sheep", "hens"):
        (tmp_path / "notes" / f"{name}.md").write_text(f"All about {name}.")
    with Provider() as provider:
        provider.answer = scholar = Scholar()
        cli.env |= provider.env()
        worker = deploy("At first")
        input = json.dumps({"question": "What is on the farm?", "folder": "notes"})
        id = cli.json("submit", "flow.py", "--input", input, "--budget-usd", "0.0001")["id"]
        until(lambda: cli.show(id)["state"] == "paused")
        assert not provider.requests and cli("resume", id, "--budget-usd", "1").returncode == 0
        for kills, words in ((1, "At first"), (2, "Now")):
            until(
                lambda kills=kills: len(scholar.held) == kills and ("sheep", 4) in scholar.finished and running() == 1
            )
            worker.kill()
            worker.wait()
            # A finished `read` that ran again would now give the model another text.
            (tmp_path / "notes" / ("sheep.md" if kills == 1 else "hens.md")).write_text("Changed.")
            worker = deploy(words)
        until(lambda: cli.sql("SELECT 1 FROM sf_approvals"))
        (asked,) = cli.json("approvals")
        assert asked["request"] == {"tool": "publish", "arguments": {"report": "Report 1 on 3 findings"}}
        assert not (tmp_path / "reports.md").exists() and cli("approve", asked["id"]).returncode == 0
        run = cli.ended(id)
    assert run["state"] == "finished" and (tmp_path / "reports.md").read_text() == "Report 1 on 3 findings\n"
    assert set(scholar.finished.values()) == {1} and len(scholar.finished) == 3 + 3 * 3 + 1
    assert "Changed." not in json.dumps(provider.requests)
    assert [scholar.systems["hens", turn][:3] for turn in (0, 2, 4)] == ["At ", "At ", "Now"]
    assert run["usage"]["unknownCalls"] == 2 and 0 < run["usage"]["costUsd"] < 1
