"""Routines that are easy to smear: long uses, single weekdays, and recordings with holes."""

from dataclasses import replace

import numpy as np
import pytest

import planted
from cag_runtime import CagError
from cag_training.job import Job
from cag_training.scheduling import habit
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


@pytest.mark.parametrize(("every", "minutes"), [(24 * 60, 600), (4 * 60, 60), (60, 10)])
def test_a_timer_keeps_its_minutes_and_never_skips(tmp_path, every, minutes):
    on = (np.arange(21 * DAY) - 37) % every < minutes
    made = generate(planted.table(Pump=on * np.random.default_rng(0).normal(300, 3, len(on))), tmp_path)
    assert ((made["Pump"] > 100).reshape(-1, DAY) == on[:DAY]).mean() > 0.999


def test_a_whole_house_by_the_hour_keeps_its_evening_peak(tmp_path):
    shape = np.where(np.arange(24) == 18, 1200, 150)
    real = (shape * np.random.default_rng(0).lognormal(0, 0.2, (90, 24))).ravel()
    made = generate(planted.table("1h", House=real), tmp_path)["House"]
    assert made.reshape(-1, 24).mean(axis=0) == pytest.approx(real.reshape(-1, 24).mean(axis=0), abs=100)


def test_a_peak_that_keeps_its_hour_comes_once_a_day_at_that_hour(tmp_path):
    right_days = []
    for hour in (3, 7, 12, 20):
        shape = np.where(np.arange(24) == hour, 1500, 200)
        real = (shape * np.random.default_rng(hour).lognormal(0, 0.2, (120, 24))).ravel()
        (folder := tmp_path / str(hour)).mkdir()
        peaks = generate(planted.table("1h", House=real), folder)["House"].reshape(-1, 24) > 600
        right_days.append(peaks[:, hour] & (peaks.sum(axis=1) == 1))
    assert np.mean(right_days) > 0.955


def test_daily_readings_stay_daily_readings(tmp_path):
    real = np.random.default_rng(0).normal(220, 25, 150)
    made = generate(planted.table("1D", Boiler=real), tmp_path)["Boiler"]
    assert [made.mean(), made.std()] == pytest.approx([real.mean(), real.std()], abs=5)


def test_an_appliance_that_rests_at_two_levels_keeps_both(tmp_path):
    uses = routine(19, 2, lambda day: day % 2)
    standby = np.repeat([14.0, 0, 14, 0, 14, 0, 14], 10 * DAY)
    made = generate(planted.table(Stereo=np.where(uses > 0, uses, standby)), tmp_path)["Stereo"]
    assert (made == 14).mean() == pytest.approx(4 / 7 * 23 / 24, abs=0.1)
    assert (made > 50).mean() == pytest.approx(1 / 24, rel=0.1)


def test_the_drain_after_drying_belongs_to_its_wash(tmp_path):
    wash = routine(19, 1, lambda day: True) * 20
    drain = np.roll(np.diff((wash > 0) * 1, prepend=0) < 0, 40) * 60.0
    sampler = planted.learn(planted.table(Dishwasher=wash + drain + np.roll(drain, 1)), tmp_path, epochs=0)
    uses = sampler.events(sampler.request(10, "7d", seed=0))["Dishwasher"]
    assert len(uses.profile) == 70 and uses.energy_wh.min() > 1900


def test_a_fit_that_misses_its_recording_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(
        habit,
        "calibrate",
        lambda x, *_: replace(x, hazard=x.hazard[:, ::-1], borders_s=86400 - x.borders_s[::-1]),
    )
    monkeypatch.setattr(Job, "_other_rhythms", lambda _: [])
    with pytest.raises(CagError, match="at the wrong time of day"):
        generate(planted.table(Lamp=routine(19, 2, lambda day: True)), tmp_path)


def test_a_program_keeps_its_timers_while_its_heating_varies(tmp_path):
    rng, watts = np.random.default_rng(0), np.zeros((40, DAY))
    for day in watts:
        phases = [(80, 20), (2000, rng.integers(10, 30)), (80, 35), (2000, rng.integers(8, 12)), (30, 15)]
        use = np.concatenate([rng.normal(level, level / 100, minutes) for level, minutes in phases])
        day[600 : 600 + len(use)] = use
    made = generate(planted.table(Dishwasher=watts.ravel()), tmp_path)["Dishwasher"]
    washing = whole_runs((made > 50) & (made < 1000))[0].reshape(-1, 2)
    assert (washing == [20, 35]).mean() > 0.95
    assert whole_runs(made > 1000)[0][::2].std() == pytest.approx(5.8, rel=0.25)


def test_a_dishwasher_that_runs_every_other_day_mostly_does(tmp_path):
    skipped = np.random.default_rng(0).random(DAYS) < 0.15
    real = routine(19, 1, lambda day: day % 2 and not skipped[day])
    used = generate(planted.table(Dishwasher=real), tmp_path)["Dishwasher"].reshape(40, -1, DAY).any(axis=2)
    assert np.corrcoef(used[:, 1:].ravel(), used[:, :-1].ravel())[0, 1] < -0.25
