from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.errors import InputError
from siftwell.files import ReadOptions
from siftwell.files.columns.dates_and_stars import with_dates_and_stars


def read(column, *parts, **options):
    tables = (pa.table({column: pa.array(part, pa.string())}) for part in parts)
    wanted = ReadOptions(**{f"{column[1:]}_column": "given"}, **options)
    return [cell for table in with_dates_and_stars(tables, wanted) for cell in table[0].to_pylist()]


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2026-03-05",
            "2026/3/5",
            "20260305",
            "2026-03-05T23:30:00-08:00",
            "2026-03-05 00:10:00Z",
        ),
        *("2026-03-05 14:07:09.123456+0100", "2026-03-05 14:07:09 UTC", "2026-03-05 14:07:09+01"),
        *("05.03.2026", "5.3.26 14:07", "March 5, 2026", "Mar. 5th 2026 at 2:07 PM", "05-Mar-26"),
        *("Thu, 05 Mar 2026 14:07:09 GMT", "Thu Mar 05 14:07:09 +0000 2026", "5 March 2026"),
        *("Reviewed in the United States on March 5, 2026", "Rezension vom 5. März 2026"),
        *("5 de marzo de 2026", "5 mars 2026", "5 марта 2026 г.", "5 Mart 2026", "5 maart 2026"),
        *("2026年3月5日", "2026년 3월 5일", "2026. 3. 5.", "46086", "46086.6"),
        *("1772719629", "1772719629000", "1772719629.5"),
    ],
)
def test_a_date_is_read_as_exports_spell_it(cell):
    assert read("_date", [cell, None, "n/a"]) == [date(2026, 3, 5), None, None]


@given(st.lists(st.dates(date(1970, 1, 1), date(2068, 1, 1)), min_size=1, max_size=8), st.data())
def test_the_whole_column_says_whether_the_day_comes_first(days, data):
    spelling = data.draw(st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y 9:05 PM", "%d-%m-%Y"]))
    days.insert(data.draw(st.integers(0, len(days))), date(2026, 1, 31))
    assert read("_date", *([day.strftime(spelling)] for day in days)) == days


def test_an_ambiguous_date_gets_a_message_whose_remedy_works():
    parts = (["2026-01-31", "04/04/2026"], ["03/04/2026"])
    with pytest.raises(InputError, match=r"review 3 may .* --date-order") as refusal:
        read("_date", *parts)
    assert "03/04" in refusal.value.in_full and "03/04" not in str(refusal.value)
    assert read("_date", *parts, date_order="dmy")[2] == date(2026, 4, 3)
    assert read("_date", *parts, date_order="mdy")[2] == date(2026, 3, 4)
    assert read("_date", ["26/03/04"], date_order="ymd") == [date(2026, 3, 4)]


@pytest.mark.parametrize(
    "cell", ["2 weeks ago", "March 2026", "2026-02-30", "2026", "01/31/2026", "7", "x" * 10**6]
)
def test_what_is_no_date_is_refused_by_its_row(cell):
    with pytest.raises(InputError, match="date of review 2 "):
        read("_date", ["31/01/2026"], [cell])


def test_stars_are_read_as_exports_spell_them():
    cells = [
        "4",
        "4.0",
        "4,0",
        "4 stars",
        "4.0 out of 5 stars",
        "8/10",
        "FOUR",
        "★★★★☆",
        "Rated 4/5",
    ]
    assert read("_stars", cells, ["", "0", "n/a", None]) == [4.0] * len(cells) + [None] * 4
    for cell in ("9", "great", "0.5", "1/0", "-1", "☆"):
        with pytest.raises(InputError, match="rating of review 2 "):
            read("_stars", ["5", cell])
