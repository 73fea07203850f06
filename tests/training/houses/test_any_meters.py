"""Meters as utilities have them: fine or coarse, short, with gaps, and without weather."""

import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime import Sampler
from cag_runtime.errors import CagError
from cag_training import export, fit
from cag_training.houses.choosing import tone_down
from cag_training.houses.days import HomeDays, cut_days
from cag_training.recording import Recording, Stretch
from planted_houses import ZONE, meters, weather


def test_a_short_fine_recording_is_averaged_and_invents_no_seasons(tmp_path, caplog):
    table = meters(20, "2021-06-01", 28, "5min")
    with caplog.at_level(logging.INFO):
        run = fit(table, tmp_path / "run", homes="columns", tz=ZONE, epochs=20)
        fit(table, tmp_path / "run", homes="columns", tz=ZONE, epochs=20)
        sampler = Sampler.load(export(run, tmp_path / "winter.json"))
        year = sampler.sample(300, "364d", start="2022-01-03", period="7d", seed=0).total.mean(axis=0)
    assert "means over 15min" in caplog.text and "kept from the last fit" in caplog.text
    assert "Jun" in caplog.text and sampler.period_s == 900
    unseen = np.r_[year[:18], year[30:]]
    assert np.abs(unseen / table.to_numpy().mean() - 1).max() < 0.07


@pytest.mark.parametrize(
    ("homes", "days", "freq", "options", "message"),
    [
        (12, 20, "h", {}, "12 homes could not hide any one"),
        (20, 9, "h", {}, "14 whole days each"),
        (20, 20, "2h", {}, "at least every hour"),
        (20, 20, "h", {"recipe": "paper"}, "one recipe"),
        (20, 20, "h", {"weather": weather("2021-01-17", 30)}, "weather covers only"),
    ],
)
def test_what_cannot_be_learned_is_refused_before_a_run_is_made(
    tmp_path, homes, days, freq, options, message
):
    with pytest.raises(CagError, match=message):
        fit(meters(homes, days=days, freq=freq), tmp_path / "run", homes="columns", tz=ZONE, **options)
    assert not (tmp_path / "run").exists()


@given(
    period_s=st.sampled_from([60, 300, 900, 1800]),
    zone=st.sampled_from([ZONE, "Asia/Kolkata", "Europe/Oslo"]),
)
def test_days_are_cut_by_the_wall_clock(period_s, zone):
    times = pd.date_range("2021-03-25", "2021-04-07", freq=f"{period_s}s", tz="UTC")
    watts = (100 * times.tz_convert(zone).hour.to_numpy()).astype(np.float32)
    hole = 86400 // period_s
    stretches = Stretch(0, watts[: 5 * hole]), Stretch(6 * hole, watts[6 * hole :])
    home = cut_days(Recording("mains", stretches, period_s, times[0].timestamp(), zone), 1800)
    assert len(home.days) >= 9 and (np.diff(home.days) > 1).sum() == 1
    assert np.allclose(home.watts[:, 6:44], 100 * ((6 + np.arange(38) // 2) % 24), atol=0.01)


def test_what_one_home_does_on_one_weekday_is_toned_down():
    days, rng = np.arange(56), np.random.default_rng(0)
    homes = [HomeDays(days, rng.uniform(250, 350, (56, 26)).astype(np.float32), 24) for _ in range(20)]
    odd = homes[0].watts.copy()
    odd[::7, 5] = 5000
    toned = tone_down([HomeDays(days, odd, 24), *homes[1:]])
    assert toned[0].watts.max() < 600
    assert all(np.array_equal(x.watts, y.watts) for x, y in zip(toned[1:], homes[1:], strict=True))


def test_a_town_moves_into_houses_of_ones_own(tmp_path):
    table = meters(20, "2021-06-01", 28, "15min")
    path = export(fit(table, tmp_path / "run", homes="columns", tz=ZONE, epochs=20), tmp_path / "own.json")
    town, options = Sampler.from_scenario({"house": str(path)}), {"start": "2021-06-07", "seed": 0}
    made, houses = (sampler.sample(40, "14d", **options) for sampler in (town, Sampler.load(path)))
    assert town.tz == ZONE and made.period_s == 60 and made["Kettle"].any()
    assert made.total.mean() == pytest.approx(houses.total.mean(), rel=0.06)
