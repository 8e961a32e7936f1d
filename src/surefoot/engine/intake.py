"""Runs that a client has submitted without the flow's code. Their steps stay out of the queue until a worker has put
the input through the flow's own validators and defaults.
"""

from surefoot.engine.lifecycle import stopping
from surefoot.engine.lifecycle.creation import note_credentials
from surefoot.engine.transaction import Transaction
from surefoot.model.errors import ErrorInfo
from surefoot.model.states import StepState
from surefoot.store.queries import intake

# Such a run has this for its submitter, which no worker's id can be.
UNCHECKED = "(unchecked)"


def hold_back(txn: Transaction) -> None:
    """Keep unchecked runs out of the queue, whatever has put them there: a submission, a resume or a retry."""
    queued = txn.effects.queued
    for step in [step for step in queued.values() if txn.run(step.run_id).submitter == UNCHECKED]:
        step.queued_at = None
        del queued[step.id]
        if step.run_id not in txn.effects.unchecked:
            txn.effects.unchecked.append(step.run_id)
            intake.add(txn.sql, step.run_id, step.flow)


def admit(txn: Transaction, checked: dict[str, str | ErrorInfo | None]) -> None:
    """Give each run its checked input and let it start, or else fail it. None is for a run that needs neither."""
    txn.lock(checked)
    done = []
    for id, input in checked.items():
        run = txn.find_run(id)
        if run is not None and run.submitter == UNCHECKED and run.ended_at is None:
            if input is None:
                continue  # It has been retried since the worker looked.
            if isinstance(input, ErrorInfo):
                run.started_at = run.started_at or txn.now  # A run that is retried cannot go back to `init`.
                stopping.fail_run(txn, run, None, input)
            else:
                run.input, run.submitter = txn.put(run.id, input), None
                note_credentials(txn, run, input)
                for step in txn.steps_at(run, txn.graph(run).first_steps):
                    if step.state is StepState.PENDING:
                        txn.requeue(run, step)
                txn.mark_changed(run)
        done.append(id)
    intake.remove(txn.sql, done)
