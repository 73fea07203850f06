import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import planted
from cag_runtime.errors import CagError
from cag_training import evaluate
from cag_training.cli import command
from cag_training.evaluation.population.detectors import held_out_scores
from cag_training.evaluation.population.fleets import Fleet
from cag_training.evaluation.population.judging import PopulationJudge
from cag_training.evaluation.population.measures import Census, Portrait, total_distances
from cag_training.evaluation.verdicts import TOTAL
from cag_training.homes.loading import read_homes
from planted_houses import meters, weather

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
STREET = ({"appliance": "Washer", "share": 0.5, "spread": 0.4}, {"appliance": "Kettle", "spread": 0.4})


def census(watts):
    return Census.of(Fleet(np.arange(watts.shape[1]), watts.astype(np.float32), {}))


def portrait(watts):
    return Portrait.of(census(watts), np.arange(len(watts)))


def houses(seed, homes=40):
    return meters(homes, "2021-05-01", 60, seed=seed).to_numpy().T.reshape(homes, 60, 24)


def plugs(sampler, seed, homes=40):
    """A long table of the homes' plugs. A third of the homes join a week late."""
    profiles, tables = sampler.sample(homes, "14d", period="1h", start="2026-01-05", seed=seed), []
    for home in range(homes):
        owned = {name: watts[home] for name, watts in profiles.items() if watts[home].any()}
        table = planted.table("1h", tz=sampler.tz, **owned).assign(home=f"h{home}")
        tables.append(table.iloc[7 * 24 * (home % 3 == 0) :])
    return list(read_homes(pd.concat(tables), homes="home", tz=sampler.tz).values())


def off(entry):
    return {finding["measure"] for finding in entry["findings"]}


def test_the_measures_on_homes_that_can_be_counted_by_hand():
    real = np.full((5, 40, 24), 100.0)
    real[np.arange(5), :, np.arange(5)] = 1100  # Each home has its own hour,
    generated = real[[0] * 5]  # and the generated ones all share one.
    assert portrait(real).peaks_w.to_dict() == {1: 1100, 5: 300}
    found = total_distances(portrait(real), portrait(generated))
    nothing = dict.fromkeys(["energy", "sizes", "weather", "habits", "persistence", "away"], 0)
    assert found == pytest.approx(nothing | {"peaks": 800 / 300, "clock": 1600 / 3400}, abs=1e-4)


def test_spells_away_are_counted_among_the_recorded_days():
    watts = np.tile(np.arange(24.0), (1, 50, 1))
    watts[0, 10:14] = watts[0, 20:22] = 5  # The second is too short.
    watts[0, 40:] = np.nan
    assert portrait(watts).levels["away"] == pytest.approx(4 / 40)


def test_replayed_homes_are_caught_and_fresh_ones_pass():
    seen, unseen, fresh, more = (census(houses(seed)) for seed in range(4))
    replay = held_out_scores(seen, seen, unseen, seen, seed=0)["members"]
    assert replay.model == 1 and replay.chance < 0.7
    assert all(score.model < 0.7 for score in held_out_scores(seen, fresh, unseen, more, seed=0).values())


def test_the_detectors_find_days_of_the_wrong_texture():
    seen, unseen = census(houses(0)), census(houses(1))
    smooth = [census((x + np.roll(x, 1, axis=2)) / 2) for x in (houses(2), houses(3))]
    found = held_out_scores(seen, smooth[0], unseen, smooth[1], seed=0)
    assert min(found["days"].model, found["homes"].model) > 0.95


def test_a_population_of_plugs_passes_against_its_own_homes_and_another_does_not(scenario):
    street = scenario(*STREET)
    homes, held = plugs(street, 11), plugs(street, 12)  # Not the seeds of their twins.
    own, _ = PopulationJudge(street, homes, held, False, 3000, 0).run(with_plots=False)
    assert {name: off(entry) for name, entry in own.items()} == {
        "Washer": set(),
        "Kettle": set(),
        TOTAL: set(),
    }
    assert {"days", "homes", "members"} <= set(own[TOTAL]["measures"])
    assert "sizes" in own[TOTAL]["held_out"] and "owners" in own["Washer"]["held_out"]

    alike = scenario({"appliance": "Washer"}, {"appliance": "Kettle"})
    other, plots = PopulationJudge(alike, homes, [], False, 1000, 0).run(with_plots=True)
    assert (off(other["Washer"]), off(other["Kettle"])) == ({"owners", "variety"}, {"variety"})
    assert "sizes" in off(other[TOTAL]) and "--homes" in other[TOTAL]["findings"][0]["advice"]
    assert set(plots) == set(other)


def test_the_command_judges_smart_meters_and_says_what_needs_a_holdout(tmp_path):
    meters(6, "2021-05-01", 10, "30min").tz_localize(None).to_csv(tmp_path / "meters.csv")
    arguments = ["evaluate", "--manifest", "london", str(tmp_path / "meters.csv"), "--homes", "columns"]
    arguments += ["--days", "200"]
    text = CliRunner().invoke(command, [*arguments, "--report", str(tmp_path / "city.html")]).stdout
    assert "The total: off" in text and "peaks" in text and "--holdout" in text
    assert (tmp_path / "city.html").read_text(encoding="utf-8").count("data:image") == 2
    again = CliRunner().invoke(command, [*arguments, "--holdout", str(tmp_path / "meters.csv"), "--json"])
    result = json.loads(again.stdout)
    assert (result["homes"], result["appliances"], result["refit"]) == (6, {}, False)
    assert "members" not in result["total"]["measures"] and "repeat fitted ones" in result["notes"][0]


@pytest.mark.parametrize(("days", "period"), [(1, "1h"), (40, "1d"), (40, "7h")])
def test_any_span_period_and_gaps_give_finite_figures(days, period, tmp_path):
    data, held = (meters(3, "2021-05-01", days, seed=seed) for seed in (0, 1))
    half = len(data) // 2
    data.iloc[:half, 0] = data.iloc[half:, 1] = np.nan  # These two are never recorded together.
    result = evaluate(
        "london",
        data,
        held.shift(400, freq="D"),
        tmp_path / "city.html",
        homes="columns",
        period=period,
        days=9,
    )
    assert json.dumps(result, allow_nan=False) and "members" in result["total"]["measures"]


def test_a_mains_is_the_total_of_a_model_that_has_other_names(model_path):
    data = meters(3, days=3) * 0 + 1000
    total = evaluate(model_path, data, homes="columns", weather=weather(), days=30)["total"]
    assert 0.55 < total["measures"]["energy"]["model"] < 0.75  # The six appliances draw about 350 W.


def test_what_is_no_population_is_refused():
    with pytest.raises(CagError, match="only one home"):
        evaluate("london", meters(1, days=2), homes="columns")
    with pytest.raises(CagError, match="timestamps"):
        evaluate("london", meters(3, days=2).reset_index(drop=True), homes="columns")
