"""A column of timestamps as moments, and wall-clock times in their zone."""

from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.planning.calendar import DAY_MS, HOUR_MS
from cag_runtime.stamps import CLOCK, OFFSET, are_strays, parse_clock, parse_days
from cag_runtime.times import parse_zone
from cag_training.reading.inputs import Input
from cag_training.reading.notes import counted
from cag_training.reading.numbers import CHUNK_ROWS, Cells, sample_of


@dataclass(frozen=True)
class Stamps:
    """A table's timestamps, row by row."""

    ms: Ints  # Unix time, or the wall clock counted in the same way.
    valid: Bools
    wall: bool  # They name no zone.
    tz: str | None = None  # The zone that they name, if that may be the home's.

    def __getitem__(self, rows: Any) -> "Stamps":
        return replace(self, ms=self.ms[rows], valid=self.valid[rows])

    def later(self, by_ms: Floats) -> "Stamps":
        return from_ms(np.where(self.valid, self.ms + by_ms, np.nan), self.wall, self.tz)


def from_ms(ms: Floats, wall: bool, tz: str | None = None) -> Stamps:
    valid = np.abs(ms) < 1e15
    return Stamps(np.where(valid, ms, 0).round().astype(np.int64), valid, wall, tz)


def from_moments(moments: pd.DatetimeIndex) -> Stamps:
    tz = getattr(moments.tz, "key", None) or getattr(moments.tz, "zone", None)
    if moments.tz and not tz and (offset := moments.tz.utcoffset(moments.max())):
        tz = _zone_of_offset(offset.total_seconds())
    return from_ms(_ms(moments), moments.tz is None, None if tz == "UTC" else tz)


def from_text(cells: Cells, source: Input) -> Stamps:
    """pandas reads ISO quickly. In other spellings, each distinct day and time of day is parsed once."""
    ms = np.concatenate([_from_iso(cells.iloc[at:][:CHUNK_ROWS]) for at in range(0, len(cells), CHUNK_ROWS)])
    placed = cells.str.contains(rf"[T ]\d[\d:.]* *{OFFSET}\s*$", na=False).to_numpy(bool, copy=True)
    if (others := np.isnan(ms) & cells.notna().to_numpy()).any():
        ms[others], placed[others] = _from_any_spelling(cells[others], source)
    if not (placed := placed & ~np.isnan(ms)).any():
        return from_ms(ms, wall=True)
    if (bare := cells[~np.isnan(ms) & ~placed]).size:
        cause = f"{bare.iloc[0]!r} has no offset from UTC, but other rows do; write all times one way"
        raise source.stop(cause, row=bare.index[0])
    offsets_s = _clocks(sample_of(cells[placed]))[:, 1].tolist()
    return from_ms(ms, wall=False, tz=_zone_of_offset(mode(offsets_s)))


