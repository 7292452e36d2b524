"""The moments at which a schedule is due. Daylight saving is treated as Debian's cron treats it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from siftwell.errors import InputError


def slot_after(cron: str, timezone: str, moment: datetime) -> datetime:
    # In the hour that repeats, a time that is later on the wall can have passed already.
    for slot in _slots(cron, timezone, moment):
        if slot > moment:
            return slot
    raise InputError(f"The cron expression {cron!r} never comes due. Give a date that exists.")


def last_slot(cron: str, timezone: str, due: datetime, moment: datetime) -> datetime:
    """Of the slots from `due` up to `moment`, the latest: missed slots make one run, not many."""
    # Starting near the end spares a walk through every minute of a long outage.
    earlier = _slots(cron, timezone, moment - timedelta(days=1), reverse=True)
    slot = max(due, next(earlier, due))
    while (following := slot_after(cron, timezone, slot)) <= moment:
        slot = following
    return slot


def _slots(cron: str, timezone: str, start: datetime, reverse: bool = False) -> Iterator[datetime]:
    remedy = "Give minute, hour, day, month and weekday, such as '30 2 * * *'."
    if len(cron.split()) != 5:
        raise InputError(f"The cron expression {cron!r} does not have five fields. {remedy}")
    try:
        slots = CronSim(cron, start.astimezone(_zone(timezone)), reverse)
    except (CronSimError, ValueError) as error:
        raise InputError(f"The cron expression {cron!r} is wrong: {error}. {remedy}") from None
    return (slot.astimezone(UTC) for slot in slots)


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"There is no time zone {name!r}. Give a name such as Europe/Berlin or UTC."
        ) from None
