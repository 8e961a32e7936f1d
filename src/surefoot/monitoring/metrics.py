"""Prometheus metrics. Counters are this process's own; gauges are the database's, and the same from every process."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from surefoot.engine.effects import Effects
from surefoot.model.errors import InputError, StoreError
from surefoot.model.queue_keys import parse_queue_key
from surefoot.model.states import TaskStatus, WaitKind
from surefoot.model.work import Claim, Failed, Outcome, Succeeded, Wait
from surefoot.store.base import Store, Tx, give_up_at
from surefoot.store.queries import task_lists, workers
from surefoot.worker.observers import Observer

log = logging.getLogger("surefoot")

# Steps, stages, queues and models are named by users, and every value of a label is a series for ever.
MAX_LABEL_VALUES = 100
_BUCKETS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600)
_SCRAPE_SECONDS = 3


class _Label:
    """Passes on a label's first values, and reports any later one as "other"."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._guard = threading.Lock()

    def __call__(self, value: str) -> str:
        with self._guard:
            if len(self._seen) < MAX_LABEL_VALUES:
                self._seen.add(value)
            return value if value in self._seen else "other"


class Metrics(Observer, Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._type, self._stage, self._model, self._queue_key = _Label(), _Label(), _Label(), _Label()
        self.registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"surefoot_{name}", meaning, labels, registry=registry)

        self._tasks = counter("workflow_task", "Attempts that ended here.", "task_type", "result")
        self._recoveries = counter(
            "workflow_recovery", "Steps taken back after a crash or time-out.", "task_type", "stage"
        )
        self._renewals = counter("workflow_lease_renewal", "Renewals of steps' leases.", "result")
        self._tokens = counter("model_tokens", "Tokens billed.", "model", "direction")
        self._cost = counter("model_cost_usd", "Dollars billed, for models with a price.", "model")
        self._cache = counter("cache_requests", "Cached steps that ended, by whether the cache had them.", "result")
        self._durations = Histogram(
            "surefoot_workflow_task_duration_seconds",
            "How long attempts held a slot.",
            ("task_type", "result"),
            buckets=_BUCKETS,
            registry=registry,
        )
        for result in ("renewed", "late", "lost", "failed"):
            self._renewals.labels(result)
        for result in ("hit", "miss"):
            self._cache.labels(result)
        ProcessCollector(registry=registry)
        registry.register(self)

    def serve(self, host: str, port: int) -> None:
        try:
            start_http_server(port, host, self.registry)
        except OSError as error:
            raise InputError(f"Cannot serve metrics on {host} port {port}: {error}.") from None

    def ended(self, claim: Claim, outcome: Outcome | None, seconds: float) -> None:
        match outcome:
            case None:
                result = "ownership_lost"
            case Succeeded():
                result = "succeeded"
                if outcome.cached or outcome.cache_as:
                    self._cache.labels("hit" if outcome.cached else "miss").inc()
            case Failed():
                result = "failed"
            case Wait(kind=WaitKind.LEASE | WaitKind.GATE):
                result = "lease_wait"
            case _:
                return
        labels = self._type(claim.spec.name), result
        self._tasks.labels(*labels).inc()
        self._durations.labels(*labels).observe(seconds)

    def renewed(self, result: str, count: int) -> None:
        self._renewals.labels(result).inc(count)

    def committed(self, effects: Effects) -> None:
        for name, stage in effects.recovered:
            self._recoveries.labels(self._type(name), self._stage(stage)).inc()
        for line in effects.billed:
            model = self._model(line.model)
            self._tokens.labels(model, "input").inc(max(0, line.input_tokens))
            self._tokens.labels(model, "output").inc(max(0, line.output_tokens))
            self._cost.labels(model).inc(max(0, line.cost_usd or 0))

    def collect(self) -> Iterator[Metric]:
        patience = give_up_at.set(time.monotonic() + _SCRAPE_SECONDS)
        try:
            gauges = self._store.read(self._gauges)
        except StoreError as error:
            log.warning("metrics.partial: %s", error)
            gauges = []
        finally:
            give_up_at.reset(patience)
        yield GaugeMetricFamily("surefoot_database_up", "Whether the database answered this scrape.", bool(gauges))
        yield from gauges

    def _gauges(self, tx: Tx) -> list[Metric]:
        depth = GaugeMetricFamily("surefoot_queue_depth", "Ready steps that no worker has claimed.", labels=["queue"])
        age = GaugeMetricFamily(
            "surefoot_queue_oldest_age_seconds", "How long the oldest has waited.", labels=["queue"]
        )
        queues: dict[str, list[tuple[int, float]]] = defaultdict(list, {"default": [(0, 0.0)]})
        for queue_key, count, since in task_lists.queues(tx):
            queues[self._queue_key(parse_queue_key(queue_key).queue)].append((count, max(0.0, tx.now - since)))
        for queue, queue_keys in queues.items():
            depth.add_metric([queue], sum(count for count, _ in queue_keys))
            age.add_metric([queue], max(waited for _, waited in queue_keys))
        alive = sum(bool(each.slots) and each.alive_until > tx.now for each in workers.known(tx))
        return [
            depth,
            age,
            GaugeMetricFamily(
                "surefoot_dead_letters",
                "Tasks whose attempts are used up, and whose runs have not got past that.",
                task_lists.unresolved(tx, TaskStatus.DEAD_LETTER),
            ),
            GaugeMetricFamily("surefoot_workers", "Workers whose heartbeat is current.", alive),
        ]
