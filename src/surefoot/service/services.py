"""Opens the optional services that the settings name."""

from typing import TYPE_CHECKING

from surefoot.cluster.gates import Gate
from surefoot.extras import require_extra
from surefoot.model.errors import InputError
from surefoot.model.urls import ServiceUrl
from surefoot.store import deployment
from surefoot.store.base import Store
from surefoot.worker.observers import Observer

if TYPE_CHECKING:
    from surefoot.cluster.broker import Broker
    from surefoot.model.settings import Settings


def redis_url(settings: "Settings") -> ServiceUrl | None:
    if settings.redis_url is None:
        return None
    require_extra("redis", "redis", "REDIS_URL")
    return ServiceUrl.parse("REDIS_URL", settings.redis_url, ("redis", "rediss", "unix"))


def amqp_url(settings: "Settings") -> ServiceUrl | None:
    if settings.amqp_url is None:
        return None
    require_extra("rabbitmq", "aio_pika", "AMQP_URL")
    return ServiceUrl.parse("AMQP_URL", settings.amqp_url, ("amqp", "amqps"))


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
    from surefoot.service.tracing import Tracing

    return [Tracing()]


def require_durable(settings: "Settings", store: Store) -> None:
    if settings.profile == "production" and (faults := store.read(deployment.durability_faults)):
        raise InputError("The production profile refuses this database:", faults)
