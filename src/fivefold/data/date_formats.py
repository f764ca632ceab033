"""Reading a column of text as dates, with or without a time of day."""

import re

import polars as pl

from fivefold.data.spelling import Reading

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = (
    r"(?P<m>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR, _ANY_YEAR = "(?P<y>[12][0-9]{3})", "(?P<y>[12][0-9]{3}|[0-9]{2})"
_MONTH, _DAY = "(?P<m>[0-9]{1,2})", "(?P<d>[0-9]{1,2})"
_NTH = rf"{_DAY}(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?:\s*(?:星期|周)[一二三四五六日天])?"
    r"(?:(?:t|,?\s+|\s*(?P<half>[上下]午)\s*|日)(?P<H>[0-9]{1,2})[:时点](?P<M>[0-9]{1,2})分?"
    r"(?::?(?P<S>[0-9]{1,2})(?P<f>\.[0-9]+)?秒?)?\s*(?P<meridiem>[ap]m)?"
    r"\s*(?P<zone>z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
# Two digits for the year must be padded unless slashes divide them: 1.2.10 is a version, and 3-1-12 a score.
_SHORT = "(?P<{}>[0-9]{{2}})[-.](?P<{}>[0-9]{{2}})[-.](?P<{}>[0-9]{{2}})"
# Each shape maps the orders that it allows to their patterns; None where the shape leaves no doubt.
_SHAPES: list[dict[str | None, str]] = [
    {None: rf"{_YEAR} ?[-/.年] ?{_MONTH} ?[-/.月] ?{_DAY} ?[日号]??"},
    {None: rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}", "mdy": rf"{_MONTH}\.{_DAY}\.{_YEAR}"},
    {"dmy": rf"{_DAY}[-/]{_MONTH}[-/]{_YEAR}", "mdy": rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}"},
    {
        "dmy": rf"{_DAY}/{_MONTH}/(?P<y>[0-9]{{2}})",
        "mdy": rf"{_MONTH}/{_DAY}/(?P<y>[0-9]{{2}})",
        "ymd": rf"(?P<y>[0-9]{{2}})/{_MONTH}/{_DAY}",
    },
    {order: _SHORT.format(*order) for order in ("dmy", "mdy", "ymd")},
    {None: rf"(?P<y>[0-9]{{2}})年{_MONTH}月{_DAY}[日号]??"},
    {None: rf"{_WEEKDAY}{_NAME}[-/ ]*{_NTH}[-/, ]+{_ANY_YEAR}"},
    {None: rf"{_WEEKDAY}{_NTH}[-/ ]?{_NAME}[-/, ]*{_ANY_YEAR}"},
    {None: rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}"},
    {None: rf"{_YEAR}年{_MONTH}月份?"},
    {None: rf"{_YEAR}[-/](?P<m>[0-9]{{2}})"},
    {None: rf"(?P<m>[0-9]{{2}})/{_YEAR}"},
    {None: rf"{_NAME}[-/, ]+{_YEAR}"},
]
_COMPACT: dict[str | None, str] = {None: rf"{_YEAR}(?P<m>[0-9]{{2}})(?P<d>[0-9]{{2}})"}
_BASIC = r"^([12][0-9]{3})([0-9]{2})([0-9]{2})t([0-9]{2})([0-9]{2})([0-9]{2})"  # ISO 8601's 20240131T093000
_PATTERNS = [pattern for shape in _SHAPES for pattern in shape.values()]
DATE_LIKE = re.sub(r"\?P<\w+>", "?:", f"^(?:{'|'.join(_PATTERNS)}){_TIME}$|{_BASIC}z?$")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d+)?)?")


