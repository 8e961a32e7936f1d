"""Listing the questions that steps have put to people, and answering them."""

import functools

from surefoot.engine.display import Display
from surefoot.engine.history import approvals
from surefoot.engine.runs.idempotency import once
from surefoot.engine.transaction import Transaction
from surefoot.engine.views import approval_views, run_views
from surefoot.flows.inputs import storable
from surefoot.model import replies, values
from surefoot.model.errors import Conflict, InputError
from surefoot.model.rows import ApprovalRow
from surefoot.model.states import ApprovalState
from surefoot.model.validation import name_fault
from surefoot.service.paging import Page, page_of, require_paging
from surefoot.service.runtime import Runtime
from surefoot.store.base import Tx
from surefoot.store.queries import approval_lists
from surefoot.store.queries.approval_lists import ApprovalFilter

MAX_REASON_CHARS = 4_000
ANY_STATE = "all"


class Approvals:
    """A method raises NotFound unless `id` is an approval's whole id. An answer repeated with its `key` does nothing.

    In a filter, `state` may be "all", and a top-level `run` stands for its children too.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store = runtime, runtime.core.store

    def list(
        self,
        *,
        state: str = ApprovalState.OPEN,
        flow: str | None = None,
        run: str | None = None,
        step: str | None = None,
        newest_first: bool = False,
        cursor: str | None = None,
        limit: int = 100,
    ) -> Page[replies.Approval]:
        require_paging(limit, texts=[cursor])

        def read(tx: Tx) -> Page[replies.Approval]:
            if (wanted := _filter(tx, state, flow, run, step)) is None:
                return Page([], None)
            found = approval_lists.listed(tx, wanted, cursor, limit + 1, newest_first=newest_first)
            display = functools.cache(functools.partial(Display, tx))
            return page_of(found, limit, lambda r: r.id, lambda r: approval_views.described(tx, r, display(r.root_id)))

        return self._store.read(read)

    def count(self, *, state: str = ApprovalState.OPEN, flow: str | None = None, run: str | None = None) -> int:
        def read(tx: Tx) -> int:
            wanted = _filter(tx, state, flow, run)
            return 0 if wanted is None else approval_lists.count(tx, wanted)

        return self._store.read(read)

    def find(self, prefix: str) -> replies.Approval:
        """The only approval whose id starts with this."""
        return self._store.read(lambda tx: approval_views.described(tx, approval_views.find(tx, prefix)))

    def get(self, id: str) -> replies.Approval:
        return self._store.read(lambda tx: approval_views.described(tx, approval_views.exactly(tx, id)))

    def approve(
        self, id: str, *, reason: str | None = None, data: object = None, key: str | None = None
    ) -> replies.Approval:
        """Raises Conflict unless the approval is open, and its request may be shown."""
        return self._decide(id, True, reason, data, key)

    def reject(
        self, id: str, *, reason: str | None = None, data: object = None, key: str | None = None
    ) -> replies.Approval:
        """Raises Conflict unless the approval is open."""
        return self._decide(id, False, reason, data, key)

    def _decide(self, id: str, approved: bool, reason: str | None, data: object, key: str | None) -> replies.Approval:
        if reason is not None and (not isinstance(reason, str) or len(reason) > MAX_REASON_CHARS):
            raise InputError(f"A reason must be text of at most {MAX_REASON_CHARS:,} characters.")
        said = values.decode(self._runtime.mask(storable((reason or "").strip() or None, "The reason")))
        given = self._runtime.mask(storable(data, "The decision's data"))
        row = self._store.read(lambda tx: approval_views.exactly(tx, id))

        def act(txn: Transaction) -> None:
            if approved:
                _require_shown(txn, row)
            closed = approvals.decide(txn, id, approved, said, given)
            txn.audit(f"approval.{closed.state}", f"{id} ({row.flow}: {row.step})")

        def command(txn: Transaction) -> replies.Approval:
            # The hash of this request is stored with the key, so its form must never change.
            once(txn, row.run_id, key, ["decide", id, approved, said, values.decode(given)], lambda: act(txn))
            return approval_views.described(txn.sql, approval_views.exactly(txn.sql, id))

        return self._runtime.apply(command)


def _require_shown(txn: Transaction, row: ApprovalRow) -> None:
    is_open = row.state_at(txn.now) is ApprovalState.OPEN
    if is_open and Display(txn.sql, row.root_id).withholds(None):
        raise Conflict(
            f"The request of approval {row.id} is withheld, since it may hold data that has been hidden since. "
            "Nobody can read it, so it can only be rejected."
        )


def _filter(tx: Tx, state: str, flow: str | None, run: str | None, step: str | None = None) -> ApprovalFilter | None:
    """Return None if nothing can match."""
    if state not in (known := [*ApprovalState, ANY_STATE]):
        raise InputError(f"An approval's state is one of {', '.join(known)}, not {state!r:.60}.")
    run_id = None if run is None else run_views.exactly(tx, run).id
    if any(name is not None and name_fault("A name", name) for name in (flow, step)):
        return None
    return ApprovalFilter(None if state == ANY_STATE else ApprovalState(state), flow, run_id, step)
