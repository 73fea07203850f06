import json

import numpy as np
import pandas as pd
import pytest

import planted
from cag_training import evaluate
from cag_training.evaluation.seasons import Year, season_scores

SEASONS = {"months", "cold", "persistence"}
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
    plain["appliances"]["HeatPump"]["schedule"]["days"] |= {"months": None, "temperature": None}
    plain["appliances"]["HeatPump"]["climate"] = None
    model.with_name("lost.json").write_text(json.dumps(plain))
    found = off(evaluate(model.with_name("lost.json"), year[0], weather=year[1], days=1500, refit=False))
    assert {"months", "cold"} <= set(found)
    assert "--weather" in found["cold"]


def test_the_measures_on_a_year_that_can_be_counted_by_hand():
    real = np.where(DAYS < 59, 300.0, 100.0)  # January and February are cold.
    found = season_scores(Year(DAYS, real, np.full((2, 365), 150.0), DAYS / 20), seed=0)
    assert found["months"].model == pytest.approx(59 * 300 / real.sum() - 59 / 365)
    assert found["cold"].model == pytest.approx(0.5)
    assert found["persistence"].model == pytest.approx(0.99, abs=0.005)


def test_chance_seldom_fails_a_right_model_of_a_rare_use():
    rng, alarms = np.random.default_rng(0), []
    for seed in range(40):
        real, *generated = 50.0 * rng.poisson(0.3, (9, 365))
        scores = season_scores(Year(DAYS, real, np.array(generated), rng.random(365)), seed)
        alarms.append([scores[name].model > scores[name].chance for name in SEASONS])
    assert np.mean(alarms) <= 0.05
