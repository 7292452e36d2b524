"""The `siftwell.submit` requests of other services. Each stays in Redis until it is settled.

A Celery worker would pop a request into its own memory, and lose it by dying. Here one is moved
to a key of its own, under a lease: whoever finds the lease run out takes the request again.

Every script removes before it adds. A full Redis refuses a script only at its first write, and only
if that write needs memory, so these go on draining it.
"""

import json
import secrets
from base64 import b64decode
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any

from kombu.message import Message
from kombu.transport.redis import PRIORITY_STEPS, Channel
from redis import Redis

SUBMIT_TASK = "siftwell.submit"
# Where a Celery app with default settings sends its tasks. Each step of priority is a list.
REQUEST_QUEUE = "celery"
_LISTS = [
    f"{REQUEST_QUEUE}{Channel.sep}{step}" if step else REQUEST_QUEUE for step in PRIORITY_STEPS
]

# A sorted set of "KEY ATTEMPT", by when each lease runs out.
_LEASES = "siftwell.request_leases"
_NOW = "local clock = redis.call('TIME'); local now = clock[1] + clock[2] / 1e6"

# KEYS: the leases, a new key, the lists. ARGV: the lease's seconds.
_TAKE = f"""{_NOW}
local lapsed = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, 1)[1]
if lapsed then
    local key, attempt = string.match(lapsed, '(%S+) (%d+)')
    redis.call('ZREM', KEYS[1], lapsed)
    redis.call('ZADD', KEYS[1], now + ARGV[1], key .. ' ' .. (attempt + 1))
    return {{key, attempt + 1}}
end
for list = 3, #KEYS do
    if redis.call('LLEN', KEYS[list]) > 0 then
        redis.call('DEL', KEYS[2])
        redis.call('ZADD', KEYS[1], now + ARGV[1], KEYS[2] .. ' 1')
        redis.call('RPOPLPUSH', KEYS[list], KEYS[2])
        return {{KEYS[2], 1}}
    end
end"""
# KEYS: the leases. ARGV: the lease that is held, the one to replace it, and its seconds.
_REPLACE = f"""{_NOW}
if redis.call('ZREM', KEYS[1], ARGV[1]) == 1 then
    return redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[2])
end"""
# KEYS: the leases, the request's key. ARGV: the lease that is held.
_SETTLE = "if redis.call('ZREM', KEYS[1], ARGV[1]) == 1 then redis.call('DEL', KEYS[2]) end"


@dataclass(frozen=True)
class HeldRequest:
    key: str
    attempt: int  # Fences off earlier holders, and counts those that died.

    @property
    def lease(self) -> str:
        return f"{self.key} {self.attempt}"


@dataclass(frozen=True)
class Call:
    """What a message asks for. Any part is None where it could not be read."""

    task: object = None
    task_id: object = None
    args: list[object] | None = None
    kwargs: dict[str, object] | None = None


class Requests:
    def __init__(self, redis: Redis, reaching: Callable[[], AbstractContextManager[None]]) -> None:
        self._redis, self._reaching = redis, reaching

    def count(self) -> int:
        """How many wait or are held."""
        with self._reaching(), self._redis.pipeline(transaction=False) as asking:
            for name in _LISTS:
                asking.llen(name)
            asking.zcard(_LEASES)
            return sum(asking.execute())

    def check_scripts(self) -> None:
        """Raise unless this user may run the scripts by which requests are taken."""
        self._run("return 1", [])

    def take(self, lease_seconds: float) -> HeldRequest | None:
        new_key = f"siftwell.request.{secrets.token_hex(8)}"
        taken = self._run(_TAKE, [_LEASES, new_key, *_LISTS], lease_seconds)
        return HeldRequest(taken[0].decode(), taken[1]) if taken else None

    def read(self, request: HeldRequest, *, with_body: bool = True) -> Call:
        with self._reaching():
            message = self._redis.lindex(request.key, 0)
        return _call_in(message or b"", with_body)

    def renew(self, request: HeldRequest, lease_seconds: float) -> bool:
        """False if another has taken the request over."""
        return bool(self._run(_REPLACE, [_LEASES], request.lease, request.lease, lease_seconds))

    def give_back(self, request: HeldRequest) -> None:
        """End the lease now, and take its attempt back: the request was not at fault."""
        earlier = HeldRequest(request.key, request.attempt - 1)
        self._run(_REPLACE, [_LEASES], request.lease, earlier.lease, 0)

    def settle(self, request: HeldRequest) -> None:
        """Forget a request whose job or refusal is committed."""
        self._run(_SETTLE, [_LEASES, request.key], request.lease)

    def _run(self, script: str, keys: list[str], *arguments: str | float) -> Any:
        with self._reaching():
            return self._redis.register_script(script)(keys, arguments)


def _call_in(message: bytes | str, with_body: bool) -> Call:
    """Read either version of Celery's protocol, in JSON only: a pickle would run code."""
    call = Call()
    with suppress(Exception):  # Anyone can push anything.
        envelope = json.loads(message)
        headers = envelope["headers"]
        call = Call(headers.get("task"), headers.get("id"))
        if not with_body:
            return call
        body = Message(
            b64decode(envelope.pop("body")),
            content_type=envelope["content-type"],
            content_encoding=envelope["content-encoding"],
            headers=headers,
            accept={"application/json"},
        ).decode()
        if isinstance(body, dict):
            call = Call(body["task"], body.get("id"))
            body = body.get("args", ()), body.get("kwargs", {})
        return Call(call.task, call.task_id, list(body[0]), dict(body[1]))
    return call
