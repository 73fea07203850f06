"""From the files that users have to a `Dataset`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cag_runtime.errors import CagError
from cag_runtime.times import parse_duration
from cag_training.reading.options import ReadOptions
from cag_training.recording import Dataset, Recording, Stretch

__all__ = ["Data", "ReadOptions", "read"]

Data = str | Path | Sequence[str | Path] | pd.DataFrame


def read(data: Data, options: ReadOptions = ReadOptions()) -> Dataset:  # noqa: B008
    files: list[Path] = []
    if not isinstance(data, pd.DataFrame):
        for path in map(Path, [data] if isinstance(data, str | Path) else data):
            files += sorted(path.rglob("*.csv*")) if path.is_dir() else [path]
    frames = [data] if isinstance(data, pd.DataFrame) else [pd.read_csv(file) for file in files]
    frames = [
        f.set_index(pd.to_datetime(f.pop("time"))) if "time" in f else f for f in map(pd.DataFrame, frames)
    ]
    period = parse_duration(options.period) if options.period else None
    clock = isinstance(frames[0].index, pd.DatetimeIndex)
    if clock:
        times = [pd.DatetimeIndex(f.index).as_unit("ms").to_numpy("int64") / 1000 for f in frames]
        period = period or float(np.median(np.diff(times[0])))
        origin = min(t[0] for t in times) // 86400 * 86400
        steps = [((t - origin) // period).astype(int) for t in times]
    elif period is None:
        raise CagError("the data has no timestamps; give the time between rows, such as --period 10s")
    else:
        ends = np.cumsum([len(f) + 1 for f in frames])
        steps = [np.arange(end - len(f) - 1, end - 1) for f, end in zip(frames, ends, strict=True)]
    found: dict[str, list[Stretch]] = {}
    for frame, step in zip(frames, steps, strict=True):
        frame = frame.groupby(step).mean()
        for name in frame:
            column = frame[name].dropna()
            at, watts = column.index.to_numpy(), column.to_numpy("float32")
            cuts = np.flatnonzero(np.diff(at) > 1) + 1
            parts = zip(np.split(at, cuts), np.split(watts, cuts), strict=True)
            found.setdefault(str(name), []).extend(Stretch(int(a[0]), w) for a, w in parts)
    recordings = {
        name: Recording(name, tuple(found[name]), period, origin if clock else None, options.tz or "UTC")
        for name in found
    }
    mains = next(
        (recordings.pop(n) for n in found if n.lower() in ("aggregate", "all", "mains", "total")), None
    )
    return Dataset({name: recordings[name] for name in options.appliances or recordings}, mains, [], files)
