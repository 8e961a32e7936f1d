"""The engine for async programs."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeVar, Unpack

from surefoot.model import replies
from surefoot.model.database import Database, Schema
from surefoot.model.errors import InputError, SurefootError
from surefoot.model.validation import name_fault
from surefoot.service.callers import acting, local_user
from surefoot.service.declared import DeclaredFlow, RunOptions
from surefoot.service.flow import Flow
from surefoot.service.run import Run
from surefoot.service.runtime import Runtime
from surefoot.service.service import Service

T = TypeVar("T")


class Engine:
    """Submits runs, and works on every run of its flows. Use it with `async with`; async steps run on that loop.

    `db` is a SQLite or PostgreSQL URL, by default SUREFOOT_DB. `flows` are worked on from the start, and any other
    from its first submission. `slots` bounds the steps in progress here: with 0, the engine only submits and reads.
    Any other setting may be given by keyword, as in `lease_seconds=30`. A bad setting or flow raises InputError.
    """

    def __init__(
        self, db: str | None = None, *, flows: Iterable[Flow] = (), slots: int | None = None, **settings: object
    ) -> None:
        from surefoot.model.settings import load_settings

        self.settings = load_settings(db=db, slots=slots, **settings)
        self._flows = distinct_flows(flows)
        self._open: Service | None = None
        self._counts = False
        self._registering = asyncio.Lock()

    async def __aenter__(self) -> Self:
        if self._open is not None:
            raise SurefootError("The engine is already open.")
        self._open = await asyncio.to_thread(self._start, asyncio.get_running_loop())
        return self

    def _before_start(self, service: Service) -> None:
        """For a subclass: the database is open, and no flow or worker has used it yet."""

    def _start(self, loop: asyncio.AbstractEventLoop) -> Service:
        service = Service(runtime := Runtime(self.settings))
        try:
            self._before_start(service)
            if self._counts:
                runtime.metrics()
            for flow in self._flows:
                runtime.register(flow)
            # A worker starts even with no slots, since its heartbeat tells others that its runs are not orphans.
            runtime.work(loop)
        except BaseException:
            runtime.close()
            raise
        return service

    async def __aexit__(self, *_: object) -> None:
        """Steps in progress get the grace period to finish, and are then handed back."""
        runtime, hurry = self._runtime, threading.Event()
        runtime.stop_claiming()

        def close() -> None:
            runtime.stop_working(hurry.is_set)
            runtime.close()

        try:
            await asyncio.to_thread(close)
        finally:
            hurry.set()
            self._open = None

    @property
    def _runtime(self) -> Runtime:
        return service_of(self)._runtime

    async def submit(self, flow: Flow | str, input: object = None, **options: Unpack[RunOptions]) -> Run:
        """Store a run of a flow, or of the one of that name that the engine has, and return its handle.

        `input` and `options` are as for `Flow.run`. With a `key`, the run that already has it is returned.
        Raises InputError for bad input, NotFound for an unknown name, and Conflict if the key has other input.
        """
        return await self._submit(flow, input, options, pick_up=False)

    async def run(self, flow: Flow | str, input: object = None, **options: Unpack[RunOptions]) -> dict[str, Any]:
        """`submit`, and then wait for the output. Raises RunFailed if the run does not finish.

        If an earlier `run` had this input and no key, and its process died, that run is picked up instead.
        """
        return await (await self._submit(flow, input, options, pick_up=True)).result()

    def get(self, run_id: str) -> Run:
        """The handle of a stored run, by its whole id. If there is no such run, its methods raise NotFound."""
        return Run(self._runtime, run_id)

    async def approvals(
        self,
        *,
        state: str = "open",
        flow: str | None = None,
        run: str | None = None,
        after: str | None = None,
        limit: int = 10_000,
    ) -> list[dict[str, Any]]:
        """What steps have asked of people, oldest first. Each has its `id`, `runId`, `step`, `request` and `decision`.

        `state` is "open", "approved", "rejected", "expired", "withdrawn" or "all". `flow` keeps one flow's, and `run`
        those of the run with this id, with its children's if it is top-level. Up to `limit` are returned, from the one
        whose id follows `after`.
        """
        listed = service_of(self).approvals.list
        page = await asyncio.to_thread(listed, state=state, flow=flow, run=run, cursor=after, limit=limit)
        return list(map(dict, page.items))

    async def approve(
        self, id: str, *, reason: str | None = None, data: object = None, by: str | None = None, key: str | None = None
    ) -> dict[str, Any]:
        """Say yes to the approval with this `id`, and return it. Its step gets `reason`, `data` and `by`.

        `by` names who decided, by default the user who runs this program. With `key`, the same answer again does
        nothing. Raises NotFound, or Conflict if the approval is not open or its request is withheld.
        """
        approve = service_of(self).approvals.approve
        return await self._decide(by, lambda: approve(id, reason=reason, data=data, key=key))

    async def reject(
        self, id: str, *, reason: str | None = None, data: object = None, by: str | None = None, key: str | None = None
    ) -> dict[str, Any]:
        """Say no to the approval with this `id`, and return it. `reason`, `data`, `by` and `key` are as for `approve`.

        Raises NotFound, or Conflict if the approval is not open.
        """
        reject = service_of(self).approvals.reject
        return await self._decide(by, lambda: reject(id, reason=reason, data=data, key=key))

    async def _decide(self, by: str | None, answer: Callable[[], replies.Approval]) -> dict[str, Any]:
        if by is not None and (fault := name_fault("`by`", by)):
            raise InputError(fault)

        def signed() -> dict[str, Any]:
            # The thread has its own copy of the context, so the name does not outlive the answer.
            acting.set(by or acting.get() or self._runtime.actor or local_user("Python"))
            return dict(answer())

        return await asyncio.to_thread(signed)

    async def purge(self, flow: str, *, confirm: str) -> dict[str, int]:
        """Remove a flow's runs in any state, its versions, schedules, cases, cache and spend, and return the counts.

        Raises InputError unless `confirm` repeats the name, NotFound, or Conflict if another flow still needs it.
        """
        return await asyncio.to_thread(service_of(self).purge, flow, confirm)

    async def read(self, fn: Callable[[Database], T]) -> T:
        """Call `fn(db)` on a read-only snapshot of the engine's database, and return what it returns."""
        return await asyncio.to_thread(service_of(self).read, fn)

    async def write(self, fn: Callable[[Database], T], *, schemas: Sequence[Schema] = ()) -> T:
        """Call `fn(db)` in a transaction, once the `schemas`' tables exist. After a conflict it is called again."""
        return await asyncio.to_thread(service_of(self).write, fn, schemas)

    async def _submit(self, given: Flow | str, input: object, options: RunOptions, *, pick_up: bool) -> Run:
        runtime = self._runtime
        flow = runtime.find_flow(given)
        if runtime.knows(flow):
            stored = runtime.submit(flow, input, options, pick_up=pick_up)
        else:
            async with self._registering:
                if not runtime.knows(flow):
                    await asyncio.to_thread(runtime.register, flow)
                stored = runtime.submit(flow, input, options, pick_up=pick_up)
        return Run(runtime, (await asyncio.wrap_future(stored)).run_id)


