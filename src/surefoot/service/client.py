"""The client for blocking programs that have no worker, and none of the flows' code."""

import os
import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar, Unpack

from surefoot.model.errors import InputError, SurefootError
from surefoot.model.states import RunState
from surefoot.service.approvals import Approvals
from surefoot.service.blocking_run import BlockingRun, on_behalf
from surefoot.service.callers import PATIENCE_SECONDS
from surefoot.service.declared import RunOptions
from surefoot.service.paging import require_paging
from surefoot.service.runs import Runs
from surefoot.service.runtime import Runtime
from surefoot.service.submitting import submit_by_name

T = TypeVar("T")


class Client:
    """Submits flows by name, and follows and controls runs. It runs no step. Threads may share one.

    `db` is a SQLite or PostgreSQL URL, by default SUREFOOT_DB. Any other setting may be given by keyword. Use it in a
    `with` block, or call `close`. A call raises a SurefootError once the database has been away for ten seconds.
    """

    def __init__(self, db: str | None = None, **settings: object) -> None:
        from surefoot.model.settings import load_settings

        self.settings = load_settings(db=db, **settings)
        self._by_process: dict[int, Runtime] = {}
        self._opening, self._is_closed = threading.Lock(), False
        self._runtime()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its connections. The runs go on."""
        with self._opening:
            self._is_closed = True
            runtime = self._by_process.pop(os.getpid(), None)
        if runtime is not None:
            runtime.close()

    def submit(
        self, flow: str, input: object = None, *, connection: object = None, **options: Unpack[RunOptions]
    ) -> BlockingRun:
        """Store a run of the flow that workers have declared under this name, and return its handle.

        `input` and `options` are as for `Flow.run`. With a `key`, the run that already has it is returned.
        `connection` is your psycopg 3 connection, or SQLAlchemy Connection or Session, to Surefoot's PostgreSQL
        database. The run is then part of your transaction, and exists once you commit.
        Raises InputError for bad input, NotFound for an unknown name, and Conflict if the key has other input.
        """
        return self.get(self._call(lambda runtime: submit_by_name(runtime, flow, input, options, connection)))

    def get(self, run_id: str) -> BlockingRun:
        """The handle of a stored run, by its whole id. If there is no such run, its methods raise NotFound."""
        return BlockingRun(self._runtime, run_id, PATIENCE_SECONDS)

    def runs(
        self,
        *,
        flow: str | None = None,
        state: str | None = None,
        search: str = "",
        before: str | None = None,
        limit: int = 100,
    ) -> list[dict[str, Any]]:
        """Up to `limit` top-level runs without their payloads, newest first, from the one after the id `before`.

        `flow` and `state` must match whole. `search` is the start of an id, or part of a flow's name or of a key.
        """
        if state is not None and state not in list(RunState):
            raise InputError(f"A run's state is one of {', '.join(RunState)}, not {state!r:.60}.")
        require_paging(limit, texts=[search, before])

        def read(runtime: Runtime) -> list[dict[str, Any]]:
            runs, wanted = Runs(runtime), None if state is None else RunState(state)
            cursor = None if before is None else runs.cursor_of(before)
            return list(
                map(dict, runs.newest(flow=flow, state=wanted, search=search or "", cursor=cursor, limit=limit).items)
            )

        return self._call(read)

    def approvals(
        self,
        *,
        state: str = "open",
        flow: str | None = None,
        run: str | None = None,
        after: str | None = None,
        limit: int = 10_000,
    ) -> list[dict[str, Any]]:
        """What steps have asked of people, oldest first. The filters are those of `Engine.approvals`."""
        page = self._call(
            lambda runtime: Approvals(runtime).list(state=state, flow=flow, run=run, cursor=after, limit=limit)
        )
        return list(map(dict, page.items))

    def approve(
        self, id: str, *, reason: str | None = None, data: object = None, by: str | None = None, key: str | None = None
    ) -> dict[str, Any]:
        """Say yes to the approval with this `id`, and return it. See `Engine.approve`."""
        return dict(self._call(lambda runtime: Approvals(runtime).approve(id, reason=reason, data=data, key=key), by))

    def reject(
        self, id: str, *, reason: str | None = None, data: object = None, by: str | None = None, key: str | None = None
    ) -> dict[str, Any]:
        """Say no to the approval with this `id`, and return it. See `Engine.reject`."""
        return dict(self._call(lambda runtime: Approvals(runtime).reject(id, reason=reason, data=data, key=key), by))

    def _call(self, work: Callable[[Runtime], T], by: str | None = None) -> T:
        runtime = self._runtime()
        return on_behalf(runtime, lambda: work(runtime), PATIENCE_SECONDS, by)

    def _runtime(self) -> Runtime:
        """A server that forks its workers leaves them none of our threads, so each process opens its own."""
        if (runtime := self._by_process.get(os.getpid())) is not None:
            return runtime
        with self._opening:
            if self._is_closed:
                raise SurefootError("The client is closed.")
            if os.getpid() not in self._by_process:
                self._by_process[os.getpid()] = Runtime(self.settings)
            return self._by_process[os.getpid()]
