"""From a table to one channel per meter. In a long one, columns of labels say whose reading each row is."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import DAY_MS
from cag_runtime.homes.weather import NO_READING, TO_CELSIUS, is_plain_temperature, says_outdoors, scale_of
from cag_runtime.names import same_name, words_of
from cag_training.reading.channel import Channel
from cag_training.reading.faults import SMALL, codes_in
from cag_training.reading.headers import (
    HOME_WORDS,
    PHASE,
    WATT,
    Header,
    names_a_load,
    parse_header,
    role_of,
    unit_of,
    word_set,
)
from cag_training.reading.notes import counted, listed, one_line, option
from cag_training.reading.numbers import TEXT, Cells, holds_words, parse_numbers, sample_of, with_decimal_mark
from cag_training.reading.options import TEMPERATURES, Input, matches
from cag_training.reading.times import Moments, from_ms, from_sessions, in_zone, pop_times, unix_ms, zone_of
from cag_training.recording import Column

_NOT_POWER = "its name does not say power"
_NAMES = word_set("appliance device name entity sensor plug socket channel meter label variable series id")
_KINDS = word_set("field measurement quantity metric")


def read_table(frame: pd.DataFrame, source: Input) -> list[Channel]:
    """`frame` has distinct text headers, and is indexed by row number. It is used up, to save memory."""
    frame = _with_units_in_headers(chosen_rows(frame, source))
    for column in [column for column in frame.columns if source.meaning(column).role == "ignore"]:
        source.leave_out(column, "--column says so")
        del frame[column]
    if frame.empty:
        source.note("holds no rows of data")
        return []
    times = pop_times(frame, source)
    series = _pop_series(frame, times.moments if times else None, source)
    source = with_decimal_mark(frame, source)
    labels, sessions_ms = {label for _, label in series}, times.sessions_ms if times else None
    headers = _value_columns(frame, any(labels), sessions_ms is not None, source)
    if sessions_ms is not None:
        frame = frame.astype(object).fillna("-")  # So that every column keeps every row.
    homes: dict[str, list[Channel]] = {}
    for (home, label), rows in series.items():
        when = in_zone(times.moments[rows], source) if times else from_ms(np.arange(len(frame.index[rows])))
        if when.hasnans:
            rows, when = np.arange(len(frame))[rows][when.notna()], when.dropna()
        blank, found = Channel("", source, unix_ms(when), np.zeros(0), tz=zone_of(when), home=home), []
        blank.timed, blank.stamps_end = bool(times), bool(times and times.stamps_end)
        for column, header in headers.items():
            cells = frame.pop(column) if len(series) == 1 else frame[column]
            own = _header_for(label, header, len(labels), len(headers))
            found.append(_read_series(cells.iloc[rows], label, own, len(headers) == len(labels) == 1, blank))
        if (found := [channel for channel in found if len(channel.values)]) and sessions_ms is not None:
            found = [from_sessions(found, sessions_ms[rows], source)]
        homes.setdefault(home, []).extend(found)
        pa.default_memory_pool().release_unused()  # Or the text's memory is kept to the end.
    return [channel for home in homes.values() for channel in _without_other_numbers(home)]


def _with_units_in_headers(frame: pd.DataFrame) -> pd.DataFrame:
    """Where several columns hold units, each has that of the column before it."""
    pairs = {frame.columns[at - 1]: unit for at, unit in enumerate(frame.columns) if at and _is_unit(unit)}
    for column, unit in pairs.items() if len(pairs) > 1 else ():
        units = frame.pop(unit).astype(str).str.strip()
        units = units.where(~units.str.lower().isin(NO_READING))
        if units.nunique() > 1:
            frame[column] = frame[column].astype(str) + " " + units
        if units.count():
            frame = frame.rename(columns={column: f"{column} ({units.dropna().iloc[0]})"})
    return frame


def _value_columns(frame: pd.DataFrame, long: bool, sessions: bool, source: Input) -> dict[str, Header]:
    """The columns that may hold power, energy or the temperature outdoors, by their headers."""
    headers = {column: parse_header(column, frame.columns) for column in frame.columns}
    # Beside a plain "Power", or the "value" of a long table, the other columns tell of the same plug.
    plain = {header.quantity for header in headers.values() if not header.name and not header.other}
    chosen, of_a_plug = {}, long or "power" in plain
    for column, header in headers.items():
        aside = not sessions and ("power" in plain or (long and None in plain and bool(header.name)))
        its_own = names_a_load(header.name) or role_of(header.name) != "appliance"
        aside &= header.quantity != "power" and (same_name(header.name) == "total" or not its_own)
        bare = not of_a_plug and "temp" in column.lower()
        outdoors = says_outdoors(column) or (bare and is_plain_temperature(column))
        if (told := source.meaning(column)).role in TEMPERATURES or (outdoors and not told):
            chosen[column] = Header(column, None, "temperature", other=False)
        elif told or not (header.other or aside):
            chosen[column] = replace(header, other=False)
        else:
            meaning = "temperature" if "temp" in column.lower() else "W"
            source.leave_out(column, _NOT_POWER, *([] if holds_words(frame[column]) else [meaning]))
    return chosen


def _header_for(label: str, column: Header, labels: int, columns: int) -> Header:
    """The header that one series' part of a column would have in a wide table."""
    if not label or column.quantity == "temperature":
        return column
    meter = parse_header(label)
    if not column.name or (columns == 1 and (labels > 1 or role_of(meter.name) != "appliance")):
        name = meter.name or column.name
    else:
        name = f"{meter.name} {column.name}".strip() if labels > 1 else column.name
    quantity = "temperature" if says_outdoors(label) else meter.quantity or column.quantity
    return Header(name, meter.unit or column.unit, quantity, meter.other and not column.quantity)


