"""SIFTWELL_BROKER_URL, read once, so that redis-py and Celery connect in the same way."""

import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from redis import Redis, Sentinel
from redis.backoff import NoBackoff
from redis.retry import Retry

from siftwell.errors import InputError

_PORTS = {"redis": 6379, "rediss": 6379, "sentinel": 26379}
_VERIFIED = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _switch(text: str) -> bool:
    return _SWITCHES[text.lower()]


def _verify_mode(text: str) -> ssl.VerifyMode:
    """redis-py spells it `required`, and Celery `CERT_REQUIRED`."""
    return ssl.VerifyMode["CERT_" + text.upper().removeprefix("CERT_")]


def _existing_path(text: str) -> str:
    return str(Path(text).resolve(strict=True))


def _seconds(text: str) -> float:
    if not 0 < (seconds := float(text)) < 1e6:
        raise ValueError(text)
    return seconds


# How each option is read, and what to give when it cannot be.
_OPTIONS: dict[str, tuple[Callable[[str], object], str]] = {
    "ssl_cert_reqs": (_verify_mode, "required, optional or none"),
    "ssl_check_hostname": (_switch, "true or false"),
    "ssl_ca_certs": (_existing_path, "a file that exists"),
    "ssl_ca_path": (_existing_path, "a folder that exists"),
    "ssl_certfile": (_existing_path, "a file that exists"),
    "ssl_keyfile": (_existing_path, "a file that exists"),
    "socket_keepalive": (_switch, "true or false"),
    "socket_timeout": (_seconds, "seconds above 0"),
    "socket_connect_timeout": (_seconds, "seconds above 0"),
    "health_check_interval": (_seconds, "seconds above 0"),
    "client_name": (str, "a name"),
    "master_name": (str, "a name"),
    "sentinel_password": (str, "a password"),
}


@dataclass(frozen=True, repr=False)
class Location:
    """A Redis server, or with a `master_name` the Sentinels that know which server it is."""

    hosts: tuple[tuple[str, int], ...]
    database: int
    username: str | None
    password: str | None
    master_name: str | None
    sentinel_password: str | None
    tls: Mapping[str, Any]  # Empty for a plain connection.
    sockets: Mapping[str, Any]

    def __str__(self) -> str:
        return ", ".join(map(_address, self.hosts))

    def client(self) -> Redis:
        """A client that connects when it is first used, and repeats no call."""
        login = {"db": self.database, "username": self.username, "password": self.password}
        options = {**login, **self._connection_options()}
        if self.master_name is None:
            return Redis(*self.hosts[0], **options)
        sentinels = Sentinel(self.hosts, sentinel_kwargs=self._sentinel_options(), **options)
        master: Redis = sentinels.master_for(self.master_name)
        return master

    def celery_settings(self, **transport_options: object) -> dict[str, object]:
        scheme = "redis" if self.master_name is None else "sentinel"
        login = ":".join(quote(part or "", safe="") for part in (self.username, self.password))
        url = ";".join(
            f"{scheme}://{login}@{_address(host)}/{self.database}" for host in self.hosts
        )
        if self.master_name is not None:
            transport_options["master_name"] = self.master_name
            transport_options["sentinel_kwargs"] = self._sentinel_options()
        return {
            # Unlike broker_url, these two cannot be overridden by a stray CELERY_BROKER_URL.
            "broker_read_url": url,
            "broker_write_url": url,
            "broker_use_ssl": dict(self.tls) or False,
            "broker_transport_options": {**self.sockets, **transport_options},
        }

    def _connection_options(self) -> dict[str, Any]:
        return {**self.sockets, **self.tls, "ssl": bool(self.tls), "retry": Retry(NoBackoff(), 0)}

    def _sentinel_options(self) -> dict[str, Any]:
        return {**self._connection_options(), "password": self.sentinel_password}


def read_location(url: str, timeout_seconds: float) -> Location:
    """Read a URL. Sentinels are listed as in Celery, with `;` between their URLs."""
    if not url:
        raise InputError(
            "No broker is set. Set SIFTWELL_BROKER_URL to redis://:PASSWORD@HOST:6379/0, "
            "or use `siftwell score`, which needs none."
        )
    if "cluster" in url.partition(":")[0]:
        raise cluster_refusal()
    try:
        parts = list(map(_split, url.replace(";sentinel://", "\nsentinel://").split("\n")))
        first = parts[0]
        hosts = tuple((part.hostname or "", part.port or _PORTS[part.scheme]) for part in parts)
        given = {name: text for part in parts for name, text in parse_qsl(part.query)}
        paths = (part.path.strip("/") for part in parts)
        database = int(given.pop("db", None) or next(filter(None, paths), 0))
    except ValueError:
        raise InputError(
            "SIFTWELL_BROKER_URL is not a Redis URL. Write it as redis://:PASSWORD@HOST:6379/0, "
            "with the password percent-encoded."
        ) from None
    options = {name: _read_option(name, text) for name, text in given.items()}
    tls = {name: options.pop(name) for name in given if name.startswith("ssl_")}
    master_name, sentinel_password = (
        options.pop(name, None) for name in ("master_name", "sentinel_password")
    )
    if (first.scheme == "sentinel") != (master_name is not None):
        raise InputError(
            "In SIFTWELL_BROKER_URL, sentinel:// and master_name go together. Write it as "
            "sentinel://:PASSWORD@HOST:26379;sentinel://HOST:26379/0?master_name=NAME."
        )
    if tls and first.scheme == "redis":
        raise InputError("SIFTWELL_BROKER_URL has options for TLS. Start it with rediss://.")
    if tls or first.scheme == "rediss":
        tls = _VERIFIED | tls
        tls["ssl_check_hostname"] &= tls["ssl_cert_reqs"] != ssl.CERT_NONE
    timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), timeout_seconds)
    username, password = (unquote(part or "") or None for part in (first.username, first.password))
    return Location(
        hosts, database, username, password, master_name, sentinel_password, tls, timeouts | options
    )


def cluster_refusal() -> InputError:
    return InputError(
        "Siftwell cannot use Redis in cluster mode. Set SIFTWELL_BROKER_URL to a single Redis, "
        "or to its Sentinels."
    )


def _split(url: str) -> SplitResult:
    parts = urlsplit(url)
    # An "@" after the host means that part of the password was taken for the host.
    is_misread = "@" in parts.path + parts.query + parts.fragment
    if parts.scheme not in _PORTS or not parts.hostname or is_misread:
        raise ValueError
    return parts


def _read_option(name: str, text: str) -> Any:
    if name not in _OPTIONS:
        raise InputError(
            f"SIFTWELL_BROKER_URL has the option {name!r}, which Siftwell does not take. "
            f"Use these: {', '.join(_OPTIONS)}."
        )
    read, expected = _OPTIONS[name]
    try:
        return read(text)
    except (LookupError, ValueError, OSError):
        message = f"In SIFTWELL_BROKER_URL, {name} is {text!r}. Give {expected}."
        raise InputError(message) from None


def _address(host: tuple[str, int]) -> str:
    name, port = host
    return f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
