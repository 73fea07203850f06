"""Whether a meter generates. Its name may suggest so, but the numbers decide."""

import numpy as np
import pandas as pd

from cag_runtime.planning.calendar import HOUR_MS
from cag_training.reading.channel import Meter
from cag_training.reading.faults import goes_negative
from cag_training.reading.grid import Grid
from cag_training.reading.roles import names_a_load
from cag_training.reading.totals import EdgeSample
from cag_training.reading.units import SAMPLE


def check_roles(meters: list[Meter], mains: Meter | None, grid: Grid) -> None:
    """Change the role of each meter whose numbers contradict its name. Generation becomes positive."""
    exports = any(goes_negative(meter.watts.to_numpy()) for meter in meters if meter.role == "mains")
    for meter in (meter for meter in meters if meter.role != "mains" and not meter.first.generated):
        watts = meter.watts.iloc[:: len(meter.watts) // SAMPLE + 1]
        if (watts < 0).any() and watts.clip(0).sum() < -watts.clip(None, 0).sum() / 4:
            if meter.role == "appliance" and goes_negative(watts.to_numpy()):
                meter.take_for("generation", "it is mostly negative")
            if meter.role != "appliance":  # Some meters count what leaves the home as negative.
                meter.watts = -meter.watts
                continue
        if meter.first.told.role:
            continue
        day = _mean_day(watts, grid)
        if meter.role != "appliance" and _is_drawn(meter, mains, _may_be_solar(watts, day, meter)):
            meter.take_for("appliance", "it behaves like a load, and not like solar panels")
        elif meter.role == "appliance" and goes_negative(watts.to_numpy()):
            raise meter.doubt("goes well below zero, as a battery or a net meter does", "mains", "generation")
        elif meter.role == "appliance" and not names_a_load(meter.name) and _is_solar(watts, day, grid):
            if exports:
                meter.take_for("generation", "it follows the sun, and the mains goes negative")
            elif len(meters) > 1 or meter.first.quantity == "power":
                raise meter.doubt("rises and sets each day, as solar panels do", "generation", "appliance")


def _is_drawn(meter: Meter, mains: Meter | None, like_solar: bool) -> bool:
    """A load fits under the mains, and lifts it. One of the two will do if it is unlike solar panels."""
    if mains is None or not (meter.watts > 0).any():
        return not like_solar
    sample = EdgeSample([mains, meter])
    evidence = sample.covers(mains.name, [meter.name]), sample.rises_with(mains.name, [meter.name])
    return all(evidence) if like_solar else any(evidence)


def _hours(watts: "pd.Series[float]", grid: Grid) -> "pd.Index[int]":
    return watts.index * grid.period_ms // HOUR_MS % 24


def _mean_day(watts: "pd.Series[float]", grid: Grid) -> "pd.Series[float] | None":
    """By the hour, as shares of the highest. None if the data does not show every hour."""
    day = watts.groupby(_hours(watts, grid)).mean()
    return day / day.max() if grid.origin_ms is not None and len(day) == 24 and day.max() > 0 else None


def _share_between(watts: "pd.Series[float]") -> float:
    """Of the time that it is on, the share at levels between low and full. A switched load has none."""
    shares = watts / watts.nlargest(len(watts) // 1000 + 1).min()
    return float(shares[shares > 0.01].between(0.1, 0.6).mean())


def _may_be_solar(watts: "pd.Series[float]", day: "pd.Series[float] | None", meter: Meter) -> bool:
    """Dark for some hours of each day, and at all levels between; or the data cannot show."""
    if day is None:
        return True
    peaks_by_day = meter.first.tz is None or 6 <= day.argmax() <= 17  # If the clock is the home's own.
    return bool((day < 0.05).sum() >= 4 and peaks_by_day and _share_between(watts) > 0.1)


def _is_solar(watts: "pd.Series[float]", day: "pd.Series[float] | None", grid: Grid) -> bool:
    """Nothing at night, something on every noon, and all levels between."""
    if day is None or watts.max() < 100 or not 5 <= (day < 0.01).sum() <= 17:
        return False
    gradual = np.abs(day - np.roll(day, 1)).max() < 0.45
    daily = (watts[_hours(watts, grid) == day.argmax()] > watts.max() / 100).mean() > 0.9
    return bool(gradual and daily and _share_between(watts) > 0.25)