def _read_series(cells: Cells, label: str, header: Header, alone: bool, blank: Channel) -> Channel:
    """One label's rows of one column, at the times of `blank`. It has no values if it is left out."""
    source, column, name = blank.source, str(cells.name), header.name or blank.source.name
    told = source.meaning(column, label, *([] if header.other else [name]))
    channel = replace(blank, name=name, told=told, role=told.role or role_of(name, alone or not header.name))
    channel.column = f"{label} {column}" if label and parse_header(column).name else label or column.strip()
    if channel.role == "appliance" and PHASE.search(name) and not told.role:
        channel.whole = parse_header(PHASE.sub("", name).strip()).name or source.name
    if told.role in TEMPERATURES or (header.quantity == "temperature" and not told):
        _read_temperature(cells, channel)
    elif told.role == "ignore" or (header.other and not told):
        source.leave_out(label or column, *(["--column says so"] if told else [_NOT_POWER, "W"]))
    else:
        _read_watts(cells.rename(channel.column), header, channel)
    return channel


def _read_watts(cells: Cells, header: Header, channel: Channel) -> None:
    source, column, usual = channel.source, channel.column, unit_of(channel.source.options.unit or "")
    usual = usual if usual and header.quantity in (None, usual.quantity) else None
    numbers, stated = parse_numbers(cells, channel.told.unit or header.unit or usual, source)
    if cells.dtype.kind in "bMm" or np.isnan(numbers).all() or holds_words(cells):
        return source.leave_out(column, "it holds no numbers")
    if header.quantity == "energy" and not stated:
        return source.leave_out(column, "it is energy in no stated unit", "kWh", "Wh")
    unit = stated or WATT
    channel.quantity, channel.unit = unit.quantity, stated.symbol if stated else None
    values = np.where(codes_in(numbers, counts=unit.quantity == "energy"), np.nan, numbers * unit.scale)
    # With timestamps, an empty cell is a moment at which only other meters reported.
    rows = cells.notna().to_numpy() if channel.timed and cells.hasnans else slice(None)
    if len(odd := cells[rows][np.isnan(values[rows])]):
        example = f"row {odd.index[0]}: {odd.iloc[0]!s:.40}"
        source.note(f"{column!r} has a gap at {counted(len(odd), 'cell')} without a reading ({example})")
    channel.times_ms = channel.times_ms[rows]
    channel.values = values[rows].astype(np.float32 if unit.quantity == "power" else np.float64)


def _read_temperature(cells: Cells, channel: Channel) -> None:
    """In degrees Celsius, unless it may be some other temperature than that outdoors."""
    source, column, told = channel.source, channel.column, channel.told
    plain = cells.str.replace(r"\s*°?\s*[CFK]?$", "", regex=True) if cells.dtype == TEXT else cells
    degrees = parse_numbers(plain, None, source)[0]
    known = (degrees > -90) & (degrees < 900)  # Others are codes.
    if not channel.timed or np.count_nonzero(known) < 2:
        return source.leave_out(column, "it holds no temperatures with times")
    ms, degrees = channel.times_ms[known], degrees[known]
    if not (scale := scale_of(f"{column} {cells[known].iloc[0]} {told.role}", degrees, ms / 1000)):
        return source.leave_out(column, "it may be Fahrenheit or Celsius", "celsius", "fahrenheit")
    celsius = np.polyval(TO_CELSIUS[scale], degrees)
    if not (told.role or (celsius.max() < 55 and (says_outdoors(column) or _is_like_outdoors(celsius, ms)))):
        return source.leave_out(column, "it may not be the temperature outdoors", "temperature")
    channel.name, channel.quantity, channel.unit = column, "temperature", scale
    channel.times_ms, channel.values = ms, celsius


