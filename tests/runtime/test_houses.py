"""Sampling whole houses, on the bundled `london`."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime import Sampler
from cag_runtime.errors import CagError
from cag_runtime.model.loading import find_manifest

START = pd.Timestamp("2027-03-20", tz="Europe/London")  # Eight days before the clocks go forward.
STEPS = 230 * 48  # Until after they have gone back.


@pytest.fixture(scope="module")
def london():
    return Sampler.load("london")


@pytest.fixture(scope="module")
def whole(london):
    return london.sample(40, STEPS * 1800, start=START, seed=3).total


@given(
    first=st.integers(0, 36),
    n=st.integers(1, 4),
    lo=st.integers(0, STEPS - 200) | st.integers(380, 395) | st.integers(10_795, 10_810),
    steps=st.integers(1, 200),
)
def test_any_span_of_any_house_is_generated_without_the_rest(london, whole, first, n, lo, steps):
    part = london.sample(n, steps * 1800, start=START + lo * pd.Timedelta("30min"), first=first, seed=3)
    assert np.array_equal(part.total, whole[first : first + n, lo : lo + steps])


def test_a_stream_gives_the_same_watts(london, whole):
    stream = london.stream(40, start=START, seed=3)
    assert np.array_equal(np.array([stream.step()[:, 0] for _ in range(500)]).T, whole[:, :500])


def test_no_seam_at_midnight_or_where_days_overlap(london):
    logs = np.log(london.sample(500, "28d", start="2027-06-01", seed=0).total + 20)
    jumps = np.abs(np.diff(logs))[:, : 27 * 48].reshape(-1, 48).mean(axis=0)
    neighbours = (np.roll(jumps, 1) + np.roll(jumps, -1)) / 2
    # Into 00:00, and from 03:00 to 05:00. At 01:00 the recorded homes' timers make a jump of their own.
    joins = np.r_[47, 5:10]
    assert np.abs(jumps / neighbours - 1)[joins].max() < 0.1


def test_a_house_tells_its_days(london):
    load, request = london.loads["Unmetered"], london.request(200, "100d", start="2027-04-05T03:00", seed=1)
    houses, days = load.houses(request.span), request.span.clock.days(0, request.steps)[:100]
    dates = load.home.dates(request.span, days)
    daily_w = london.generate(request).total.reshape(200, 100, 48).mean(axis=2)
    assert np.median(np.abs(daily_w / houses.daily_w(dates) - 1)) < 0.01
    away, expected_w = houses.is_away(days), houses.expected_w(dates)
    assert daily_w[~away].sum() == pytest.approx(expected_w[~away].sum(), rel=0.02)
    assert daily_w[away].sum() < 0.5 * expected_w[away].sum()


def test_houses_mix_with_appliances_at_a_finer_period_and_have_no_uses():
    entries = [{"model": "london", "share": 0.5}, {"appliance": "Kettle"}]
    sampler = Sampler.from_scenario({"appliances": entries})
    request = sampler.request(30, "1d", period="1min", seed=0)
    owned = sampler.generate(request)["Unmetered"].any(axis=1)
    assert np.array_equal(owned, sampler.homes(30, seed=0)["Unmetered"]) and 5 < owned.sum() < 25
    assert not len(sampler.events(request)["Unmetered"].profile)


@pytest.mark.parametrize("key", ["routines", "by_weekday"])
def test_a_damaged_house_is_refused(tmp_path, key):
    path = find_manifest("london")
    manifest = json.loads(path.read_text())
    house = manifest["appliances"]["Unmetered"]["house"]
    (house | house["effects"])[key].pop()
    shutil.copytree(path.with_suffix(""), tmp_path / "london")
    (tmp_path / "london.json").write_text(json.dumps(manifest))
    with pytest.raises(CagError, match=r"appliances\.Unmetered\.house"):
        Sampler.load(tmp_path / "london.json")
