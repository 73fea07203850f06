"""The distribution of how the homes that own a make differ from it."""

from dataclasses import fields, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cag_runtime.arrays import Floats
from cag_runtime.changes import arrival_rates
from cag_runtime.clock import DAY_MS, Clock
from cag_runtime.draws import derive, root
from cag_runtime.homes.climate import DailyWeather, log_factors
from cag_runtime.homes.home import Home
from cag_runtime.homes.parameters import HomeParameters, draw_traits
from cag_runtime.homes.span import Span
from cag_runtime.model.appliances import LARGEST_FACTOR, MAKE_TRAITS, Appliance, Make
from cag_runtime.model.schedules import Cycle, Habit
from cag_runtime.model.traits import Component, Traits
from cag_runtime.planning.habit import HabitPlanner
from cag_training.diary import Diary
from cag_training.homes.traits import LEAST_HOMES, fit_traits
from cag_training.job import Job
from cag_training.populations.measuring import Measures, Owner, measure
from cag_training.recording import Recording
from cag_training.uses.quantiles import significant

POWER, LENGTH, RATE = (MAKE_TRAITS.index(name) for name in ("power", "length", "rate"))
# A make of too few homes for a distribution of their own reaches so far beyond them, towards the other makes:
REACH = np.array([1.3, 1.4, 1.5])  # as a factor on its power, its length and its rate,
REACH_H = 1.0  # and in its routine.
LEAST_REACH = 1.08  # Even beyond the last of all makes, so that no home is a recorded one.
FEW_HOMES_VARIETY = 0.3  # In a larger pool, the uses' own variety already holds that between homes.


def fit_make(
    appliance: Appliance, job: Job, owners: list[Owner], others: list[Owner], common: Floats
) -> Make:
    """One that all homes own. `job` fitted it to its `owners`' pool. `others` own any of the makes."""
    reference, schedule = measure(job.recording, job.role.usage), appliance.schedule
    assert reference and isinstance(schedule, Habit | Cycle)
    factors, weights = _factors(owners, reference), np.array([owner.weight for owner in owners])
    has_gaps = any(program.gap is not None and program.gap.any() for program in appliance.programs)
    if schedule.days.scalable:
        if isinstance(schedule, Habit) or not has_gaps:  # Only a cycle's gaps grow with its uses.
            factors[:, LENGTH] = 1
        factors[:, RATE] = _needs(schedule, job, owners, factors[:, POWER])
    elif isinstance(schedule, Cycle) and not has_gaps:  # It is steady, so only its power can differ.
        factors = np.column_stack([factors.prod(axis=1), np.ones((len(owners), 2))])
    factors = factors.clip(2 / LARGEST_FACTOR, LARGEST_FACTOR / 2)
    shifts_h, variety, size_sd, lateness_sd_h = np.array([owner.shift_h for owner in owners]), 0.0, 0.0, 0.0
    if len(owners) < LEAST_HOMES:
        traits, variety = _spread_around(factors, shifts_h, _factors(others, reference)), FEW_HOMES_VARIETY
    else:
        # People have little say in a cycle. What their habits have in common is drawn once for them all.
        common, (power, length, rate) = common * (reference.rhythm != "cycle"), factors.T
        variances = np.diag(np.cov(np.log(rate), shifts_h, aweights=weights, ddof=0))
        size_sd, lateness_sd_h = np.sqrt(variances * common).round(3).tolist()
        own_rate, own_shift = np.sqrt(1 - common)
        columns = power, length, rate**own_rate, shifts_h * own_shift
        traits = fit_traits(dict(zip(MAKE_TRAITS, columns, strict=True)), job.seed, weights)
    scaling = [POWER, RATE] if schedule.days.scalable else [POWER, LENGTH, RATE]
    rates = _mean_rates(traits, scaling, np.average(factors[:, scaling].prod(axis=1), weights=weights))
    if isinstance(schedule, Habit) and not schedule.days.scalable:
        count_uses = partial(_count_uses, HabitPlanner([schedule], [appliance.programs]), job.recording)
        # One that is seldom free would take endless arrivals, so the correction is at most the rate again.
        least, most = np.sort([rates, rates**2], axis=0)
        rates = arrival_rates(rates, count_uses, before=count_uses(1)).clip(least, most)
    values = traits.values.copy()
    values[RATE] = significant(rates, 4)
    values[:-1] = values[:-1].clip(1 / LARGEST_FACTOR, LARGEST_FACTOR)
    own = {x.name: getattr(appliance, x.name) for x in fields(appliance)}
    return Make(
        **own,
        chances=np.ones(1),
        traits=replace(traits, values=values),
        variety=variety,
        size_sd=min(size_sd, 1),
        lateness_sd_h=lateness_sd_h,
    )


