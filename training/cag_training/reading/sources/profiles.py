"""What `cag-sample` writes. Each profile is a further stretch of the same appliances."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.errors import CagError
from cag_runtime.times import parse_zone
from cag_runtime.writers import events
from cag_training.reading.channel import MAINS, Channel
from cag_training.reading.headers import WATT
from cag_training.reading.joining import weeks_past
from cag_training.reading.notes import Notes, counted, opening
from cag_training.reading.numbers import TEXT, decimal_mark, parse_numbers
from cag_training.reading.options import ReadOptions
from cag_training.reading.roles import Role
from cag_training.reading.sources.stores import attribute, check_size, load
from cag_training.reading.tables import Table
from cag_training.reading.timestamps import DAY_MS, in_utc, pop_times

HDF5_FORMAT = "cag-profiles"
_FACTS = ("period_s", "start", "tz")


def read_npz(path: Path, options: ReadOptions, notes: Notes) -> list[Channel]:
    with opening(path, "profiles"), np.load(path, allow_pickle=False) as arrays:
        if "_period_s" not in arrays:
            raise CagError(f"{path}: was not written by cag-sample; save other arrays as a CSV table")
        for member in arrays.zip.infolist():
            check_size(member.file_size, f"{path}, {member.filename}")
        facts = {fact: arrays[f"_{fact}"].item() for fact in _FACTS}
        return _from_arrays(arrays.files, arrays.__getitem__, facts, str(path), options, notes)


def read_profile_store(store: h5py.File, options: ReadOptions, notes: Notes) -> list[Channel]:
    facts = {fact: attribute(store, fact) for fact in _FACTS}
    # A name that HDF5 cannot hold as a key, such as one with a slash, is kept in an attribute.
    arrays = {str(attribute(array, "name") or key): array for key, array in store.items()}
    return _from_arrays(arrays, lambda name: load(arrays[name]), facts, store.filename, options, notes)


def is_event_table(table: Table) -> bool:
    return tuple(table.frame) == events.HEADER


def is_profile_table(table: Table) -> bool:
    columns = [str(column).lower() for column in table.frame]
    return columns[:2] == ["profile", "time"] and "total" in columns and not table.frame.empty


def read_profile_table(table: Table, options: ReadOptions, notes: Notes) -> list[Channel]:
    """Columns `profile,time,<appliances>,total`, and then perhaps `mains`, `seed` and `model`."""
    frame, where = table.frame, table.where
    headers = [str(column).lower() for column in frame]
    total = len(headers) - 1 - headers[::-1].index("total")
    mains = total + 1 if headers[total + 1 : total + 2] == [MAINS] else total
    times = pop_times(frame.iloc[:, 1:2].copy(), where, options, notes)
    if times is None:
        raise CagError(f"{where}: its time column holds no dates; write times like 2024-01-31 18:30:00")
    cells = {at: frame.iloc[:, at] for at in (*range(2, total), mains)}
    mark = options.decimal or decimal_mark(
        (each for each in cells.values() if each.dtype == TEXT), where, table.commas
    )
    watts = {
        at: parse_numbers(each, mark, WATT, where).values.astype(np.float32) for at, each in cells.items()
    }
    # The apostrophe keeps a spreadsheet from running a name as a formula.
    names = {
        at: MAINS if at == mains else re.sub(r"^'(?=[=+@-])", "", str(frame.columns[at])) for at in cells
    }
    profiles = []
    for rows in frame.groupby(frame.columns[0], sort=False).indices.values():
        when = in_utc(times[rows], options.tz, where, notes)
        if when.valid.any():
            ms, rows = when.ms[when.valid], np.asarray(rows)[when.valid]
            profiles.append(
                [
                    Channel(names[at], where, ms, watts[at][rows], tz=when.tz, role=_role(at == mains))
                    for at in cells
                ]
            )
    return in_sequence(profiles, options, notes)


def in_sequence(profiles: list[list[Channel]], options: ReadOptions, notes: Notes) -> list[Channel]:
    """One channel per appliance, unless each profile is a home. All have the same channels and times."""
    if options.splits_by("profile"):
        return [
            replace(c, home=f"profile {n}", generated=True) for n, own in enumerate(profiles) for c in own
        ]
    leaders = [next(channel for channel in profile if len(channel.values)) for profile in profiles]
    intervals = np.diff(np.unique(leaders[0].times_ms))
    step_ms = int(intervals.min()) if len(intervals) else leaders[0].step_ms
    times = _weeks_apart(
        [each.times_ms for each in leaders],
        step_ms or 1,
        options.tz or leaders[0].tz,
        leaders[0].where,
        notes,
    )
    joined = [
        (each[0], np.concatenate([channel.values for channel in each]))
        for each in zip(*profiles, strict=True)
    ]
    return [
        replace(first, times_ms=times[: len(values)], values=values, step_ms=step_ms, generated=True)
        for first, values in joined
    ]


def _from_arrays(
    keys: Iterable[str],
    array: Callable[[str], Floats],
    facts: dict[str, Any],
    where: str,
    options: ReadOptions,
    notes: Notes,
) -> list[Channel]:
    names = [key for key in keys if not key.startswith("_")]
    watts = {name: array(name) for name in names}
    mains = array("_mains") if "_mains" in keys else np.sum(list(watts.values()), axis=0, dtype=np.float32)
    if any(each.shape != mains.shape for each in watts.values()) or not np.isfinite(mains).all():
        raise ValueError("its arrays are not all finite and of one shape")
    count, steps = mains.shape
    step_ms, tz = round(facts["period_s"] * 1000), facts["tz"]
    one = round(datetime.fromisoformat(facts["start"]).timestamp() * 1000) + np.arange(steps) * step_ms
    meters = [(name, each, False) for name, each in watts.items()] + [(MAINS, np.asarray(mains), True)]
    profiles = [
        [
            Channel(name, where, one, each[n], tz=tz, role=_role(whole), step_ms=step_ms)
            for name, each, whole in meters
        ]
        for n in range(count)
    ]
    return in_sequence(profiles, options, notes)


def _role(is_mains: bool) -> Role:
    return "mains" if is_mains else "appliance"


def _weeks_apart(profiles: Iterable[Ints], step_ms: int, tz: str | None, where: str, notes: Notes) -> Ints:
    """The times of all profiles, each moved by whole weeks past the one before, and kept on one grid."""
    zone, moved = parse_zone(tz or "UTC"), list[Ints]()
    for times in profiles:
        shift_ms = 0
        if moved:
            limit_ms = int(moved[-1].max()) + 3 * step_ms + DAY_MS // 12  # Two hours allow for summer time.
            shift_ms = round(weeks_past(int(times.min()), limit_ms, zone) / step_ms) * step_ms
        moved.append(times + shift_ms)
    if len(moved) > 1:
        notes.add(
            where, f"its {counted(len(moved), 'profile')} count as stretches of one home, whole weeks apart"
        )
    return np.concatenate(moved)
