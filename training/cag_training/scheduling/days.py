"""Kinds of day, and what brings each about: the weekday, the month, the weather, and the days before."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, xlogy

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.homes.days import day_shifts
from cag_runtime.model.schedules import SURE, Days
from cag_training.diary import local_days
from cag_training.homes.climate import memory_shares
from cag_training.homes.effects import MOST_UNEXPLAINED, fit_effects
from cag_training.homes.shared_days import DRAWN_SHARE
from cag_training.scheduling.evidence import Evidence

MOST_KINDS = 12  # Besides the empty one and days away.
DAYS_PER_KIND = 8
LEAST_SPREAD = 0.15  # Of all the days' spread. With less, the weather would move days by whole kinds only.


def one_kind(shared: dict[str, float]) -> Days:
    """For a recording with no clock."""
    return Days(np.full(7, -SURE), np.zeros((7, 0)), 1.0, shared, np.array([1.0, 0, 0]))


def sort_days(evidence: Evidence, energy: Floats, known: Bools) -> tuple[Days, Ints]:
    """The model of the days, and the kind of each day of the diary; -1 where that is not known.

    Each has an `energy`, which is 0 if it is empty. It is `known` if enough of it was seen to tell that.
    """
    diary, setting = evidence.diary, evidence.setting
    away = np.isin(diary.days, setting.away_days)
    counted = known & ~away if energy[known & ~away].any() else energy > 0
    days, energy = diary.days[counted], energy[counted]
    weekday, empty = weekdays(days), energy == 0
    fitted = fit_effects(days, energy, setting.temperature(days))
    # In roots of energy, chance moves quiet days and busy ones about equally. The draws' unit is that much.
    roots, mean = np.sqrt(energy), fitted.expected.mean()
    residuals = roots - np.sqrt(fitted.expected)
    spread = np.sqrt(np.cov(residuals, aweights=fitted.expected, ddof=0))
    unit = max(float(spread), LEAST_SPREAD * roots.std(), 1e-6 * mean**0.5)

    def shift_of(logs: Floats) -> Floats:
        return np.asarray((np.exp(logs / 2) - 1) * mean**0.5 / unit)

    in_home = np.sqrt(_at_one_size(evidence, counted, fitted.expected))
    unexplained = in_home - np.sqrt(fitted.expected)
    explained = bool(unexplained.var() < MOST_UNEXPLAINED * in_home.var())
    scalable = explained and fitted.effects.by_temperature is not None
    memory, alternation = _memory(days, unexplained if scalable else residuals)
    model = replace(one_kind(setting.shared), memory=memory, alternation=alternation, scalable=scalable)
    if fitted.effects.by_season is not None or fitted.effects.by_temperature is not None:
        logs = np.linspace(-7, 5, 49)  # A first guess at the shifts, which calibration replaces.
        effects = replace(fitted.effects, by_weekday=None)
        model = replace(model, effects=effects, shifts=np.array([logs, shift_of(logs)]))
    shifts = day_shifts(model, days, setting.weather.on(days) if setting.weather else None)
    empty_below = _empty_borders(weekday, empty, shifts)

    count = int(np.clip((~empty).sum() // DAYS_PER_KIND, 1, MOST_KINDS))
    below = np.arange(1, count) / count  # The share of the days below each border.
    place = (energy.argsort(kind="stable").argsort() - empty.sum() + 0.5) / (~empty).sum()
    kinds = np.where(away, len(below) + 2, -1)
    kinds[counted] = np.where(empty, 0, 1 + below.searchsorted(place))

    assert fitted.effects.by_weekday is not None
    by_weekday = shift_of(fitted.effects.by_weekday - np.log(mean))
    level, least = shifts + by_weekday[weekday], empty_below[weekday] + by_weekday[weekday]
    # The borders give each kind its share of the days that are not empty.
    borders = np.array([_border(level, share, least) for share in below])
    # Days were sorted by their energy, chance included. A habit's plan adds its own chance to that. Where
    # each home gets a size of its own, only what varies within one counts.
    noise = min(unexplained.std() / unit, 1) if scalable else 1
    noise *= DRAWN_SHARE**0.5 if evidence.usage.rhythm == "habit" else 1
    density = np.exp(-(empty_below**2) / 2) / np.sqrt(2 * np.pi)
    usual_draw = density / ndtr(-empty_below).clip(1e-9)  # On a day that is not empty.
    borders = borders - (by_weekday + (1 - noise) * usual_draw)[:, None]
    return replace(
        model, empty=empty_below.round(3), borders=borders.round(3), noise=round(float(noise), 3)
    ), kinds


def _at_one_size(evidence: Evidence, counted: Bools, expected: Floats) -> Floats:
    """The counted days' energy from midnight to midnight, scaled so that each home has what is expected."""
    diary, recording = evidence.diary, evidence.recording
    starts = local_days(recording, np.array([x.start for x in recording.stretches]))
    homes = np.array(recording.homes or [0]).take(
        starts.searchsorted(diary.days[counted] + 0.5) - 1, mode="clip"
    )
    energy = (diary.daily_w[counted] - evidence.usage.idle_w).clip(0)
    return np.asarray(energy * (totals(homes, expected) / totals(homes, energy).clip(1e-12))[homes])


def _memory(days: Ints, residuals: Floats) -> tuple[Floats, float]:
    """The `memory` and the `alternation` of the draws, from the days' energy beyond that expected."""
    pairs = np.flatnonzero(np.diff(days) == 1)
    standard = (residuals - residuals.mean()) / (residuals.std() + 1e-9)
    together = standard[pairs] @ standard[pairs + 1]
    if together < -2 * len(pairs) ** 0.5:  # By two standard errors, a busy day is followed by a quiet one.
        return np.array([1.0, 0, 0]), round(min(-together / len(pairs) / DRAWN_SHARE, 1), 2)
    shares = memory_shares(days, residuals)
    shares[0] = max(shares[0] - (1 - DRAWN_SHARE), 0.01)  # The uses' own chance is new every day.
    return (shares / shares.sum()).round(3), 0.0


def _empty_borders(weekday: Ints, empty: Bools, shifts: Floats) -> Floats:
    """Per weekday. Weekends, or all seven days, each get their own where that is more than chance."""

    def score(group: Ints) -> float:
        counts = np.array([totals(group[weekday], x, 7) for x in (empty, ~empty)])
        penalty = group.max() + group.any()  # Akaike's, and one more to leave the simplest.
        return float(xlogy(counts, counts / counts.sum(axis=0).clip(1)).sum() - penalty)

    group = max((np.zeros(7, np.int64), np.arange(7) // SATURDAY, np.arange(7)), key=score)
    members = (group[weekday] == own if own in group[weekday] else weekday >= 0 for own in group)
    return np.array([_border(shifts[x], empty[x].mean()) for x in members])


def _border(levels: Floats, share: float, least: Floats | float = -np.inf) -> float:
    """The value below which so many days lie, once each has its draw; among those above `least`."""
    if not 0 < share < 1:
        return SURE if share else -SURE
    above = ndtr(levels - least).sum()
    reach = 10 + np.abs(levels).max()

    def excess(border: float) -> float:
        return float(ndtr(levels - np.maximum(border, least)).sum() - (1 - share) * above)

    return float(brentq(excess, -reach, reach))
