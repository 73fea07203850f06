"""Rows that have a start and an end: a meter's intervals, or sessions such as those of a car's charger."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats, Ints
from cag_runtime.planning.calendar import DAY_MS, HOUR_MS
from cag_training.reading.channel import MOST_CLASHING, Channel
from cag_training.reading.inputs import Input
from cag_training.reading.notes import column_options, counted, option


def are_sessions(starts_ms: Ints, lengths_ms: Floats) -> bool:
    """A meter's rows, in contrast, come at one short step, or each ends as another starts."""
    spacings_ms = np.diff(np.unique(starts_ms))
    if not (lengths_ms > 0).any() or not len(spacings_ms):
        return False
    if (usual_ms := np.median(spacings_ms)) <= HOUR_MS and np.mean(spacings_ms == usual_ms) > 0.8:
        return False
    ends_ms = starts_ms + np.fmax.reduce(lengths_ms, axis=1)
    shortfalls = [0, 1, 1000, 60_000] + [DAY_MS] * (not (starts_ms % DAY_MS).any())  # As in 00:00 to 00:59.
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
