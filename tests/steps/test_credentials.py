"""A token that passes through an HTTP step reaches code whole, and reaches no reader."""

import json
from pathlib import Path

from surefoot.store.migrations.credentials_backfill import note_stored_credentials
from surefoot.store.user_transaction import call_with_database
from tests.processes import step, until
from tests.server.served import Served
from tests.steps.site import reply

PASSWORD, TOKEN = "correct-horse-77", "tk-9f8e7d6c5b4a"
LOGIN = """
flow.add("login", "http", args={{
    "url": "{url}", "json": {{"user": "ada", "password": "{{{{ input.word }}}}"}}
}}, {options})
flow.add("fetch", "http", after="login", args={{
    "url": "{url}/orders", "params": {{"t": "{{{{ steps.login.body.access_token }}}}"}}
}})

@flow.step(attempts=1, after="fetch")
def use(ctx: Context, login, word: str, fails: bool = False):
    token = login["body"]["access_token"]
    Path("given.txt").write_text(token)
    ctx.note(f"using {{token}}")
    ctx.stream(f"said {{token[:7]}}"), ctx.stream(f"{{token[7:]}} aloud")
    if fails:
        raise RuntimeError(f"refused {{token}}")
    return {{"renamed": token}}
"""


def login_flow(cli, site, options=""):
    site.replies = [reply(200, {"access_token": TOKEN, "token_type": "Bearer"})]
    return cli.flow(LOGIN.format(url=site.url, options=options))


def everything_shown(api, cli, run):
    at, whole = f"/runs/{run['id']}", api.read(f"/runs/{run['id']}")
    shown = [whole, api.read(f"{at}/events"), api.read(f"{at}/why"), api.read("/runs"), api.read("/workflows")]
    shown += [list(api.events(run)), cli("show", run["id"]).stdout, cli.json("show", run["id"])]
    for each in whole["steps"]:
        shown += [api.read(f"{at}/attempts", step=each["name"]), api.get(f"/api/workflows/{each['id']}").text]
    return json.dumps([shown, api.process.err.read_text()])


def leaks(text):
    return [each for each in (PASSWORD, TOKEN, TOKEN[7:]) if each in text]


def test_no_view_of_a_run_or_of_its_fork_shows_a_credential(cli, site):
    api = Served(cli, login_flow(cli, site))
    run = api.until(api.act("/runs", flow="test", input={"word": PASSWORD}), "finished")
    failed = api.until(api.act("/runs", flow="test", input={"word": PASSWORD, "fails": True}), "error")
    Path("given.txt").unlink()
    fork = api.until(api.act(f"/runs/{run['id']}/fork", **{"from": "use"}), "finished")
    assert run["output"] == fork["output"] == {"use": {"renamed": "[secret ACCESS_TOKEN]"}}
    assert step(run, "login")["output"]["body"] == {"access_token": "[secret ACCESS_TOKEN]", "token_type": "Bearer"}
    assert [leaks(everything_shown(api, cli, each)) for each in (run, failed, fork)] == [[], [], []]
    assert json.loads(site.requests[0].body)["password"] == PASSWORD
    assert (site.requests[1].path, Path("given.txt").read_text()) == (f"/orders?t={TOKEN}", TOKEN)


def test_a_token_under_a_bare_key_is_masked_and_the_run_keeps_its_id(cli, site):
    key = "7c1e04b9d2aa48f3905be6417d03c8f2"
    site.replies = [reply(200, {"key": key})]
    login = f'flow.add("login", "http", args={{"url": "{site.url}", "json": {{"key": "{{{{ run.id }}}}"}}}})'
    api = Served(cli, cli.flow(login))
    started = api.act("/runs", flow="test", input={})
    run = api.until(started, "finished")
    assert step(run, "login")["output"]["body"] == {"key": "[secret KEY]"}
    assert run["id"] == started["id"] == json.loads(site.requests[0].body)["key"]
    assert key not in everything_shown(api, cli, run)


def test_a_cached_reply_is_masked_in_the_run_that_reuses_it(cli, site):
    file = Path(login_flow(cli, site, "cache=True"))
    file.write_text(file.read_text().replace("input.word", "input.word | trim"))
    api = Served(cli, file)
    first = api.until(api.act("/runs", flow="test", input={"word": PASSWORD}), "finished")
    api.delete(f"/api/runs/{first['id']}").raise_for_status()
    second = api.until(api.act("/runs", flow="test", input={"word": PASSWORD}), "finished")
    assert [each.method for each in site.requests] == ["POST", "GET", "GET"]
    assert leaks(everything_shown(api, cli, second)) == []


def test_a_case_holds_no_credential_and_still_passes_offline(cli, site):
    api = Served(cli, login_flow(cli, site))
    run = api.until(api.act("/runs", flow="test", input={"word": PASSWORD}), "finished")
    api.act("/cases", flow="test", name="kept", fromRun=run["id"])
    cli.json("case", "export", "flow.py", "cases")
    exported = "".join(path.read_text() for path in Path("cases").rglob("*.*"))
    assert "token_type" in exported and leaks(exported) == []
    batch = api.act("/batches", flow="test")
    assert until(lambda: (now := api.read(f"/batches/{batch['id']}"))["endedAt"] and now)["passed"]
    assert len(site.requests) == 2


