"""Finding a table's time column, and the moments that it means."""

from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from cag_runtime.arrays import Bools, Ints
from cag_runtime.errors import CagError
from cag_runtime.times import DAY_S, parse_zone
from cag_training.reading.dates import is_clock, is_date, offset_s, parse_dates
from cag_training.reading.headers import TIME_WORDS, WATT, parse_header, words_of
from cag_training.reading.notes import Notes, counted
from cag_training.reading.numbers import TEXT, parse_numbers
from cag_training.reading.options import ReadOptions

DAY_MS = DAY_S * 1000
UNIX_RANGE_S = (6e8, 4e9)  # 1989 to 2096: too large for watts, and no two units of time overlap.
SERIAL_RANGE = (32_000, 73_000)  # The same years in the days that spreadsheets count from 1900.
SERIAL_EPOCH = 25_569
STRAY_MS = 365 * DAY_MS  # A few rows this far from the rest come from a clock that was not set.
MOST_UNREADABLE = 0.05  # More bad timestamps than this share are no totals row or footer.


@dataclass(frozen=True)
class Times:
    """A table's timestamps, row by row."""

    ms: Ints  # Unix time, or the wall clock counted in the same way.
    valid: Bools
    wall: bool  # They name no zone.
    tz: str | None = None  # The zone that they name, if that may be the home's.

    def __getitem__(self, rows: Any) -> "Times":
        return replace(self, ms=self.ms[rows], valid=self.valid[rows])


def pop_times(frame: pd.DataFrame, where: str, options: ReadOptions, notes: Notes) -> Times | None:
    """Take the time column out of `frame`, and parse it. None if there is none."""
    kinds = {column: _kind(frame[column]) for column in frame.columns}
    found = {
        kind: [column for column in kinds if kinds[column] == kind]
        for kind in ("unix", "date", "clock", "serial")
    }
    candidates = found["unix"] + found["date"] + found["serial"]
    if not candidates:
        _refuse_unknown_dates(frame, where)
        return None
    # The finest one: not the day of the export, nor a date beside the full timestamp.
    spread = {column: _sample(frame[column]).nunique() for column in candidates}
    column = max(spread, key=spread.__getitem__)
    cells = frame.pop(column)
    if found["clock"] and not _sample(cells).astype(str).str.contains(r"[1-9]\d?:|:\d?[1-9]").any():
        days = cells.astype(TEXT).str.replace(r"[ T]00:00(:00)?$", "", regex=True)
        cells = days.str.cat(frame.pop(found["clock"][0]).astype(TEXT), sep=" ")
    times = _parse(cells, kinds[column], where, options)
    if {"utc", "gmt"}.intersection(words_of(str(column))):
        times = replace(times, wall=False)
    bad = cells[~times.valid]
    if len(bad):
        example = f"row {bad.index[0]} has {'none' if pd.isna(bad.iloc[0]) else repr(str(bad.iloc[0])[:40])}"
        if bad.count() > max(3, MOST_UNREADABLE * len(cells)) or len(bad) == len(cells):
            raise CagError(
                f"{where}: {counted(len(bad), 'row')} of {column!r} hold no readable time ({example}); "
                "write times like 2024-01-31 18:30:00, or give the right --date-order"
            )
        notes.add(where, f"left out {counted(len(bad), 'row')} without a readable time ({example})")
    return without_strays(times, where, notes)


def times_from(moments: pd.DatetimeIndex) -> Times:
    tz = getattr(moments.tz, "key", None) or getattr(moments.tz, "zone", None)
    if moments.tz and not tz and (offset := moments.tz.utcoffset(moments.max())):
        tz = _zone_of_offset(offset.total_seconds())
    return Times(_ms(moments), np.asarray(moments.notna()), moments.tz is None, None if tz == "UTC" else tz)


def without_strays(times: Times, where: str, notes: Notes) -> Times:
    ordered = np.sort(times.ms[times.valid], kind="stable")
    eras = np.split(ordered, np.flatnonzero(np.diff(ordered) > STRAY_MS) + 1)
    most = max(map(len, eras))
    strays = [era for era in eras if len(era) < most and len(era) <= max(2, most / 100)]
    if not strays:
        return times
    lost = np.concatenate(strays)
    day = lost[0].astype("datetime64[ms]").astype("datetime64[D]")
    notes.add(where, f"set aside {counted(len(lost), 'row')} dated over a year from the rest, such as {day}")
    return replace(times, valid=times.valid & ~np.isin(times.ms, lost))


