"""Checking a home's meters against each other, so that no watt is counted twice.

The evidence is in the edges. When an appliance switches, every meter above it moves by as many watts.
"""

import numpy as np
from scipy.optimize import nnls

from cag_runtime.arrays import Floats, Ints
from cag_runtime.errors import CagError
from cag_training.reading.channel import Meter, steps_of
from cag_training.reading.faults import IDLE_W
from cag_training.reading.notes import Notes, listed, option
from cag_training.reading.roles import home_number, names_a_load

EDGES, FEWEST_EDGES = 100, 4  # Of each appliance: the largest, and the fewest that show anything.
SAMPLE = 2000  # Further steps, evenly spread, at which levels are compared.
CLOSE = 0.15  # Two meters see one edge alike to within this share.
ACCURACY = 0.03  # Two meters agree on energy to within this share.
MOST_HOME_W = 20_000  # On average. No home's appliances add up to more.


class Survey:
    """Every meter's watts at the same steps, and a step before those: at each one's edges, and all over."""

    def __init__(self, meters: list[Meter]) -> None:
        edges = {meter.name: _edges(meter) for meter in meters}
        spread = [meter.watts.index[:: len(meter.watts) * len(meters) // SAMPLE + 1] for meter in meters]
        steps = np.unique(np.concatenate([*edges.values(), *spread]))
        self.edges = {name: np.searchsorted(steps, own) for name, own in edges.items()}
        self.watts = {meter.name: _at(meter, steps) for meter in meters}
        self.moves = {meter.name: self.watts[meter.name] - _at(meter, steps - 1) for meter in meters}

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

    def tracks(self, upper: str, lowers: list[str]) -> bool:
        """Whether it moves with their sum on average. Means over long steps blur the single edges."""
        moves = np.array([self.moves[upper], np.sum([self.moves[name] for name in lowers], axis=0)])
        own, theirs = moves[:, ~np.isnan(moves).any(axis=0)]
        if not (spread := theirs @ theirs) or np.count_nonzero(theirs) < 2 * FEWEST_EDGES:
            return False
        slope = own @ theirs / spread
        error = np.std(own - slope * theirs) / np.sqrt(spread)
        return bool(abs(slope - 1) < 2 * CLOSE and error < 2 * CLOSE and self.covers(upper, lowers))

    def covers(self, upper: str, lowers: list[str]) -> bool:
        """Whether it is never much less than their sum."""
        total = self._total(lowers)
        return bool(np.nansum((total - self.watts[upper]).clip(0)) <= ACCURACY * np.nansum(total))

    def rest(self, upper: str, lowers: list[str]) -> float:
        """The share of its energy by which it differs from their sum; NaN if that is nowhere known."""
        difference = np.abs(self.watts[upper] - self._total(lowers))
        known = ~np.isnan(difference)
        return (
            float(difference[known].sum() / energy) if (energy := self.watts[upper][known].sum()) else np.nan
        )

    def addends(self, upper: str, others: list[str]) -> list[str]:
        """Those of the others whose sum it is, if any."""
        watts = np.nan_to_num([self.watts[name] for name in (upper, *others)])
        if not others or not len(self.edges[upper]):
            return []
        weights, _ = nnls(watts[1:].T, watts[0], maxiter=100 * len(others))
        found = [name for name, weight in zip(others, weights, strict=True) if weight > 0.5]
        return found if found and self.rest(upper, found) < ACCURACY / 3 else []

    def _total(self, names: list[str]) -> Floats:
        return np.asarray(np.sum([self.watts[name] for name in names], axis=0))


def _edges(meter: Meter) -> Ints:
    """The steps at which it switches by the most."""
    steps, sizes = steps_of(meter.watts), np.abs(np.diff(meter.watts.to_numpy()))
    at = np.flatnonzero((sizes > IDLE_W / 10) & (np.diff(steps) == 1))
    if len(at) < FEWEST_EDGES:
        return np.zeros(0, np.int64)
    at = at[np.argpartition(-sizes[at], min(EDGES, len(at) - 1))[:EDGES]]
    return np.asarray(steps[1:][at[sizes[at] > np.sort(sizes[at])[-FEWEST_EDGES] / 4]])


def _at(meter: Meter, steps: Ints) -> Floats:
    known = steps_of(meter.watts)
    places = np.searchsorted(known, steps).clip(None, len(known) - 1)
    return np.where(known[places] == steps, meter.watts.to_numpy()[places], np.nan).astype(np.float64)


def without_totals(
    plugs: list[Meter], mains: Meter | None, period_s: float, notes: Notes
) -> tuple[list[Meter], Meter | None]:
    """The plugs, less any that hold others; and the mains, which one of those may turn out to be."""
    if len(plugs) + bool(mains) < 2:
        return plugs, mains
    survey, kept = Survey([*plugs, mains] if mains else plugs), list(plugs)
    for meter in sorted(plugs, key=lambda meter: -meter.watts.mean()):
        name, others = meter.name, [other.name for other in kept if other is not meter]
        if mains and not meter.first.unit:
            _check_scale(meter, survey.response(mains.name, name), period_s)
        if meter.first.told.role:
            continue
        held = [other for other in others if survey.holds(name, other)]
        addends = survey.addends(name, others)
        if len(addends) > 1:
            parts = addends
        elif mains and survey.addends(name, [mains.name]) and not survey.covers(mains.name, [name, *others]):
            parts = others
        elif mains:  # Two loads that only switch together would move the mains by twice as much.
            parts = [other for other in held if survey.holds(mains.name, other)]
        elif others and _is_like_a_home(meter) and survey.tracks(name, others):
            parts = others
        else:  # Unlike an appliance's other leg, or a second lamp on one switch, a total has more in it.
            parts = held if held and survey.rest(name, held) > CLOSE else []
        if not parts:
            continue
        if mains is None and survey.covers(name, others) and not names_a_load(name):
            notes.retake(meter, "mains", f"it holds {listed(others, 3)}")
            mains = meter
        elif mains or len(addends) > 1:
            notes.retake(
                meter, "ignore", f"it holds {listed(parts, 3)}; if not, give {option(name, 'appliance')}"
            )
        elif names_a_load(name):
            continue
        else:
            raise CagError(
                f"{meter.first.where}: {name!r} moves watt for watt with {listed(parts, 3)}, as a total "
                f"does; give {option(name, 'mains')} (for each phase), =ignore or =appliance"
            )
        kept = [other for other in kept if other is not meter]
    return kept, mains


def _check_scale(plug: Meter, response: float, period_s: float) -> None:
    """The mains shows the unit of numbers that name none. Small factors may be chance."""
    for unit, factor in {"kW": 1e3, "mW": 1e-3, "Wh": 3600 / period_s, "kWh": 3.6e6 / period_s}.items():
        if abs(response / factor - 1) < CLOSE and not 0.1 < factor < 10:
            raise CagError(
                f"{plug.first.where}: {plug.name!r} names no unit, and the mains moves by "
                f"{response:.4g} W for each 1 of it; give {option(plug.name, unit)}, or =W"
            )


def check_against_mains(plugs: list[Meter], mains: Meter) -> None:
    means = {plug.name: float(plug.watts.mean()) for plug in plugs}
    if (total := sum(means.values())) > (1 + ACCURACY) * (whole := float(mains.watts.mean())):
        largest = max(means, key=means.__getitem__)
        raise CagError(
            f"{mains.first.where}: the appliances add up to {total:.0f} W, but the mains ({mains.name}) to "
            f"only {whole:.0f} W; give {option(largest, 'ignore')} if the largest is no appliance, "
            f"{option(mains.first.name, 'ignore')} if that is no mains, or else their right units"
        )


def check_one_home(plugs: list[Meter], has_mains: bool) -> None:
    """Columns of whole homes are no appliances of one large one."""
    plugs = [plug for plug in plugs if not plug.first.told.role]
    numbered = {home_number(plug.name) for plug in plugs} - {None}
    homes = [plug for plug in plugs if not has_mains and _is_like_a_home(plug)]
    too_large = len(plugs) > 2 and not has_mains and sum(plug.watts.mean() for plug in plugs) > MOST_HOME_W
    if len(numbered) > 1 or too_large or len(homes) > max(1, 2 * len(plugs) / 3):
        raise CagError(
            f"{plugs[0].first.where}: {listed((plug.name for plug in plugs), 3)} look like several homes; "
            "give --homes columns if they are, --column NAME=mains for phases, or --column '*=appliance'"
        )


def _is_like_a_home(plug: Meter) -> bool:
    """Never off, and yet far from steady."""
    low, usual, high = plug.watts.iloc[:: len(plug.watts) // 50_000 + 1].quantile([0.05, 0.5, 0.999])
    return bool(low > 4 * IDLE_W and high > max(500, 2 * usual) and not names_a_load(plug.name))
