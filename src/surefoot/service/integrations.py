"""Opens the optional integrations that the settings name: Redis, RabbitMQ and tracing."""

from typing import TYPE_CHECKING

from surefoot.cluster.addresses import amqp_url, redis_url
from surefoot.cluster.gates import Gate
from surefoot.extras import require_extra
from surefoot.model.errors import InputError
from surefoot.store import deployment
from surefoot.store.base import Store
from surefoot.worker.observers import Observer

if TYPE_CHECKING:
    from surefoot.cluster.broker import Broker
    from surefoot.model.settings import Settings


def open_gate(settings: "Settings", store: Store) -> Gate | None:
    if (url := redis_url(settings)) is None:
        return None
    from surefoot.cluster.redis_gate import GateWithFallback, RedisGate

    gate = RedisGate(url, deployment.name(store))
    return GateWithFallback(gate) if settings.falls_back else gate


def open_broker(settings: "Settings", store: Store) -> "Broker | None":
    if (url := amqp_url(settings)) is None:
        return None
    from surefoot.cluster.broker import Broker

    return Broker(url, deployment.name(store))


def tracing(settings: "Settings") -> list[Observer]:
    if not settings.tracing:
        return []
    require_extra("tracing", "opentelemetry", "TRACING")
    from surefoot.monitoring.tracing import Tracing

    return [Tracing()]


def require_durable(settings: "Settings", store: Store) -> None:
    if settings.profile == "production" and (faults := store.read(deployment.durability_faults)):
        raise InputError("The production profile refuses this database:", faults)
