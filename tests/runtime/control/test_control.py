"""Holds, limits and windows, case by case."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from cag_runtime import CagError, Sampler
from cag_runtime.control import queue
from cag_runtime.writers import source, write

DAY = 288  # Steps of the tests' model.
HOURS = np.arange(2 * DAY) % DAY / 12
EVENING = {"appliance": "washer", "start": "16:00", "end": "22:00"}


def test_other_homes_and_appliances_do_not_change(sampler):
    free = sampler.sample(3, seed=0)
    made = sampler.sample(
        3, seed=0, hold={"Desktop": [[True], [False], [True]]}, limit={"Server": None}, jobs=2
    )
    assert np.array_equal(made["Desktop"][1], free["Desktop"][1])
    assert made["Desktop"][[0, 2]].max() < 3 < 100 < free["Desktop"][[0, 2]].max()
    assert all(np.array_equal(made[name], free[name]) for name in free if name != "Desktop")


def test_waiting_counts_the_uses_that_came_due_in_homes_that_own_it(varied):
    live = varied.stream(20, seed=0, appliances=["Washer", "Monitor"])
    live.hold("monitor", True)
    live.skip(2 * DAY)
    uses = varied.events(varied.request(20, "2d", seed=0, appliances=["Monitor"]))["Monitor"]
    due = np.bincount(uses.profile[uses.start_s > 0], minlength=20)
    assert not live.waiting[:, 0].any() and np.array_equal(live.waiting[:, 1], due) and 0 in due and due.any()
    live.hold("Monitor", False)
    live.skip(6 * DAY)
    assert not live.waiting.any()


def test_a_held_heat_pump_stops_at_once_and_makes_up_what_its_store_lost(varied):
    options = {"seed": 0, "appliances": ["HeatPump"]}
    free, live = varied.sample(2, **options)["HeatPump"], varied.stream(2, **options)
    live.skip(12)
    live.hold("HeatPump", True)
    assert not live.take(12).total.any() and live.waiting.tolist() == [[1], [1]]
    owed_wh, withheld_wh = live.owed_wh, free[:, 12:24].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(owed_wh + live.unmet_wh, withheld_wh, rtol=1e-6)
    running_w = varied.loads["HeatPump"].running_w(varied.request(2, **options).span)
    np.testing.assert_allclose(owed_wh[:, 0], 12 / 60 * running_w, rtol=1e-5)
    live.skip(DAY)
    assert np.array_equal(live.owed_wh, owed_wh)


def test_a_cut_off_is_listed_with_what_it_lost_and_is_the_wait_of_what_follows(varied):
    request = varied.request(1, seed=0, appliances=["HeatPump"])
    uses = varied.events(request, hold={"HeatPump": HOURS[:DAY] // 1 == 1})["HeatPump"]
    assert uses.start_s[:3].tolist() == [0, 3600, 7200] and uses.waited_s[:3].tolist() == [0, 0, 3600]
    assert uses.energy_wh[1] == 0 and uses.unmet_wh[1] == uses.unmet_wh.sum() > 0


def test_heat_pumps_rebound_as_the_real_ones_do_after_their_lock_out():
    pumps = Sampler.load("heatpump")
    days, hour = np.arange("2027-01-10", "2027-01-13", dtype="datetime64[D]"), np.arange(96) // 4
    options = {"seed": 1, "start": "2027-01-11", "period": "15min", "weather": (days, np.full(3, 3))}
    free, held = (pumps.sample(500, hold={"HeatPump": x}, **options).total for x in (None, hour == 11))
    assert 1.25 < held[:, hour == 12].sum() / free[:, hour == 12].sum() < 1.55
    assert 0.27 < (held - free)[:, (hour >= 12) & (hour < 16)].sum() / free[:, hour == 11].sum() < 0.57


def test_fridges_come_back_at_their_running_power_and_not_at_their_inrush():
    options = {"seed": 0, "duration": "4h", "period": "1min", "appliances": ["Refrigerator"]}
    off = np.arange(240) < 120
    for signal in ({"hold": {"Refrigerator": off}}, {"limit": {"Refrigerator": np.where(off, 0, np.inf)}}):
        watts = Sampler.load().sample(50, **options, **signal).total.mean(axis=0)
        assert not watts[:120].any() and watts[120:130].min() > 60 and watts.max() < 120


def test_a_whole_house_loses_what_a_cap_withholds_and_takes_no_hold():
    london = Sampler.load("london")
    free, live = london.sample(5, "2d", seed=0).total, london.stream(5, seed=0)
    live.limit(*london.appliances, 200)
    assert np.array_equal(live.take(48).total, free[:, :48].clip(max=200)) and not live.owed_wh.any()
    np.testing.assert_allclose(live.unmet_wh[:, 0], (free[:, :48] - 200).clip(0).sum(axis=1) / 2, rtol=1e-5)
    live.limit(*london.appliances, None)
    assert np.array_equal(live.take(48).total, free[:, 48:])
    with pytest.raises(CagError, match="no uses to hold"):
        live.hold(*london.appliances)


def test_each_car_makes_up_at_its_own_chargers_power():
    cars, limit = Sampler.load("cars"), np.where(np.arange(14 * DAY) % DAY > 200, 500, np.inf)
    free, made = (cars.sample(20, "14d", seed=0, limit={"Car": x})["Car"] for x in (None, limit))
    assert np.ptp(free.max(axis=1)) > 2000
    assert (made.max(axis=1) <= 1.05 * free.max(axis=1)).all()


def test_the_bundled_cars_leave_with_a_part_of_their_charge_under_a_low_cap():
    cars = Sampler.load("cars")
    free_wh, live = cars.sample(50, "14d", seed=0).total.sum(dtype=float) / 12, cars.stream(50, seed=0)
    live.limit("Car", 1400)
    drawn_wh = live.take(14 * DAY).total.sum(dtype=float) / 12
    assert drawn_wh + live.owed_wh.sum() + live.unmet_wh.sum() == pytest.approx(free_wh)
    assert 0.15 < live.unmet_wh.sum() / free_wh < 0.45  # Real sessions lose 26 to 40%.


def test_a_car_draws_nothing_once_it_has_left(varied):
    request = varied.request(30, "3d", seed=0, appliances=["Car"])
    free, made = (varied.generate(request, limit={"Car": x})["Car"] for x in (None, 10))
    steps = np.arange(request.steps)
    since_use = steps - np.maximum.accumulate(np.where(free > 5, steps, -1), axis=1)
    assert (made[(since_use > 0) & (since_use < 12)] == 10).mean() > 0.6  # Most stay for another hour,
    assert np.array_equal(made[since_use > 6 * 12], free[since_use > 6 * 12])  # and none for over six.


def test_a_debt_is_bounded_under_an_endless_cap(sampler):
    live = sampler.stream(2, seed=0, appliances=["Desktop"])
    live.limit("Desktop", 0)
    live.skip(30 * DAY)
    owed_wh = live.owed_wh
    live.skip(30 * DAY)
    assert np.array_equal(live.owed_wh, owed_wh) and (live.unmet_wh > owed_wh).all()


def test_an_endless_hold_gives_up_the_oldest_uses_and_counts_them_once(sampler, monkeypatch):
    monkeypatch.setattr(queue, "LONGEST_WAIT_DAYS", 2)
    steps, options = np.arange(24 * DAY), {"seed": 0, "appliances": ["Washer"]}
    held = (steps % (5 * DAY) < 4.99 * DAY) & (steps < 14 * DAY)  # The minutes between do not drain it.
    free, wanted = (sampler.sample(3, "24d", hold={"Washer": x}, **options)["Washer"] for x in (None, held))
    monkeypatch.setattr("cag_runtime.prefetch.AHEAD_STEPS", 100)
    live = sampler.stream(3, **options)
    for lo, hi in pairwise(np.union1d(np.flatnonzero(np.diff(held)) + 1, np.arange(17) * DAY * 3 // 2)):
        live = sampler.resume(live.state())
        live.hold("Washer", held[lo])
        assert np.array_equal(live.take(hi - lo)["Washer"], wanted[:, lo:hi])
    assert live.unmet_wh.all()
    np.testing.assert_allclose(live.unmet_wh[:, 0], (free - wanted).sum(axis=1) / 12, rtol=0.01)
    uses = sampler.events(sampler.request(3, "24d", **options), hold={"Washer": held})["Washer"]
    assert uses.unmet_wh.sum() == pytest.approx(live.unmet_wh.sum())


def test_a_share_of_the_homes_takes_part_with_all_its_appliances(sampler, with_windows):
    windows = [{"appliance": name, "limit_w": 0, "share": 0.6} for name in ("Fridge", "Server")]
    homes = with_windows(*windows)
    free, made = (x.sample(400, "3h", seed=0) for x in (sampler, homes))
    off = ~made["Server"].any(axis=1)
    assert 0.53 < off.mean() < 0.67 and not made["Fridge"][off].any()
    assert np.array_equal(made.total[~off], free.total[~off])
    assert homes.identity != with_windows(*(x | {"share": 0.5} for x in windows)).identity


def test_a_window_is_its_signal_by_the_local_clock(sampler, with_windows):
    night = {"appliance": "Fridge", "start": "22:00", "end": "6:00", "limit_w": 30}
    options = {"seed": 0, "duration": "2d", "start": "2027-07-01"}
    made = with_windows(EVENING, night).sample(3, **options)
    limit = np.where((HOURS >= 22) | (HOURS < 6), 30, np.inf)
    wanted = sampler.sample(
        3, hold={"Washer": (HOURS >= 16) & (HOURS < 22)}, limit={"Fridge": limit}, **options
    )
    assert np.array_equal(made.total, wanted.total) and made["Fridge"][:, :72].max() == 30


def test_windows_hold_in_streams_states_and_files(sampler, with_windows, tmp_path, monkeypatch):
    homes = with_windows(EVENING | {"release": "2h"})
    request = homes.request(30, "2d", seed=0, appliances=["Washer", "Kettle"])
    wanted, live = homes.generate(request), homes.stream(30, seed=0, appliances=request.appliances)
    live.skip(250)
    assert np.array_equal(homes.resume(live.state()).take(300).total, wanted.total[:, 250:550])
    with pytest.raises(CagError, match="another model or scenario"):
        sampler.resume(live.state())

    write(homes, request, tmp_path / "x.npz", events=tmp_path / "uses.csv")
    uses = pd.read_csv(tmp_path / "uses.csv", parse_dates=["start"]).query("waited_s > 0")
    assert set(uses["appliance"]) == {"Washer"} and len(uses) > 40
    assert set(uses["start"].dt.hour) >= {22, 23} and uses["start"].dt.time.nunique() > 12

    monkeypatch.setattr(source, "PART_VALUES", 500)  # Each profile is written in pieces.
    write(homes, homes.request(2, "2d", seed=0), tmp_path / "x.npz")
    assert np.array_equal(np.load(tmp_path / "x.npz")["Washer"], wanted["Washer"][:2])


def test_a_time_may_be_tomls_own(model_path, with_windows, tmp_path):
    entries = f"[[appliances]]\nmodel = {json.dumps(str(model_path))}\n"
    (tmp_path / "x.toml").write_text(
        f'{entries}[[control]]\nappliance = "Washer"\nstart = 16:00:00\nend = 22:00:00'
    )
    assert Sampler.from_scenario(tmp_path / "x.toml").identity == with_windows(EVENING).identity


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"appliance": "Server"}, "no uses to hold"),
        ({"appliance": "Car"}, "unknown appliance"),
        ({"start": 17}, r"control\[0\]: 17 is not a time of day"),
        ({"end": "24:30"}, "not a time of day"),
        ({"end": "16:00"}, "are the same"),
        ({"release": "soon"}, "not a positive time"),
        ({"limit_w": -1}, "negative"),
        ({"share": 60}, "from 0 to 1"),
    ],
)
def test_a_bad_window_is_refused(with_windows, change, cause):
    with pytest.raises(CagError, match=cause):
        with_windows(EVENING | change)


@pytest.mark.parametrize(
    ("method", "name", "value", "cause"),
    [
        ("hold", "Server", True, "no uses to hold"),
        ("hold", "Kettle", True, "unknown appliance"),
        ("hold", "Washer", [True, False], r"shaped \(2,\)"),
        ("hold", "Washer", "no", "no text"),
        ("hold", "Washer", 500, "true or false"),
        ("limit", "Washer", -1, "0 watts or more"),
        ("limit", "Washer", np.nan, "0 watts or more"),
        ("limit", "Washer", False, "0 watts or more"),
        ("limit", "Washer", [1, [2], None], "no None"),
    ],
)
def test_a_bad_signal_is_refused(sampler, method, name, value, cause):
    options = {"seed": 0, "appliances": ["Server", "Washer"]}
    with pytest.raises(CagError, match=cause):
        sampler.sample(3, **options, **{method: {name: value}})
    with pytest.raises(CagError, match=cause):
        getattr(sampler.stream(3, **options), method)(name, value)


@pytest.mark.parametrize("damage", [{"lag": [0]}, {"lag": [0, 10**30]}, {"owed": [0, -1]}, {"unmet": [0]}])
def test_a_damaged_backlog_is_refused(sampler, damage):
    live = sampler.stream(2, appliances=["Washer"])
    live.hold("Washer")
    state = live.state()
    state["control"]["Washer"] |= damage
    with pytest.raises(CagError, match="damaged"):
        sampler.resume(state)
