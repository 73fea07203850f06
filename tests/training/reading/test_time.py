"""Clocks, gaps and resampling."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime.errors import CagError
from cag_training.reading import ReadOptions
from one_home import read

MIDNIGHT = 1_710_374_400  # 14 March 2024, UTC


def log(seconds, watts, **options):
    table = pd.DataFrame({"time": MIDNIGHT + np.asarray(seconds), "Fan": watts})
    return read(table, ReadOptions(**options)).appliances["Fan"]


def spans(recording):
    """Each stretch's start, in seconds after MIDNIGHT, and its number of steps."""
    origin, period = recording.origin_s - MIDNIGHT, recording.period_s
    return [(origin + stretch.start * period, len(stretch.watts)) for stretch in recording.stretches]


@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(0, 3000)), min_size=2, max_size=60),
    st.sampled_from([1, 5, 10, 60]),
    st.randoms(),
)
def test_resampling_keeps_energy_in_any_order_of_rows(readings, period, random):
    # Idle minutes at both ends, so that no energy lies in a step that is only partly recorded.
    lengths, watts = np.array([(30, 0)] * 4 + readings + [(30, 0)] * 4).T
    rows = np.array(random.sample(range(len(watts)), len(watts)))
    fan = log((np.cumsum(lengths) - lengths)[rows], watts[rows], period=period)
    assert len(fan.stretches) == 1
    assert fan.watts.sum(dtype=float) * period == pytest.approx(lengths @ watts, rel=1e-6)


@given(
    st.lists(st.tuples(st.integers(3, 50), st.integers(13, 10_000)), min_size=1, max_size=5),
    st.integers(0, 9),
)
def test_regular_data_comes_back_exactly_with_its_outages(runs, phase):
    runs = [(100, 13), *runs]
    starts = phase + 10 * np.cumsum([0] + [rows + missing for rows, missing in runs[:-1]])
    seconds = np.concatenate(
        [start + 10 * np.arange(rows) for start, (rows, _) in zip(starts, runs, strict=True)]
    )
    watts = np.random.default_rng(0).gamma(1, 100, len(seconds)).astype(np.float32)
    fan = log(seconds, watts)
    assert spans(fan) == [(start, rows) for start, (rows, _) in zip(starts, runs, strict=True)]
    np.testing.assert_array_equal(fan.watts, watts)


def test_a_standby_level_stays_exact_through_resampling():
    fan = log(np.cumsum(np.random.default_rng(0).integers(3, 7, 5000)), 2.3)
    assert fan.period_s == 5
    assert set(fan.watts) == {np.float32(2.3)}


def test_a_short_dropout_is_bridged_unless_the_longest_gap_says_otherwise():
    seconds = np.delete(np.arange(100) * 10, [50, 51])
    assert spans(log(seconds, 5)) == [(0, 100)]
    assert spans(log(seconds, 5, max_gap="10s")) == [(0, 50), (520, 48)]
    assert spans(log(seconds * 360, 5)) == [(0, 50), (52 * 3600, 48)]


def test_a_value_logged_on_change_holds():
    starts = np.array([0, 7, 9, 13, 18]) * 3600
    seconds = np.stack([starts, starts + 20, starts + 180], 1).ravel()
    fan = log(seconds, np.tile([2000, 1900, 0], 5))
    assert spans(fan) == [(0, 18 * 360 + 19)]
    assert fan.watts.sum() * 10 == 5 * (2000 * 20 + 1900 * 160)


def test_outages_of_a_noisy_irregular_meter_stay_gaps():
    rng = np.random.default_rng(0)
    seconds = np.cumsum(rng.integers(3, 9, 4000)) + np.arange(4000) // 1000 * 86_400
    assert len(log(seconds, rng.normal(80, 5, 4000)).stretches) == 4


def test_meters_that_report_at_different_moments_share_a_table():
    table = pd.DataFrame(
        {"time": MIDNIGHT + np.arange(200) * 5, "Fan": [7, None] * 100, "TV": [None, 9] * 100}
    )
    dataset = read(table)
    assert [len(recording.stretches) for recording in dataset.appliances.values()] == [1, 1]
    assert dataset.appliances["TV"].period_s == 10


