"""What a fitted model keeps of its uses, through fitting, export and sampling."""

import numpy as np
import pytest

import planted
from planted import DAY, runs


def uses_of(watts, above_w):
    row, start, stop = runs(watts > above_w)
    whole = (start > 0) & (stop < watts.shape[1])
    return [watts[r, a:b] for r, a, b in zip(row[whole], start[whole], stop[whole], strict=True)]


def test_a_drum_keeps_its_rhythm(tmp_path):
    rng, watts = np.random.default_rng(0), np.zeros((20, DAY))
    for day in watts:
        use = rng.normal(800, 4, rng.integers(180, 220))
        use[rng.integers(11) :: 11] -= 300
        day[600 : 600 + len(use)] = use
    made = planted.learn(planted.table(Dryer=watts.ravel()), tmp_path, epochs=60).sample(20, "3d", seed=0)
    between = np.concatenate([np.diff(np.flatnonzero(use < 650)) for use in uses_of(made["Dryer"], 100)])
    assert (between == 11).mean() > 0.9


def test_a_use_keeps_its_level_across_a_pause(tmp_path):
    rng, watts = np.random.default_rng(0), np.zeros((60, DAY))
    for day in watts:
        level = rng.uniform(80, 140)
        day[1100:1230] = np.repeat([level, 30, level], [60, 10, 60]) + rng.normal(0, 0.3, 130)
    made = planted.learn(planted.table(Screen=watts.ravel()), tmp_path).sample(50, "3d", seed=0)
    before, after = np.array(
        [(use[10:40].mean(), use[-40:-10].mean()) for use in uses_of(made["Screen"], 10)]
    ).T
    assert before.std() > 12 and np.abs(before - after).mean() < 4


def test_a_kettle_that_is_seldom_boiled_twice_gets_no_longer_boils(tmp_path):
    rng, watts = np.random.default_rng(0), np.zeros((16, DAY))
    for number, day in enumerate(watts):
        start = rng.integers(400, 500)
        day[start : start + rng.integers(3, 6)] = 2000
        if number % 6 == 0:
            day[start + 16 : start + 18] = 2000
    made = planted.learn(planted.table(Kettle=watts.ravel()), tmp_path).sample(100, "7d", seed=0)["Kettle"]
    assert max(map(len, uses_of(made, 100))) <= 7
    assert made.mean() == pytest.approx(watts.mean(), rel=0.08)


def test_a_ramp_stays_a_ramp_where_other_edges_are_sharp(tmp_path):
    """A screen takes three steps to come on. Its heater switches within one."""
    rng, watts = np.random.default_rng(0), np.zeros((60, DAY))
    for day in watts:
        use = np.repeat([100.0, 200, 100, 200, 100], rng.integers(20, 40, 5))
        at = np.flatnonzero(np.diff(use)) + 1
        use[at] += (use[at - 1] - use[at]) * rng.random(4)
        day[600 : 603 + len(use)] = np.r_[25, 50, 75, use] + rng.normal(0, 0.3, len(use) + 3)
    made = planted.learn(planted.table(Screen=watts.ravel()), tmp_path).sample(50, "3d", seed=0)
    assert np.median([use[0] for use in uses_of(made["Screen"], 1)]) == pytest.approx(25, abs=1.5)


def test_a_server_keeps_its_level_through_the_day(tmp_path):
    rng = np.random.default_rng(0)
    watts = rng.uniform(86, 94, (8, 1)) + rng.normal(0, 0.2, (8, DAY))
    sampler = planted.learn(planted.table(Server=watts.ravel()), tmp_path)
    hours = sampler.sample(40, "3d", period="1h", seed=0)["Server"]
    assert hours.std() > 1.5 and (np.abs(np.diff(hours)) > 0.5).mean() < 2 / 24


def test_a_level_that_few_uses_hold_for_long_is_not_averaged_with_another(tmp_path):
    """A microwave's lamp is on briefly in every use, and for long in three."""
    rng, watts = np.random.default_rng(0), np.zeros((12, DAY))
    for number, day in enumerate(watts):
        use = np.repeat([1400.0, 40], [rng.integers(12, 20), 4 if number % 4 else 20])
        day[700 : 700 + len(use)] = use + rng.normal(0, 0.5, len(use))
    made = planted.learn(planted.table(Oven=watts.ravel()), tmp_path).sample(50, "3d", seed=0)["Oven"]
    assert (made > 1300).any() and not ((made > 100) & (made < 1300)).any()


@pytest.mark.parametrize("days", [3, 10])
def test_a_load_that_is_cut_into_pieces_at_its_edges_keeps_its_energy(tmp_path, days):
    fridge = (
        planted.table(Fridge=planted.fridge(np.random.default_rng(0), days * DAY)).resample("5min").mean()
    )
    made = planted.learn(fridge, tmp_path, continuous=["Fridge"]).sample(50, "7d", seed=0)["Fridge"]
    assert made.mean() == pytest.approx(fridge["Fridge"].mean(), rel=0.04)
