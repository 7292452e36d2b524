"""Dates as exports spell them. A date is the day as written, whatever its time and zone."""

import re
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = DATE_ORDERS = ("dmy", "mdy", "ymd")

# A word may be any start of these that is three letters or longer, and means only one month.
_MONTHS = """
january januar jänner janvier enero janeiro gennaio januari stycznia styczeń января январь ocak يناير
february februar février fevrier febrero fevereiro febbraio februari lutego luty февраля февраль şubat فبراير
march märz maerz mrz mars marzo março maart mrt maret marca marzec марта mart مارس
april avril abril aprile kwietnia kwiecień апреля апрель nisan أبريل ابريل
may mai mayo maio maggio mei maja мая май mayıs مايو
june juni juin junio junho giugno czerwca czerwiec июня июнь haziran يونيو
july juli juillet julio julho luglio lipca lipiec июля июль temmuz يوليو
august août aout agosto augustus agustus agt sierpnia sierpień августа ağustos أغسطس اغسطس
september septembre septiembre setiembre setembro settembre września wrzesień сентября сентябрь eylül سبتمبر
october oktober octobre octubre outubro ottobre października октября октябрь ekim أكتوبر اكتوبر
november novembre noviembre novembro listopada ноября ноябрь kasım نوفمبر
december dezember décembre decembre diciembre dezembro dicembre desember grudnia grudzień декабря декабрь aralık ديسمبر
"""  # noqa: E501
_NAMES = [line.split() for line in _MONTHS.strip().splitlines()]

_TIME = (
    r"(?i)(T|,?\s+(at\s+)?|^)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?(\s*[ap]\.?m\b\.?)?"
    r"(\s*(Z\b|UTC|GMT))?(\s*[+-]\d\d:?(\d\d)?\b)?(\s+[A-Z]{1,3}T\b)?"
)
_WORD, _DAY = r"(?P<month>[^\W\d_]{3,})\.?", r"(?<!\d)(?P<day>\d{1,2})(?:st|nd|rd|th|er|º)?"
_YEAR = r"(?P<year>\d{4}|\d\d)(?![\d:])"
_WORDED = [
    re.compile(rf"{_DAY}[\s./-]*(?:de |of )?{_WORD}[\s,/-]*(?:de )?{_YEAR}"),
    re.compile(rf"{_WORD}[\s/-]*{_DAY}[\s,/-]+{_YEAR}"),
    re.compile(rf"(?P<year>\d{{4}})[\s/-]+{_WORD}[\s/-]+{_DAY}"),
]
_YEAR_MONTH_DAY = re.compile(r"(?<!\d)(\d{4})\s?[-/.年년]\s?(\d\d?)\s?[-/.月월]\s?(\d\d?)(?!\d)")
_THREE_NUMBERS = re.compile(r"(?<![\d./-])(\d\d?)([-/. ]) ?(\d\d?)[-/., ] ?(\d{4}|\d\d)(?![\d/-])")
_NUMBER = re.compile(r"(\d+)(?:\.\d+)?")
# The counts in a day, by the digits of a Unix time in seconds, milliseconds and so on.
_UNIX_UNITS = {9 + 3 * step + more: 86_400 * 1000**step for step in range(4) for more in (0, 1)}
_UNIX_START, _EXCEL_START = date(1970, 1, 1), date(1899, 12, 30)
_YEARS = range(1900, 2200)


def without_times(cells: pa.Array) -> pa.Array:
    """What is left repeats, so that each day is parsed once."""
    return pc.replace_substring_regex(cells, _TIME, " ")


def readings(cell: str) -> dict[str, date]:
    """The day that a cell means in each order of day, month and year in which it is a date."""
    cell = cell.strip().casefold()
    if numbers := (None if _YEAR_MONTH_DAY.search(cell) else _THREE_NUMBERS.search(cell)):
        first, _, second, third = numbers.groups()
        orders = {DAY_FIRST: (third, second, first), MONTH_FIRST: (third, first, second)}
        orders |= {YEAR_FIRST: (first, second, third)} if len(third) == 2 else {}
        return {order: day for order, parts in orders.items() if (day := _day(*parts))}
    day = _plain_day(cell)
    return dict.fromkeys(DATE_ORDERS, day) if day else {}


def is_dotted(cell: str) -> bool:
    """Whether it is like 03.04.2026, which everyone writes with the day first."""
    numbers = _THREE_NUMBERS.search(cell)
    return numbers is not None and numbers[2] == "."


def _plain_day(cell: str) -> date | None:
    if number := _NUMBER.fullmatch(cell):
        digits = number[1]
        if len(digits) == 8:
            return _day(digits[:4], digits[4:6], digits[6:])
        if len(digits) == 5:
            return _EXCEL_START + timedelta(int(digits))
        per_day = _UNIX_UNITS.get(len(digits))
        return _UNIX_START + timedelta(int(digits) // per_day) if per_day else None
    if ordered := _YEAR_MONTH_DAY.search(cell):
        return _day(*ordered.groups())
    for found in (match for pattern in _WORDED for match in pattern.finditer(cell)):
        months = [
            number
            for number, names in enumerate(_NAMES, 1)
            if any(name.startswith(found["month"]) for name in names)
        ]
        if len(months) == 1:
            return _day(found["year"], str(months[0]), found["day"])
    return None


def _day(year: str, month: str, day: str) -> date | None:
    number = int(year)
    if len(year) <= 2:
        number += 1900 if number >= 69 else 2000
    try:
        return date(number, int(month), int(day)) if number in _YEARS else None
    except ValueError:
        return None
