"""When each row of a table starts and ends: in a meter's intervals, or in sessions such as a charger's."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from statistics import mode

import numpy as np
import pandas as pd

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import DAY_MS, HOUR_MS
from cag_runtime.names import words_of
from cag_runtime.stamps import CLOCK, OFFSET, is_clock, is_date, parse_clock, parse_days
from cag_runtime.times import DAY_S, UNITS_S, YEAR_S, parse_zone
from cag_training.reading.channel import MOST_ODD_ROWS, Channel
from cag_training.reading.headers import parse_header, word_set
from cag_training.reading.notes import column_options, counted, one_line, option
from cag_training.reading.numbers import CHUNK_ROWS, TEXT, Cells, plain_numbers, sample_of
from cag_training.reading.options import Input
from cag_training.recording import Column

UNIX_RANGE_S = (6e8, 4e9)  # 1989 to 2096: too large for watts, and no two units of time overlap.
SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")  # They count days from it.

_TIME_WORDS = word_set("time timestamp datetime date ts t unix epoch utc zeit zeitstempel datum uhrzeit")
_EDGES = {  # These match the words of a header.
    "duration": r"^(?!.*idle).*(dura(tion|ci)|dauer|durée|duur)|^(charg(e|ing) time|ladezeit)( \w{1,7})?$",
    "start": r"start|begin|\b(from|von|van|inicio|début|plug ?in|connect)",
    "end": r"\b(end|until|stop|finish|done|unplug|disconnect|depart|eind|(to|bis|tot|fin|\w*out)\b)|ende\b",
}
_RANGE = r"^(.*?\d:\d\d(?:Z| ?[aApP][mM])?|.*? )\s*(?:to|bis|-|/|\N{EN DASH})\s*(\d.*)$"


Moments = pd.DatetimeIndex  # NaT for a row without a time. A wall clock has no zone.


@dataclass(frozen=True)
class RowTimes:
    """When a table's rows were read."""

    moments: Moments
    stamps_end: bool = False  # Each ends its row's interval, and does not begin it.
    sessions_ms: Floats | None = None  # If rows are sessions: (rows, columns), by each end or duration.


def unix_ms(moments: Moments) -> Ints:
    """A wall clock is counted as if it were UTC."""
    return moments.to_numpy("datetime64[ms]").view(np.int64)


def from_ms(ms: Floats | Ints, tz: tzinfo | None = None) -> Moments:
    ms = np.where(np.abs(ms) < 1e13, np.round(ms), np.nan)  # From 1653 to 2286.
    moments = pd.DatetimeIndex(ms.astype("datetime64[ms]"))
    return moments.tz_localize(UTC).tz_convert(tz) if tz else moments


def _ms(moments: Moments) -> Floats:
    return np.where(moments.isna(), np.nan, moments.to_numpy("datetime64[us]").view(np.int64) / 1000)


def zone_of(moments: Moments) -> str | None:
    """As `Channel.tz`. Of fixed offsets, only whole hours have an IANA zone, whose sign is reversed."""
    if moments.tz is None:
        return "UTC"
    if name := getattr(moments.tz, "key", None) or getattr(moments.tz, "zone", None):
        return None if name == "UTC" else str(name)
    hours = (moments.tz.utcoffset(datetime(2000, 1, 1)) or timedelta()) / timedelta(hours=1)
    return f"Etc/GMT{-int(hours):+d}" if hours % 1 == 0 and 0 < abs(hours) <= 12 else None


def _from_text(cells: Cells, source: Input) -> Moments:
    """pandas reads ISO quickly. In other spellings, each distinct day and time of day is parsed once."""
    ms = np.concatenate([_from_iso(cells.iloc[at:][:CHUNK_ROWS]) for at in range(0, len(cells), CHUNK_ROWS)])
    placed = cells.str.contains(rf"[T ]\d[\d:.]* *{OFFSET} *$", na=False).to_numpy(bool, copy=True)
    if (others := np.isnan(ms) & cells.notna().to_numpy()).any():
        ms[others], placed[others] = _from_any_spelling(cells[others], source)
    if not (placed := placed & ~np.isnan(ms)).any():
        return from_ms(ms)
    if (bare := cells[~np.isnan(ms) & ~placed]).size:
        cause = f"{bare.iloc[0]!r} has no offset from UTC, but other rows do; write all times one way"
        raise source.stop(cause, row=bare.index[0])
    offsets_s = np.nan_to_num(_clocks(sample_of(cells[placed]))[:, 1]).tolist()
    return from_ms(ms, timezone(timedelta(seconds=mode(offsets_s))))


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


