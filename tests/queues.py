"""Looking into RabbitMQ from outside."""

import asyncio
import json

import aio_pika

from surefoot.cluster import broker
from surefoot.store import deployment


class Queue:
    def __init__(self, url, store, queue_key="test\tdefault"):
        self.url, self.name = url, broker.queue_name(deployment.name(store), queue_key)

    def _use(self, action):
        async def use():
            async with await aio_pika.connect(self.url) as connection:
                channel = await connection.channel()
                # Declaring fails unless the queue is durable and of the quorum type.
                return await action(channel, await broker.declare(channel, self.name))

        return asyncio.run(use())

    def take_all(self):
        async def take(_, queue):
            bodies = []
            while message := await queue.get(fail=False):
                await message.ack()
                bodies.append(json.loads(message.body))
            return bodies

        return self._use(take)

    def put(self, body):
        self._use(lambda channel, _: broker.send(channel, self.name, body))

    def counts(self):
        """Messages and consumers."""
        result = self._use(lambda _, queue: queue.declare())
        return result.message_count, result.consumer_count

    def delete(self):
        self._use(lambda _, queue: queue.delete(if_unused=False, if_empty=False))
