import json

import numpy as np
import pandas as pd
import pytest

import planted
from cag_training import evaluate

SEASONS = {"months", "cold", "hot", "persistence"}
DAYS = np.arange(365)


def off(result):
    return {x["measure"]: x["advice"] for x in result["appliances"]["HeatPump"]["findings"]}


@pytest.fixture(scope="module")
def year():
    """A heat pump's hours, and the daily temperatures that it answers."""
    rng = np.random.default_rng(0)
    spells = np.convolve(rng.normal(0, 1.5, 369), np.ones(5), "valid")
    degrees = 9 - 9 * np.cos(2 * np.pi * DAYS / 365) + spells
    watts = (150 + 50 * (16 - degrees).clip(0)).repeat(24) * rng.lognormal(0, 0.2, 365 * 24)
    data = planted.table("1h", "2025-01-01", HeatPump=watts)
    return data, (pd.date_range("2025-01-01", periods=365).to_numpy(), degrees)


@pytest.fixture(scope="module")
def model(year, fitted):
    return fitted(year[0], weather=year[1], epochs=5)


def test_a_model_with_seasons_is_judged_on_the_recordings_own_dates_and_weather(model, year, tmp_path):
    data, weather = year
    result = evaluate(model, data, weather=weather, days=1500, refit=False, report=tmp_path / "year.html")
    assert set(result["appliances"]["HeatPump"]["measures"]) >= SEASONS
    assert off(result).keys().isdisjoint({"energy", *SEASONS})
    assert "The year" in (tmp_path / "year.html").read_text(encoding="utf-8")
    for period in ("1h", "1d"):
        summer = evaluate(model, data["2025-06":"2025-08"], weather=weather, days=400, period=period)
        assert summer["appliances"]["HeatPump"]["measures"]["energy"]["model"] < 0.2  # January's is 4.


def test_weather_that_covers_a_part_of_the_recording_will_do(model, year):
    data, (times, degrees) = year
    result = evaluate(model, data, weather=(times[:100], degrees[:100]), days=1500, refit=False)
    assert off(result).keys().isdisjoint({"energy", "cold"})


def test_a_model_that_lost_its_seasons_is_off(model, year):
    plain = json.loads(model.read_text())
    plain["appliances"]["HeatPump"]["schedule"]["days"] |= {"effects": None, "shifts": None}
    plain["appliances"]["HeatPump"]["climate"] = None
    model.with_name("lost.json").write_text(json.dumps(plain))
    found = off(evaluate(model.with_name("lost.json"), year[0], weather=year[1], days=1500, refit=False))
    assert {"months", "cold"} <= set(found)
    assert "--weather" in found["cold"]


@pytest.mark.parametrize(("measure", "days"), [("cold", slice(5)), ("hot", slice(-5, None))])
def test_a_model_that_misses_only_the_few_most_extreme_days_is_off(model, year, measure, days):
    data, (times, degrees) = year
    extra_w = np.isin(DAYS, degrees.argsort()[days]).repeat(24) * 900.0
    result = evaluate(model, data.add(extra_w, axis=0), weather=(times, degrees), days=700, refit=False)
    assert measure in off(result) and "energy" not in off(result)
    assert result["appliances"]["HeatPump"]["measures"][measure]["error"] < -0.3


def test_wrong_months_are_off_in_half_a_year_too(model, year):
    data = year[0].iloc[: 181 * 24]
    backwards = data.iloc[::-1].set_axis(data.index)
    assert "months" in off(evaluate(model, backwards, weather=year[1], days=400, refit=False))