def in_zone(moments: Moments, source: Input) -> Moments:
    """Place wall-clock times in the zone of --tz. The rows must be one meter's, in the order of the file."""
    tz = source.options.tz
    if tz and not zone_of(moments) and _skips_spring_hour(moments, tz):
        source.note(f"its times skip the hour that {tz} skips in spring, so they count as its clock")
        moments = moments.tz_convert(None)
    if tz is None or moments.tz:
        return moments
    ms, summer = unix_ms(moments), np.ones(len(moments), bool)
    twice = np.flatnonzero(moments.tz_localize(parse_zone(tz), "NaT", "shift_forward").isna())
    if np.count_nonzero(np.diff(ms) < 0) > len(ms) / 2:
        twice = twice[::-1]  # The newest row comes first.
    # In the hour that autumn repeats, it is still summer while the clock only goes forward.
    summer[twice[1:]] = ms[twice[1:]] > np.maximum.accumulate(ms[twice[:-1]])
    placed = moments.tz_localize(parse_zone(tz), ambiguous=summer, nonexistent="NaT")
    if skipped := np.count_nonzero(placed.isna()) - np.count_nonzero(moments.isna()):
        advice = "if the logger keeps UTC, put UTC in the time column's header"
        source.note(f"left out {counted(skipped, 'row')} in the hour that {tz} skips in spring; {advice}")
    return placed


