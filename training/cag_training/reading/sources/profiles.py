"""What `cag-sample` writes. Each profile has its own channels, under its own `home`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_training.reading.channel import MAINS, Channel
from cag_training.reading.inputs import Input
from cag_training.reading.notes import opening
from cag_training.reading.numbers import parse_numbers, with_decimal_mark
from cag_training.reading.sources.stores import check_size
from cag_training.reading.time_columns import pop_times
from cag_training.reading.times import Stamps, from_ms, in_utc

FACTS = ("period_s", "start", "tz")


def read_npz(path: Path, source: Input) -> list[Channel]:
    with opening(path, "profiles"), np.load(path, allow_pickle=False) as arrays:
        if "_period_s" not in arrays:
            raise source.stop("was not written by cag-sample; save other arrays as a CSV table")
        for member in arrays.zip.infolist():
            check_size(member.file_size, f"{path}, {member.filename}")
        return from_arrays(arrays, {fact: arrays[f"_{fact}"].item() for fact in FACTS}, source)


def from_arrays(arrays: Mapping[str, Floats], facts: dict[str, Any], source: Input) -> list[Channel]:
    watts = {name: arrays[name] for name in arrays if not name.startswith("_")}
    mains = arrays["_mains"] if "_mains" in arrays else np.sum(list(watts.values()), axis=0, dtype=np.float32)
    mains = np.asarray(mains + arrays.get("_solar", 0))  # What the home consumed.
    if any(each.shape != mains.shape for each in watts.values()) or not np.isfinite(mains).all():
        raise ValueError("its arrays are not all finite and of one shape")
    start_s, step_ms = datetime.fromisoformat(facts["start"]).timestamp(), round(facts["period_s"] * 1000)
    times = from_ms(start_s * 1000 + np.arange(mains.shape[1]) * step_ms, wall=False, tz=facts["tz"])
    profiles = (_profile(n, n, times, watts, mains, source) for n in range(len(mains)))
    return [replace(channel, step_ms=step_ms) for profile in profiles for channel in profile]


def is_profile_table(frame: pd.DataFrame) -> bool:
    columns = [column.lower() for column in frame.columns]
    return columns[:2] == ["profile", "time"] and "total" in columns and not frame.empty


def read_profile_table(frame: pd.DataFrame, source: Input) -> list[Channel]:
    """Columns `profile,time,<appliances>,total`, and then perhaps `solar`, `mains` and others."""
    columns = {column.lower(): column for column in frame.columns}
    appliances = frame.columns[2 : list(frame).index(columns["total"])]
    if not (times := pop_times(frame.iloc[:, 1:2].copy(), source)):
        raise source.stop("its time column holds no dates; write times like 2024-01-31 18:30:00")
    derived = [name for name in frame.columns[len(appliances) + 3 :] if name in (MAINS, "solar")]
    cells = frame[[*appliances, *(derived if MAINS in derived else [columns["total"]])]]
    source = with_decimal_mark(cells, source)
    values = [parse_numbers(cells[x], None, source)[0].astype(np.float32) for x in cells.columns]
    mains = np.sum(values[len(appliances) :], axis=0)  # With its solar, what the home consumed.
    # The apostrophe keeps a spreadsheet from running a name as a formula.
    watts = dict(zip((re.sub(r"^'(?=[=+@-])", "", name) for name in appliances), values, strict=False))
    channels = []
    for number, rows in enumerate(frame.groupby(frame.columns[0], sort=False).indices.values()):
        when = in_utc(times.stamps[rows], source)
        channels += _profile(number, np.asarray(rows)[when.valid], when[when.valid], watts, mains, source)
    return channels


def _profile(
    number: int, rows: Any, times: Stamps, watts: dict[str, Floats], mains: Floats, source: Input
) -> list[Channel]:
    meters = [*((name, each, "appliance") for name, each in watts.items()), (MAINS, mains, "mains")]
    facts: dict[str, Any] = {"tz": times.tz, "home": f"profile {number}", "generated": True}
    return [Channel(name, source, times.ms, each[rows], role=role, **facts) for name, each, role in meters]
