"""When each row of a table starts and ends: in a meter's intervals, or in sessions such as a charger's."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import mode

import numpy as np
import pandas as pd

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import DAY_MS, HOUR_MS
from cag_runtime.names import words_of
from cag_runtime.stamps import CLOCK, OFFSET, are_strays, is_clock, is_date, parse_clock, parse_days
from cag_runtime.times import parse_zone
from cag_training.reading.channel import MOST_CLASHING, Channel
from cag_training.reading.headers import parse_header, word_set
from cag_training.reading.notes import column_options, counted, option
from cag_training.reading.numbers import CHUNK_ROWS, TEXT, Cells, plain_numbers, sample_of
from cag_training.reading.options import Input

UNIX_RANGE_S = (6e8, 4e9)  # 1989 to 2096: too large for watts, and no two units of time overlap.
SPREADSHEET_1970 = 25_569  # Spreadsheets count days from 1900.
MOST_UNREADABLE = 0.05  # More bad timestamps than this share are no totals row or footer.

_TIME_WORDS = word_set("time timestamp datetime date ts t unix epoch utc zeit zeitstempel datum uhrzeit")
_EDGES = {  # These match the words of a header.
    "duration": r"^(?!.*idle).*(dura(tion|ci)|dauer|durée|duur)|^(charg(e|ing) time|ladezeit)( \w{1,7})?$",
    "start": r"start|begin|\b(from|von|van|inicio|début|plug ?in|connect)",
    "end": r"\b(end|until|stop|finish|done|unplug|disconnect|depart|eind|(to|bis|tot|fin|\w*out)\b)|ende\b",
}
_DURATION_UNITS = {r"h|hrs?|hours?|std": 3600, r"mins?|minute[sn]?": 60, r"s|secs?|seconds?": 1}
_RANGE = r"^(.*?\d:\d\d(?:Z| ?[aApP][mM])?|.*? )\s*(?:to|bis|-|/|\N{EN DASH})\s*(\d.*)$"


@dataclass(frozen=True)
class Stamps:
    """A table's timestamps, row by row."""

    ms: Floats  # Unix time, or the wall clock counted in the same way. NaN for a row without a time.
    wall: bool  # They name no zone.
    tz: str | None = None  # The zone that they name, if that may be the home's.
    stamps_end: bool = False  # Each ends its row's interval, and does not begin it.
    sessions_ms: Floats | None = None  # If rows are sessions: (rows, columns), by each end or duration.

    @cached_property
    def valid(self) -> Bools:
        return np.abs(self.ms) < 1e13  # From 1653 to 2286.

    @cached_property
    def whole_ms(self) -> Ints:
        """Made once, since all the columns of a table share it."""
        return np.where(self.valid, self.ms, 0).astype(np.int64)


def from_moments(moments: pd.DatetimeIndex) -> Stamps:
    tz = getattr(moments.tz, "key", None) or getattr(moments.tz, "zone", None)
    if moments.tz and not tz and (offset := moments.tz.utcoffset(moments.max())):
        tz = _zone_of_offset(offset.total_seconds())
    return Stamps(_ms(moments), moments.tz is None, None if tz == "UTC" else tz)


def _from_text(cells: Cells, source: Input) -> Stamps:
    """pandas reads ISO quickly. In other spellings, each distinct day and time of day is parsed once."""
    ms = np.concatenate([_from_iso(cells.iloc[at:][:CHUNK_ROWS]) for at in range(0, len(cells), CHUNK_ROWS)])
    placed = cells.str.contains(rf"[T ]\d[\d:.]* *{OFFSET} *$", na=False).to_numpy(bool, copy=True)
    if (others := np.isnan(ms) & cells.notna().to_numpy()).any():
        ms[others], placed[others] = _from_any_spelling(cells[others], source)
    if not (placed := placed & ~np.isnan(ms)).any():
        return Stamps(ms.round(), wall=True)
    if (bare := cells[~np.isnan(ms) & ~placed]).size:
        cause = f"{bare.iloc[0]!r} has no offset from UTC, but other rows do; write all times one way"
        raise source.stop(cause, row=bare.index[0])
    offsets_s = _clocks(sample_of(cells[placed]))[:, 1].tolist()
    return Stamps(ms.round(), wall=False, tz=_zone_of_offset(mode(offsets_s)))


