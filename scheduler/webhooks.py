"""Sending the outbox, signed per Standard Webhooks. Any number of processes may do so at once."""

import asyncio
import hmac
import logging
import random
import secrets
import ssl
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import httpx

from siftwell.errors import InputError, SiftwellError
from siftwell.insight.trends.watch import with_words
from siftwell.service import Service
from siftwell.settings import Settings
from siftwell.store import webhooks
from siftwell.store.sealing import seal, unseal
from siftwell.store.webhooks import Event, Message, Webhook

_log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15
# After each failed attempt; the failure after the last pause gives the message up.
PAUSES_SECONDS = (5, 30, 120, 600, 1_800, 7_200, 18_000, 36_000, 86_400, 86_400)

_LEASE_SECONDS = 60
_AT_ONCE_TO_AN_ADDRESS = 4
_SECRET_PREFIX = "whsec_"


@dataclass(frozen=True, repr=False)
class _Target:
    webhook_id: int
    url: str
    secret: str


def add_webhook(service: Service, url: str, events: Sequence[Event]) -> tuple[int, str]:
    """Its id, and the secret with which its receiver checks signatures."""
    address = _address_of(url)
    secret = _SECRET_PREFIX + b64encode(secrets.token_bytes(32)).decode()
    webhook_id = service.database.commit(
        webhooks.save_webhook,
        address=address,
        sealed_url=seal(service.settings, url),
        sealed_secret=seal(service.settings, secret),
        events=events,
    )
    return webhook_id, secret


def signature(secret: str, message_id: str, timestamp: int, body: str) -> str:
    key = b64decode(secret.removeprefix(_SECRET_PREFIX))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.{body}".encode(), "sha256")
    return f"v1,{b64encode(digest).decode()}"


def deliver_webhooks(service: Service) -> None:
    """Send what is due. It waits for receivers, so call it again and again in its own thread."""
    due = service.database.fetch(webhooks.webhooks_with_due_messages)
    if targets := [target for each in due if (target := _unsealed(service.settings, each))]:
        asyncio.run(_serve_all(service, targets))


@cache  # So that the warning comes once, not every second.
def _unsealed(settings: Settings, webhook: Webhook) -> _Target | None:
    """A process with the wrong key spends no attempts: another may have the right one."""
    try:
        url, secret = (unseal(settings, s) for s in (webhook.sealed_url, webhook.sealed_secret))
    except SiftwellError as error:
        _log.warning("This process cannot send webhook %d. %s", webhook.id, error)
        return None
    return _Target(webhook.id, url, secret)


@cache
def _trust() -> ssl.SSLContext:
    """Made once: each holds every authority's certificate, until a rare collection frees it."""
    return httpx.create_ssl_context()


async def _serve_all(service: Service, targets: Sequence[_Target]) -> None:
    unlimited = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(
        verify=_trust(), follow_redirects=False, timeout=None, limits=unlimited
    ) as client:
        await asyncio.gather(*(_serve(service, client, target) for target in targets))


async def _serve(service: Service, client: httpx.AsyncClient, target: _Target) -> None:
    """Each address goes at its own pace, and for a limited time, so that none starves another."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    claim = (target.webhook_id, _AT_ONCE_TO_AN_ADDRESS, _LEASE_SECONDS)
    while time.monotonic() < deadline and (
        messages := service.database.commit(webhooks.claim_messages, *claim)
    ):
        messages = [
            replace(each, body=with_words(service.database, each.body)) for each in messages
        ]
        errors = await asyncio.gather(*(_send(client, target, message) for message in messages))
        for message, error in zip(messages, errors, strict=True):
            _record(service, message, error)


async def _send(client: httpx.AsyncClient, target: _Target, message: Message) -> str | None:
    """Why it failed, if it did. The answer's body is never read."""
    timestamp = int(time.time())
    headers = {
        "content-type": "application/json",
        "user-agent": "Siftwell",
        "webhook-id": message.id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": signature(target.secret, message.id, timestamp, message.body),
    }
    try:
        # One deadline for the whole call: httpx's own start again with every byte.
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            client.stream("POST", target.url, content=message.body, headers=headers) as answer,
        ):
            return None if answer.is_success else f"it answered {answer.status_code}"
    except TimeoutError:
        return f"it did not answer within {TIMEOUT_SECONDS} s"
    except httpx.ConnectError as error:
        return f"cannot connect: {error}"
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        # Its text may quote whatever the receiver sent.
        return f"the exchange broke off ({type(error).__name__})"


def _record(service: Service, message: Message, error: str | None) -> None:
    if error is None:
        service.database.commit(webhooks.record_delivery, message)
        return
    pause = None
    if message.attempts <= len(PAUSES_SECONDS):
        pause = PAUSES_SECONDS[message.attempts - 1] * random.uniform(0.8, 1.2)
    service.database.commit(webhooks.record_failure, message, error, pause)
    sequel = "Giving it up." if pause is None else f"Trying again in {pause:,.0f} s."
    _log.warning("Webhook %d missed %s: %s. %s", message.webhook_id, message.id, error, sequel)


def _address_of(url: str) -> str:
    with suppress(httpx.InvalidURL, ValueError):
        parts = httpx.URL(url)
        # An "@" in the path means that part of a password was taken for the host.
        is_plain = " " not in url and "@" not in parts.path and 0 < (parts.port or 80) < 2**16
        if parts.scheme in ("http", "https") and parts.host and is_plain:
            return str(parts.copy_with(userinfo=b"", query=None, fragment=None))
    raise InputError(
        "The webhook's address is not a URL that Siftwell can use. Write it as "
        "https://HOST/PATH, with any password percent-encoded."
    )
