"""Wires one process together: its store, committer, worker and flows. `Service` is the way in to it."""

import asyncio
import dataclasses
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from surefoot.cluster.addresses import amqp_url, redis_url
from surefoot.cluster.gates import Gate
from surefoot.cluster.wakeups import open_wakeups
from surefoot.engine.core import Core
from surefoot.engine.effects import Effects
from surefoot.engine.runs.control import debug_settings
from surefoot.engine.runs.submit import Submission, Submitted, orphans
from surefoot.engine.transaction import Transaction
from surefoot.extras import require_extra, require_part
from surefoot.flows.definition import Definition
from surefoot.flows.inputs import plain_input
from surefoot.model import values
from surefoot.model.database import Database, Schema
from surefoot.model.errors import InputError, NotFound, did_you_mean
from surefoot.model.graph import Graph
from surefoot.model.limits import MAX_KEY_BYTES
from surefoot.model.rows import RunRow
from surefoot.model.usage import Budget
from surefoot.model.validation import priority_fault
from surefoot.monitoring import logs
from surefoot.service.callers import acting
from surefoot.service.catalog import Catalog
from surefoot.service.declared import DeclaredFlow, RunOptions, require_known
from surefoot.service.intake import Intake
from surefoot.service.published import publish
from surefoot.service.results import Results
from surefoot.service.schedules import Schedules
from surefoot.store import deployment
from surefoot.store.base import Store, Tx
from surefoot.store.connect import open_store
from surefoot.store.migrations.runner import migrate
from surefoot.store.presence import Presence
from surefoot.store.queries import runs
from surefoot.store.user_transaction import Repeatable, TransactionTooLong, call_with_database
from surefoot.worker.admission import Admission
from surefoot.worker.committer import Committer
from surefoot.worker.notifier import Notifier
from surefoot.worker.observers import Observer
from surefoot.worker.secrets import Secrets, always_hidden, require_no_secret, require_none_in_flow, salt_of
from surefoot.worker.threads import MaintenanceTask, contained
from surefoot.worker.worker import Worker

if TYPE_CHECKING:
    from surefoot.cluster.broker import Broker
    from surefoot.model.settings import Settings
    from surefoot.monitoring.metrics import Metrics

T = TypeVar("T")

# How long closing waits for the last writes. If the database is away, leases take care of the rest.
_LAST_WRITES_SECONDS = 5.0
# A user's transaction fails after this many overruns. However short the lease, it may idle for this many seconds.
_MOST_OVERRUNS, _LEAST_IDLE_SECONDS = 2, 3.0