def _factors(owners: list[Owner], make: Measures) -> Floats:
    """(owners, 3): their power, length and rate over the make's. Another rhythm shows only a power."""
    measures = [owner.measures for owner in owners]
    table = np.array(
        [(x.power_w / make.power_w, x.length / make.length, x.rate / make.rate) for x in measures]
    )
    table[[x.rhythm != make.rhythm for x in measures], LENGTH:] = 1
    return table


def _needs(schedule: Habit | Cycle, job: Job, owners: list[Owner], powers: Floats) -> Floats:
    """Each owner's energy above standby, over what the make draws in the same seasons and weather."""

    def need_w(recording: Recording, weather: DailyWeather | None, power: float) -> float:
        assert schedule.days.effects
        days = Diary.of(recording).days
        factors = np.exp(log_factors(schedule.days.effects, days, weather.on(days) if weather else None))
        above_standby_w = recording.watts.mean(dtype=float) / power - job.role.usage.idle_w
        return float(max(above_standby_w, 1e-9) / factors.mean())

    own_w = [need_w(x.recording, x.weather, power) for x, power in zip(owners, powers, strict=True)]
    return np.asarray(np.array(own_w) / need_w(job.recording, job.role.setting.weather, 1))


def _spread_around(own: Floats, shifts_h: Floats, everyone: Floats) -> Traits:
    """For a make of few homes. `own` are their factors, and `everyone` those of all its owners."""
    everyone = np.vstack([own, everyone])
    low = np.maximum(own.min(axis=0) / REACH, everyone.min(axis=0) / LEAST_REACH)
    high = np.minimum(own.max(axis=0) * REACH, everyone.max(axis=0) * LEAST_REACH)
    scores = np.tile(np.linspace(-2.5, 2.5, 9), (len(MAKE_TRAITS), 1))
    places = ndtr(scores[0])[:, None]
    shifts = (2 * places - 1) * (np.abs(shifts_h).max() + REACH_H)
    values = significant(np.hstack([low * (high / low) ** places, shifts]).T)
    independent = Component(1.0, np.eye(len(MAKE_TRAITS) + 1, len(MAKE_TRAITS), -1))
    return Traits(MAKE_TRAITS, scores, values, (independent,))


def _mean_rates(traits: Traits, scaling: list[int], wanted: float) -> Floats:
    """Scaled, so that the product of the traits that scale the energy has the owners' mean.

    A distribution that hides its homes keeps neither each trait's mean nor how they offset one another.
    """
    drawn = draw_traits(traits, derive(root(0), np.arange(10_000)))
    return np.asarray(traits.values[RATE] * wanted / drawn[:, scaling].prod(axis=1).mean())


def _count_uses(planner: HabitPlanner, pool: Recording, rate: float) -> int:
    """In a year of some homes that have this factor on the arrivals."""
    step_ms = round(pool.period_s * 1000)
    year = Span(seed=0, first=0, n=64, lo=0, hi=364 * DAY_MS // step_ms, clock=Clock(step_ms, 0, None))
    own = HomeParameters.as_recorded(year.keys("trial"))._replace(rate=np.full(year.n, rate))
    return len(planner.plan(year, own.keys, np.zeros(year.n, np.int64), Home(parameters=own)).start)


def common_shares(appliances: list[list[list[Owner]]], homes: int) -> Floats:
    """The shares of the variance in rate and in routine that a home's appliances have in common.

    Each is their mean correlation, but for cycles. An appliance is given as its makes' owners.
    """
    tables = np.full((2, homes, len(appliances)), np.nan)
    for column, makes in enumerate(appliances):
        for owners in (x for x in makes if x[0].measures.rhythm != "cycle"):
            logs = np.log([owner.measures.rate for owner in owners])
            tables[:, [x.home for x in owners], column] = logs - logs.mean(), [x.shift_h for x in owners]
    pairs = np.triu_indices(len(appliances), 1)
    found = [pd.DataFrame(x.round(6)).corr(min_periods=LEAST_HOMES).to_numpy()[pairs] for x in tables]
    return np.array([np.nansum(x) / max(np.isfinite(x).sum(), 1) for x in found]).clip(0, 0.95)
