"""Workers that are killed, frozen or told to stop."""

import itertools
import json
import os
import signal

import pytest

from tests.processes import step, until

SHORT_LEASE = {"SUREFOOT_LEASE_SECONDS": "1.5", "SUREFOOT_SWEEP_SECONDS": "0.1"}
# So long that only knowing of the death can explain a takeover.
ENDLESS_LEASE = {"SUREFOOT_LEASE_SECONDS": "3000"}

PAID_THEN_GATED = """
flow.add("first", lambda: mark("first"))

@flow.step(stage="THINKING")
def second(ctx: Context, first):
    ctx.once("call", lambda: mark("paid"))
    mark("waiting")
    gate("go")
    book(ctx)
    return os.getpid()
"""


DOOMED = """
    import itertools
    from surefoot.service import runtime

    def open_doomed_store(*args, opened=runtime.open_store, commits=itertools.count()):
        store = opened(*args)
        point, nth = os.getenv("POINT"), os.getenv("NTH")
        store.at_fault_point = lambda at: at == point and str(next(commits)) == nth and os._exit(9)
        return store

    runtime.open_store = open_doomed_store
"""


def test_a_dead_workers_step_is_taken_over_without_waiting_for_its_lease(cli):
    cli.env |= ENDLESS_LEASE
    run = cli.json("submit", cli.flow(PAID_THEN_GATED))
    doomed = cli.worker()
    until(lambda: cli.marks("waiting"))
    heir = cli.worker()
    doomed.kill()
    cli.open("go")
    run = cli.ended(run["id"])
    assert (run["output"], step(run, "second")["attempts"]) == ({"second": heir.pid}, 2)
    assert cli.marks("first") == cli.marks("paid") == [doomed.pid]
    crash = cli.json("show", run["id"], "--step", "second")[0]
    assert (crash["outcome"], crash["stage"], crash["error"]["type"]) == ("crash", "THINKING", "WorkerDied")


def test_a_forked_child_does_not_keep_its_dead_parent_alive(cli):
    cli.env |= ENDLESS_LEASE
    cli.flow("""
    @flow.step
    def forking(ctx: Context):
        if ctx.attempt == 1:
            if os.fork() == 0:
                gate("go")
                os._exit(0)
            os._exit(9)
    """)
    try:
        cli.start("run", "flow.py").wait()
        assert cli.json("run", "flow.py")["steps"][0]["attempts"] == 2
    finally:
        cli.open("go")


def test_running_the_same_command_picks_up_a_killed_run(cli):
    cli.env |= ENDLESS_LEASE
    killed = cli.start("run", cli.flow(PAID_THEN_GATED))
    until(lambda: cli.marks("waiting"))
    killed.kill()
    killed.wait()
    cli.open("go")
    assert cli.json("run", "flow.py")["state"] == "finished"
    assert (len(cli.json("runs")), len(cli.marks("first")), len(cli.marks("paid"))) == (1, 1, 1)
    cli.json("run", "flow.py")
    assert len(cli.json("runs")) == 2


def test_a_step_that_kills_its_worker_ends_as_a_dead_letter(cli):
    cli.flow("flow.add('poison', lambda ctx: [ctx.stage('PARSING'), os.kill(os.getpid(), signal.SIGKILL)])")
    assert [cli("run", "flow.py").returncode for _ in range(3)] == [-signal.SIGKILL] * 3
    poison = cli.json("run", "flow.py", status=1)["steps"][0]
    assert (poison["status"], poison["stage"], poison["attempts"]) == ("DEAD_LETTER", "PARSING", 3)


def test_a_frozen_worker_cannot_write_after_takeover(cli):
    cli.env |= SHORT_LEASE
    cli.flow("""
    @flow.step
    def contested(ctx: Context):
        mark("started")
        if ctx.attempt == 1:
            gate("thawed")
            try:
                book(ctx)
            except BaseException:
                mark("refused")
            return "stale"
        book(ctx)
        gate("go")
        return "fresh"

    flow.add("next", lambda contested: [mark("next"), contested][1])
    """)
    run = cli.json("submit", "flow.py")
    frozen = cli.worker()
    until(lambda: cli.marks("started"))
    cli.freeze(frozen)
    heir = cli.worker()
    until(lambda: cli.sql("SELECT * FROM ledger"))
    cli.open("thawed")
    frozen.send_signal(signal.SIGCONT)
    until(lambda: cli.marks("refused"))
    frozen.terminate()
    frozen.wait()
    cli.open("go")
    run = cli.ended(run["id"])
    assert (run["output"], step(run, "contested")["fencingToken"]) == ({"next": "fresh"}, 2)
    assert (cli.sql("SELECT pid FROM ledger"), cli.marks("next")) == ([(heir.pid,)], [heir.pid])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stopping_worker_keeps_its_lease_finishes_and_claims_nothing(cli, stop):
    cli.env |= SHORT_LEASE | {"SUREFOOT_GRACE_SECONDS": "60"}
    cli.flow("""
    flow.add("slow", lambda: [mark("slow"), gate("stopping"), time.sleep(3.5)])
    flow.add("next", lambda slow: os.getpid())
    """)
    run = cli.json("submit", "flow.py")
    leaving = cli.worker()
    until(lambda: cli.marks("slow"))
    staying = cli.worker()
    leaving.send_signal(stop)
    cli.open("stopping")
    assert leaving.wait() == 0
    assert (cli.ended(run["id"])["output"], cli.marks("slow")) == ({"next": staying.pid}, [leaving.pid])


