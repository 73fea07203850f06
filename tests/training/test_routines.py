"""Routines that are easy to smear: long uses, single weekdays, and recordings with holes."""

import numpy as np
import pytest

import planted
from planted import DAY, runs, whole_runs

DAYS = 70


def routine(hour, hours, days, seed=0):
    """100 W from about `hour`, for `hours`, on the days that the function `days` picks."""
    rng, watts = np.random.default_rng(seed), np.zeros(DAYS * DAY)
    for day in filter(days, range(DAYS)):
        at = day * DAY + hour * 60 + rng.integers(30)
        part = watts[at : at + hours * 60]
        part[:] = rng.normal(100, 1, len(part))
    return watts


def generate(data, folder):
    return planted.learn(data, folder, epochs=0).sample(40, "28d", seed=0)


def by_hour(watts):
    return watts.reshape(-1, 24, 60).mean(axis=(0, 2))


def test_a_light_that_is_on_for_most_of_the_day_keeps_its_hours(tmp_path):
    real = routine(18, 16, lambda day: True)
    assert by_hour(generate(planted.table(Light=real), tmp_path)["Light"]) == pytest.approx(
        by_hour(real), abs=12
    )


def test_a_use_of_several_days_starts_at_its_own_time(tmp_path):
    made = generate(planted.table(Kiln=routine(8, 105, lambda day: day % 7 == 0)), tmp_path)["Kiln"]
    lengths, starts = whole_runs(made > 50)
    assert len(starts) == pytest.approx(40 * 4, rel=0.1)
    assert (np.abs(starts % (7 * DAY) - 8.25 * 60) < 60).mean() > 0.9
    assert np.median(lengths) == pytest.approx(105 * 60, rel=0.02)


@pytest.mark.parametrize("weekday", [2, 5])
def test_one_weekday_alone(tmp_path, weekday):
    made = generate(planted.table(Iron=routine(10, 1, lambda day: day % 7 == weekday)), tmp_path)["Iron"]
    assert (runs(made > 50)[1] // DAY % 7 == weekday).mean() > 0.95


@pytest.mark.parametrize("holes", ["nights", "noon", "outages"])
def test_holes_in_a_recording_move_no_use_into_the_evening(tmp_path, holes):
    data = planted.table(Pc=routine(9, 7, lambda day: day % 7 < 5))
    minute, rng = np.arange(len(data)) % DAY, np.random.default_rng(0)
    missing = {"nights": (minute < 8 * 60) | (minute >= 18 * 60), "noon": np.abs(minute - 720) < 10}.get(
        holes
    )
    if missing is None:
        missing = np.zeros(len(data), bool)
        for at in rng.integers(len(data), size=100):
            missing[at : at + rng.integers(30, 400)] = True
    made = generate(data[~missing], tmp_path)["Pc"]
    hours = by_hour(made)
    assert hours[8:17].sum() > 0.97 * hours.sum()
    assert made.mean() == pytest.approx(data["Pc"].mean(), rel=0.1)


def test_one_parent_leads_two_followers(tmp_path):
    desk = routine(9, 3, lambda day: day % 3 > 0)
    made = generate(planted.table(Desk=desk, Screen=desk * 0.3, Speaker=np.roll(desk, 3) * 0.2), tmp_path)
    assert np.corrcoef([watts.ravel() for watts in made.values()]).min() > 0.9


def test_a_timer_that_a_use_starts_stays_tied_to_it(tmp_path):
    rng, watts = np.random.default_rng(0), np.zeros(30 * DAY)
    for day in range(30):
        stop = day * DAY + rng.integers(9 * 60, 19 * 60)
        watts[stop - rng.integers(30, 90) : stop], watts[stop + 120 : stop + 125] = 100, 30
    made = generate(planted.table(Tv=watts), tmp_path)["Tv"]
    row, start, _ = runs((made > 10) & (made < 50))
    assert ((made[row, start - 121] > 50) & (made[row, start - 120] == 0)).mean() > 0.9
