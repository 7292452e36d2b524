"""Settings, each read from the environment variable `SIFTWELL_<NAME>`."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NewType

from platformdirs import user_data_path

from siftwell.errors import InputError

Share = NewType("Share", float)


@dataclass(frozen=True)
class Settings:
    home: Path = field(default_factory=lambda: user_data_path("siftwell", appauthor=False))
    # The URLs hold passwords, so they stay out of the repr.
    database_url: str = field(default="", repr=False)
    broker_url: str = field(default="", repr=False)
    secret_key: str = field(default="", repr=False)
    log_format: str = "text"

    audit_share: Share = field(default=Share(0.01))
    overlap_share: Share = field(default=Share(0))
    queue_days: float = 30
    max_request_bytes: int = 2_000_000_000
    max_request_rows: int = 10_000_000

    # Zero leaves these two to the device.
    batch_bytes: int = 0
    batches_at_once: int = 0
    live_bytes: int = 250_000
    max_attempts: int = 5

    lease_seconds: float = 30
    rescue_seconds: float = 5
    outage_seconds: float = 120
    batch_timeout_seconds: float = 600
    load_timeout_seconds: float = 600
    broker_timeout_seconds: float = 5
    stop_timeout_seconds: float = 25

    def __post_init__(self) -> None:
        if self.log_format not in ("text", "json"):
            raise InputError(f"SIFTWELL_LOG_FORMAT is {self.log_format!r}. Set it to text or json.")

    @property
    def renewal_seconds(self) -> float:
        """Two renewals in a row may fail before a lease runs out."""
        return self.lease_seconds / 3


def read_settings(environment: Mapping[str, str] = os.environ) -> Settings:
    values: dict[str, Any] = {}
    for setting in fields(Settings):
        variable = f"SIFTWELL_{setting.name.upper()}"
        if not (text := environment.get(variable, "").strip()):
            continue
        if setting.type is Path:
            values[setting.name] = Path(text).expanduser().absolute()
        elif setting.type is str:
            values[setting.name] = text
        elif setting.type is Share:
            values[setting.name] = _share(variable, text)
        else:
            values[setting.name] = _positive_number(variable, text, whole=setting.type is int)
    return Settings(**values)


def _positive_number(variable: str, text: str, *, whole: bool) -> float:
    try:
        number = int(text) if whole else float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        kind = "whole number" if whole else "number"
        raise InputError(f"{variable} is {text!r}. Set it to a positive {kind}, or unset it.")
    return number


def _share(variable: str, text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text)) <= 1:
            return share
    raise InputError(f"{variable} is {text!r}. Set it to a share from 0 to 1, or unset it.")