def in_utc(times: Times, tz: str | None, where: str, notes: Notes) -> Times:
    """Place wall-clock times in the zone `tz`. The rows must be one meter's, in the order of the file."""
    if tz and not times.wall and not times.tz and _skips_spring_hour(times, tz):
        notes.add(where, f"its times skip the hour that {tz} skips in spring, so they count as its clock")
    elif not times.wall:
        return times
    if tz is None:
        return replace(times, wall=False, tz="UTC")
    clock = pd.DatetimeIndex(np.where(times.valid, times.ms, 0).astype("datetime64[ms]"))
    first, second = (
        clock.tz_localize(parse_zone(tz), ambiguous=np.full(len(clock), summer), nonexistent="NaT")
        for summer in (True, False)
    )
    ms, later = _ms(first), _ms(second)
    twice = np.flatnonzero(ms != later)
    if np.count_nonzero(np.diff(times.ms) < 0) > len(ms) / 2:
        twice = twice[::-1]  # The newest row comes first.
    for night in np.unique(times.ms[twice] // DAY_MS):
        rows = twice[times.ms[twice] // DAY_MS == night]
        rows = rows[_second_pass(times.ms[rows])]
        ms[rows] = later[rows]
    if skipped := np.count_nonzero(first.isna()):
        notes.add(
            where,
            f"left out {counted(skipped, 'row')} in the hour that {tz} skips in spring; "
            "if the logger keeps UTC, put UTC in the time column's header",
        )
    return Times(ms, times.valid & first.notna(), wall=False, tz=tz)


def _skips_spring_hour(times: Times, tz: str) -> bool:
    """Some loggers write their wall clock as if it were Unix time, and so leave a hole each spring."""
    hours = pd.unique(times.ms[times.valid] // 3_600_000)
    holes = np.setdiff1d(hours + 1, hours)
    holes = holes[np.isin(holes[:, None] + (-2, 1, 2), hours).all(axis=1)]
    clock = pd.DatetimeIndex((holes * 3600).astype("datetime64[s]"))
    placed = clock.tz_localize(parse_zone(tz), ambiguous=np.ones(len(clock), bool), nonexistent="NaT")
    return bool(placed.isna().any())


def _zone_of_offset(offset_s: float) -> str | None:
    """The IANA zone with this fixed offset. There is one for whole hours only, and its sign is reversed."""
    return (
        f"Etc/GMT{-int(offset_s) // 3600:+d}"
        if offset_s % 3600 == 0 and 0 < abs(offset_s) <= 43_200
        else None
    )


def _refuse_unknown_dates(frame: pd.DataFrame, where: str) -> None:
    for column in frame.columns:
        sample = _sample(frame[column]).astype(str)
        if (
            TIME_WORDS.issuperset(words_of(column))
            and len(sample)
            and sample.str.contains(r"\d{4}.*\d[:-]\d").all()
        ):
            raise CagError(
                f"{where}, row {sample.index[0]}: cannot read the time {sample.iloc[0]!r}; "
                "write times like 2024-01-31 18:30:00, and give the zone with --tz"
            )


def _second_pass(ms: Ints) -> Bools:
    """Which rows of the hour that autumn repeats belong to its second pass."""
    steps = np.diff(ms, prepend=ms[0])
    if steps.min() < 0:
        return np.arange(len(ms)) >= steps.argmin()
    repeats = pd.Index(ms).duplicated()  # The file was sorted by its wall clock.
    return repeats if repeats.mean() > 0.4 else np.zeros(len(ms), bool)


def _sample(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    return cells.iloc[:: max(1, len(cells) // 49)].dropna()


def _kind(cells: "pd.Series[Any]") -> str | None:
    if cells.dtype.kind == "M":
        return "date"
    if (
        cells.dtype.kind in "fiu"
        and not np.nanmax(cells.to_numpy(float, na_value=np.nan), initial=0) > SERIAL_RANGE[0]
    ):
        return None  # The quick way for nearly all of a wide table.
    sample = _sample(cells).astype(TEXT).str.strip()
    for kind, fits in (("date", is_date), ("clock", is_clock)):
        if sum(map(fits, sample)) > len(sample) / 2:
            return kind
    numbers = pd.to_numeric(sample.str.replace(",", "."), errors="coerce").dropna()
    if numbers.empty or parse_header(str(cells.name)).unit:
        return None
    if _ticks_per_second(numbers.median()):
        return "unix"
    named = TIME_WORDS.intersection(words_of(str(cells.name)))
    days = numbers.between(*SERIAL_RANGE).all() and (numbers % 1).any()
    return "serial" if named and days else None


def _ticks_per_second(stamp: float) -> int | None:
    return next((n for n in (1, 10**3, 10**6, 10**9) if UNIX_RANGE_S[0] < stamp / n < UNIX_RANGE_S[1]), None)


def _parse(cells: "pd.Series[Any]", kind: str | None, where: str, options: ReadOptions) -> Times:
    if cells.dtype.kind == "M":
        return times_from(pd.DatetimeIndex(cells))
    if kind == "date":
        return _parse_text(cells.astype(TEXT), where, options)
    plain = cells.str.replace(",", ".") if cells.dtype == TEXT else cells
    stamps = parse_numbers(plain, ".", WATT, where).values
    if kind == "serial":
        ms = np.round((stamps - SERIAL_EPOCH) * DAY_S) * 1000
    else:
        ms = stamps * (1000 / (_ticks_per_second(float(np.nanmedian(stamps))) or 1))
    valid = np.abs(ms) < 1e15
    return Times(np.where(valid, ms, 0).round().astype(np.int64), valid, wall=kind == "serial")


def _parse_text(cells: "pd.Series[str]", where: str, options: ReadOptions) -> Times:
    dates = parse_dates(cells, options.date_order, where)
    moments, placed = pd.DatetimeIndex(dates["moment"]), dates["placed"].to_numpy(bool)
    valid = np.asarray(moments.notna())
    if not (placed & valid).any():
        return Times(_ms(moments), valid, wall=True)
    if (bare := cells[valid & ~placed]).size:
        raise CagError(
            f"{where}, row {bare.index[0]}: {bare.iloc[0]!r} has no offset from UTC, but other rows do; "
            "write all times one way"
        )
    usual_s = mode(map(offset_s, _sample(cells[valid])))
    return Times(_ms(moments), valid, wall=False, tz=_zone_of_offset(usual_s))


def _ms(moments: pd.DatetimeIndex) -> Ints:
    if moments.tz:
        moments = moments.tz_convert(None)
    return moments.round("ms").to_numpy("datetime64[ms]").astype(np.int64)
