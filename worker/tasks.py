"""The tasks that a Celery worker runs, and the life of the child process that runs them."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import NoReturn

from celery import shared_task, signals

from siftwell.broker import HIGHLIGHT_TASK, SCORE_BATCH_TASK
from siftwell.errors import SiftwellError, UnavailableError
from siftwell.garbage_collection import collect_rarely
from siftwell.logs import about, formatter
from siftwell.registry.lookup import resolve_bundle
from siftwell.scheduler.repeating import repeating
from siftwell.service import Service
from siftwell.settings import read_settings
from siftwell.store.registry import save_bundle
from siftwell.store.workers import Worker
from siftwell.worker.heartbeat import PULSE_SECONDS, Heartbeat
from siftwell.worker.highlights import highlight_some
from siftwell.worker.pinning import WORKER_VARIABLE
from siftwell.worker.scorers import ScorerFor, scorer_cache
from siftwell.worker.turns import Turns

_log = logging.getLogger(__name__)

_LARGEST_BATCH_ID = 2**63 - 1
# A core has nothing to spare beside its engine. A card would wait for each fetch and write.
_BATCHES_AT_ONCE = {"cpu": 1, "cuda": 3}
# Keeps a device that stays broken from restarting its child in a tight loop.
_SECONDS_BEFORE_EXIT = 1

_for_life = ExitStack()


@dataclass(frozen=True)
class _Child:
    service: Service
    scorer_for: ScorerFor
    turns: Turns


def this_worker() -> Worker:
    return Worker(**json.loads(os.environ[WORKER_VARIABLE]))


@cache
def _child() -> _Child:
    """Prove the device on the current model, and only then report for duty."""
    service, worker = Service(), this_worker()
    database, settings = service.database, service.settings
    _for_life.enter_context(about(worker=worker.name))
    at_once = settings.batches_at_once or _BATCHES_AT_ONCE[worker.device]
    scorer_for = scorer_cache(database, worker.device, threads=1)
    child = _Child(service, scorer_for, Turns(service, scorer_for, at_once))
    service.patiently(_warm_current_model, child)
    _for_life.enter_context(repeating(partial(_warm_current_model, child), settings.rescue_seconds))

    heartbeat = Heartbeat(service, worker)
    _for_life.enter_context(repeating(heartbeat.beat, PULSE_SECONDS, first_pause=0))
    _log.info("Ready.")
    return child


def _warm_current_model(child: _Child) -> None:
    """Jobs name their own model. This only spares the first job after a promotion the load."""
    bundle = resolve_bundle(child.service.database, None)
    child.service.database.commit(save_bundle, bundle.hash, bundle.files, bundle.result_schema)
    child.scorer_for(bundle.hash)


def start_child(**_signal: object) -> None:
    collect_rarely()
    try:
        _child()
    except Exception as error:  # Celery would swallow it, and hand this process tasks anyway.
        _replace_child(error)


def run_batch(batch_id: object = None, *_args: object, **_kwargs: object) -> None:
    if type(batch_id) is not int or not 0 < batch_id <= _LARGEST_BATCH_ID:
        _log.warning("Dropped a message that holds no batch id.")
        return
    with about(batch=batch_id), _working("The batch is left to rescue.") as child:
        child.turns.answer(batch_id)


def run_highlights() -> None:
    with _working("Highlights are left for later.") as child:
        if highlight_some(child.service, child.scorer_for):
            child.service.broker.offer_highlights()


def set_up_logging(**_signal: object) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(read_settings()))
    # Celery itself is kept at WARNING, or it logs every task twice, with its arguments.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("siftwell").setLevel(logging.INFO)
    logging.captureWarnings(True)


def announce_stop(sender: str, **_signal: object) -> None:
    _log.info("%s takes no more batches.", sender)


@contextmanager
def _working(if_cut_off: str) -> Iterator[_Child]:
    try:
        yield _child()
    except UnavailableError as error:
        _log.warning("%s %s", error, if_cut_off)
    except SiftwellError as error:
        _replace_child(error)


def _replace_child(error: Exception) -> NoReturn:
    """After some CUDA errors every later call fails, and only a new process helps."""
    _log.error("%s Replacing the process.", error, exc_info=not isinstance(error, SiftwellError))
    time.sleep(_SECONDS_BEFORE_EXIT)
    os._exit(1)


signals.setup_logging.connect(set_up_logging)
signals.worker_process_init.connect(start_child)
signals.worker_shutting_down.connect(announce_stop)
shared_task(name=SCORE_BATCH_TASK)(run_batch)
shared_task(name=HIGHLIGHT_TASK)(run_highlights)