def test_a_refusal_that_quotes_a_credential_is_masked(cli, site):
    file = login_flow(cli, site)
    site.replies = [reply(400, {"error": f"bad password {PASSWORD}", "reset_token": TOKEN})]
    done = cli("run", file, "--input", json.dumps({"word": PASSWORD}))
    assert "bad password" in done.stdout + done.stderr and leaks(done.stdout + done.stderr) == []


def test_the_migration_finds_the_credentials_of_runs_that_are_already_stored(cli, site):
    run = cli.json("run", login_flow(cli, site), "--input", json.dumps({"word": PASSWORD}))
    fork = cli.json("fork", run["id"])
    unsent = cli.json("submit", "flow.py", "--input", json.dumps({"word": PASSWORD}))
    cli.write("DELETE FROM sf_credentials")
    assert leaks(str(cli.show(fork["id"])))
    # The migration reads the tables of its day.
    cli.write("CREATE VIEW sf_records AS SELECT * FROM sf_checkpoints")
    cli.write("CREATE VIEW sf_steps AS SELECT DISTINCT step_id AS id, run_id AS root_id FROM sf_journal")
    cli.store.write(lambda tx: call_with_database(tx, note_stored_credentials))
    assert leaks(str([cli.show(each["id"]) for each in (run, fork, unsent)])) == []


def test_the_caller_of_a_flow_gets_the_credential_whole(cli, site):
    login_flow(cli, site)
    done = cli.python("-c", f"from flow import flow; print(flow.run(dict(word={PASSWORD!r})))")
    assert TOKEN in done.stdout, done.stderr


def test_an_input_that_a_step_will_send_as_a_password_is_masked_from_the_start(cli, site):
    run = cli.json("submit", login_flow(cli, site), "--input", json.dumps({"word": PASSWORD}))
    assert cli.show(run["id"])["input"]["word"] == "[secret PASSWORD]" and site.requests == []


def test_what_is_given_for_a_later_or_a_childs_request_is_masked_at_once(cli, site):
    file = cli.flow(f"""
        child = Flow("child")
        child.add("login", "http", args={{"url": "{site.url}"}})
        flow.add("ask", "wait"), flow.add("gate", "wait", after="ask"), flow.add("call", child, after="gate")
        flow.add("takes", lambda password: None)
    """)
    run = cli.json("submit", f"{file}:flow", "--input", json.dumps({"password": PASSWORD}))
    cli.json("signal", run["id"], "ask", "--data", json.dumps({"access_token": TOKEN}))
    fork = cli.json("fork", run["id"], "--set", 'ask={"api_key": "set-in-a-fork"}')
    shown = str([cli.show(run["id"]), cli.json("show", run["id"], "--events"), cli.show(fork["id"])])
    assert leaks(shown) == [] and "set-in-a-fork" not in shown and "[secret API_KEY]" in shown


def test_a_header_that_a_step_computed_is_masked_though_the_url_is_a_secret(cli, site):
    file = cli.flow("""
        flow.add("basic", lambda: "YXBpOmh1bnRlcjI=")
        headers = {"Authorization": "Basic {{ steps.basic }}"}
        flow.add("call", "http", after="basic", args={"url": "{{ secrets.SHOP }}/x", "headers": headers})
    """)
    run = cli.json("run", file, env={"SUREFOOT_SECRET_SHOP": site.url})
    assert step(run, "basic")["output"] == "[secret AUTHORIZATION]"


def test_a_mask_that_was_copied_into_an_input_is_not_sent(cli, site):
    run = cli.json("run", login_flow(cli, site), "--input", '{"word": "[secret PASSWORD]"}', status=1)
    assert "Give the value itself" in run["error"]["message"] and site.requests == []


def test_a_case_gives_code_its_tokens_whole_and_tells_two_apart_also_as_a_file(cli, site):
    source = """
        for name in ("alice", "admin"):
            flow.add(name, "http", args={"url": "URL/" + name})
        body = {"access_token": "{{ steps.alice.body.access_token }}"}
        flow.add("act", "http", after=["alice", "admin"], args={"url": "URL", "json": body})
        flow.add("part", "value", after="act", args="{{ steps.alice.body.access_token | length }}")
    """.replace("URL", site.url)
    site.replies = [reply(200, {"access_token": f"{TOKEN}-{n}"}) for n in range(3)]
    cli.json("case", "add", file := cli.flow(source), "c", "--from-run", cli.json("run", file)["id"])
    assert cli.json("case", "run", file)["passed"]
    cli.json("case", "export", file, "cases")
    cli.json("case", "import", file, "cases")
    assert cli.json("case", "run", file, status=1)["cases"][0]["failedAt"]["step"] == "part"
    cli.flow(source.replace('"{{ steps.alice.body.access_token }}"', '"{{ steps.admin.body.access_token }}"'))
    assert cli.json("case", "run", file, status=1)["cases"][0]["failedAt"]["step"] == "act"


def test_a_password_in_the_input_of_a_case_with_no_recordings_is_masked(cli, site):
    api = Served(cli, login_flow(cli, site))
    api.act("/cases", flow="test", name="typed", input={"word": PASSWORD})
    assert api.read("/cases/typed", flow="test")["input"] == {"word": "[secret PASSWORD]"}