def _from_iso(cells: Cells) -> Floats:
    cells = cells.str.strip().where(
        cells.str.match(r"\s*\d{4}[-/.\d]\d", na=False)
    )  # pandas takes "now" too.
    if cells.head(9).str.fullmatch(r"\d{12,14}", na=False).any():
        cells = cells.str.replace(r"^(\d{8})", r"\1T", regex=True)
    return _ms(pd.DatetimeIndex(pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")))


def _from_any_spelling(cells: Cells, source: Input) -> tuple[Floats, Bools]:
    """Each cell's time, and whether an offset from UTC placed it."""
    day, days = pd.factorize(cells.str.replace(f"T?{CLOCK}", "", regex=True).str.strip(" ,_"))
    readings = parse_days(days.tolist(), source.options.date_order)
    if len(readings) > 1:
        ways_out = [f"--date-order {order}" for order in readings]
        raise source.stop(f"the date {days[0]!r} fits several orders", *ways_out, row=cells.index[0])
    clocks_s, offsets_s = _clocks(cells).T
    (days_s,) = readings.values()
    return 1000 * (np.take(days_s, day) + clocks_s - np.nan_to_num(offsets_s)), ~np.isnan(offsets_s)


def _clocks(cells: Cells) -> Floats:
    """(cells, 2): what `parse_clock` makes of each cell's time of day."""
    clock, clocks = pd.factorize(cells.str.replace(f"^.*?({CLOCK}).*$|^.*$", r"\1", regex=True))
    return np.array(list(map(parse_clock, clocks.tolist())))[clock]


def without_strays(times: Stamps, source: Input) -> Stamps:
    strays = times.valid.copy()
    strays[strays] = are_strays(times.ms[strays] / 1000)
    for day in times.ms[strays][:1].astype("datetime64[ms]").astype("datetime64[D]"):
        source.note(
            f"set aside {counted(strays.sum(), 'row')} dated over a year from the rest, such as {day}"
        )
    return replace(times, valid=times.valid & ~strays)


def in_utc(times: Stamps, source: Input) -> Stamps:
    """Place wall-clock times in the zone of --tz. The rows must be one meter's, in the order of the file."""
    tz = source.options.tz
    if tz and not times.wall and not times.tz and _skips_spring_hour(times, tz):
        source.note(f"its times skip the hour that {tz} skips in spring, so they count as its clock")
    elif not times.wall:
        return times
    if tz is None:
        return replace(times, wall=False, tz="UTC")
    ms, later = _placed(times.ms, tz, summer=True), _placed(times.ms, tz, summer=False)
    twice = np.flatnonzero(ms < later)  # The rows in the hour that autumn repeats.
    if np.count_nonzero(np.diff(times.ms) < 0) > len(ms) / 2:
        twice = twice[::-1]  # The newest row comes first.
    for night in np.unique(times.ms[twice] // DAY_MS):
        rows = twice[times.ms[twice] // DAY_MS == night]
        rows = rows[_second_pass(times.ms[rows])]
        ms[rows] = later[rows]
    if skipped := np.count_nonzero(np.isnan(ms)):
        advice = "if the logger keeps UTC, put UTC in the time column's header"
        source.note(f"left out {counted(skipped, 'row')} in the hour that {tz} skips in spring; {advice}")
    return from_ms(np.where(times.valid, ms, np.nan), wall=False, tz=tz)


def _placed(wall_ms: Ints, tz: str, summer: bool) -> Floats:
    clock = pd.DatetimeIndex(wall_ms.astype("datetime64[ms]"))
    return _ms(clock.tz_localize(parse_zone(tz), ambiguous=np.full(len(clock), summer), nonexistent="NaT"))


def _skips_spring_hour(times: Stamps, tz: str) -> bool:
    """Some loggers write their wall clock as if it were Unix time, and so leave a hole each spring."""
    hours = pd.unique(times.ms[times.valid] // HOUR_MS)
    holes = np.setdiff1d(hours + 1, hours)
    holes = holes[np.isin(holes[:, None] + (-2, 1, 2), hours).all(axis=1)]
    return bool(np.isnan(_placed(holes * HOUR_MS, tz, summer=True)).any())


def _second_pass(ms: Ints) -> Bools:
    """Which rows of the hour that autumn repeats belong to its second pass."""
    steps = np.diff(ms, prepend=ms[0])
    if steps.min() < 0:
        return np.arange(len(ms)) >= steps.argmin()
    repeats = pd.Index(ms).duplicated()  # The file was sorted by its wall clock.
    return repeats if repeats.mean() > 0.4 else np.zeros(len(ms), bool)


def _zone_of_offset(offset_s: float) -> str | None:
    """The IANA zone with this fixed offset. There is one for whole hours only, and its sign is reversed."""
    hours = offset_s / 3600
    return f"Etc/GMT{-int(hours):+d}" if hours % 1 == 0 and 0 < abs(hours) <= 12 else None


def _ms(moments: pd.DatetimeIndex) -> Floats:
    utc = moments.tz_convert(None) if moments.tz else moments
    return np.where(utc.isna(), np.nan, utc.round("ms").to_numpy("datetime64[ms]").astype(np.int64))