def _is_like_outdoors(celsius: Floats, ms: Ints) -> bool:
    """Rooms and devices stay warm, and fridges steady. Outdoors gets cold, or swings with the day."""
    low, high = np.quantile(celsius, (0.01, 0.99))
    by_day = pd.Series(celsius).groupby(ms // DAY_MS)
    return bool(high - low > 6 and (low < 12 or (low < 25 and (by_day.max() - by_day.min()).median() > 7)))


def _without_other_numbers(channels: list[Channel]) -> Iterator[Channel]:
    """One table's channels, less those that repeat another, or that lack the unit that others state."""
    whose = [channel.name if channel.role in ("appliance", "mains") else channel.role for channel in channels]
    powered = {name for name, channel in zip(whose, channels, strict=True) if channel.quantity == "power"}
    stated = {x.quantity for x in channels if x.unit and not x.told.unit and x.quantity != "temperature"}
    for name, channel in zip(whose, channels, strict=True):
        bare = channel.role == "appliance" and not (channel.unit or channel.told or names_a_load(name))
        if channel.quantity == "energy" and name in powered:
            channel.source.leave_out(channel.column, "its power is there too")
        elif bare and stated and not ("power" in stated and _switches(channel.values)):
            channel.source.leave_out(channel.column, "it has no unit, as others have", "W", "kW", "kWh")
        else:
            yield channel


def _switches(numbers: Floats) -> bool:
    """Whether they rest at a low level and jump to a high one, as a load's watts do."""
    watts = pd.Series(numbers).dropna()
    low, spread = watts.min(), watts.max() - watts.min()
    rests = (watts < low + spread / 50).mean() > 0.1
    return bool(rests and spread > max(low, SMALL) and watts.diff().max() > spread / 4)


def chosen_rows(frame: pd.DataFrame, source: Input) -> pd.DataFrame:
    """The rows that --where asks for. Of several values for one column, any will do."""
    conditions = [text.partition("=") for text in source.options.where]
    for column in frame.columns:
        source.meaning(column)
        if wanted := [value.removesuffix(".0") for name, _, value in conditions if matches(name, column)]:
            cells = frame[column].astype(TEXT).fillna("").str.removesuffix(".0")
            kept = [cell for cell in cells.unique() if any(matches(value, cell) for value in wanted)]
            if not kept:
                source.note(f"no row has {listed(wanted)} in {column!r}, only {listed(cells.unique(), 9)}")
            frame = frame[cells.isin(kept)]
            frame = frame if holds_words(frame[column]) else frame.drop(columns=column)
    return frame


def _pop_series(frame: pd.DataFrame, times: Moments | None, source: Input) -> dict[tuple[str, str], Any]:
    """Take the labels out of `frame`. Returns each series' rows, by home and a label like "fridge (kW)"."""
    homes = [column for column in frame.columns if source.options.splits_by(column)][:1]
    names, keys = _keys(frame, homes, times, source)
    cells = {x: frame.pop(x) for x in dict.fromkeys(homes + names + keys) if frame.shape[1] > 1}
    source.notes.columns |= {one_line(column): Column("labels") for column in cells}
    labels = pd.DataFrame({key: _spelled_alike(cells[key]).array for key in homes + keys if key in cells})
    if labels.empty:
        return {("", ""): slice(None)}
    if source.options.homes in (None, "files"):
        _check_one_home(labels, frame, source)
    series = {}
    for key, rows in labels.groupby(list(labels), sort=False).indices.items():
        texts = dict(zip(labels.columns, key if isinstance(key, tuple) else (key,), strict=True))
        home = texts.pop(homes[0]) or f"no {homes[0]}" if homes else ""
        label = " ".join(f"({text})" if _is_unit(column) else text for column, text in texts.items() if text)
        series[home, label] = rows
    return series


def _keys(frame: pd.DataFrame, homes: list[str], times: Moments | None, source: Input) -> list[list[str]]:
    """The columns that are called like names, and the columns that tell the series apart or describe them."""

    def count(*by: Any) -> int:
        return frame.groupby([*homes, *by], sort=False, dropna=False).ngroups if homes or by else 1

    others = [column for column in frame.columns if column not in homes]
    texts = [column for column in others if holds_words(frame[column])]
    names = [x for x in others if _is_name(frame[x], x in texts) and count(x) <= max(20, len(frame) / 2)]
    kinds = [column for column in texts if column not in names and _says_what(frame[column], source)]
    keys: list[str] = []
    for name in sorted(names, key=lambda name: "id" in words_of(name)):  # A name is better than its id.
        if count(*keys, name) > count(*keys):
            keys.append(name)
    # Columns of any name are labels too, if their few values tell apart the rows of one time.
    repeats = times is not None and not (np.diff(unix_ms(times)) > 0).all()
    for column in sorted(others, key=lambda column: column not in texts) if repeats else ():
        if len(frame) < 1.1 * (moments := count(*keys, *kinds, times)):
            break
        cells, finer = frame[column], count(*keys, *kinds, times, column)
        few = cells.nunique() <= max(4 * pd.Series(times).value_counts().max(), 20 * (column in texts))
        is_key = column in texts or (finer > 0.95 * len(frame) and not parse_header(column).unit)
        if few and is_key and not cells.hasnans and finer > 1.1 * moments:
            keys.append(column)
    return [names, (keys or [name for name in names if name in texts and not _is_home(name)][:1]) + kinds]


def _is_name(cells: Cells, is_text: bool) -> bool:
    """Numbers under "Plug" or "House" are its watts, unless they are called "ID" or come in long blocks."""
    words = words_of(str(cells.name))
    if _is_home(str(cells.name)):
        blocks = np.count_nonzero(np.diff(pd.factorize(cells)[0])) + 1
        return is_text or blocks == cells.nunique() <= len(cells) / 10
    return _NAMES.issuperset(words) and (is_text or words[1:] == ["id"])


def _says_what(cells: Cells, source: Input) -> bool:
    """Whether a column of text says what was measured: by its header, by naming units, or as --where's."""
    column, sample = str(cells.name), sample_of(cells).astype(str).unique()
    chosen = any(matches(text.partition("=")[0], column) for text in source.options.where)
    telling = all(parse_header(x).unit or (chosen and role_of(x) != "appliance") for x in sample)
    return _KINDS.issuperset(words_of(column)) or _is_unit(column) or telling


def _check_one_home(labels: pd.DataFrame, frame: pd.DataFrame, source: Input) -> None:
    """Rows that each hold a mains, or several appliances, are whole homes', unless they are registers."""
    headers = [parse_header(column) for column in frame.columns if not holds_words(frame[column])]
    named = [header.name for header in headers if not header.other]
    whole = (len(named) > 1 and all(named)) or any(role_of(name) == "mains" for name in named)
    for key in labels.columns:
        cells, values = labels[key], labels[key].unique()
        named = [label for label in values if parse_header(label).name]
        parts = all(PHASE.search(x) or role_of(x) != "appliance" for x in named) or _says_what(cells, source)
        if len(values) > 1 and (_is_home(key) or (whole and not parts)):
            rows = [option("--where", f"{key}={x.removeprefix(f'{words_of(key)[0]} ')}") for x in values[:5]]
            cause = f"its column {key!r} tells {len(values)} series apart, which may be homes"
            raise source.stop(cause, option("--homes", key), *rows)


def _is_unit(column: str) -> bool:
    return words_of(column)[:1] in (["unit"], ["units"], ["einheit"], ["uom"], ["eenheid"])


def _is_home(column: str) -> bool:
    words = set(words_of(column)) - {"id", "no", "nr", "number", "name"}
    return bool(words) and words <= HOME_WORDS


def _spelled_alike(cells: Cells) -> Cells:
    """Each label in the spelling that it first has. A plug that has only a number is called "plug 7"."""
    column, first = str(cells.name), dict[str, str]()
    codes, found = pd.factorize(cells.astype(TEXT).fillna("").str.replace(r"^(\d+)\.0$", r"\1", regex=True))
    names = [" ".join([*words_of(column)[:1], name]) if name.isdigit() else name.strip() for name in found]
    usual = names if _is_unit(column) else [first.setdefault(same_name(name), name) for name in names]
    return pd.Series(usual, dtype=TEXT).iloc[codes]