def _skips_spring_hour(moments: Moments, tz: str) -> bool:
    """Some loggers write their wall clock as if it were Unix time, and so leave a hole each spring."""
    hours = pd.unique(unix_ms(moments.dropna()) // HOUR_MS)
    holes = np.setdiff1d(hours + 1, hours)
    holes = holes[np.isin(holes[:, None] + (-2, 1, 2), hours).all(axis=1)]
    return from_ms(holes * HOUR_MS).tz_localize(parse_zone(tz), np.ones(len(holes), bool), "NaT").hasnans


def pop_times(frame: pd.DataFrame, source: Input) -> RowTimes | None:
    """Take the columns of times out of `frame`, and parse them. None if there is none."""
    _split_ranges(frame)
    kinds = {column: _kind(frame[column], source) for column in frame.columns}
    if not (stamps := _stamps(frame, kinds, source)):
        return None
    # The finest count: not the day of the export, nor a date beside the full timestamp.
    spread = {columns: sample_of(cells).nunique() for columns, cells in stamps.items()}
    told = [columns for columns in stamps if source.meaning(*columns).role in _EDGES]
    finest = sorted(stamps, key=lambda columns: -spread[columns])
    fine = told + [columns for columns in finest if spread[columns] > spread[finest[0]] / 2]
    ends = [columns for columns in fine if _edge(source, *columns) == "end"]
    first = next((columns for columns in fine if columns not in ends), fine[0])
    starts = _checked(_parse(stamps[first], source), stamps[first], source)
    clocks = frame[first[-1]].head(3000).astype(TEXT).str  # Those that run to 24:00, and not from 00:00, end.
    stamps_end = first in ends or bool(clocks.match("24:00").any() and not clocks.match("0?0:00").any())
    durations = [column for column in kinds if kinds[column] == "duration"]
    lengths: dict[tuple[str, ...], Floats] = {(x,): _durations_ms(frame[x], starts) for x in durations}
    for columns in (x for x in fine if x != first and (x in ends or len(frame) < CHUNK_ROWS)):
        length_ms = _ms(in_zone(_parse(stamps[columns], source), source)) - _ms(in_zone(starts, source))
        if columns[0] == first[0]:  # They share a date, so an end before its start is on the next day.
            length_ms[length_ms < 0] += DAY_MS
        # Under any header, times are ends if they come minutes after the starts, and not by a fixed delay.
        if columns in ends or (np.mean(length_ms >= 60_000) > 0.9 and len(np.unique(length_ms)) > 2):
            lengths[columns] = length_ms
    for column in set(first).union(*lengths):
        del frame[column]
        source.notes.columns[one_line(column)] = Column("time")
    if not lengths:
        return RowTimes(_with_numbered_steps(starts, frame, source), stamps_end)
    lengths_ms = np.stack(list(lengths.values()), axis=1)
    if stamps_end:  # And a duration.
        starts = from_ms(_ms(starts) - lengths_ms[:, 0], starts.tz)
    return RowTimes(starts, sessions_ms=lengths_ms if _are_sessions(_ms(starts), lengths_ms) else None)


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


def _stamps(frame: pd.DataFrame, kinds: dict[str, str | None], source: Input) -> dict[tuple[str, ...], Cells]:
    """Each column of timestamps, and each pair of a date and a time of day, by their headers."""
    whole = [column for kind in ("unix", "date", "days") for column in kinds if kinds[column] == kind]
    stamps: dict[tuple[str, ...], Cells] = {(column,): frame[column] for column in whole}
    dates = [column for column in whole if kinds[column] == "date"]
    for clock in (column for column in kinds if dates and kinds[column] == "clock"):
        # "End time" goes with "End date", or else with the first date.
        date = max(dates, key=lambda date: _edge(source, date) == _edge(source, clock))
        days = frame[date].astype(TEXT).str.replace(f"[ T]{CLOCK}$", "", regex=True)
        stamps[date, clock] = days.str.cat(frame[clock].astype(TEXT), sep=" ").rename(f"{date} {clock}")
        if not re.search(r"[1-9]\d?:|:\d?[1-9]", sample_of(frame[date]).to_csv()):  # It has no time of day.
            stamps.pop((date,), None)
    named = [x for x in kinds if _TIME_WORDS.issuperset(words_of(x)) and frame[x].dtype == TEXT]
    # Times in an unknown form are an error, and no reason to read the table without times.
    return stamps or {(x,): frame[x] for x in named if re.search(r"\d{4}.*\d[:-]\d", str(frame[x].iloc[0]))}


def _kind(cells: Cells, source: Input) -> str | None:
    """A date, a duration, a clock, unix time or a spreadsheet's days; or None for anything else."""
    header, sample = str(cells.name), list(map(str.strip, map(str, sample_of(cells))))
    edge, has_unit = _edge(source, header), parse_header(header).unit
    if cells.dtype.kind == "M" or sum(map(is_date, sample)) > len(sample) / 2:
        return "date"
    if edge == "duration" and not has_unit:
        return "duration"
    if sum(map(is_clock, sample)) > len(sample) / 2:
        return "clock"
    numbers, named = pd.Series(plain_numbers(sample_of(cells))), _TIME_WORDS.intersection(words_of(header))
    if not numbers.count() or has_unit or (source.meaning(header).unit and not (named or edge)):
        return None
    if any(UNIX_RANGE_S[0] < numbers.median() / 1000**power < UNIX_RANGE_S[1] for power in range(4)):
        return "unix"
    in_range = (numbers.dropna() * DAY_S + SPREADSHEET_EPOCH.timestamp()).between(*UNIX_RANGE_S).all()
    return "days" if (named or edge) and in_range and (numbers % 1).any() else None


def _parse(cells: Cells, source: Input) -> Moments:
    if cells.dtype.kind == "M":
        moments = from_ms(_ms(pd.DatetimeIndex(cells)), cells.dt.tz)
    elif (kind := _kind(cells, source)) == "unix":
        ticks = plain_numbers(cells)  # Of s, ms, µs or ns.
        moments = from_ms(ticks * 1000.0 ** (4 - np.round(np.log10(np.nanmedian(ticks)) / 3)), UTC)
    elif kind == "days":
        moments = from_ms(1000 * np.round(plain_numbers(cells) * DAY_S + SPREADSHEET_EPOCH.timestamp()))
    else:
        moments = _from_text(cells.astype(TEXT), source)
    says_utc = {"utc", "gmt"}.intersection(words_of(str(cells.name)))
    return moments.tz_localize(UTC) if says_utc and not moments.tz else moments


def _checked(moments: Moments, cells: Cells, source: Input) -> Moments:
    if len(bad := cells[moments.isna()]):
        rows = f"{counted(len(bad), 'row')} with no readable time (row {bad.index[0]}: {bad.iloc[0]!s:.40})"
        if bad.count() > max(3, MOST_ODD_ROWS * len(cells)) or len(bad) == len(cells):
            raise source.stop(f"has {rows}; write times like 2024-01-31 18:30, or mend --date-order")
        source.note(f"left out {rows}")
    # A few times that lie over a year from the rest are mistyped, or from a clock that was not set.
    ordered = np.sort(unix_ms(moments.dropna()), kind="stable")
    eras = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1000 * YEAR_S) + 1)
    most = max(map(len, eras))
    for era in (era for era in eras if len(era) < most and len(era) <= max(2, most / 100)):
        day = from_ms(era)[0].date()
        source.note(f"set aside {counted(len(era), 'row')} dated over a year from the rest, as {day} is")
        moments = Moments(moments.where(~np.isin(unix_ms(moments), era)))
    return moments


