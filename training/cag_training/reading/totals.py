"""Checking a home's meters against each other, so that no watt is counted twice.

The evidence is in the edges. When an appliance switches, every meter above it moves by as many watts.
"""

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from cag_runtime.arrays import Ints
from cag_training.reading.channel import Channel
from cag_training.reading.faults import IDLE_W, SMALL, WIRED_W
from cag_training.reading.headers import home_number, names_a_load
from cag_training.reading.notes import column_options, listed

FEWEST_EDGES = 4  # Of an appliance, that show anything.
MOST_EDGES = 100  # Of each, the largest so many are compared, and twenty times as many other steps in all.
CLOSE = 0.15  # Two meters see one edge, or one load, alike to within this share.
ACCURACY = 0.03  # Two meters agree on energy to within this share.


class EdgeSample:
    """Every meter's watts at the same steps, and a step before those: at each one's edges, and all over."""

    def __init__(self, meters: list[Channel]) -> None:
        edges = {meter.name: _edges(meter) for meter in meters}
        spread = [x.watts.index[:: len(x.watts) * len(meters) // (20 * MOST_EDGES) + 1] for x in meters]
        steps = np.unique(np.concatenate([*edges.values(), *spread]))
        self.edges = {name: np.searchsorted(steps, own) for name, own in edges.items()}
        self.watts, before = (
            {x.name: x.watts.reindex(at, method="ffill", tolerance=0).to_numpy(float) for x in meters}
            for at in (steps, steps - 1)
        )
        self.moves = {name: self.watts[name] - before[name] for name in before}

    def response(self, upper: str, lower: str) -> float:
        """The watts by which `upper` moves for each one of an edge in `lower`; NaN if it keeps to none."""
        ratios = self.moves[upper][self.edges[lower]] / self.moves[lower][self.edges[lower]]
        ratios = ratios[~np.isnan(ratios)]
        if len(ratios) < FEWEST_EDGES:
            return np.nan
        usual = float(np.median(ratios))
        return usual if np.mean(np.abs(ratios - usual) <= CLOSE * abs(usual)) > 0.5 else np.nan

    def holds(self, upper: str, lower: str) -> bool:
        return abs(self.response(upper, lower) - 1) < CLOSE and self.covers(upper, [lower])

    def rises_with(self, upper: str, lowers: list[str]) -> bool:
        """Whether it moves with their sum on average. Means over long steps blur the single edges."""
        moves = np.array([self.moves[upper], np.sum([self.moves[name] for name in lowers], axis=0)])
        own, theirs = moves[:, ~np.isnan(moves).any(axis=0)]
        if not (spread := theirs @ theirs) or np.count_nonzero(theirs) < 2 * FEWEST_EDGES:
            return False
        slope = own @ theirs / spread
        error = np.std(own - slope * theirs) / np.sqrt(spread)
        return bool(abs(slope - 1) < 2 * CLOSE and error < 2 * CLOSE)

    def covers(self, upper: str, lowers: list[str]) -> bool:
        """Whether it is never much less than their sum."""
        total = sum(self.watts[name] for name in lowers)
        return bool(np.nansum((total - self.watts[upper]).clip(0)) <= ACCURACY * np.nansum(total))

    def rest(self, upper: str, lowers: list[str]) -> float:
        """The share of its energy by which it differs from their sum; NaN if that is nowhere known."""
        difference = np.abs(self.watts[upper] - sum(self.watts[name] for name in lowers))
        known = ~np.isnan(difference)
        energy = self.watts[upper][known].sum()
        return float(difference[known].sum() / energy) if energy else np.nan

    def addends(self, upper: str, others: list[str]) -> list[str]:
        """Those of the others whose sum it is, if any."""
        watts = np.nan_to_num([self.watts[name] for name in (upper, *others)])
        if not others or not len(self.edges[upper]):
            return []
        weights, _ = nnls(watts[1:].T, watts[0], maxiter=100 * len(others))
        found = [name for name, weight in zip(others, weights, strict=True) if weight > 0.5]
        return found if found and self.rest(upper, found) < ACCURACY / 3 else []


def _edges(meter: Channel) -> Ints:
    """The steps at which it switches by the most."""
    steps, sizes = meter.steps, np.abs(np.diff(meter.watts.to_numpy()))
    at = np.flatnonzero((sizes > IDLE_W / 10) & (np.diff(steps) == 1))
    if len(at) < FEWEST_EDGES:
        return np.zeros(0, np.int64)
    at = at[np.argpartition(-sizes[at], min(MOST_EDGES, len(at) - 1))[:MOST_EDGES]]
    return np.asarray(steps[1:][at[sizes[at] > np.sort(sizes[at])[-FEWEST_EDGES] / 4]])


def balanced(
    plugs: list[Channel], mains: Channel | None, period_s: float
) -> tuple[list[Channel], Channel | None]:
    """The plugs, less any that hold others; and the mains, which one of those may turn out to be."""
    _check_one_home(plugs, bool(mains))
    if len(plugs) + bool(mains) < 2:
        return plugs, mains
    sample, kept = EdgeSample([*plugs, mains] if mains else plugs), list(plugs)
    for meter in sorted(plugs, key=lambda meter: -meter.watts.mean()):
        name, others = meter.name, [other.name for other in kept if other is not meter]
        if mains and not meter.unit:
            _check_scale(meter, sample.response(mains.name, name), period_s)
        if meter.told.role or not (others or mains):
            continue
        addends = sample.addends(name, others)
        if not (parts := addends if len(addends) > 1 else _parts_of(meter, others, mains, sample)):
            continue
        if mains is None and sample.covers(name, others) and not names_a_load(name):
            meter.take_for("mains", f"it holds {listed(others, 3)}")
            mains = meter
        elif mains or len(addends) > 1:
            meter.take_for("ignore", f"it holds {listed(parts, 3)}")
        elif names_a_load(name):
            continue
        else:
            raise meter.doubt(f"moves with {listed(parts, 3)}, as a total does", "mains", "appliance")
        kept = [other for other in kept if other is not meter]
    if mains and kept:
        _check_against_mains(kept, mains)
    return kept, mains


def _parts_of(meter: Channel, others: list[str], mains: Channel | None, sample: EdgeSample) -> list[str]:
    """Those of the other plugs whose watts pass through this meter too."""
    name, held = meter.name, [other for other in others if sample.holds(meter.name, other)]
    if mains and sample.addends(name, [mains.name]) and not sample.covers(mains.name, [name, *others]):
        return others  # It is the mains again.
    if mains:  # Two loads that only switch together would move the mains by twice as much.
        return [other for other in held if sample.holds(mains.name, other)]
    if sample.covers(name, others) and sample.rises_with(name, others) and _is_like_a_home(meter):
        return others
    # Unlike an appliance's other leg, or a second lamp on one switch, a total has more in it.
    return held if held and sample.rest(name, held) > CLOSE else []


def _check_scale(plug: Channel, response: float, period_s: float) -> None:
    """The mains shows the unit of numbers that name none. Small factors may be chance."""
    factors = {"kW": 1e3, "mW": 1e-3, "Wh": 3600 / period_s, "kWh": 3.6e6 / period_s}
    units = [unit for unit, x in factors.items() if 2 / 3 < response / x < 3 / 2 and not 0.1 < x < 10]
    if units or 100 < response < 250:  # Amperes move it by the voltage.
        raise plug.doubt(f"names no unit, and each 1 of it moves the mains by {response:.4g} W", *units, "W")


def _check_against_mains(plugs: list[Channel], mains: Channel) -> None:
    means = pd.Series({plug.name: plug.watts.mean() for plug in plugs})
    if means.sum() > (1 + ACCURACY) * (whole := mains.watts.mean()):
        cause = f"averages {whole:.0f} W, but the appliances add up to {means.sum():.0f} W"
        largest = column_options(str(means.idxmax()), "ignore", "generation")
        raise mains.doubt(cause, also=[*largest, *column_options(mains.name, "appliance", "kW")])


def _check_one_home(plugs: list[Channel], has_mains: bool) -> None:
    """Columns of whole homes are no appliances of one large one."""
    plugs = [plug for plug in plugs if not plug.told.role]
    numbered = {home_number(plug.name) for plug in plugs} - {None}
    too_large = len(plugs) > 2 and sum(plug.watts.mean() for plug in plugs) > WIRED_W
    like_homes = sum(map(_is_like_a_home, plugs)) > max(1, 2 * len(plugs) / 3)
    if len(numbered) > 1 or (not has_mains and (too_large or like_homes)):
        cause = f"{listed((plug.name for plug in plugs), 3)} look like several homes"
        meanings = ("appliance", "mains") if len(plugs) <= 3 else ("appliance",)  # Three may be phases.
        raise plugs[0].source.stop(cause, "--homes columns", *column_options("*", *meanings))


def _is_like_a_home(plug: Channel) -> bool:
    """Never off, and yet far from steady."""
    low, usual, high = plug.sample.quantile([0.05, 0.5, 0.999])
    return bool(low > SMALL and high > max(500, 2 * usual) and not names_a_load(plug.name))