def _from_iso(cells: Cells) -> Floats:
    cells = cells.str.strip().where(cells.str.contains(r"^ *\d{4}[-/.\d]\d", na=False))  # Not "now".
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
    for day in times.whole_ms[strays][:1].astype("datetime64[ms]").astype("datetime64[D]"):
        source.note(f"set aside {counted(strays.sum(), 'row')} dated over a year from the rest, as {day} is")
    return replace(times, ms=np.where(strays, np.nan, times.ms))


def in_utc(times: Stamps, source: Input) -> Stamps:
    """Place wall-clock times in the zone of --tz. The rows must be one meter's, in the order of the file."""
    tz = source.options.tz
    if tz and not times.wall and not times.tz and _skips_spring_hour(times, tz):
        source.note(f"its times skip the hour that {tz} skips in spring, so they count as its clock")
    elif not times.wall:
        return times
    if tz is None:
        return replace(times, wall=False, tz="UTC")
    ms, later = (np.where(times.valid, _placed(times.whole_ms, tz, x), np.nan) for x in (True, False))
    twice = np.flatnonzero(ms < later)  # The rows in the hour that autumn repeats.
    if np.count_nonzero(np.diff(times.ms) < 0) > len(ms) / 2:
        twice = twice[::-1]  # The newest row comes first.
    for night in np.unique(times.ms[twice] // DAY_MS):
        rows = twice[times.ms[twice] // DAY_MS == night]
        rows = rows[_second_pass(times.ms[rows])]
        ms[rows] = later[rows]
    if skipped := np.count_nonzero(np.isnan(ms) & times.valid):
        advice = "if the logger keeps UTC, put UTC in the time column's header"
        source.note(f"left out {counted(skipped, 'row')} in the hour that {tz} skips in spring; {advice}")
    return replace(times, ms=ms, wall=False, tz=tz)


def _placed(wall_ms: Ints, tz: str, summer: bool) -> Floats:
    clock = pd.DatetimeIndex(wall_ms.astype("datetime64[ms]"))
    return _ms(clock.tz_localize(parse_zone(tz), ambiguous=np.full(len(clock), summer), nonexistent="NaT"))


def _skips_spring_hour(times: Stamps, tz: str) -> bool:
    """Some loggers write their wall clock as if it were Unix time, and so leave a hole each spring."""
    hours = pd.unique(times.whole_ms[times.valid] // HOUR_MS)
    holes = np.setdiff1d(hours + 1, hours)
    holes = holes[np.isin(holes[:, None] + (-2, 1, 2), hours).all(axis=1)]
    return bool(np.isnan(_placed(holes * HOUR_MS, tz, summer=True)).any())


def _second_pass(ms: Floats) -> Bools:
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


def pop_times(frame: pd.DataFrame, source: Input) -> Stamps | None:
    """Take the columns of times out of `frame`, and parse them. None if there is none."""
    _split_ranges(frame)
    named = [column for column in frame.columns if _edge(source, column) == "duration"]
    durations = [x for x in named if _kind(frame[x], source) in (None, "clock") and not parse_header(x).unit]
    if not (stamps := _stamps(frame.drop(columns=durations), source)):
        return None
    # The finest count: not the day of the export, nor a date beside the full timestamp.
    spread = {columns: sample_of(cells).nunique() for columns, cells in stamps.items()}
    told = [columns for columns in stamps if source.meaning(*columns).role in _EDGES]
    finest = sorted(stamps, key=lambda columns: -spread[columns])
    fine = told + [columns for columns in finest if spread[columns] > spread[finest[0]] / 2]
    ends = [columns for columns in fine if _edge(source, *columns) == "end"]
    first = next((columns for columns in fine if columns not in ends), fine[0])
    times = _checked(_parse(stamps[first], source), stamps[first], source)
    clocks = frame[first[-1]].head(3000).astype(TEXT).str  # Those that run to 24:00, and not from 00:00, end.
    stamps_end = first in ends or bool(clocks.match("24:00").any() and not clocks.match("0?0:00").any())
    lengths: dict[tuple[str, ...], Floats] = {(x,): _durations_ms(frame[x], times) for x in durations}
    for columns in (x for x in fine if x != first and (x in ends or len(frame) < CHUNK_ROWS)):
        length_ms = _time_until(_parse(stamps[columns], source), times, columns[0] == first[0], source)
        if columns in ends or _ends_sessions(length_ms, times):
            lengths[columns] = length_ms
    for column in set(first).union(*lengths):
        del frame[column]
    if not lengths:
        return replace(_with_numbered_steps(times, frame, source), stamps_end=stamps_end)
    lengths_ms = np.stack(list(lengths.values()), axis=1)
    if stamps_end:  # And a duration.
        times = replace(times, ms=times.ms - lengths_ms[:, 0])
    return replace(times, sessions_ms=lengths_ms if _are_sessions(times.ms, lengths_ms) else None)


def _edge(source: Input, *columns: str) -> str | None:
    """Which end of a row's interval these columns give, by the user's word or else by their headers."""
    if (told := source.meaning(*columns).role) in _EDGES:
        return told
    words = " ".join(words_of(" ".join(columns)))
    return next((edge for edge, pattern in _EDGES.items() if re.search(pattern, words)), None)


def _split_ranges(frame: pd.DataFrame) -> None:
    """Make two columns of one like "2024-01-31 18:00-18:30". An offset from UTC hardly varies."""
    for column in [column for column in frame.columns if frame[column].dtype == TEXT]:
        halves = frame[column].head(200).str.extract(_RANGE).dropna()
        if halves[1].nunique() > 2 and all(is_date(x) or is_clock(x) for x in halves.iloc[0].str.strip()):
            at, halves = list(frame).index(column), frame.pop(column).str.extract(_RANGE)
            frame.insert(at, f"end of {column}", halves[1])
            frame.insert(at, f"start of {column}", halves[0].str.strip())


def _stamps(frame: pd.DataFrame, source: Input) -> dict[tuple[str, ...], Cells]:
    """Each column of timestamps, and each pair of a date and a time of day, by their headers."""
    kinds = {column: _kind(frame[column], source) for column in frame.columns}
    whole = [column for kind in ("unix", "date", "days") for column in kinds if kinds[column] == kind]
    stamps: dict[tuple[str, ...], Cells] = {(column,): frame[column] for column in whole}
    dates = [column for column in whole if kinds[column] == "date"]
    with_clock = [x for x in dates if re.search(r"[1-9]\d?:|:\d?[1-9]", sample_of(frame[x]).to_csv())]
    for clock in (column for column in kinds if dates and kinds[column] == "clock"):
        edge = _edge(source, clock)  # "End time" goes with "End date", or else with the first plain date.
        date = max(dates, key=lambda x: (_edge(source, x) == edge, x not in with_clock))
        if date not in with_clock or edge == "end":
            days = frame[date].astype(TEXT).str.replace(f"[ T]{CLOCK}$", "", regex=True)
            stamps[date, clock] = days.str.cat(frame[clock].astype(TEXT), sep=" ").rename(f"{date} {clock}")
            stamps = {key: cells for key, cells in stamps.items() if key != (date,) or date in with_clock}
    for column in (column for column in kinds if not stamps and _TIME_WORDS.issuperset(words_of(column))):
        sample = sample_of(frame[column]).astype(str)
        if len(sample) and sample.str.contains(r"\d{4}.*\d[:-]\d").all():
            advice = "write times like 2024-01-31 18:30:00, and give the zone with --tz"
            raise source.stop(f"cannot read the time {sample.iloc[0]!r}; {advice}", row=sample.index[0])
    return stamps


def _kind(cells: Cells, source: Input) -> str | None:
    """A date, a clock, unix time or a spreadsheet's days; or None for anything else."""
    if cells.dtype.kind == "M":
        return "date"
    sample, header = sample_of(cells), str(cells.name)
    if cells.dtype.kind in "fiu" and not (sample > SPREADSHEET_1970).any():
        return None  # The quick way for nearly all of a wide table.
    sample = sample.astype(TEXT).str.strip()
    for kind, fits in (("date", is_date), ("clock", is_clock)):
        if sum(map(fits, sample)) > len(sample) / 2:
            return kind
    numbers = pd.Series(plain_numbers(sample)).dropna()
    named = _TIME_WORDS.intersection(words_of(header)) or _edge(source, header) in _EDGES
    if numbers.empty or parse_header(header).unit or (source.meaning(header).unit and not named):
        return None
    if any(UNIX_RANGE_S[0] < numbers.median() / 1000**power < UNIX_RANGE_S[1] for power in range(4)):
        return "unix"
    in_range = ((numbers - SPREADSHEET_1970) * DAY_MS / 1000).between(*UNIX_RANGE_S).all()
    return "days" if named and in_range and (numbers % 1).any() else None


def _parse(cells: Cells, source: Input) -> Stamps:
    if cells.dtype.kind == "M":
        times = from_moments(pd.DatetimeIndex(cells))
    elif (kind := _kind(cells, source)) not in ("unix", "days"):
        times = _from_text(cells.astype(TEXT), source)
    elif kind == "unix":
        ticks = plain_numbers(cells)
        ms = ticks * 1000.0 ** (4 - np.round(np.log10(np.nanmedian(ticks)) / 3))  # From s, ms, µs or ns.
        times = Stamps(ms.round(), wall=False)
    else:
        times = Stamps(np.round((plain_numbers(cells) - SPREADSHEET_1970) * DAY_MS, -3), wall=True)
    return replace(times, wall=False) if {"utc", "gmt"}.intersection(words_of(str(cells.name))) else times


def _checked(times: Stamps, cells: Cells, source: Input) -> Stamps:
    if len(bad := cells[~times.valid]):
        example = f"row {bad.index[0]} has {'none' if pd.isna(bad.iloc[0]) else repr(str(bad.iloc[0])[:40])}"
        if bad.count() > max(3, MOST_UNREADABLE * len(cells)) or len(bad) == len(cells):
            raise source.stop(
                f"{counted(len(bad), 'row')} of {cells.name!r} hold no readable time ({example}); "
                "write times like 2024-01-31 18:30:00, or give the right --date-order"
            )
        source.note(f"left out {counted(len(bad), 'row')} without a readable time ({example})")
    return without_strays(times, source)


def _time_until(ends: Stamps, starts: Stamps, same_date: bool, source: Input) -> Floats:
    """If both take their date from one column, an end before its start is on the next day."""
    lengths_ms = in_utc(ends, source).ms - in_utc(starts, source).ms
    return lengths_ms + DAY_MS * (same_date & (lengths_ms < 0))


def _ends_sessions(lengths_ms: Floats, starts: Stamps) -> bool:
    """Under any header, times end sessions if they come minutes after a start, and before the next."""
    lengths = pd.Series(lengths_ms, starts.ms).sort_index()
    fit = lengths.iloc[:-1].between(60_000, np.diff(lengths.index))
    return bool(fit.mean() > 0.9 and lengths.nunique() > 2)


def _durations_ms(cells: Cells, starts: Stamps) -> Floats:
    """Cells like "2:45", or numbers. Unless the header names their unit, it is the longest that lets most
    rows end before the next begins."""
    texts, words = cells.astype(TEXT).str.strip(), words_of(str(cells.name))
    if cells.dtype.kind == "m" or texts.str.contains(r"\d:\d|\d ?[hms]").any():
        spelled = pd.to_timedelta(texts.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True), errors="coerce")
        return np.asarray(spelled.dt.total_seconds() * 1000)
    numbers, spacing_s = plain_numbers(texts), pd.Series(np.unique(starts.ms)).diff().median() / 1000
    stated = [unit_s for word, unit_s in _DURATION_UNITS.items() if any(re.fullmatch(word, x) for x in words)]
    fitting = [x for x in _DURATION_UNITS.values() if pd.Series(numbers).median() * x <= spacing_s]
    return np.asarray(numbers * 1000 * [*stated, *fitting, 1][0])


def _with_numbered_steps(days: Stamps, frame: pd.DataFrame, source: Input) -> Stamps:
    """Beside dates alone, a column may number each day's hours, half hours or quarters. It is taken out."""
    if (days.ms % DAY_MS > 0).any() or len(np.unique(days.ms)) > len(days.ms) / 2:
        return days
    for column in frame.columns:
        numbers = pd.Series(plain_numbers(frame[column].astype(TEXT).str.extract(r"^\D?([\d.,]+)")[0]))
        first, per_day = numbers.min(), int(numbers.groupby(days.ms).nunique().quantile(0.5, "higher"))
        if first in (0, 1) and per_day in (24, 48, 96) and numbers.isin(range(per_day + 5)).mean() > 0.95:
            # From 0 they are the clock's. From 1 they count on, to 23 or 25 hours as the clocks change.
            midnights = in_utc(days, source) if first else days
            del frame[column]
            minutes = sum(plain_numbers(frame.pop(x)) for x in frame.columns if words_of(x) == ["minute"])
            elapsed_ms = (numbers.to_numpy() - first) * DAY_MS / per_day + minutes * 60_000
            return replace(midnights, ms=midnights.ms + elapsed_ms)
    return days


def _are_sessions(starts_ms: Floats, lengths_ms: Floats) -> bool:
    """A meter's rows, in contrast, come at one short step, or each ends as another starts."""
    spacings_ms = np.diff(np.unique(starts_ms[~np.isnan(starts_ms)]))
    if not (lengths_ms > 0).any() or not len(spacings_ms):
        return False
    if (usual_ms := np.median(spacings_ms)) <= HOUR_MS and np.mean(spacings_ms == usual_ms) > 0.8:
        return False
    ends_ms = starts_ms + np.fmax.reduce(lengths_ms, axis=1)
    shortfalls = [0, 1, 1000, 60_000] if (starts_ms % DAY_MS > 0).any() else [0, DAY_MS]  # As in 0:00-0:59.
    return all(np.isin(ends_ms + shortfall, starts_ms).mean() < 0.5 for shortfall in shortfalls)


def from_sessions(columns: list[Channel], lengths_ms: Floats, source: Input) -> Channel:
    """The watts of sessions that have a reading in each of these columns, and `lengths_ms` (rows, columns).

    The longest length is the car's stay. It charges from the start: for a clearly shorter length if there is
    one, or else at the stated power, or else evenly for the whole stay. Between sessions it is off.
    """
    by_size = sorted((x for x in columns if x.unit), key=lambda column: -np.nansum(column.values))
    energy, power = (next((x for x in by_size if x.quantity == what), None) for what in ("energy", "power"))
    if not (main := energy or power):
        ways_out = [way for x in columns for way in column_options(x.column, "kWh", "Wh", "kW", "W")]
        raise source.stop("its rows are sessions, but no column states a unit of energy or power", *ways_out)
    for column in (column for column in columns if column is not energy and column is not power):
        source.leave_out(column.column, f"{main.column!r} has each session's {main.quantity}")
    means_ms = pd.DataFrame(lengths_ms).mean().to_numpy()
    stay_ms, charge_ms = lengths_ms[:, np.nanargmax(means_ms)], lengths_ms[:, np.nanargmin(means_ms)]
    if np.nanmin(means_ms) > 0.9 * np.nanmax(means_ms):
        charge_ms = np.full(len(stay_ms), np.nan)
        if energy and power:
            power.report("appliance", "it is the power at which each session charges")
            charge_ms = energy.values * HOUR_MS / np.where(power.values > 0, power.values, np.nan)
    charge_ms = np.fmin(np.where(charge_ms > 0, charge_ms, np.nan), stay_ms)
    rows = pd.DataFrame({"start": main.times_ms, "stay": stay_ms, "charge": charge_ms, "watts": main.values})
    rows = rows[(rows.charge >= 1000) & (rows.watts >= 0)].drop_duplicates().sort_values("start")
    if lost := len(stay_ms) - len(rows):
        source.note(f"left out {counted(lost, 'session')} without an end or a reading, or listed twice")
    if energy:
        rows["watts"] *= HOUR_MS / rows.charge.round()
    starts, ends = rows.start.to_numpy(), (rows.start + rows.charge.round()).to_numpy(np.int64)
    if np.count_nonzero(starts[1:] < ends[:-1] - 60_000) > MOST_CLASHING * len(rows) and not main.home:
        others = [name for name, x in source.notes.columns.items() if x.meaning in ("ignore", "labels")]
        ways_out = [option("--homes", name) for name in others[:9]]
        raise source.stop("its sessions overlap, so they are not those of one car or charger", *ways_out)
    changes = pd.Series(np.r_[rows.watts, -rows.watts]).groupby(np.r_[starts, ends]).sum()
    stays_s = (rows.assign(end=rows.start + rows.stay)[["start", "end"]].dropna() / 1000).to_numpy()
    source.note("its rows are sessions, and it is off between them")
    watts = changes.cumsum().round(3).abs().to_numpy(np.float32)
    made = replace(main, times_ms=changes.index.to_numpy(), values=watts, quantity="power", sessions=stays_s)
    return replace(made, role=main.told.role or "appliance", silence="unchanged")
