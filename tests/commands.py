"""The engine's verbs with no worker around them, for tests that choose the order themselves."""

from surefoot.engine.runs.submit import Submission, Submissions
from surefoot.engine.tasks import rescuer
from surefoot.engine.tasks.claim import Claimant, claim
from surefoot.engine.views import run_views
from surefoot.model.errors import ErrorInfo
from surefoot.model.graph import Graph, StepSpec
from surefoot.model.work import AttemptOutcome, Failed

JOIN = Graph("join", (StepSpec("left"), StepSpec("right"), StepSpec("meet", ("left", "right"))))
BROKEN = Failed(AttemptOutcome.PERMANENT, ErrorInfo("Broken", "no"))


def submitting(key=None):
    submission = Submission(JOIN, "{}", "same", key)
    return lambda txn: Submissions(txn, [submission], lambda _: False).submit(submission).run_id


def claiming(name="worker", slots=10):
    worker = Claimant(name, 60, set(JOIN.queue_keys), None, lambda *_: True)
    return lambda txn: claim(txn, worker, slots, look=True)[0]


def do(core, command):
    return core.apply(command)[0]


def sweep(core, dead=()):
    me = Claimant("sweeper", 60, set(JOIN.queue_keys), None, lambda *_: True)
    findings = core.store.read(lambda tx: rescuer.look(tx, me, lambda worker: worker in dead))
    do(core, lambda txn: rescuer.sweep(txn, findings, 60))


def states(core, run_id):
    run = core.store.read(lambda tx: run_views.whole(tx, run_views.find(tx, run_id)))
    return [run["state"], *(step["status"] for step in run["steps"])]
