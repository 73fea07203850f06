"""Which columns of a table say when each row starts and ends."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_runtime.names import words_of
from cag_runtime.planning.calendar import DAY_MS
from cag_runtime.stamps import CLOCK, is_clock, is_date
from cag_training.reading.headers import parse_header, word_set
from cag_training.reading.inputs import Input
from cag_training.reading.notes import counted
from cag_training.reading.numbers import CHUNK_ROWS, TEXT, Cells, plain_numbers, sample_of
from cag_training.reading.sessions import are_sessions
from cag_training.reading.times import Stamps, from_moments, from_ms, from_text, in_utc, without_strays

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
class RowTimes:
    stamps: Stamps
    stamps_end: bool = False  # Each stamp ends its row's interval, and does not begin it.
    sessions_ms: Floats | None = None  # If rows are sessions: (rows, columns), by each end or duration.


def pop_times(frame: pd.DataFrame, source: Input) -> RowTimes | None:
    """Take the columns of times out of `frame`, and parse them. None if there is none."""
    _join_parts(frame)
    _split_ranges(frame)
    named = [column for column in frame.columns if _edge(source, column) == "duration"]
    durations = [x for x in named if _kind(frame[x], source) in (None, "clock") and not parse_header(x).unit]
    stamps = _stamps(frame.drop(columns=durations), source)
    if not stamps:
        return None
    # The finest count: not the day of the export, nor a date beside the full timestamp.
    spread = {columns: sample_of(cells).nunique() for columns, cells in stamps.items()}
    told = [columns for columns in stamps if source.meaning(*columns).role in _EDGES]
    finest = sorted(stamps, key=lambda columns: -spread[columns])
    fine = told + [columns for columns in finest if spread[columns] > spread[finest[0]] / 2]
    ends = [columns for columns in fine if _edge(source, *columns) == "end"]
    first = next((columns for columns in fine if columns not in ends), fine[0])
    times = _checked(_parse(stamps[first], source), stamps[first], source)
    stamps_end = first in ends or _runs_to_midnight(frame[first[-1]])
    lengths: dict[tuple[str, ...], Floats] = {(x,): _durations_ms(frame[x], times) for x in durations}
    for columns in (x for x in fine if x != first and (x in ends or len(frame) < CHUNK_ROWS)):
        length_ms = _time_until(_parse(stamps[columns], source), times, columns[0] == first[0], source)
        if columns in ends or _ends_sessions(length_ms, times):
            lengths[columns] = length_ms
    for column in set(first).union(*lengths):
        del frame[column]
    if not lengths:
        return RowTimes(_with_numbered_steps(times, frame, source), stamps_end)
    lengths_ms = np.stack(list(lengths.values()), axis=1)
    if stamps_end:  # And a duration.
        times = times.later(-lengths_ms[:, 0])
    return RowTimes(times, sessions_ms=lengths_ms if are_sessions(times.ms, lengths_ms) else None)


def _edge(source: Input, *columns: str) -> str | None:
    """Which end of a row's interval these columns give, by the user's word or else by their headers."""
    if (told := source.meaning(*columns).role) in _EDGES:
        return told
    words = " ".join(words_of(" ".join(columns)))
    return next((edge for edge, pattern in _EDGES.items() if re.search(pattern, words)), None)


def _join_parts(frame: pd.DataFrame) -> None:
    """If no column has the whole of it, make a date of 20240131 or its parts, and a clock of its parts."""
    named = {column.strip().lower(): column for column in frame.columns}
    stamped = any(":" in sample_of(frame[column]).to_csv() for column in frame.columns[:20])
    for parts, mark in {("year", "month", "day"): "-", ("hour", "minute"): ":"}.items():
        if not stamped and set(parts) <= set(named):
            texts = [frame.pop(named[x]).astype(TEXT).str.removesuffix(".0").str.zfill(2) for x in parts]
            frame[mark.join(parts)] = texts[0].str.cat(pd.concat(texts[1:], axis=1), sep=mark)
    for column in (column for column in frame.columns if _TIME_WORDS.issuperset(words_of(column))):
        if sample_of(frame[column]).astype(TEXT).str.fullmatch(r"20\d{6}(\.0)?").all():
            digits = frame[column].astype(TEXT).str
            frame[column] = digits[:4] + "-" + digits[4:6] + "-" + digits[6:8]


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
    if _ticks_per_second(numbers.median()):
        return "unix"
    in_range = ((numbers - SPREADSHEET_1970) * DAY_MS / 1000).between(*UNIX_RANGE_S).all()
    return "days" if named and in_range and (numbers % 1).any() else None


def _ticks_per_second(stamp: float) -> int | None:
    return next((n for n in (1, 10**3, 10**6, 10**9) if UNIX_RANGE_S[0] < stamp / n < UNIX_RANGE_S[1]), None)


def _parse(cells: Cells, source: Input) -> Stamps:
    if cells.dtype.kind == "M":
        times = from_moments(pd.DatetimeIndex(cells))
    elif (kind := _kind(cells, source)) not in ("unix", "days"):
        times = from_text(cells.astype(TEXT), source)
    elif kind == "unix":
        ticks = plain_numbers(cells)
        times = from_ms(ticks * (1000 / (_ticks_per_second(float(np.nanmedian(ticks))) or 1)), wall=False)
    else:
        times = from_ms(np.round((plain_numbers(cells) - SPREADSHEET_1970) * DAY_MS, -3), wall=True)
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


def _runs_to_midnight(cells: Cells) -> bool:
    """Times of day that run up to 24:00, and never from 00:00, end their intervals."""
    clocks = cells.head(3000).astype(TEXT).str
    return bool(clocks.match("24:00").any() and not clocks.match("0?0:00").any())


def _time_until(ends: Stamps, starts: Stamps, same_date: bool, source: Input) -> Floats:
    """If both take their date from one column, an end before its start is on the next day."""
    ends, starts = in_utc(ends, source), in_utc(starts, source)
    lengths_ms = np.where(ends.valid & starts.valid, ends.ms - starts.ms, np.nan)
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
    if (days.ms[days.valid] % DAY_MS).any() or len(np.unique(days.ms)) > len(days.ms) / 2:
        return days
    for column in frame.columns:
        numbers = pd.Series(plain_numbers(frame[column].astype(TEXT).str.extract(r"^\D?([\d.,]+)")[0]))
        first, per_day = numbers.min(), int(numbers.groupby(days.ms).nunique().quantile(0.5, "higher"))
        if first in (0, 1) and per_day in (24, 48, 96) and numbers.isin(range(per_day + 5)).mean() > 0.95:
            # From 0 they are the clock's. From 1 they count on, to 23 or 25 hours as the clocks change.
            midnights = in_utc(days, source) if first else days
            del frame[column]
            return midnights.later((numbers.to_numpy() - first) * DAY_MS / per_day)
    return days
