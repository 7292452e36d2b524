"""Turns the requests that other services send as `siftwell.submit` into jobs, or refusals."""

import logging
import time
from functools import partial

from siftwell.broker.requests import REQUEST_QUEUE, SUBMIT_TASK, Call, HeldRequest
from siftwell.errors import InputError, SiftwellError, UnavailableError
from siftwell.logs import about, cause_of
from siftwell.scheduler.payload import parse_payload
from siftwell.scheduler.repeating import repeating
from siftwell.scheduler.submit import MAX_NAME_CHARACTERS, submit_job
from siftwell.service import Service
from siftwell.store.jobs.refusals import record_refusal

_log = logging.getLogger(__name__)

UNREADABLE = "The message is not a Celery task in JSON. Send it with the serializer `json`."
_MAX_REASON_CHARACTERS = 500
# A launcher that is stopping waits for the round, and not for the whole queue.
_ROUND_SECONDS = 1


def take_requests(service: Service) -> None:
    """Settle waiting requests, oldest first. One that an outage interrupts is given back."""
    requests, settings = service.broker.requests, service.settings
    deadline = time.monotonic() + _ROUND_SECONDS
    while time.monotonic() < deadline and (held := requests.take(settings.lease_seconds)):
        renew = partial(requests.renew, held, settings.lease_seconds)
        try:
            with repeating(renew, settings.renewal_seconds):
                _accept_or_refuse(service, held)
        except UnavailableError:
            requests.give_back(held)
            raise
        requests.settle(held)


def refuse(service: Service, key: object, task_id: object, reason: str) -> None:
    key, task_id = _if_storable(key), _if_storable(task_id)
    reason = "".join(c if c.isprintable() else " " for c in reason[:_MAX_REASON_CHARACTERS])
    with about(key=key, task=task_id):
        _log.warning("Refused a request. %s", reason)
    service.database.commit(record_refusal, key, task_id, reason)


def unknown_task(name: object) -> str:
    return f"There is no task {name!r} here. Send {SUBMIT_TASK!r} to the queue {REQUEST_QUEUE!r}."


def _accept_or_refuse(service: Service, held: HeldRequest) -> None:
    requests, settings = service.broker.requests, service.settings
    if held.attempt > settings.max_attempts:
        reason = "Each process that took it died. Split it into smaller requests."
        refuse(service, None, requests.read(held, with_body=False).task_id, reason)
        return
    call, key = requests.read(held), None
    try:
        payload = _payload_of(call)
        if (key := payload.get("key")) is None:
            raise InputError("The request has no `key`. Give one, to find the job by.")
        job = submit_job(service, *parse_payload(payload, settings))
    except UnavailableError:
        raise
    except Exception as error:
        reason = str(error) if isinstance(error, SiftwellError) else f"{cause_of(error)}."
        # A holder that froze finds its load given up. The request is another's by then.
        if requests.renew(held, settings.lease_seconds):
            refuse(service, key, call.task_id, reason)
    else:
        with about(job=job.id, key=key):
            _log.info("Accepted a request of %d reviews.", job.total)


def _payload_of(call: Call) -> dict[str, object]:
    if call.args is None or call.kwargs is None:
        raise InputError(UNREADABLE)
    if call.task != SUBMIT_TASK:
        raise InputError(unknown_task(call.task))
    match call.args:
        case []:
            return call.kwargs
        case [dict() as payload] if not call.kwargs:
            return payload
    raise InputError('The request is not one object. Send kwargs={"key": ..., "reviews": [...]}.')


def _if_storable(name: object) -> str | None:
    if isinstance(name, str) and len(name) <= MAX_NAME_CHARACTERS and name.isprintable():
        return name
    return None
