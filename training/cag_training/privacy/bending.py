"""Changing the public `london` model until its houses give the released figures. No private data is here."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.homes.home import Dates
from cag_runtime.homes.houses import covariates
from cag_runtime.model.homes import DayEffects
from cag_runtime.model.house import BASE, GAINS, PEAK, SIZE, TRAITS, HouseModel, day_width
from cag_training.homes.traits import DIGITS
from cag_training.houses.calibration import (
    PACES,
    TRIAL_HOUSES,
    TRIAL_SHAPE,
    MeanDays,
    new_houses,
    summed_energy,
    trial_days,
    with_effects,
)
from cag_training.houses.days import HomeDays
from cag_training.houses.network import HouseDay
from cag_training.houses.population import fit_seasons, typical_days
from cag_training.privacy.basis import DAY_WAVES, STEPS, DateCurves
from cag_training.privacy.estimating import PERCENTILES, mean_pattern, parts_of
from cag_training.privacy.release import USUAL_EXTREMES, Sums, home_terms


def moved_to(london: HouseModel, dates: Dates) -> HouseModel:
    """London's houses in another weather and time zone, without the seasons that they have in common."""
    equally = np.ones(len(dates.days))
    seasons = replace(fit_seasons(dates, equally), centre=london.seasons.centre)  # The generator knows that.
    known = covariates(seasons, dates)[:, : len(GAINS)]
    values, usual = london.traits.values.copy(), new_houses(london, TRIAL_HOUSES).table.mean(axis=0)
    for gain in map(TRAITS.index, ("january_gain", "april_gain")):  # January may be summer here.
        values[gain] -= usual[gain]
    london = replace(london, seasons=seasons, typical_days=typical_days(known, equally), effects=DayEffects())
    return _with_values(london, values)


def sizes_w(house: HouseModel) -> Floats:
    """The mean watts of its houses, at PERCENTILES."""
    return np.asarray(np.quantile(new_houses(house, TRIAL_HOUSES).table[:, SIZE], PERCENTILES))


def resized(house: HouseModel, old_w: Floats, new_w: Floats) -> HouseModel:
    """Each house takes the new size of its percentile. Its peak changes by as much."""
    values = house.traits.values.copy()
    factors = np.interp(values[SIZE], old_w, new_w / old_w)
    values[SIZE] = np.maximum.accumulate(values[SIZE] * factors)
    values[PEAK] = np.maximum.accumulate(values[PEAK] * factors)
    return _with_values(house, values)


def measure(house: HouseModel, network: HouseDay, curves: DateCurves, seeds: list[int]) -> Sums:
    """The sums of new houses, measured as the private ones were, so that clipping biases both alike."""
    dates, terms = curves.dates, []
    for seed in seeds:
        places = np.random.default_rng(seed).integers(len(dates.days), size=TRIAL_SHAPE)
        watts = trial_days(network, new_houses(house, len(places), seed), dates, places)
        for days, own_w in zip(dates.days[places], watts, strict=True):
            terms.append(home_terms(HomeDays(days, own_w, STEPS), curves))
    return Sums.of(np.sum(terms, axis=0))


def bend(
    house: HouseModel, network: HouseDay, curves: DateCurves, mix: Floats, wanted: Floats
) -> tuple[HouseModel, Floats]:
    """The houses with the `wanted` pattern, and the squares of what they miss. This changes `network` too.

    Each round has other houses, and the last rounds take short steps. So the chance in them averages out.
    """
    dates, equally = curves.dates, np.ones(len(curves.table))
    mean_days, daily = MeanDays(house, dates, equally), summed_energy(house, dates)
    wanted_daily, wanted_shapes = _days_of(wanted, curves)
    misses = []
    for seed, pace in enumerate(PACES):
        made, step = mean_pattern(measure(house, network, curves, [seed]), mix), pace / max(PACES)
        made_daily, made_shapes = _days_of(made, curves)
        mean_days.correct(network, wanted_shapes, made_shapes, pace)
        daily *= (wanted_daily / made_daily) ** step / summed_energy(house, dates).mean()
        house = with_effects(_with_extremes(house, wanted, made, step), dates, daily, equally)
        misses.append(wanted - made)
    return house, misses[-1] * misses[-2]  # Only what two rounds share is not chance.


def _days_of(pattern: Floats, curves: DateCurves) -> tuple[Floats, Floats]:
    """Each date's energy over the mean, and (dates, width) its load over its own mean."""
    load = (1 + curves.table @ parts_of(pattern)[1] @ DAY_WAVES).clip(0)
    daily = load.mean(axis=1, keepdims=True).clip(0.05)
    return daily[:, 0], (load / daily).clip(0.05)[:, np.arange(day_width(STEPS)) % STEPS]


def _with_extremes(house: HouseModel, wanted: Floats, made: Floats, step: float) -> HouseModel:
    (peak, trough), (made_peak, made_trough) = (parts_of(x)[0] + USUAL_EXTREMES for x in (wanted, made))
    values = house.traits.values.copy()
    values[PEAK] *= np.exp(2 * step * (peak - made_peak))
    values[BASE] *= np.clip((trough + 0.01) / (made_trough + 0.01), 0.5, 2) ** step
    return _with_values(house, values)


def _with_values(house: HouseModel, values: Floats) -> HouseModel:
    return replace(house, traits=replace(house.traits, values=values.round(DIGITS + 2)))
