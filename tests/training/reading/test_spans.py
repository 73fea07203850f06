"""Every row has a start and an end, however the table says so."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cag_runtime.errors import CagError
from cag_training.homes.loading import read_homes
from cag_training.reading import ReadOptions
from one_home import read


@pytest.fixture
def kwh(house):
    """Half hours of a meter, with an outage."""
    kwh = house.load.resample("30min").mean() / 2000
    return kwh.drop(kwh.index[50:58])


def at(times, form, minutes=0):
    return (times + pd.Timedelta(minutes=minutes)).strftime(form)


INTERVALS = {
    "an end": lambda t: {"Interval ending": at(t, "%d/%m/%Y %R", 30)},
    "an end, as date and time": lambda t: {"Datum": at(t, "%d.%m.%Y", 30), "Uhrzeit bis": at(t, "%R", 30)},
    "a day that ends at 24:00": lambda t: {
        "Day": at(t, "%F"),
        "Time": at(t, "%R", 30).str.replace("00:00", "24:00"),
    },
    "the end first": lambda t: {"To": at(t, "%FT%TZ", 30), "From": at(t, "%FT%TZ")},
    "the last minute": lambda t: {
        "Date": at(t, "%F"),
        "Start": at(t, "%I:%M %p"),
        "End": at(t, "%I:%M %p", 29),
    },
    "another date between": lambda t: {
        "USAGE_DATE": at(t, "%m/%d/%Y"),
        "REVISION_DATE": at(t.normalize(), "%m/%d/%Y", 3000),
        "START_TIME": at(t, "%R"),
        "END_TIME": at(t, "%R", 30),
    },
    "the duration of something else": lambda t: {"time": t, "Outage duration (s)": np.arange(len(t)) % 7},
    "a duration": lambda t: {"time": t, "Duration": 1800},
    "an end and a duration": lambda t: {"Period end": at(t, "%F %R", 30), "Duration (min)": 30},
    "a range of times": lambda t: {"Slot": at(t, "%F %R-") + at(t, "%R", 30)},
    "a range of dates": lambda t: {"Zeitraum": at(t, "%d.%m.%Y %R - ") + at(t, "%d.%m.%Y %R", 30)},
    "a range beside a date": lambda t: {"Date": at(t, "%d %b %Y"), "Time": at(t, "%R - ") + at(t, "%R", 30)},
    "numbered from 1": lambda t: {"Date": at(t, "%F"), "Settlement period": t.hour * 2 + t.minute // 30 + 1},
    "hours and minutes": lambda t: {"Date": at(t, "%F"), "Hour": t.hour, "Minute": t.minute},
    "labelled": lambda t: {"Date": at(t, "%F"), "Slot": (t.hour * 2 + t.minute // 30).map("P{}".format)},
    "an ISO interval": lambda t: {"Interval": at(t, "%FT%TZ/") + at(t, "%FT%TZ", 30)},
    "numbered from 0": lambda t: {"Giorno": at(t, "%F"), "n": t.hour * 2 + t.minute // 30},
}


def check(recording, kwh):
    starts_s = [recording.origin_s + 1800 * np.arange(x.start, x.stop) for x in recording.stretches]
    assert np.concatenate(starts_s).tolist() == kwh.index.as_unit("s").astype("int64").tolist()
    np.testing.assert_allclose(recording.watts, kwh * 2000, 1e-6)


@pytest.mark.parametrize("saved", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("form", INTERVALS)
def test_a_meters_intervals(form, saved, kwh, read_text):
    table = pd.DataFrame(INTERVALS[form](kwh.index) | {"Import (kWh)": kwh.to_numpy()})
    check(read_text(table.to_csv(index=False, **saved)).mains, kwh)


def test_an_option_says_which_edge_a_stamp_is(kwh):
    late = kwh.shift(30, "min").to_frame("Import (kWh)")
    check(read(late, ReadOptions(columns={"time": "end"})).mains, kwh)
    early = kwh.rename_axis("weekend to").to_frame("Import (kWh)")
    check(read(early, ReadOptions(columns={"weekend to": "start"})).mains, kwh)


def test_a_counter_is_read_at_its_stamp_whatever_that_is_called(kwh):
    totals = pd.concat([pd.Series(0, [kwh.index[0]]), kwh[:50].cumsum().shift(30, "min")]) + 70
    check(read(totals.rename_axis("End").to_frame("Import (kWh)")).mains, kwh[:50])


def test_a_row_per_day_with_numbered_hours(house):
    kwh = house.load.resample("1h").mean() / 1000
    table = pd.DataFrame(kwh.to_numpy().reshape(4, 24), kwh.index[::24], [f"H{n + 1}" for n in range(24)])
    np.testing.assert_allclose(
        read(table, ReadOptions(unit="kWh")).appliances["power"].watts, kwh * 1000, 1e-6
    )


def test_numbered_hours_run_to_25_as_the_clocks_go_back():
    hours = pd.date_range("2024-10-26", "2024-10-29", freq="1h", tz="Europe/Madrid")[:-1]
    table = pd.DataFrame({"Day": hours.strftime("%F"), "Oven (W)": np.arange(73.0) % 7 * 100})
    table["HE"] = table.groupby("Day").cumcount() + 1
    oven = read(table, ReadOptions(tz="Europe/Madrid")).appliances["Oven"]
    assert [(x.start, x.watts.tolist()) for x in oven.stretches] == [(0, table["Oven (W)"].tolist())]


@pytest.fixture
def sessions():
    """Twelve nights of a car, which charges at 3.6 kW for `hours` and stays for longer."""
    rng = np.random.default_rng(0)
    starts = pd.date_range("2024-05-13 17:00", periods=12, freq="2D") + rng.integers(
        0, 36, 12
    ) * pd.Timedelta("5min")
    hours, stays = rng.integers(2, 12, 12) / 2, rng.integers(16, 30, 12) / 2
    done, out = (starts + pd.to_timedelta(x, "h") for x in (hours, stays))
    return pd.DataFrame({"start": starts, "done": done, "out": out, "hours": hours, "kwh": 3.6 * hours})


SESSIONS = {
    "an end of charging": lambda s: {
        "connectionTime": s.start,
        "disconnectTime": s.out,
        "doneChargingTime": s.done,
    },
    "a power": lambda s: {"Arrival": s.start, "Departure": s.out, "Max power (kW)": 3.6},
    "minutes of charging": lambda s: {"Begin": s.start, "End": s.out, "Charging time": s.hours * 60},
    "a clock's duration": lambda s: {
        "Start": s.start,
        "Ende": s.out,
        "Ladedauer": [f"{hours // 1:02.0f}:{hours % 1 * 60:02.0f}" for hours in s.hours],
    },
    "unknown words": lambda s: {"Tilkoblet": s.start, "Frakoblet": s.out, "Effekt (kW)": 3.6},
}


@pytest.mark.parametrize("form", SESSIONS)
def test_a_session_charges_from_its_start_and_keeps_its_stay(form, sessions, read_text):
    table = pd.DataFrame(SESSIONS[form](sessions) | {"Energy (kWh)": sessions.kwh, "Fee": sessions.kwh * 30})
    car = read_text(table[::-1].to_csv(index=False), "car.csv").appliances["car"]
    assert (car.period_s, len(car.stretches), set(car.watts.round())) == (300, 1, {0, 3600})
    assert car.watts.sum() / 12_000 == pytest.approx(sessions.kwh.sum())
    assert (
        car.sessions.tolist() == (sessions[["start", "out"]].astype("M8[s]").astype(int)).to_numpy().tolist()
    )


def test_without_more_a_session_draws_evenly_while_it_lasts(sessions):
    table = pd.DataFrame({"a": sessions.start, "b": sessions.hours, "Van": sessions.kwh})
    van = read(table, ReadOptions(columns={"b": "duration", "Van": "kWh"})).appliances["Van"]
    assert (set(van.watts.round()), np.count_nonzero(van.watts)) == ({0, 3600}, 12 * sessions.hours.sum())


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.integers(900, 40_000), st.integers(4000, 90_000), st.integers(2000, 9000)),
        min_size=4,
        max_size=20,
    )
)
def test_sessions_keep_their_energy(rows):
    lengths_s, pauses_s, watts = np.array([(3600, 7200, 2000), *rows, (3600, 0, 0)]).T
    ends = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.cumsum(lengths_s + np.roll(pauses_s, 1)), "s")
    table = pd.DataFrame(
        {"From": ends - pd.to_timedelta(lengths_s, "s"), "To": ends, "Car (Wh)": watts * lengths_s / 3600}
    )
    assert read(table).appliances["Car"].watts.sum(dtype=float) * 300 == pytest.approx(
        watts @ lengths_s, rel=1e-5
    )


def test_the_sessions_of_several_users_are_homes(sessions):
    one = pd.DataFrame(
        {"Plug-in": sessions.start, "Plug-out": sessions.done, "kWh": sessions.kwh, "who": "Ada"}
    )
    other = one.assign(who="Bo", kWh=one.kWh * 2)
    other[["Plug-in", "Plug-out"]] += pd.Timedelta("20min")
    log = pd.concat([one, other], ignore_index=True)
    with pytest.raises(CagError, match="--homes who"):
        read(log)
    cars = {name: home.appliances["power"] for name, home in read_homes(log, homes="who").items()}
    assert {name: (car.watts.max(), len(car.sessions)) for name, car in cars.items()} == {
        "Ada": (3600, 12),
        "Bo": (7200, 12),
    }


def test_a_session_without_an_end_charges_at_its_power(sessions):
    ends = sessions.out.where(sessions.index != 4)
    table = pd.DataFrame({"Start": sessions.start, "End": ends, "kWh": sessions.kwh, "kW": 3.6})
    (car,) = read(table).appliances.values()
    assert car.watts.sum() / 12_000 == pytest.approx(sessions.kwh.sum())
