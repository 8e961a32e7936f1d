"""Everything that can be asked of runs, or done to them."""

import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import wait
from typing import Any, NamedTuple, TypeVar

from surefoot.engine import streaming, tokens
from surefoot.engine.diagnosis import reasons
from surefoot.engine.display import Display
from surefoot.engine.history import signals
from surefoot.engine.intake import UNCHECKED
from surefoot.engine.runs import control, pruner
from surefoot.engine.runs.fork import Forking, fork, pin_fork
from surefoot.engine.runs.idempotency import once
from surefoot.engine.runs.retry import retry, retry_failed_items
from surefoot.engine.runs.submit import Submitted
from surefoot.engine.streaming import CURSOR_PATTERN, Cursor, StreamedEvent
from surefoot.engine.transaction import Transaction
from surefoot.engine.views import run_views
from surefoot.flows.inputs import plain_input, storable
from surefoot.model import replies, values
from surefoot.model.errors import Conflict, InputError, StoreError
from surefoot.model.graph import Graph
from surefoot.model.masks import Mask
from surefoot.model.rows import RunRow
from surefoot.model.states import RunState
from surefoot.model.usage import NO_BUDGET, Budget
from surefoot.model.validation import name_fault
from surefoot.service import edits
from surefoot.service.declared import DeclaredFlow, RunOptions
from surefoot.service.paging import Page, page_of, time_cursor, time_key
from surefoot.service.runtime import Runtime
from surefoot.service.store_reasons import with_store_reason
from surefoot.store import health
from surefoot.store.base import Tx, give_up_at
from surefoot.store.queries import graphs, large_values, runs

T = TypeVar("T")

__all__ = ["CURSOR_PATTERN", "Progress", "Runs", "StreamedEvent"]


class Progress(NamedTuple):
    """A run's next events, and its counts of steps. `total` and `running` include those of its children."""

    events: list[StreamedEvent]
    has_ended: bool
    own_steps: int
    total: int
    done: int
    running: int