class Runtime:
    def __init__(self, settings: "Settings") -> None:
        self.settings = settings
        self._observers: list[Observer] = []
        if settings.tracing:
            require_extra("tracing", "opentelemetry", "TRACING")
            from surefoot.monitoring.tracing import Tracing

            self._observers.append(Tracing())
        self.core = Core(store := open_store(settings.db, settings.lease_seconds))
        try:
            if settings.profile == "production" and (faults := store.read(deployment.durability_faults)):
                raise InputError("The production profile refuses this database:", faults)
            self._salt = store.read(salt_of)
            gate, self._broker = _open_gate(settings, store), _open_broker(settings, store)
        except BaseException:
            store.close()
            raise
        self._admission = Admission(self.core, gate, settings.lease_seconds, self._sweep_soon)
        self.worker: Worker | None = None
        self.actor: str | None = None  # the name in the audit when the caller has set none
        self.catalog = Catalog()
        self._named: dict[str, DeclaredFlow] = {}
        self._started: set[str] = set()
        self._maintenance: list[MaintenanceTask] = []
        self._registering = threading.Lock()
        self._orphans: dict[tuple[str, str], list[RunRow]] = {}
        self.is_dead = Presence(store.presence_folder).is_dead
        self.schedules = Schedules(self.core.store, self.is_dead, self.mask)
        self.results = Results(self.core, settings.sweep_seconds)
        self.core.keeps_notices = settings.notice_url is not None
        self._notifier: Notifier | None = None
        self._intake: Intake | None = None
        self._wakeups = open_wakeups(self.core.store)
        self._committer = Committer(self.core, self.is_dead, self._committed)
        self._wakeups.listen(self._woken)

    def metrics(self) -> "Metrics":
        """This process's metrics. Counting starts when this is first called."""
        require_part("metrics")
        from surefoot.monitoring.metrics import Metrics

        if not (found := [each for each in self._observers if isinstance(each, Metrics)]):
            self._observers += (found := [Metrics(self.core.store)])
        return found[0]

    def repeat(self, name: str, work: Callable[[], object], seconds: float) -> None:
        """Call `work` every so many seconds on a thread of its own, until the runtime closes."""

        def paced() -> float:
            work()
            return seconds

        self._maintenance.append(task := MaintenanceTask(name, paced, seconds))
        task.start()

    def mask(self, text: str) -> str:
        """Mask the secrets in a value that comes from outside a step, before it is stored."""
        return Secrets(always_hidden(self.settings), self._salt).mask(text)

    def knows(self, flow: DeclaredFlow) -> bool:
        return flow._compiled is not None and self.catalog.by_name.get(flow.name) is flow._compiled

    def ensure_registered(self, flow: DeclaredFlow) -> None:
        if not self.knows(flow):
            self.register(flow)

    def find_flow(self, given: object) -> DeclaredFlow:
        """The flow itself, or the one that was last registered under this name."""
        if isinstance(given, DeclaredFlow):
            return given
        if not isinstance(given, str):
            raise InputError(f"Give a Flow, or the name of one that the engine has, not {given!r:.60}.")
        if given not in (known := self._named):
            advice = did_you_mean(given, known) or " Give the Flow itself, or list it in Engine(flows=[...])."
            raise NotFound(f"The engine has no flow {given!r:.220}.{advice}")
        return known[given]

    def register(self, flow: DeclaredFlow) -> None:
        """Make the tables of the flow and of its children, and let the worker take their steps."""
        family = flow._family()
        definitions = [each._definition() for each in family]
        for definition in definitions:
            require_none_in_flow(definition.graph, self.settings)
        with self._registering:
            for definition in definitions:
                self._start_schemas(definition.schemas)
                self._refuse_twin(definition)
            # Note the orphans before our worker can finish them, or a restarted program would start anew and pay again.
            for run in self.core.store.read(lambda tx: orphans(tx, definitions[0].graph.version, self.is_dead)):
                self._orphans.setdefault((run.version, run.fingerprint), []).append(run)
            for definition in reversed(definitions):
                self.catalog.add(definition)
            self._named = self._named | {each.name: each for each in reversed(family)}
        if self.worker is not None:
            self.worker.flows_changed()
            self._declare(definitions)

    def _declare(self, definitions: Sequence[Definition]) -> None:
        if self.schedules.worker is not None:
            publish(self.core.store, self.catalog, definitions)
            self.schedules.declare(definitions)

    def _start_schemas(self, schemas: Sequence[Schema]) -> None:
        migrate(self.core.store, schemas)
        for schema in schemas:
            if (on_start := schema.on_start) is not None and schema.name not in self._started:
                self.write(lambda db: on_start(db, self.settings))
                self._started.add(schema.name)

    def write(self, fn: Callable[[Database], T]) -> T:
        lease, overruns, repeatable = self.settings.lease_seconds, 0, Repeatable(fn)

        def timed(tx: Tx) -> T:
            nonlocal overruns
            # PostgreSQL ends a transaction that idles for a lease, and we repeat it. A slow one would never finish.
            if overruns >= _MOST_OVERRUNS:
                raise TransactionTooLong(
                    f"The transaction took more than {lease:g} s, and was rolled back. Compute first and then write, "
                    "or raise SUREFOOT_LEASE_SECONDS."
                )
            began = time.monotonic()
            try:
                return call_with_database(tx, repeatable)
            finally:
                overruns += time.monotonic() - began > max(lease, _LEAST_IDLE_SECONDS)

        with repeatable.writing():
            return self.core.store.write(timed, for_user=True)

    def _refuse_twin(self, definition: Definition) -> None:
        """Refuse a flow that has another's version and its own functions, while the other has runs in progress."""
        version, me = definition.graph.version, self.worker.id if self.worker else ""
        if self.catalog.by_version.get(version, definition) is definition or not definition.has_functions:
            return
        self._orphans = {key: found for key, found in self._orphans.items() if key[0] != version}
        if self._committer.is_submitting(version) or self.core.store.read(
            lambda tx: runs.any_unfinished(tx, version, me)
        ):
            raise InputError(
                f'Another flow named "{definition.graph.name}" has runs in progress here, and they would get this '
                "one's code. Give each flow its own name, or use one flow and pass what differs as input."
            )

    def create_worker(self, loop: asyncio.AbstractEventLoop | None = None) -> Worker:
        """A worker that other processes can see, but that claims nothing until it is started."""
        self.worker = Worker(
            self.core,
            self._committer,
            self.catalog,
            self.settings,
            loop,
            self._admission,
            self._committed_elsewhere,
            self._observers,
        )
        return self.worker

    def start_worker(self, worker: Worker, only_root: str | None = None) -> None:
        worker.start(only_root=only_root)
        if self.settings.slots:
            self._intake = Intake(self.core, self.catalog, self.settings, self._salt, worker, self._committed_elsewhere)
        if self.core.keeps_notices and self._notifier is None:
            self._notifier = Notifier(self.core.store, self.settings)

    def work(self, loop: asyncio.AbstractEventLoop | None = None) -> Worker:
        """Start working on every run of the registered flows."""
        worker = self.create_worker(loop)
        worker.broker = self._broker
        if self.settings.slots:
            self.schedules.worker = worker
            self._declare(list(self.catalog.by_name.values()))
        self.start_worker(worker)
        if self._broker is not None:
            self._broker.consumer = worker
        return worker

    def submit(self, flow: DeclaredFlow, input: object, options: RunOptions, **more: Any) -> Future[Submitted]:
        return self._committer.submit(self.submission(flow, input, options, **more))

    def submission(
        self, flow: DeclaredFlow, input: object, options: RunOptions, *, pick_up: bool = False, **more: Any
    ) -> Submission:
        definition, given = flow._definition(), plain_input(flow.name, input)
        made = self.submission_of(definition.graph, given, lambda: definition.stored_input(given), options)
        left = self._orphans.get((made.graph.version, made.fingerprint)) if pick_up and made.key is None else None
        family = self.catalog.family_of(definition) if definition.children else None
        return dataclasses.replace(
            made, pick_up=pick_up, remembered=left.pop(0) if left else None, family=family, **more
        )

    def submission_of(
        self, graph: Graph, given: dict[str, Any], checked: Callable[[], str], options: RunOptions
    ) -> Submission:
        """`checked` gives the input in its stored form, or raises InputError."""
        require_known("A run", options, RunOptions)
        key, priority = _key(options.get("key")), options.get("priority", 0)
        if fault := priority_fault(priority):
            raise InputError(fault)
        require_no_secret("A run's key", key or "", self.settings, "Use a hash of it.")
        return Submission(
            graph,
            self.mask(checked()),
            # This hashes the unmasked input, so that processes with different secrets agree on which run it is.
            values.fingerprint([graph.name, given]),
            key,
            self.worker.id if self.worker else None,
            priority=priority,
            budget=Budget(options.get("budget_tokens"), options.get("budget_usd")),
            debug=debug_settings(graph, options.get("breakpoints", ()), options.get("single_step", False)),
            actor=acting.get() or self.actor,
        )

    def apply(self, command: Callable[[Transaction], T]) -> T:
        """Run an operator's command in a transaction of its own."""
        actor = acting.get() or self.actor

        def signed(txn: Transaction) -> T:
            txn.actor = actor
            return command(txn)

        result, effects = self.core.apply(signed)
        self._committed_elsewhere(effects)
        return result

    def stop_claiming(self, *, signalled: bool = False) -> None:
        """Let the worker claim no more steps. This is safe to call in a signal handler."""
        if worker := self.worker:
            worker.draining = True
            if signalled and not worker.signalled.is_set():
                worker.signalled.set()

    def stop_working(self, hurry: Callable[[], bool] = lambda: False) -> None:
        worker, self.worker = self.worker, None
        if self._intake is not None:
            self._intake.close()
        if worker is not None:
            worker.drain(self.settings.grace_seconds, hurry)
            self._committer.close(_LAST_WRITES_SECONDS)
            worker.close()

    def close(self) -> None:
        for task in self._maintenance:
            task.stop()
        self.stop_working()
        self._committer.close(_LAST_WRITES_SECONDS)
        if self._notifier is not None:
            self._notifier.close()
        self._admission.close()
        if self._broker is not None:
            self._broker.close()
        self.results.close()
        self._wakeups.close()
        self.core.store.close()

    def _committed(self, effects: Effects) -> None:
        """Never raises: the commit stands, and whoever asked for it must not take it for a failure."""
        for tell in (logs.tell, *(each.committed for each in self._observers), self.results.committed, self._wake):
            contained(tell, effects)

    def _wake(self, effects: Effects) -> None:
        if effects.wants_sweep:
            self._sweep_soon()
        if effects.next_timer is not None and (worker := self.worker):
            worker.timer_set(effects.next_timer - effects.now)
        if effects.has_notices and self._notifier is not None:
            self._notifier.nudge()
        if effects.unchecked and self._intake is not None:
            self._intake.nudge()
        if effects.freed_permits:
            self._admission.freed(effects.freed_permits)
        if self._broker is not None and (effects.queued or effects.dead_letters):
            self._broker.publish_change(effects.queued.values(), effects.dead_letters)
        if effects.stopped or effects.has_work_left:
            self._wakeups.announce()

    def _sweep_soon(self) -> None:
        if worker := self.worker:
            worker.sweep_now()

    def _committed_elsewhere(self, effects: Effects) -> None:
        """After a commit that was not the committer's, and so claimed nothing."""
        self._committed(effects)
        if effects.queued:
            self._committer.look_for_work()

    def _woken(self) -> None:
        self.results.may_have_ended()
        if self._intake is not None:
            self._intake.nudge()
        if self.worker is not None:
            self._committer.look_for_work()


def _open_gate(settings: "Settings", store: Store) -> Gate | None:
    if (url := redis_url(settings)) is None:
        return None
    from surefoot.cluster.redis_gate import GateWithFallback, RedisGate

    gate = RedisGate(url, deployment.name(store))
    return GateWithFallback(gate) if settings.falls_back else gate


def _open_broker(settings: "Settings", store: Store) -> "Broker | None":
    if (url := amqp_url(settings)) is None:
        return None
    from surefoot.cluster.broker import Broker

    return Broker(url, deployment.name(store))


def _key(key: str | None) -> str | None:
    if key is None:
        return None
    if not isinstance(key, str) or not key or len(values.encode(key).encode()) > MAX_KEY_BYTES:
        raise InputError(f"A key must be text of 1 to {MAX_KEY_BYTES:,} bytes, not {key!r:.60}.")
    return values.encode(key)
