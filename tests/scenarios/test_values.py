"""Values that other engines choke on."""

import json

from tests.processes import step

ODD = "nul\0 high\ud800 low\udc00 中"


def test_a_large_value_is_stored_once_and_lists_never_load_it(cli):
    cli.flow("""
    flow.add("make", lambda ctx: ctx.once("paid", lambda: "x" * 20_000_000))
    flow.add("echo", lambda make: make)

    @flow.step
    async def measure(echo: str):
        return len(echo)
    """)
    assert cli.json("run", "flow.py")["output"] == {"measure": 20_000_000}
    assert cli.sql("SELECT LENGTH(body) FROM sf_values") == [(20_000_002,)]
    assert cli.sql("SELECT MAX(LENGTH(details)) < 200 FROM sf_journal") == [(True,)]
    # With the value gone, a list that loaded it would fail.
    cli.write("DELETE FROM sf_values")
    assert cli.json("runs")[0]["state"] == "finished"


def test_an_oversized_value_fails_once_naming_step_and_size(cli):
    run = cli.json("run", cli.flow("flow.add('huge', lambda: [mark('made'), 'x' * 70 * 2**20][1])"), status=1)
    assert (step(run, "huge")["status"], len(cli.marks("made"))) == ("FAILED", 1)
    assert 'step "huge" is 70.0 MB' in run["error"]["message"]


def test_nul_and_lone_surrogates_survive_in_values_keys_and_error_text(cli):
    cli.flow(
        """
    @flow.step
    def echo(ctx: Context, text: str):
        ctx.note(text)
        return ctx.once(text, lambda: {text: [text]})

    @flow.step
    def fail(echo: dict[str, list[str]]):
        raise PermanentError(next(iter(echo)))

    if __name__ == "__main__":
        flow.run({"text": ODD}, key=ODD)
    """.replace("ODD", ascii(ODD))
    )
    assert "RunFailed" in cli.python("flow.py").stderr
    (listed,) = cli.json("runs")
    run = cli.show(listed["id"])
    assert (run["key"], run["input"], run["error"]["message"]) == (ODD, {"text": ODD}, ODD)
    assert step(run, "echo")["output"] == {ODD: [ODD]}
    assert cli("run", "flow.py", "--input", json.dumps({"text": ODD})).returncode == 1
    assert cli("show", run["id"], "--step", "echo").returncode == 0


def test_nan_is_refused_wherever_it_appears(cli):
    cli.flow("flow.add('ratio', lambda: {'margin': float('nan')})")
    ratio = cli.json("run", "flow.py", status=1)["steps"][0]
    assert (ratio["status"], ratio["attempts"]) == ("FAILED", 1) and "at ['margin'] is NaN" in ratio["error"]["message"]
    assert "is NaN" in cli.json("run", "flow.py", "--input", '{"x": NaN}', status=2)["error"]["message"]