class Runs:
    """A method raises NotFound unless `run_id` is a run's whole id. An action repeated with its `key` does nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store = runtime, runtime.core.store

    def submit(self, flow: DeclaredFlow, input: object, options: RunOptions) -> Submitted:
        """For a request. The store stays open, so if this gives up with StoreError, the run may yet be stored."""
        answer = self._runtime.submit(flow, input, options)
        while not wait([answer], timeout=1).done:
            try:
                health.ping(self._store)
                if time.monotonic() > give_up_at.get():
                    health.try_writing(self._store)
            except StoreError as error:
                raise StoreError(f"{error} The run may yet start, so look for it, or repeat it by its key.") from None
        return answer.result()

    def newest(
        self,
        *,
        flow: str | None,
        state: RunState | None,
        search: str = "",
        since: float | None = None,
        until: float | None = None,
        cursor: str | None = None,
        limit: int,
    ) -> Page[replies.RunSummary]:
        """Top-level runs that were created at or after `since`, and before `until`."""
        if flow is not None and name_fault("A flow's name", flow):
            return Page([], None)
        before = min(filter(None, [time_key(cursor), None if until is None else (until, "")]), default=None)

        def read(tx: Tx) -> Page[replies.RunSummary]:
            found = runs.newest(tx, flow=flow, state=state, search=search, before=before, limit=limit + 1)
            found = [run for run in found if since is None or run.created_at >= since]
            return page_of(found, limit, lambda r: time_cursor(r.created_at, r.id), lambda r: run_views.summary(tx, r))

        return self._store.read(read)

    def cursor_of(self, run_id: str) -> str:
        """The cursor of `newest` that goes on after this run."""
        return self._view(run_id, lambda _, run: time_cursor(run.created_at, run.id))

    def find(self, prefix: str) -> replies.RunSummary:
        """The only run whose id starts with this."""
        return self._store.read(lambda tx: run_views.summary(tx, run_views.find(tx, prefix)))

    def summary(self, run_id: str) -> replies.RunSummary:
        return self._view(run_id, run_views.summary)

    def describe(self, run_id: str, *, payloads: bool = True) -> replies.Run:
        return self._view(run_id, lambda tx, run: run_views.whole(tx, run, payloads=payloads))

    def children(
        self, run_id: str, *, after: str = "", flow: str | None = None, state: RunState | None = None, limit: int
    ) -> Page[replies.RunSummary]:
        def read(tx: Tx, run: RunRow) -> Page[replies.RunSummary]:
            found = runs.children(tx, run, after=after, flow=flow, state=state, limit=limit + 1)
            return page_of(found, limit, lambda child: child.id, lambda child: run_views.summary(tx, child))

        return self._view(run_id, read)

    def search_children(
        self, run_id: str, search: str, *, deep: bool, after: str, state: RunState | None, limit: int
    ) -> Page[replies.Child]:
        """Each comes with the step that made it. With `deep`, they may be at any depth."""

        def read(tx: Tx, run: RunRow) -> Page[replies.Child]:
            found = run_views.search_children(tx, run, search, deep=deep, after=after, state=state, limit=limit + 1)
            made_by = run_views.parent_steps(tx, found)
            return page_of(
                found, limit, lambda r: r.id, lambda r: {**run_views.summary(tx, r), "parentStep": made_by.get(r.id)}
            )

        return self._view(run_id, read)

    def attempts(self, run_id: str, step: str) -> list[replies.Attempt]:
        return self._view(run_id, lambda tx, run: run_views.attempts(tx, run, step))

    def held_steps(self, run_id: str) -> list[dict[str, Any]]:
        return self._view(run_id, run_views.held_steps)

    def events(self, run_id: str, *, after: int, limit: int) -> Page[replies.Event]:
        found = self._view(run_id, lambda tx, run: run_views.events(tx, run, after=after, limit=limit + 1))
        return page_of(found, limit, lambda event: event["seq"], lambda event: event)

    def end_of_stream(self, run_id: str, *, children: bool) -> str:
        """The cursor of whoever has seen all that there is so far."""
        return str(self._view(run_id, lambda tx, run: streaming.end_of(tx, run, children=children)))

    def progress(
        self, run_id: str, *, after: int | str, limit: int, children: bool = False, token: str | None = None
    ) -> Progress | None:
        """For whoever follows a run. It is None once the run is deleted, or the follower's `token` is revoked.

        `after` is the cursor of the last event seen. With `children`, the tokens of all runs below are included.
        """
        seen = Cursor.parse(after)

        def read(tx: Tx) -> Progress | None:
            run = next(iter(runs.by_ids(tx, [run_id])), None)
            if run is None or (token is not None and tokens.holder(tx, token) is None):
                return None
            events = streaming.events(tx, run, seen, limit, children=children)
            total, running = run.step_count + run.child_steps, run.steps_running + run.children_open
            return Progress(events, run.ended_at is not None, run.step_count, total, run.steps_succeeded, running)

        return self._store.read(read)

    def why(self, run_id: str) -> replies.Why:
        stuck = self._store.stuck_writer()
        found = self._view(run_id, lambda tx, run: reasons.why(tx, run, stuck))
        return found if stuck else with_store_reason(self._store, found)

    def retry(self, run_id: str, *, failed_items: bool = False, key: str | None = None) -> None:
        if failed_items:
            self._act(run_id, key, ["retry", {"failedItems": True}], lambda txn: retry_failed_items(txn, run_id))
        else:
            self._act(run_id, key, "retry", lambda txn: retry(txn, run_id))

    def pause(self, run_id: str, *, key: str | None = None) -> None:
        self._act(run_id, key, "pause", lambda txn: control.pause(txn, run_id))

    def resume(self, run_id: str, budget: Budget, *, restart_step: bool = False, key: str | None = None) -> list[str]:
        """Returns the effects that a restarted step may do again."""
        given = {"budgetTokens": budget.tokens, "budgetUsd": budget.usd}
        request = ["resume", given | {"restartStep": True} if restart_step else given]
        # A key that an earlier release stored has null for its answer.
        return (
            self._act(run_id, key, request, lambda txn: control.resume(txn, run_id, budget, restart_step=restart_step))
            or []
        )

    def step(self, run_id: str, name: str | None, *, key: str | None = None) -> None:
        self._act(run_id, key, ["step", {"step": name}], lambda txn: control.single_step(txn, run_id, name))

    def terminate(self, run_id: str, *, skip_undo: bool, key: str | None = None) -> None:
        request = ["terminate", {"skipUndo": skip_undo}]
        self._act(run_id, key, request, lambda txn: control.terminate(txn, run_id, skip_undo=skip_undo))

    def signal(
        self, run_id: str, name: str, data: object, step: str | None, wait: str | None = None, key: str | None = None
    ) -> bool:
        """Whether a step was waiting for it. No data is sent as an empty object, since a skipped wait reads as null."""
        text = self._runtime.mask(storable({} if data is None else data, "The signal's data"))
        request = ["signal", name, values.decode(text), step, wait]
        return self._act(run_id, key, request, lambda txn: signals.send(txn, run_id, name, text, step, wait))

    def fork(
        self,
        run_id: str,
        redo: str | Iterable[str],
        outputs: Mapping[str, object],
        input: Mapping[str, object] | None,
        onto: DeclaredFlow | None = None,
        budget: Budget = NO_BUDGET,
        key: str | None = None,
    ) -> str:
        """Returns the id of the new run."""
        runtime = self._runtime

        def read(tx: Tx) -> tuple[Graph, str, Mask]:
            run = run_views.exactly(tx, run_id)
            if run.submitter == UNCHECKED:
                raise Conflict(
                    f"No worker has accepted the input of run {run.id}, so it has nothing to reuse. Submit anew."
                )
            input = large_values.get(tx, run.root_id, run.input) or "{}"
            return graphs.load(tx, run.version), input, Display(tx, run.root_id).mask

        graph, original, mask = self._store.read(read)
        if onto is not None and onto.name != graph.name:
            raise InputError(f'Run {run_id} is of flow "{graph.name}", not "{onto.name}".')
        definition = onto._definition() if onto else runtime.catalog.by_name.get(graph.name)
        if definition is not None and onto is None and not (definition.has_input_model and input):
            definition = None  # so the input is checked against the run's own version
        changed = edits.changed_input(runtime, graph, original, mask, plain_input(graph.name, input), definition)
        graph = onto._definition().graph if onto else graph
        names = [redo] if isinstance(redo, str) else list(redo)
        if input and not names and not outputs:
            # Nobody has said which steps the new input affects, so all of them run again.
            names = [step.name for step in graph.steps if not step.after]
        how = Forking(
            names,
            {
                name: runtime.mask(edits.packed(f'The value for step "{name}"', value))
                for name, value in outputs.items()
            },
            changed,
            None if onto is None else graph,
            budget,
            runtime.worker.id if runtime.worker else None,
        )
        request = ["fork", how.redo, how.outputs, how.input, how.onto and graph.version, budget.tokens, budget.usd]
        family = None if onto is None else runtime.catalog.family_of(onto._definition())
        return self._act(run_id, key, request, lambda txn: pin_fork(txn, fork(txn, run_id, how), family))

    def delete(self, run_id: str) -> int:
        """Returns how many runs were deleted, its children included."""
        return self._runtime.apply(lambda txn: pruner.delete(txn, run_id))

    def _view(self, run_id: str, view: Callable[[Tx, RunRow], T]) -> T:
        return self._store.read(lambda tx: view(tx, run_views.exactly(tx, run_id)))

    def _act(self, run_id: str, key: str | None, request: object, command: Callable[[Transaction], T]) -> T:
        """The hash of `request` is stored with the key, so its form must never change."""
        return self._runtime.apply(lambda txn: once(txn, run_id, key, request, lambda: command(txn)))
