from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftwell.errors import InputError
from siftwell.scheduler.schedules.slots import last_slot, slot_after

# The day before each zone's clocks change.
CHANGES = [
    ("Europe/Berlin", datetime(2026, 3, 28, tzinfo=UTC)),
    ("Europe/Berlin", datetime(2026, 10, 24, tzinfo=UTC)),
    ("America/New_York", datetime(2026, 3, 7, tzinfo=UTC)),
    ("America/New_York", datetime(2026, 10, 31, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2026, 4, 3, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2026, 10, 2, tzinfo=UTC)),
]


def slots_from(cron, zone, moment, count):
    return [moment := slot_after(cron, zone, moment) for _ in range(count)]


@pytest.mark.parametrize(("zone", "start"), CHANGES)
@pytest.mark.parametrize("cron", ["0 1 * * *", "45 1 * * *", "0 2 * * *", "15 2 * * *"])
def test_a_nightly_slot_comes_once_on_each_day_of_a_clock_change(zone, start, cron):
    days = [
        slot.astimezone(ZoneInfo(zone)).toordinal() for slot in slots_from(cron, zone, start, 4)
    ]
    assert days == list(range(days[0], days[0] + 4))


@settings(max_examples=60)
@given(
    st.sampled_from(CHANGES),
    st.sampled_from(["30 1 * * *", "30 2 * * *", "0,30 1-3 * * *", "0 */2 * * *", "20 * * * *"]),
    st.integers(0, 3 * 24 * 60),
)
def test_after_any_downtime_the_latest_missed_slot_runs_and_the_next_follows(change, cron, minutes):
    zone, start = change
    slots = slots_from(cron, zone, start, 80)
    back = slots[0] + timedelta(minutes=minutes, microseconds=1)
    assert last_slot(cron, zone, slots[0], back) == max(slot for slot in slots if slot <= back)
    assert slot_after(cron, zone, back) == min(slot for slot in slots if slot > back)


@pytest.mark.parametrize(
    ("cron", "zone"),
    [
        ("nightly", "UTC"),
        ("61 * * * *", "UTC"),
        ("0 0 30 2 *", "UTC"),
        ("* * * * * *", "UTC"),
        ("0 2 * * *", "Berlin"),
        ("0 2 * * *", "Europe"),
        ("0 2 * * *", "../UTC"),
    ],
)
def test_a_wrong_expression_or_zone_is_refused(cron, zone):
    with pytest.raises(InputError, match="Give"):
        slot_after(cron, zone, datetime.now(UTC))