@pytest.mark.parametrize(("grace", "signals"), [("0.2", 1), ("3000", 2)])
def test_out_of_grace_a_step_is_handed_back_without_using_an_attempt(cli, grace, signals):
    cli.env |= {"SUREFOOT_GRACE_SECONDS": grace}
    process = cli.start("run", cli.flow("flow.add('only', lambda: [mark('in'), gate('go')], attempts=1)"), "--json")
    until(lambda: cli.marks("in"))
    for _ in range(signals):
        process.send_signal(signal.SIGINT)
        until(lambda: "Stopping" in process.err.read_text())
    assert process.wait() == 1
    left = json.loads(process.out.read_text())
    assert (left["steps"][0]["status"], left["steps"][0]["attempts"]) == ("CREATED", 0)
    cli.open("go")
    run = cli.json("run", "flow.py")
    assert (run["id"], run["steps"][0]["attempts"], run["errorCount"]) == (left["id"], 1, 0)


def test_a_script_hands_its_step_back_and_then_obeys_sigterm(cli):
    cli.env |= {"SUREFOOT_GRACE_SECONDS": "0"}
    cli.flow("flow.add('only', lambda: [os.kill(os.getpid(), signal.SIGTERM), gate('never')])\nflow.run()")
    assert cli.python("flow.py").returncode == -signal.SIGTERM
    assert cli.sql("SELECT status FROM workflow_tasks") == [("CREATED",)]


@pytest.mark.parametrize("point", ["before_commit", "after_commit"])
def test_killed_at_every_commit_in_turn_the_run_always_finishes(cli, point):
    cli.flow(
        DOOMED
        + """
    def work(ctx: Context):
        book(ctx)
        return 1 + sum(ctx.results.values())

    flow.add("a", work)
    flow.add("b", work, after=["a"])
    flow.add("c", work, after=["a"])
    flow.add("d", work, after=["b", "c"])
    """
    )
    for nth in itertools.count():
        if cli("run", "flow.py", "--key", nth, env={"POINT": point, "NTH": str(nth)}).returncode == 0:
            break
        assert cli.json("run", "flow.py", "--key", nth)["output"] == {"d": 5}
    assert nth >= 8
    assert cli.sql("SELECT COUNT(*) FROM ledger GROUP BY run, step") == [(1,)] * 4 * (nth + 1)


def test_loops_waits_and_undos_survive_a_kill_after_every_commit(cli):
    cli.flow(
        DOOMED
        + """
    def nap(ctx: Context):
        ctx.sleep(0.01)
        ctx.set_var("rested", True)

    def fail(ctx: Context):
        raise PermanentError(f"rested: {ctx.vars['rested']}, rounds: {ctx.results['rounds']}")

    flow.add("items", book, for_each=[1, 2], undo=book, limit={"key": "{{ run.id }}", "max": 1})
    flow.add("nap", nap, after="items", undo=book)
    flow.add("rounds", lambda index: index, after="nap", until="result == 1", max_rounds=2)
    flow.add("fail", fail, after="rounds")
    """
    )
    for nth in itertools.count():
        if cli("run", "flow.py", "--key", nth, env={"POINT": "after_commit", "NTH": str(nth)}).returncode == 1:
            break
    cli.worker()
    runs = [cli.ended(run["id"]) for run in cli.json("runs")]
    assert len(runs) > 15 and {run["error"]["message"] for run in runs} == {"rested: True, rounds: 1"}
    done = cli.sql("SELECT step, COUNT(*) FROM ledger GROUP BY run, step")
    assert sorted(done) == [("items", 2)] * 2 * len(runs) + [("nap", 1)] * len(runs)


def test_steps_that_crashed_beside_a_poison_step_survive_it(cli):
    cli.flow("""
    flow.add("poison", lambda: [time.sleep(0.3), os._exit(9)])
    good = Flow("good")
    good.add("innocent", lambda: time.sleep(1))
    """)
    runs = [cli.json("submit", f"flow.py:{name}") for name in ("test", "good")]
    assert [cli("worker", "flow.py").returncode for _ in range(3)] == [9] * 3
    cli.worker()
    assert [cli.ended(run["id"])["state"] for run in runs] == ["error", "finished"]


def test_ctrl_c_that_also_kills_a_steps_subprocess_uses_no_attempt(cli):
    cli.flow("""
    import subprocess
    os.setpgid(0, 0)
    flow.add("only", lambda: subprocess.run("echo $$ > in.marks; exec sleep 60", shell=True, check=True), attempts=1)
    """)
    process = cli.start("run", "flow.py")
    until(lambda: cli.marks("in"))
    os.killpg(process.pid, signal.SIGINT)
    process.wait()
    assert cli.sql("SELECT status FROM workflow_tasks") == [("CREATED",)]


def test_a_steps_child_process_can_still_be_terminated(cli):
    cli.flow("""
    import multiprocessing

    @flow.step
    def parent():
        child = multiprocessing.get_context("fork").Process(target=lambda: [mark("child"), time.sleep(5)])
        child.start()
        while not Path("child.marks").exists():
            time.sleep(0.01)
        child.terminate()
        child.join()
        return child.exitcode
    """)
    assert cli.json("run", "flow.py")["output"] == {"parent": -signal.SIGTERM}
