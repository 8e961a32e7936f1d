"""The checked addresses of Redis and RabbitMQ, for settings that name them."""

from typing import TYPE_CHECKING

from surefoot.extras import require_extra
from surefoot.model.urls import ServiceUrl

if TYPE_CHECKING:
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
