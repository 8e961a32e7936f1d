"""The one way in to the engine. Python's `Engine` and `Run`, the command line, HTTP and MCP all call it."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from surefoot.engine import scheduler, tokens
from surefoot.engine.runs import pruner
from surefoot.engine.views import deployment_views
from surefoot.model import replies
from surefoot.model.database import Database, Schema
from surefoot.model.errors import InputError, SurefootError
from surefoot.model.states import Role
from surefoot.service.approvals import Approvals
from surefoot.service.blocking import Foreground
from surefoot.service.callers import local_user
from surefoot.service.histories import Histories
from surefoot.service.paging import Page, page_of
from surefoot.service.runs import Runs
from surefoot.service.runtime import Runtime
from surefoot.service.tasks import Tasks
from surefoot.store import health
from surefoot.store.migrations.runner import migrate
from surefoot.store.user_transaction import call_with_database

if TYPE_CHECKING:
    from surefoot.model.settings import Settings

T = TypeVar("T")

_SCAN_SECONDS = 3


class Service:
    """Every method blocks. What concerns the deployment as a whole is here, and the rest is in its parts."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store = runtime, runtime.core.store
        self.runs, self.tasks, self.foreground = Runs(runtime), Tasks(runtime), Foreground(runtime)
        self.approvals, self.histories = Approvals(runtime), Histories(self._store)
        self.metrics, self.is_ready = runtime.metrics, self._store.is_ready
        self.take_up, self.close = runtime.ensure_registered, runtime.close

    def read(self, fn: Callable[[Database], T], schemas: Sequence[Schema] = ()) -> T:
        if schemas:
            migrate(self._store, schemas)
        return self._store.read(lambda tx: call_with_database(tx, fn), for_user=True)

    def write(self, fn: Callable[[Database], T], schemas: Sequence[Schema] = ()) -> T:
        migrate(self._store, schemas)
        return self._runtime.write(fn)

    def root_cause(self, error: Exception) -> Exception:
        """The database's fault, if it has one. Damage can surface as any error, such as a value that does not parse."""
        if not isinstance(error, SurefootError):
            with contextlib.suppress(Exception):
                return health.first_fault(self._store, scan_seconds=_SCAN_SECONDS) or error
        return error

    def require_flow(self, name: str) -> None:
        self._store.read(lambda tx: pruner.require_flow(tx, name))

    def purge(self, flow: str, confirm: str | None) -> dict[str, int]:
        self.require_flow(flow)
        if confirm != flow:
            raise InputError(f'Nothing was purged: the confirmation must be the flow\'s name, "{flow}".')
        total, more = Counter(runs=0), True
        while more:
            removed, more = self._runtime.apply(functools.partial(pruner.purge_batch, flow=flow))
            total.update(removed)
        return dict(total)

    def schedules(self) -> list[replies.Schedule]:
        return self._store.read(scheduler.listed)

    def spend(self, by: Sequence[str], since: float, flow: str | None) -> replies.Spend:
        return self._store.read(lambda tx: deployment_views.spending(tx, by, since, flow))

    def workers(self) -> list[replies.Worker]:
        return self._store.read(deployment_views.listed_workers)

    def recoveries(self, limit: int) -> list[replies.Recovery]:
        return self._store.read(lambda tx: deployment_views.recoveries(tx, limit))

    def audit(self, action: str, subject: str) -> None:
        self._runtime.apply(lambda txn: txn.audit(action, subject))

    def audit_trail(self, cursor: str | None, limit: int) -> Page[replies.AuditEntry]:
        found = self._store.read(lambda tx: deployment_views.audit(tx, cursor or "~", limit + 1))
        return page_of(found, limit, lambda entry: entry["id"], lambda entry: entry)

    def tokens(self) -> list[replies.Token]:
        return self._store.read(tokens.listed)

    def create_token(self, name: str | None, role: Role) -> replies.NewToken:
        return self._runtime.apply(lambda txn: tokens.create(txn, name, role))

    def revoke_token(self, id_or_name: str) -> replies.Token:
        return self._runtime.apply(lambda txn: tokens.revoke(txn, id_or_name))

    def token_holder(self, token: str) -> tuple[str, Role] | None:
        return self._store.read(lambda tx: tokens.holder(tx, token))


def open_service(settings: "Settings", *, through: str) -> Service:
    """`through` is how the local user comes in, which the audit shows beside their name."""
    runtime = Runtime(settings)
    runtime.actor = local_user(through)
    return Service(runtime)