def read_iso(cells: pl.Series, first: list[str]) -> list[Reading]:
    """The quick way, for a column as a program writes it. `first` holds some of its cells."""
    if not first or not (iso := _ISO.fullmatch(first[0])):
        return []
    if iso[1] is None:
        dates, length = cells.str.to_date("%Y-%m-%d", strict=False, cache=False), 10
    else:
        seconds, length = cells.str.head(19) if iso[2] else cells, 19
        dates = seconds.str.to_datetime(f"%Y-%m-%d{iso[1]}%H:%M:%S", time_unit="us", strict=False, cache=False)
        if iso[2]:  # apart, since polars takes four times as long over a pattern with a fraction
            fractions = cells.str.slice(19).cast(pl.Float64, strict=False)
            dates += (fractions.set(fractions.abs() >= 1, None) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    fits = dates.null_count() == cells.null_count() and (cells.str.len_bytes() >= length).all()
    return [Reading(dates, {"type": "date", "order": None})] if fits else []


def read_dates(tidy: pl.Series, *, wanted: bool = False) -> list[Reading]:
    """The readings that fit every cell and differ. If dates are `wanted`, 20240131 counts as one."""
    if tidy.drop_nulls().head(1).str.contains(_BASIC).any():
        tidy = tidy.str.replace(_BASIC, "${1}-${2}-${3} ${4}:${5}:${6}")
    first = tidy.drop_nulls().head(1)
    for shape in [*_SHAPES, _COMPACT] if wanted else _SHAPES:
        readings: list[Reading] = []
        for order, pattern in shape.items():
            pattern = f"^{pattern}{_TIME}$"
            if not first.str.contains(pattern).any() or (dates := _dates(tidy, pattern, wanted)) is None:
                continue
            if order is None:
                return [Reading(dates, {"type": "date", "order": None})]
            readings.append(Reading(dates, {"type": "date", "order": order}))
        if len(readings) > 1 and all(reading.values.equals(readings[0].values) for reading in readings):
            return [Reading(readings[0].values, {"type": "date", "order": None})]
        if readings:
            return readings
    return []


def first_non_date(tidy: pl.Series) -> int:
    """The first row that breaks the format which most of the column follows."""
    best = max((_parsed(_parts(tidy, f"^{pattern}{_TIME}$")) for pattern in _PATTERNS), key=pl.Series.count)
    return (tidy.is_not_null() & best.is_null()).arg_max() or 0


def _parts(tidy: pl.Series, pattern: str) -> pl.DataFrame:
    return tidy.str.extract_groups(pattern).struct.unnest()


def _dates(tidy: pl.Series, pattern: str, wanted: bool) -> pl.Series | None:
    distinct = tidy.drop_nulls().unique()
    parts = _parts(distinct, pattern)
    dates = _parsed(parts)
    if dates.has_nulls():
        return None
    if "d" not in parts and not wanted and ((dates.dt.year() + 1) % 100 == dates.dt.month()).all():
        return None  # 2010-11 and 2011-12 are seasons
    if parts["zone"].count():
        dates = dates.dt.replace_time_zone("UTC")
    dates = dates if parts["H"].count() else dates.cast(pl.Date)
    return dates.gather(tidy.cast(pl.Enum(distinct)).to_physical())


def _parsed(parts: pl.DataFrame) -> pl.Series:
    """Null where the parts make no date. A year of two digits lies in 1969 to 2068, as in POSIX."""
    year, hour, zone = pl.col("y").cast(pl.Int32), pl.col("H").cast(pl.Int32), pl.col("zone")
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.col("m").str.head(3).replace({name: str(number) for number, name in enumerate(_MONTHS, 1)})
    half = pl.coalesce("half", "meridiem")
    hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * half.is_in(["pm", "下午"]))
    clock = (hour.fill_null(0), pl.col("M").fill_null("0"), pl.col("S").fill_null("0"), pl.col("f").fill_null(""))
    text = pl.format("{}-{}-{} {}:{}:{}{}", year, month, pl.col("d") if "d" in parts else pl.lit("1"), *clock)
    offset = zone.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int32, strict=False).fill_null(0)
    minutes = offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)
    moment = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    return parts.select(moment - pl.duration(minutes=minutes, time_unit="us")).to_series()
