"""Place the values of two slots on one line, so that a rule can order them."""

import warnings

import polars as pl

from sfvjax._util.wording import counted, quoted, setting
from sfvjax.constraints.select import Types, by_spelling, in_slot, shared_types
from sfvjax.errors import SettingError, SfvjaxWarning
from sfvjax.notes import Kind
from sfvjax.types import Date, Number

_DATE = r"^[0-9]{4}-[0-9X]{2}-[0-9X]{2}$"
_MONTH_AND_DAY_DIGITS = 4  # Dates are compared as the numbers YYYYMMDD.hhmmss.
_END_OF_DAY = 0.24
_TIMES = [f"%Y-%m-%d %H:%M{seconds}{zone}" for seconds in ("", ":%S%.f") for zone in ("", "%#z")]


def with_intervals(candidates: pl.DataFrame, slot: str, other: str, types: Types) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The candidates of each slot, with the `first` and `last` point that each may stand for, or null, and its `unit`.

    A value that no type reads is tried as a number, and then as a date. Among dates, a number is a year.
    """
    types = shared_types(types, slot, other)
    sides = [in_slot(candidates, name).with_columns(is_other=k == 1) for k, name in enumerate((slot, other))]
    both = pl.concat(sides).with_columns(shown="value")
    read = by_spelling(both, types).filter(pl.col("value") == pl.col("shown"))
    _check_levels(read, types)
    read = _with_dates(read if types else read.with_columns(Number()(read["value"])))

    among_dates = pl.col("earliest").is_not_null().any().over("entity")
    number = pl.coalesce("rank", "number")

    def point(date: str, unknown_digit: str) -> pl.Expr:
        day = pl.col(date).str.replace_all("X", unknown_digit).str.replace_all("-", "").cast(pl.Float64)
        year = number * 10**_MONTH_AND_DAY_DIGITS + int(unknown_digit * _MONTH_AND_DAY_DIGITS)
        return pl.coalesce(day, pl.when(among_dates).then(year).otherwise(number))

    # Beside a time of day, a day is all its times.
    has_time = pl.col("earliest").is_not_null() & pl.col("value").str.contains("[0-9]:[0-9]")
    rest_of_day = has_time.any().over("entity") * _END_OF_DAY
    instant = pl.when(has_time).then(_instant(pl.col("value")))
    read = read.with_columns(
        first=instant.fill_null(point("earliest", "0")), last=instant.fill_null(point("latest", "9") + rest_of_day)
    )
    return read.filter(~pl.col("is_other")), read.filter("is_other")


def comparable_pairs(left: pl.DataFrame, right: pl.DataFrame, subject: str) -> pl.DataFrame:
    """Join each entity's candidates that have intervals in one unit, with a warning of those that do not."""
    pairs = left.join(right, on="entity")
    is_placed = pl.col("first").is_not_null() & pl.col("first_right").is_not_null()
    is_comparable = is_placed & (pl.col("unit") == pl.col("unit_right")).fill_null(True)
    if len(free := pairs.filter(~is_comparable).sort("id", "id_right")):
        message = (
            f"An order rule cannot compare {counted(len(free), 'pair')} of values, such as {quoted(free['value'][0])} "
            f"and {quoted(free['value_right'][0])}. It compares numbers, amounts in one currency, levels and dates "
            f"with a year. Give the slots a type that reads them, in {setting('data.types')}."
        )
        warnings.warn(SfvjaxWarning(message, kind=Kind.SET_ASIDE, subject=subject), stacklevel=2)
    return pairs.filter(is_comparable)


def _check_levels(read: pl.DataFrame, types: Types) -> None:
    """The places of named levels mean nothing on another scale."""
    has_levels = (read["rank"].cast(pl.String) != read["reading"]).any()
    if has_levels and any(value_type != next(iter(types.values())) for value_type in types.values()):
        raise SettingError(
            f"An order rule compares {' and '.join(map(quoted, types))}, whose levels differ. "
            f"Give both the same type in {setting('data.types')}."
        )


def _with_dates(read: pl.DataFrame) -> pl.DataFrame:
    """Add the `earliest` and the `latest` date that each value may be. They differ for `03/04/2024` with no order."""
    unread = read["value"].set(read["reading"].is_not_null(), "")
    either = [Date(order)(unread)["reading"] for order in ("mdy", "dmy")]
    dates = [read["reading"], *either]
    dated = [pl.lit(date.set(~date.str.contains(_DATE).fill_null(False), None)) for date in dates]
    return read.with_columns(earliest=pl.min_horizontal(dated), latest=pl.max_horizontal(dated))


def _instant(text: pl.Expr) -> pl.Expr:
    """`YYYYMMDD.hhmmss` of a date and time in ISO form, or null. One with a zone is taken in UTC."""
    spaced = text.str.replace("T", " ")
    times = (spaced.str.to_datetime(form, time_zone="UTC", strict=False) for form in _TIMES)
    return pl.coalesce(times).dt.strftime("%Y%m%d.%H%M%S").cast(pl.Float64)
