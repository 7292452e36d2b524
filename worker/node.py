"""One Celery worker with one child, as the launcher starts it."""

import os
import signal
import sys
import threading
import time
import warnings
from functools import partial
from typing import Any

from celery import bootsteps
from celery.exceptions import CPendingDeprecationWarning
from celery.worker.consumer import Consumer, Tasks

from siftwell.broker import Broker
from siftwell.scheduler.repeating import attempt_duty
from siftwell.service import Service
from siftwell.settings import Settings, read_settings
from siftwell.worker import tasks
from siftwell.worker.heartbeat import PULSE_SECONDS, pulse_file


class _DiscreetConsumer(Consumer):  # type: ignore[misc]
    """Records stray messages as refusals. Celery would log their bodies, which may hold reviews."""

    def on_unknown_task(self, body: object, message: Any, exc: Exception) -> None:
        self._refuse(message, exc.args[0])

    def on_invalid_task(self, body: object, message: Any, exc: Exception) -> None:
        self._refuse(message)

    def on_unknown_message(self, body: object, message: Any) -> None:
        self._refuse(message)

    def on_decode_error(self, message: Any, exc: Exception) -> None:
        self._refuse(message)

    def _refuse(self, message: Any, task: str | None = None) -> None:
        # Not at the top, since the child that scores imports this module too.
        from siftwell.scheduler.intake import UNREADABLE, refuse, unknown_task

        message.ack()
        reason = UNREADABLE if task is None else unknown_task(task)
        task_id = message.headers.get("id") if isinstance(message.headers, dict) else None
        with Service() as service:
            attempt_duty(partial(refuse, service, None, task_id, reason))


class _Pulse(bootsteps.StartStopStep):  # type: ignore[misc]
    """Touches the pulse file from the loop that reads Redis, so only while that loop turns."""

    requires = (Tasks,)
    _timer: Any = None

    def start(self, consumer: Consumer) -> None:
        touch = pulse_file(tasks.this_worker()).touch
        self._timer = consumer.timer.call_repeatedly(PULSE_SECONDS, touch)

    def stop(self, consumer: Consumer) -> None:
        if self._timer:
            self._timer.cancel()
        pulse_file(tasks.this_worker()).unlink(missing_ok=True)

    shutdown = stop


def main() -> None:
    settings = read_settings()
    tasks.set_up_logging()  # Celery warns of some things before it sends the signal for this.
    app = Broker(settings).app
    app.conf.update(
        imports=[tasks.__name__],
        # CUDA cannot start in a forked child, and the solo pool ignores time limits.
        worker_pool="prefork",
        worker_pool_start_method="spawn",
        worker_concurrency=1,
        # The default gives a new child 4 s to load its model, and then kills it for ever.
        worker_proc_alive_timeout=120,
        # A busy worker holds no other message, so `live` waits for one batch at most.
        worker_prefetch_multiplier=1,
        task_acks_late=True,
        # A dead child's batch returns through rescue. A requeue that failed would block the slot.
        task_reject_on_worker_lost=False,
        # A batch that hangs would otherwise renew its lease for ever.
        task_time_limit=settings.batch_timeout_seconds,
        # A batch needs no broker to finish.
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        worker_enable_remote_control=False,
    )
    app.steps["consumer"].add(_Pulse)
    threading.Thread(target=_stop_with_launcher, args=[settings], daemon=True).start()
    worker = app.Worker(
        hostname=tasks.this_worker().name,
        consumer_cls=_DiscreetConsumer,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    # On every lost connection, Celery advises against a setting that is chosen above on purpose.
    # Making the worker turns such warnings on, so this comes after it.
    warnings.simplefilter("ignore", CPendingDeprecationWarning)
    worker.start()
    sys.exit(worker.exitcode)


def _stop_with_launcher(settings: Settings) -> None:
    os.read(0, 1)  # Returns when the launcher's end of the pipe closes.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(settings.stop_timeout_seconds)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
