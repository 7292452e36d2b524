"""Takes the jobs that other services send as `siftwell.submit`, and refuses other messages."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from celery.worker.consumer import Consumer

from siftwell.broker import SUBMIT_TASK
from siftwell.errors import InputError, SiftwellError, UnavailableError
from siftwell.logs import about, cause_of
from siftwell.scheduler.payload import parse_payload
from siftwell.scheduler.repeating import attempt_duty
from siftwell.scheduler.submit import MAX_NAME_CHARACTERS, submit_job
from siftwell.service import Service
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.refusals import record_refusal

_log = logging.getLogger(__name__)

_MAX_REASON_CHARACTERS = 500


def take_request(
    service: Service, task_id: object, args: Sequence[object], kwargs: Mapping[str, object]
) -> None:
    """Make the request's job, or record why there is none. Raises only UnavailableError."""
    payload = args[0] if len(args) == 1 and not kwargs else kwargs
    key = payload.get("key") if isinstance(payload, dict) else None
    try:
        if not isinstance(payload, dict) or (args and payload is kwargs):
            raise InputError(
                'The request is not one object. Send kwargs={"key": ..., "reviews": [...]}.'
            )
        if key is None:
            raise InputError("The request has no `key`. Give one, to find the job by.")
        job = service.patiently(partial(_submit, service, payload))
    except UnavailableError as error:
        _log.warning("%s The request goes back into its queue.", error)
        service.broker.put_back(payload)
    except Exception as error:
        reason = str(error) if isinstance(error, SiftwellError) else f"{cause_of(error)}."
        service.patiently(partial(refuse, service, key, task_id, reason))
    else:
        with about(job=job.id, key=key):
            _log.info("Accepted a request of %d reviews.", job.total)


def refuse(service: Service, key: object, task_id: object, reason: str) -> None:
    key, task_id = _if_storable(key), _if_storable(task_id)
    reason = "".join(c if c.isprintable() else " " for c in reason[:_MAX_REASON_CHARACTERS])
    with about(key=key, task=task_id):
        _log.warning("Refused a request. %s", reason)
    service.database.commit(record_refusal, key, task_id, reason)


def _submit(service: Service, payload: object) -> Job:
    return submit_job(service, *parse_payload(payload, service.settings))


def _if_storable(name: object) -> str | None:
    if isinstance(name, str) and len(name) <= MAX_NAME_CHARACTERS and name.isprintable():
        return name
    return None


_UNREADABLE = "The message is not a Celery task in JSON. Send it with the serializer `json`."


class DiscreetConsumer(Consumer):  # type: ignore[misc]
    """Records them as refusals. Celery would log their bodies, which hold reviews."""

    def on_unknown_task(self, body: object, message: Any, exc: Exception) -> None:
        self._refuse(message, f"There is no task {exc}. Send {SUBMIT_TASK!r}.")

    def on_invalid_task(self, body: object, message: Any, exc: Exception) -> None:
        self._refuse(message, _UNREADABLE)

    def on_unknown_message(self, body: object, message: Any) -> None:
        self._refuse(message, _UNREADABLE)

    def on_decode_error(self, message: Any, exc: Exception) -> None:
        self._refuse(message, _UNREADABLE)

    @cached_property
    def _service(self) -> Service:
        return Service()

    def _refuse(self, message: Any, reason: str) -> None:
        message.ack()
        task_id = message.headers.get("id") if isinstance(message.headers, dict) else None
        attempt_duty(partial(refuse, self._service, None, task_id, reason))
