"""Holds, limits and windows, case by case."""

import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from cag_runtime import CagError, Sampler
from cag_runtime.control import controlled, queue
from cag_runtime.control.limits import cap
from cag_runtime.writers import source, write

DAY = 288  # Steps of the tests' model.
HOURS = np.arange(2 * DAY) % DAY / 12
EVENING = {"appliance": "washer", "start": "16:00", "end": "22:00"}


def test_a_cap_is_made_up_at_the_peak():
    wanted = np.array([[100, 100, 0, 0, 0, 30]], np.float32)
    caps = np.array([[40, 40, 40, 1000, np.inf, np.inf]], np.float32)
    watts, _ = cap(wanted, caps, np.array([[70]], np.float32), np.zeros((1, 1), int))
    assert watts.tolist() == [[40, 40, 40, 70, 10, 30]]


def test_other_homes_and_appliances_do_not_change(sampler):
    free = sampler.sample(3, seed=0)
    made = sampler.sample(
        3, seed=0, hold={"Desktop": [[True], [False], [True]]}, limit={"Server": None}, jobs=2
    )
    assert np.array_equal(made["Desktop"][1], free["Desktop"][1])
    assert made["Desktop"][[0, 2]].max() < 3 < 100 < free["Desktop"][[0, 2]].max()
    assert all(np.array_equal(made[name], free[name]) for name in free if name != "Desktop")


def test_waiting_counts_the_uses_that_came_due_in_homes_that_own_it(varied):
    live = varied.stream(20, seed=0, appliances=["Washer", "Fridge"])
    live.hold("fridge", True)
    live.skip(DAY)
    uses = varied.events(varied.request(20, "1d", seed=0, appliances=["Fridge"]))["Fridge"]
    due = np.bincount(uses.profile[uses.start_s > 0], minlength=20)
    assert np.isin(live.waiting[:, 1] - due, [0, 1]).all()  # One may be due at the very first step.
    assert not live.waiting[:, 0].any() and np.array_equal(live.waiting[:, 1] == 0, due == 0) and 0 in due
    live.hold("Fridge", False)
    live.skip(2 * DAY)
    assert not live.waiting.any()


def test_a_held_heat_pump_stops_at_once_and_catches_up(varied):
    options = {"seed": 0, "appliances": ["HeatPump"]}
    free, live = varied.sample(2, **options)["HeatPump"], varied.stream(2, **options)
    live.skip(12)
    live.hold("HeatPump", True)
    assert not live.take(12).total.any() and live.waiting.tolist() == [[1], [1]]
    np.testing.assert_allclose(live.owed_wh[:, 0], free[:, 12:24].mean(axis=1), rtol=1e-6)
    live.hold("HeatPump", False)
    assert (live.step()[:, 0] > free[:, 24]).all()
    uses = varied.events(varied.request(1, **options), hold={"HeatPump": HOURS[:DAY] // 1 == 1})["HeatPump"]
    assert uses.start_s[:2].tolist() == [0, 7200] and uses.waited_s[:2].tolist() == [0, 3600]


def test_a_whole_house_takes_a_limit_but_no_hold():
    london = Sampler.load("london")
    (name,), limit = london.appliances, np.where(np.arange(4 * 48) < 48, 200, np.inf)
    free, made = (london.sample(5, "4d", seed=0, limit={name: x})[name] for x in (None, limit))
    assert made[:, :48].max() == 200 < free[:, :48].max()
    np.testing.assert_allclose(made.sum(axis=1), free.sum(axis=1), rtol=1e-5)
    with pytest.raises(CagError, match="no uses to hold"):
        london.stream().hold(name)


def test_each_car_makes_up_at_its_own_chargers_power():
    cars, limit = Sampler.load("cars"), np.where(np.arange(14 * DAY) < 7 * DAY, 500, np.inf)
    free, made = (cars.sample(20, "14d", seed=0, limit={"Car": x})["Car"] for x in (None, limit))
    assert np.ptp(free.max(axis=1)) > 2000
    charged = free.any(axis=1)
    assert (made.max(axis=1) <= 1.05 * free.max(axis=1))[charged].all()


def test_an_endless_hold_gives_up_the_oldest_uses(sampler, monkeypatch):
    monkeypatch.setattr(queue, "LONGEST_WAIT_DAYS", 2)
    held = np.arange(12 * DAY) % (5 * DAY) < 4.9 * DAY  # The few hours between do not drain it.
    wanted = sampler.sample(3, "12d", seed=0, appliances=["Fridge"], hold={"Fridge": held})["Fridge"]
    monkeypatch.setattr(controlled, "QUEUE_STEPS", 100)
    live = sampler.stream(3, seed=0, appliances=["Fridge"])
    borders = np.union1d(np.flatnonzero(np.diff(held)) + 1, np.arange(0, 12 * DAY + 1, DAY * 3 // 2))
    for lo, hi in pairwise(borders):
        live = sampler.resume(live.state())
        live.hold("Fridge", held[lo])
        assert np.array_equal(live.take(hi - lo)["Fridge"], wanted[:, lo:hi])
        assert 0 < live.waiting.max() < 3 * 31  # It runs about 29 times a day.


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

    monkeypatch.setattr(source, "PART_ROWS", 500)  # Each profile is written in pieces.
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


@pytest.mark.parametrize("damage", [{"lag": [0]}, {"lag": [0, 10**30]}, {"owed": [0, -1]}])
def test_a_damaged_backlog_is_refused(sampler, damage):
    live = sampler.stream(2, appliances=["Washer"])
    live.hold("Washer")
    state = live.state()
    state["control"]["Washer"] |= damage
    with pytest.raises(CagError, match="damaged"):
        sampler.resume(state)