def _durations_ms(cells: Cells, starts: Moments) -> Floats:
    """Cells like "2:45", or numbers. Unless the header names their unit, it is the longest that lets most
    rows end before the next begins."""
    texts, words = cells.astype(TEXT).str.strip(), words_of(str(cells.name))
    if cells.dtype.kind == "m" or texts.str.contains(r"\d:\d|\d ?[hms]").any():
        spelled = pd.to_timedelta(texts.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True), errors="coerce")
        return np.asarray(spelled.dt.total_seconds() * 1000)
    numbers, spacing_s = plain_numbers(texts), pd.Series(np.unique(_ms(starts))).diff().median() / 1000
    stated = [UNITS_S[word] for word in words if word in UNITS_S]
    fitting = [unit_s for unit_s in (3600, 60) if pd.Series(numbers).median() * unit_s <= spacing_s]
    return np.asarray(numbers * 1000 * [*stated, *fitting, 1][0])


def _with_numbered_steps(days: Moments, frame: pd.DataFrame, source: Input) -> Moments:
    """Beside dates alone, a column may number each day's hours, half hours or quarters. It is taken out."""
    if (_ms(days) % DAY_MS > 0).any() or days.nunique() > len(days) / 2:
        return days
    for column in frame.columns:
        numbers = pd.Series(plain_numbers(frame[column].astype(TEXT).str.extract(r"^\D?([\d.,]+)")[0]))
        first, per_day = numbers.min(), int(numbers.groupby(days).nunique().quantile(0.5, "higher"))
        if first in (0, 1) and per_day in (24, 48, 96) and numbers.isin(range(per_day + 5)).mean() > 0.95:
            # From 0 they are the clock's. From 1 they count on, to 23 or 25 hours as the clocks change.
            midnights = in_zone(days, source) if first else days
            source.notes.columns[one_line(str(frame.pop(column).name))] = Column("time")
            minutes = sum(plain_numbers(frame.pop(x)) for x in frame.columns if words_of(x) == ["minute"])
            elapsed_ms = (numbers.to_numpy() - first) * DAY_MS / per_day + minutes * 60_000
            return from_ms(_ms(midnights) + elapsed_ms, midnights.tz)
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
    for column in (column for column in columns if column is not main):
        column.take_for("appliance" if column is power else "ignore")
    stay_ms = np.fmax.reduce(lengths_ms, axis=1)
    charge_ms = np.fmin.reduce(np.where(lengths_ms > 0, lengths_ms, np.nan), axis=1)
    if energy and power:
        needed_ms = HOUR_MS * np.where(energy.values * power.values > 0, energy.values, np.nan) / power.values
        charge_ms = np.where(charge_ms < 0.9 * stay_ms, charge_ms, np.fmin(needed_ms, stay_ms))
    rows = pd.DataFrame({"start": main.times_ms, "stay": stay_ms, "charge": charge_ms, "watts": main.values})
    rows = rows[(rows.charge >= 1000) & (rows.watts >= 0)].drop_duplicates().sort_values("start")
    source.note(f"of its {len(stay_ms):,} rows, {len(rows):,} are whole sessions, between which it is off")
    if energy:
        rows["watts"] *= HOUR_MS / rows.charge.round()
    starts, ends = rows.start.to_numpy(), (rows.start + rows.charge.round()).to_numpy(np.int64)
    if np.count_nonzero(starts[1:] < ends[:-1] - 60_000) > MOST_ODD_ROWS * len(rows) and not main.home:
        others = [name for name, x in source.notes.columns.items() if x.meaning in ("ignore", "labels")]
        ways_out = [option("--homes", name) for name in others[:9]]
        raise source.stop("its sessions overlap, so they are not those of one car or charger", *ways_out)
    changes = pd.Series(np.r_[rows.watts, -rows.watts]).groupby(np.r_[starts, ends]).sum()
    stays_s = (rows.assign(end=rows.start + rows.stay)[["start", "end"]].dropna() / 1000).to_numpy()
    watts = changes.cumsum().round(3).abs().to_numpy(np.float32)
    made = replace(main, times_ms=changes.index.to_numpy(), values=watts, quantity="power", sessions=stays_s)
    return replace(made, role=main.told.role or "appliance", silence="unchanged")
