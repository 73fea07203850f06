"""What a fitted model keeps of its uses, through fitting, export and sampling."""

import numpy as np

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