def service_of(engine: Engine) -> Service:
    if engine._open is None:
        raise SurefootError("The engine is not open. Use it as: async with Engine(...) as engine")
    return engine._open


def flows_of(engine: Engine) -> list[Flow]:
    return engine._flows


def start_counting(engine: Engine) -> None:
    """Keep metrics from now on, or from when the engine opens."""
    engine._counts = True
    if engine._open is not None:
        engine._open.metrics()


def engine_on(service: Service, flows: Iterable[Flow], **settings: Any) -> Engine:
    """An engine that is already open on a command's service. Its async steps get a loop apart from the requests'."""
    engine = Engine(flows=flows, **settings)
    engine._open = service
    service.foreground.take_up(engine._flows, needs_slots=False)
    return engine


def distinct_flows(flows: Iterable[Flow]) -> list[Flow]:
    by_name: dict[str, DeclaredFlow] = {}
    if isinstance(flows, Flow | str):
        raise InputError(f"`flows` takes a list of flows, not {flows!r:.60}.")
    given = list(flows)
    if others := [each for each in given if not isinstance(each, Flow)]:
        raise InputError(f"`flows` takes flows, and {others[0]!r:.60} is not one. For a file, use Flow.load(FILE).")
    for flow in (each for top in given for each in top._family()):
        first = by_name.setdefault(flow.name, flow)
        if first is not flow and not _are_the_same_data(first, flow):
            raise InputError(f'Two flows are named "{flow.name}". Rename one.')
    return list({flow.name: flow for flow in given}.values())


def _are_the_same_data(*flows: DeclaredFlow) -> bool:
    """Whether they are copies of one YAML flow, as when its file is both named and another's child."""
    definitions = [flow._definition() for flow in flows]
    return len({each.graph.version for each in definitions}) == 1 and not any(
        each.has_functions for each in definitions
    )
