"""Runs that outlive the code that started them."""

from tests.processes import step, until

BEFORE = """
flow.add("fetch", lambda: "old")
flow.add("review", lambda fetch: fetch + " reviewed")
flow.add("publish", lambda review: review + " published")
"""


def test_a_run_goes_on_with_its_stored_graph_after_a_deploy(cli):
    run = cli.json("submit", cli.flow(BEFORE))
    cli.flow(BEFORE.replace("old", "new") + "flow.add('added', lambda publish: 1 / 0)")
    cli.worker()
    assert cli.ended(run["id"])["output"] == {"publish": "new reviewed published"}


def test_a_run_says_so_when_no_worker_has_the_step_it_needs(cli):
    stranded = cli.json("submit", cli.flow(BEFORE, "before.py"))
    cli.flow(BEFORE.replace("review", "check"))
    cli.worker("flow.py", "--slots", "1")
    # The stranded step is first in line, and must not hold up what is behind it.
    assert cli.ended(cli.json("submit", "flow.py")["id"])["state"] == "finished"
    review = step(cli.show(stranded["id"]), "review")
    assert (review["status"], review["fencingToken"]) == ("CREATED", 0)
    until(lambda: 'No worker has the code for step "review"' in cli("show", stranded["id"]).stdout, pause=0.5)
    cli.worker("before.py")
    assert cli.ended(stranded["id"])["state"] == "finished"


CALLING = """
child = Flow("child")

@child.step
def double(n: int):
    return n * 2

flow.add("call", child, args={"n": "3"})
"""


def test_a_run_starts_the_child_that_it_began_with_unless_its_code_is_gone(cli):
    kept = cli.json("submit", cli.flow(CALLING))
    gone = cli.json("submit", cli.flow(CALLING.replace("double", "twice"), "before.py"))
    cli.flow(CALLING + "child.add('added', lambda double, m=1: double + m)")
    cli.json("purge", "child", "--confirm", "child")
    cli.worker()
    assert [cli.ended(run["id"])["output"] for run in (kept, gone)] == [{"call": {"double": 6}}, {"call": {"added": 7}}]
