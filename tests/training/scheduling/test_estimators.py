"""Each estimator of a schedule, on counts drawn from a known distribution."""

from types import SimpleNamespace

import numpy as np
import pytest

from cag_runtime.homes.climate import log_factors
from cag_runtime.model.schedules import SURE
from cag_training.homes.effects import fit_effects
from cag_training.homes.survey import Setting
from cag_training.recording import Recording, Stretch
from cag_training.scheduling.chain import Factor, fit_factors, time_kernels
from cag_training.scheduling.days import sort_days
from cag_training.scheduling.hazard import Exposure, fit_hazards

MONDAY = 4  # Days since 1970.


def hazard_of(started):
    exposure = Exposure(MONDAY + np.arange(len(started)), np.ones(started.shape, bool), started, 60)
    return fit_hazards(exposure.select(exposure.active), seasonal=False)


def test_a_flat_hazard_stays_flat_and_an_evening_stays_an_evening():
    chances = np.where(np.arange(1440) >= 18 * 60, 0.01, 0.001)
    hazard = hazard_of(np.random.default_rng(0).random((140, 1440)) < chances)
    assert hazard[:, :1000].mean() == pytest.approx(0.001, rel=0.2)
    assert hazard[:, 1100:].mean() == pytest.approx(0.01, rel=0.1)
    assert len(np.unique(hazard)) <= 6


def test_an_alarm_clock_on_working_days_does_not_ring_at_weekends():
    rng = np.random.default_rng(0)
    started = rng.random((28, 1440)) < np.where(np.arange(1440) >= 9 * 60, 0.004, 0)
    started[:, 6 * 60 + 45] = (np.arange(28) % 7 < 5) & (rng.random(28) < 0.6)
    hazard = hazard_of(started)
    assert hazard[0, 6 * 60 + 45] > 0.4
    assert hazard[0, :400].sum() == hazard[1, : 8 * 60].sum() == 0


def test_a_chain_learns_what_depends_on_the_hour_and_invents_nothing_else():
    rng = np.random.default_rng(0)
    times, days = rng.random(900), np.arange(900) // 10
    types = (rng.random(900) < np.where(times > 0.5, 0.9, 0.1)).astype(int)
    by_time = Factor(types, days, days % 7 // 5 * 24 + (times * 24).astype(int), time_kernels(24))
    after = Factor(types, days, np.r_[2, types[:-1]], [np.eye(3)])
    chances = fit_factors(types, [by_time, after]) * by_time.table[[6, 18], None] * after.table[:2]
    assert (chances[..., 1] / chances.sum(axis=2)).ravel() == pytest.approx([0.1, 0.1, 0.9, 0.9], abs=0.07)


def test_a_covariate_is_kept_only_where_it_predicts():
    rng, days = np.random.default_rng(0), np.arange(20_000, 20_400)
    temperature_c, noise = rng.uniform(-5, 25, 400), rng.normal(0, 1, 400)
    unmoved = fit_effects(days, 10 + noise, temperature_c).effects
    assert unmoved.by_season is None and unmoved.by_temperature is None and not np.ptp(unmoved.by_weekday)


@pytest.mark.parametrize("threshold_c", [2, 15])
def test_heating_starts_at_its_threshold_and_goes_on_rising(threshold_c):
    rng, days = np.random.default_rng(0), np.arange(20_000, 20_400)
    temperature_c, asked_c = rng.uniform(-8, 25, 400), np.array([-20, -8, -3, 20, 40])
    energy = (threshold_c - temperature_c).clip(0) * rng.normal(100, 10, 400)
    effects = fit_effects(days, energy, temperature_c).effects
    expected = np.exp(log_factors(effects, days[:5], asked_c))
    assert expected == pytest.approx((threshold_c - asked_c).clip(0) * 100, rel=0.12, abs=5)


def test_a_weekday_that_is_always_empty_stays_so():
    days = MONDAY + np.arange(56)
    energy = np.random.default_rng(0).uniform(1, 2, 56) * (np.arange(56) % 7 != 2)
    diary, usage = SimpleNamespace(days=days, daily_w=energy), SimpleNamespace(idle_w=0, rhythm="habit")
    recording = Recording("x", (Stretch(0, energy),), 86400, MONDAY * 86400)
    evidence = SimpleNamespace(diary=diary, usage=usage, recording=recording, setting=Setting({"x": 1.0}))
    distribution, kinds = sort_days(evidence, energy, np.ones(56, bool))
    assert distribution.empty.tolist() == [-SURE, -SURE, SURE, -SURE, -SURE, -SURE, -SURE]
    assert np.array_equal(kinds == 0, energy == 0)
