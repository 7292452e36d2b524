"""Redis, as a doorbell: a message to a worker is a batch id, and may be lost or doubled."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import cast

from celery import Celery
from kombu import Producer
from kombu import Queue as CeleryQueue
from kombu.exceptions import OperationalError
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError, RedisError

from siftwell.broker.location import cluster_refusal, read_location
from siftwell.broker.requests import Requests
from siftwell.errors import UnavailableError
from siftwell.settings import Settings

SCORE_BATCH_TASK = "siftwell.score_batch"
HIGHLIGHT_TASK = "siftwell.highlight"

SPARE_QUEUE = "spare"
QUEUES_BY_URGENCY = ("live", "bulk", SPARE_QUEUE)

_BATCH_HEADER = "batch_id"


class Broker:
    """Connects only when used, so it can be made while Redis is down. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        self._location = read_location(settings.broker_url, settings.broker_timeout_seconds)
        self._redis = self._location.client()
        self._idle_producers: deque[Producer] = deque()
        self.requests = Requests(self._redis, self._reaching)
        self.app = Celery("siftwell", set_as_current=False)
        self.app.conf.update(
            self._location.celery_settings(
                queue_order_strategy="priority",
                # An emulated acknowledgement that times out holds the worker's only prefetch
                # slot for ever. The lease in SQL does that job instead.
                ack_emulation=False,
            ),
            # Declaring is a write that lists do not need, and that a full Redis would refuse.
            task_queues=[
                CeleryQueue(name, routing_key=name, no_declare=True) for name in QUEUES_BY_URGENCY
            ],
            task_default_queue=QUEUES_BY_URGENCY[0],
            task_ignore_result=True,
            accept_content=["json"],
        )

    def publish(self, queue: str, batch_ids: Iterable[int]) -> None:
        """Fails at once when Redis does: rescue, not a retry, makes up for a lost message."""
        with self._sender(queue) as send:
            for batch_id in batch_ids:
                send(SCORE_BATCH_TASK, [batch_id], headers={_BATCH_HEADER: batch_id})

    def offer_highlights(self) -> None:
        """Keep a message on the queue that workers read last. Whoever takes it does one round."""
        if not self.length(SPARE_QUEUE):
            with self._sender(SPARE_QUEUE) as send:
                send(HIGHLIGHT_TASK)

    def length(self, queue: str) -> int:
        with self._reaching():
            return self._redis.llen(queue)

    def held_batches(self, queue: str) -> set[int]:
        """Batches with a message in the queue; one that a worker has taken is not held."""
        with self._reaching():
            messages = cast(list[bytes], self._redis.lrange(queue, 0, -1))
        held = set()
        for message in messages:
            with suppress(ValueError, LookupError, TypeError):  # Anyone can push anything.
                held.add(int(json.loads(message)["headers"][_BATCH_HEADER]))
        return held

    def ping(self) -> None:
        """Raise unless Redis answers, and holds all the queues in one place as no cluster does."""
        with self._reaching():
            self._redis.exists(*QUEUES_BY_URGENCY)

    def check_flow(self) -> None:
        """Raise unless work can reach workers: Redis holds some, or has room for some."""
        with self._reaching():
            has_batches = self._redis.exists(*QUEUES_BY_URGENCY)
            if self.requests.count():
                self.requests.check_scripts()
            elif not has_batches:
                self._redis.set("siftwell.probe", "", px=1)

    def close(self) -> None:
        self._redis.close()
        while self._idle_producers:
            self._idle_producers.pop().connection.release()

    @contextmanager
    def _sender(self, queue: str) -> Iterator[Callable[..., object]]:
        """Connections are kept, since making one takes longer than scoring a small job."""
        try:
            producer = self._idle_producers.pop()
        except IndexError:
            link = self.app.connection_for_write(transport_options={"max_retries": 0})
            producer = self.app.amqp.Producer(link, auto_declare=False)
        with self._reaching():
            try:
                yield partial(
                    self.app.send_task,
                    queue=queue,
                    producer=producer,
                    retry=False,
                    ignore_result=True,
                )
            except BaseException:
                producer.connection.release()
                raise
        self._idle_producers.append(producer)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (RedisError, OperationalError, OSError) as error:
            is_cluster = isinstance(error, AskError | ClusterCrossSlotError | ClusterDownError)
            if is_cluster or "in cluster mode" in str(error):
                raise cluster_refusal() from None
            # Sentinel's complaint goes on to print its clients, with all their options.
            cause = str(error).partition(" : <")[0].rstrip(".")
            raise UnavailableError(
                f"Cannot use Redis at {self._location}: {cause}. "
                "Check that it is running, and check SIFTWELL_BROKER_URL."
            ) from None