def test_files_of_different_periods_take_the_longest(home, tmp_path):
    home[["time", "Kettle"]].to_csv(tmp_path / "a.csv", index=False)
    home[["time", "Fridge"]][::6].to_csv(tmp_path / "b.csv", index=False)
    dataset = read(tmp_path)
    assert dataset.appliances["Kettle"].period_s == 60
    np.testing.assert_allclose(
        dataset.appliances["Kettle"].watts, home.Kettle.to_numpy().reshape(-1, 6).mean(1)
    )
    assert "Kettle: resampled from 10s to 1min" in " ".join(dataset.notes)


def test_a_logger_that_changes_its_rate_leaves_no_gaps():
    fan = log(np.append(np.arange(360) * 10, 3600 + np.arange(20) * 600), 5)
    assert (fan.period_s, spans(fan)) == (600, [(0, 26)])


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
@pytest.mark.parametrize("period", ["10min", "1h"])
@pytest.mark.parametrize(
    "arrange", [lambda t: t, lambda t: t[::-1], lambda t: t.sort_values("time", kind="stable")]
)
def test_wall_clock_times_pass_both_daylight_saving_changes(day, period, arrange):
    moments = pd.date_range(day, periods=30, freq=period, tz="Europe/Berlin") + pd.Timedelta("1h")
    table = pd.DataFrame({"time": moments.tz_localize(None), "Fan": np.arange(30.0)})
    fan = read(arrange(table), ReadOptions(tz="Europe/Berlin")).appliances["Fan"]
    assert spans(fan) == [(moments[0].timestamp() - MIDNIGHT, 30)]
    assert fan.watts.tolist() == list(range(30))
    assert fan.tz == "Europe/Berlin"


@pytest.mark.parametrize(
    ("form", "header", "tz", "hours_off", "asks"),
    [
        ("%F %T", "time", "UTC", 0, False),
        ("%FT%TZ", "time", "UTC", 0, True),
        ("%F %T", "Time (UTC)", "UTC", 0, True),
        ("%d/%m/%Y %T -0500", "time", "Etc/GMT+5", 5, True),
        ("%FT%T+01:00", "time", "Etc/GMT-1", -1, True),
    ],
)
def test_times_that_are_not_the_homes_clock_ask_for_its_zone(
    form, header, tz, hours_off, asks, home, read_text
):
    text = home.to_csv(index=False, date_format=form).replace("time", header)
    dataset = read_text(text)
    assert dataset.appliances["Fridge"].tz == tz
    assert spans(dataset.appliances["Fridge"]) == [(hours_off * 3600 - 600, 120)]
    assert ("--tz" in " ".join(dataset.notes)) == asks
    placed = read_text(text, tz="Asia/Tokyo")
    assert spans(placed.appliances["Fridge"]) == [((hours_off if asks else -9) * 3600 - 600, 120)]
    assert "--tz" not in " ".join(placed.notes)


def test_the_order_of_day_and_month_is_asked_for_unless_the_days_settle_it(read_text):
    one_day = "time,Fan\n01/06/2012 23:58,5\n01/06/2012 23:59,5\n"
    with pytest.raises(CagError, match=r"row 2: the date '01/06/2012'.*\n  --date-order dmy"):
        read_text(one_day)
    june = pd.Timestamp("2012-06-01").timestamp()
    assert read_text(one_day + "02/06/2012 00:00,5\n").appliances["Fan"].origin_s == june
    assert read_text(one_day, date_order="dmy").appliances["Fan"].origin_s == june
    assert read_text(one_day, date_order="mdy").appliances["Fan"].origin_s == june - 147 * 86400


def test_a_time_in_an_unknown_form_is_shown(home, read_text):
    with pytest.raises(CagError, match=r"no readable time \(row 2: 2024-03-13 23:50:00 CET"):
        read_text(home.to_csv(index=False, date_format="%F %T CET"), period="10s")


def test_a_wrong_date_order_is_refused(home, read_text):
    with pytest.raises(CagError, match="no readable time"):
        read_text(home.to_csv(index=False, date_format="%d/%m/%Y %T"), date_order="mdy")


@pytest.mark.parametrize("stray", ["1970-01-01 00:00:03", "2099-01-01 00:00:00", "1900-01-01 00:00:00"])
def test_a_stray_timestamp_is_set_aside(stray, home, read_text, is_home):
    dataset = read_text(home.to_csv(index=False) + f"{stray},1,1\n")
    is_home(dataset)
    assert f"set aside 1 row dated over a year from the rest, as {stray[:10]}" in " ".join(dataset.notes)


def test_a_period_that_would_fill_the_memory_is_refused():
    with pytest.raises(CagError, match="longer --period"):
        log(np.arange(5000) * 3600, 5, period="10ms")
