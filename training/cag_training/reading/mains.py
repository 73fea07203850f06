"""What the home consumed, from its meters of the mains, of generation and of export."""

from functools import reduce

import numpy as np
import pandas as pd

from cag_runtime.errors import CagError
from cag_training.reading.channel import Meter
from cag_training.reading.doubts import goes_negative
from cag_training.reading.notes import Notes, listed, option
from cag_training.reading.roles import family_of, is_grid, is_part

MOST_PARTS = 4  # Three phases, or four tariffs. More meters of one name are so many homes.
ALIKE = 0.1  # Two meters of one thing differ by less than this share of their energy.


def without_unneeded(meters: list[Meter], notes: Notes) -> list[Meter]:
    """Generation serves only to complete a mains, and export only together with generation."""
    roles = {meter.role for meter in meters}
    if {"mains", "generation"} <= roles:
        return meters
    for meter in meters:
        if meter.role == "generation":
            remedy = option(meter.name, "appliance")
            notes.add(
                meter.first.where, f"left out {meter.name!r} as generation; if it is drawn, give {remedy}"
            )
        elif meter.role == "export" and "mains" in roles and np.nansum(meter.first.values):
            notes.add(meter.first.where, "the home exports, so its mains lacks what it generates for itself")
    return [meter for meter in meters if meter.role in ("appliance", "mains")]


def consumption(meters: list[Meter], notes: Notes) -> Meter | None:
    """The mains, with what the home generated and used itself. None if no meter is a mains."""
    mains = _largest(_wholes(meters, "mains"), notes)
    if mains is None:
        return None
    made, sold = (_sum(_wholes(meters, role)) for role in ("generation", "export"))
    where, name, watts = mains.first.where, mains.name, mains.watts
    signed = goes_negative(watts.to_numpy())
    if made is not None and (signed or is_grid(name) or _sinks_with(watts, made.watts)):
        if sold is not None and not signed:
            watts, name = watts - sold.watts, f"{name} - {sold.name}"
        elif not signed and (watts[made.watts.reindex(watts.index) > 0] <= 0).mean() > 0.05:
            raise CagError(
                f"{where}: {name!r} rests at 0 while {made.name!r} generates, so what the home used then is "
                f"unknown; add a column of export, or give {option(made.name, 'ignore')} to learn its import"
            )
        watts, name = (watts + made.watts).dropna(), f"{name} + {made.name}"
    if goes_negative(watts.to_numpy()):
        raise CagError(
            f"{where}: {name!r} goes down to {watts.min():.0f} W, so it is not what the home consumed; name "
            f"what generates with --column NAME=generation, or give {option(mains.first.name, 'ignore')}"
        )
    if name not in ("mains", mains.first.home):
        notes.add(where, f"the mains is {name!r}")
    return Meter(name, "mains", mains.channels, watts)


def _wholes(meters: list[Meter], role: str) -> list[Meter]:
    """The meters of this role, with the parts of each whole added up, and the largest first."""
    families: dict[tuple[str, bool], list[Meter]] = {}
    for meter in meters:
        if meter.role == role and not meter.watts.empty:
            if role != "mains" and meter.watts.clip(0).sum() < -meter.watts.clip(None, 0).sum() / 4:
                meter.watts = -meter.watts  # Some meters count what leaves the home as negative.
            # The user names each leg of a mains, but no two totals.
            told = role == "mains" and meter.first.told.role and not is_part(meter.name)
            key = (
                ("", True)
                if told
                else (family_of(meter.name), True)
                if is_part(meter.name)
                else (meter.name, False)
            )
            families.setdefault(key, []).append(meter)
    if role == "mains" and (told_of := [f for f in families.values() if any(m.first.told.role for m in f)]):
        return [_added([meter for family in told_of for meter in family])]
    for parts in families.values():
        if role == "mains" and len(parts) > MOST_PARTS:
            raise _several_homes(parts)
    return sorted(map(_added, families.values()), key=lambda meter: -meter.watts.mean())


def _added(parts: list[Meter]) -> Meter:
    """Phases are summed where all were recorded. Tariffs, which take turns, follow each other."""

    def add(one: "pd.Series[float]", other: "pd.Series[float]") -> "pd.Series[float]":
        return one.add(other, fill_value=0) if _take_turns(one, other) else (one + other).dropna()

    channels = [channel for part in parts for channel in part.channels]
    name = " + ".join(part.name for part in parts)
    return Meter(name, parts[0].role, channels, reduce(add, (part.watts for part in parts)))


def _take_turns(one: "pd.Series[float]", other: "pd.Series[float]") -> bool:
    return len(one.index.intersection(other.index)) < min(len(one), len(other)) / 2


def _largest(wholes: list[Meter], notes: Notes) -> Meter | None:
    """Any other total of one home fits under the largest: the sum of its plugs, say, or its net import."""
    if not wholes:
        return None
    mains = wholes[0]
    for other in wholes[1:]:
        if _take_turns(mains.watts, other.watts):  # The same meter, under another name in later files.
            mains.watts = mains.watts.combine_first(other.watts)
        elif (other.watts - mains.watts).clip(0).mean() > ALIKE * abs(mains.watts.mean()):
            raise _several_homes([mains, other])
        else:
            notes.retake(other, "ignore", f"{mains.name} is the mains")
    return mains


def _several_homes(meters: list[Meter]) -> CagError:
    return CagError(
        f"{meters[0].first.where}: {listed((meter.name for meter in meters), 3)} cannot be one home's mains; "
        f"give --homes columns if each is a home's, or else {option(meters[-1].first.name, 'ignore')}"
    )


def _sum(wholes: list[Meter]) -> Meter | None:
    """Without meters that repeat another, or the others together. None if that leaves nothing at all."""
    kept: list[Meter] = []
    for meter in reversed(wholes):
        known = [each.watts for each in kept] + ([_added(kept).watts] if kept else [])
        differences = [(meter.watts - watts).abs().mean() for watts in known]
        if meter.watts.any() and not any(each <= ALIKE * meter.watts.abs().mean() for each in differences):
            kept.append(meter)
    return _added(kept) if kept else None


def _sinks_with(mains: "pd.Series[float]", made: "pd.Series[float]") -> bool:
    """Whether the mains' base load falls while the home generates, which shows that it is a net one."""
    made = made.reindex(mains.index)
    bright, dark = made > made.max() / 2, made < made.max() / 20
    fall = mains[dark].quantile(0.1) - mains[bright].quantile(0.1)
    return bool(fall > np.minimum(made[bright].mean() / 3, 0.9 * mains[dark].quantile(0.1)))
