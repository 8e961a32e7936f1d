"""The budget that holds a running step."""

from surefoot.model.usage import Budget
from surefoot.store.queries import runs
from surefoot.worker.context import Context


def budget_of(ctx: Context) -> Budget:
    """The budget of the step's top-level run, as it is now. This reads the database, so call it on a thread."""
    attempt = ctx._attempt
    found = attempt.read(lambda tx: runs.by_ids(tx, [attempt.claim.root_id]))
    return Budget(found[0].budget_tokens, found[0].budget_usd) if found else Budget()
