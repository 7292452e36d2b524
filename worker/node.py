"""One Celery worker with one child, as the launcher starts it."""

import os
import signal
import sys
import threading
import time
import warnings

from celery.exceptions import CPendingDeprecationWarning

from siftwell.broker import Broker
from siftwell.settings import Settings, read_settings
from siftwell.worker import tasks
from siftwell.worker.intake import DiscreetConsumer


def main() -> None:
    settings = read_settings()
    tasks.set_up_logging()  # Celery warns of some things before it sends the signal for this.
    # On every lost connection, Celery advises against a setting that is chosen below on purpose.
    warnings.simplefilter("ignore", CPendingDeprecationWarning)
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
    threading.Thread(target=_stop_with_launcher, args=[settings], daemon=True).start()
    worker = app.Worker(
        hostname=tasks.this_worker().name,
        consumer_cls=DiscreetConsumer,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    sys.exit(worker.exitcode)


def _stop_with_launcher(settings: Settings) -> None:
    os.read(0, 1)  # Returns when the launcher's end of the pipe closes.
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(settings.stop_timeout_seconds)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
