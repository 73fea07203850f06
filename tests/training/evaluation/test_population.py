import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import planted
from cag_runtime import Sampler
from cag_runtime.errors import CagError
from cag_runtime.loader import load_model
from cag_training import evaluate
from cag_training.cli import command
from cag_training.evaluation import detector, membership
from cag_training.evaluation.history import History
from cag_training.evaluation.judging import Case
from cag_training.evaluation.privacy import privacy_section
from cag_training.evaluation.subjects import add_total, pair
from cag_training.evaluation.tallies import differences, tally_homes
from cag_training.evaluation.verdicts import TOTAL
from cag_training.homes.loading import read_homes
from cag_training.twins import Comparison
from planted_houses import meters, weather

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
STREET = ({"appliance": "Washer", "share": 0.5, "spread": 0.4}, {"appliance": "Kettle", "spread": 0.4})


def levels(watts):
    return tally_homes(watts[None], np.arange(watts.shape[1]), with_owners=False)(np.ones(len(watts), bool))


def held_out_scores(seen, twins, unseen, its_twins):
    fitted, held = (
        Comparison(real, generated[None], 3600, np.arange(60), np.full(60, np.nan))
        for real, generated in ((seen, twins), (unseen, its_twins))
    )
    rng = np.random.default_rng(0)
    return membership.of_homes(fitted, held, rng) | detector.of_homes(fitted, held, rng)


def houses(seed, homes=40):
    return meters(homes, "2021-05-01", 60, seed=seed).to_numpy().T.reshape(homes, 60, 24)


def plugs(sampler, seed, homes=40):
    """A long table of the homes' plugs. A third of the homes join a week late."""
    profiles, tables = sampler.sample(homes, "14d", period="1h", start="2026-01-05", seed=seed), []
    for home in range(homes):
        owned = {name: watts[home] for name, watts in profiles.items() if watts[home].any()}
        table = planted.table("1h", tz=sampler.tz, **owned).assign(home=f"h{home}")
        tables.append(table.iloc[7 * 24 * (home % 3 == 0) :])
    return read_homes(pd.concat(tables), homes="home", tz=sampler.tz)


def off(entry):
    return {finding["measure"] for finding in entry["findings"]}


def test_the_measures_on_homes_that_can_be_counted_by_hand():
    real = np.full((5, 40, 24), 100.0)
    real[np.arange(5), :, np.arange(5)] = 1100  # Each home has its own hour,
    generated = real[[0] * 5]  # and the generated ones all share one.
    assert levels(real)["peaks"][:2].tolist() == [1100, 300]
    found = {name: x.value for name, x in differences(levels(real), levels(generated), levels(real)).items()}
    nothing = dict.fromkeys(["sizes", "weather", "habits", "away"], 0)
    assert found == pytest.approx(nothing | {"peaks": 800 / 300}, abs=1e-4)


def test_spells_away_are_counted_among_the_recorded_days():
    watts = np.tile(np.arange(24.0), (1, 50, 1))
    watts[0, 10:14] = watts[0, 20] = 5  # The second is too short.
    watts[0, 40:] = np.nan
    assert levels(watts)["away"] == pytest.approx(4 / 40)


def test_replayed_homes_are_caught_and_fresh_ones_pass():
    seen, unseen, fresh, more = (houses(seed) for seed in range(4))
    replay = held_out_scores(seen, seen, unseen, seen)["members"]
    assert replay.value == 1 and replay.bad < 0.7
    assert all(score.value < 0.7 for score in held_out_scores(seen, fresh, unseen, more).values())


def test_the_detectors_find_days_of_the_wrong_texture():
    seen, unseen = houses(0), houses(1)
    smooth = [(x + np.roll(x, 1, axis=2)) / 2 for x in (houses(2), houses(3))]
    found = held_out_scores(seen, smooth[0], unseen, smooth[1])
    assert min(found["days"].value, found["homes"].value) > 0.95


def test_a_population_of_plugs_passes_against_its_own_homes_and_another_does_not(scenario, model_path):
    street, manifest = scenario(*STREET), load_model(model_path).manifest
    homes, held = plugs(street, 11), plugs(street, 12)  # Not the seeds of their twins.
    for home in [*homes.values(), *held.values()]:
        add_total(home, by_mains=False)

    def entry(name, sampler, unseen, days):
        parts = street.appliances if name == TOTAL else [name]
        data, held_out = (pair(name, parts, sampler, side) for side in (homes, unseen))
        histories = [History(x, manifest, 2, list(homes.values())) for x in parts]
        return Case(name, histories, data, None, held_out, []).judge(days, 0, False)[1]

    washer, total = (entry(name, street, held, 2000) for name in ("Washer", TOTAL))
    assert not off(washer) and not off(total)
    assert {"days", "homes", "members"} <= set(total["measures"]) & set(washer["measures"])
    assert "sizes" in total["held_out"] and "owners" in washer["held_out"]

    alike = scenario({"appliance": "Washer"}, {"appliance": "Kettle"})
    washer, total = (entry(name, alike, {}, 1000) for name in ("Washer", TOTAL))
    assert {"owners", "variety", "energy"} <= off(washer)
    assert "sizes" in off(total) and "--homes" in total["findings"][0]["advice"]


@pytest.fixture(scope="module")
def street(fitted):
    data = meters(36, "2021-05-01", 28)
    return fitted(data, homes="columns", epochs=30), data


def test_some_homes_are_held_out_of_a_refit_and_membership_is_tested_by_default(street):
    result = evaluate(*street, homes="columns", days=2000, jobs=1)
    members = result["total"]["measures"]["members"]
    assert result["refit"] and members["refit"] and "two homes in three" in result["notes"][0]
    assert (result["privacy"]["verdict"], result["privacy"]["epsilon"]) == ("good", None)
    assert f"{members['model']:.2f}" in result["privacy"]["tests"]


def test_privacy_that_was_not_tested_is_not_good(street):
    model, data = street
    skipped = evaluate(model, data, homes="columns", days=9, refit=False)
    # Any model passes on homes that it has not seen, so those test nothing.
    others = evaluate(model, meters(6, days=9, seed=1), meters(6, days=9, seed=2), homes="columns", days=9)
    for result in (skipped, others):
        assert result["privacy"]["verdict"] == "untested"
        assert "is not tested" in result["total"]["notes"][-1] and result["total"]["verdict"] != "good"


def test_a_private_model_states_its_guarantee_and_is_only_refitted_privately(street, caplog):
    pytest.importorskip("opendp")
    model, data = street
    plain = json.loads(model.read_text())
    privacy = {"epsilon": 1, "delta": 1e-6, "unit": "one home", "public": ["the zone"]}
    plain["appliances"]["Unmetered"]["training"]["privacy"] = privacy
    plain["provenance"]["settings"]["epochs"] = None
    model.with_name("private.json").write_text(json.dumps(plain))
    result = evaluate(model.with_name("private.json"), data, homes="columns", days=9, jobs=1)
    assert (result["privacy"]["epsilon"], result["privacy"]["delta"]) == (1, 1e-6)
    assert all(x in result["privacy"]["guarantee"] for x in ("epsilon 1", "the zone", "this model alone"))
    assert "No epsilon covers" in caplog.text
    # A plain refit would take these 24 homes, but they are too few for that epsilon.
    assert "epsilon" in result["notes"][0] and result["privacy"]["verdict"] == "untested"


def test_a_make_of_one_home_keeps_privacy_from_being_good_though_the_test_passes(released):
    manifest = load_model(released / "format2" / "makes.json").manifest
    name, appliance = next(iter(manifest.appliances.items()))
    entries = {name: {"measures": {"members": {"model": 0.5, "limit": 0.6, "off": False, "refit": True}}}}
    verdicts = []
    for warnings in ([], ["1 of its 2 makes rest on fewer than 3 homes, whose routines they show"]):
        appliance.training["warnings"] = warnings
        history = History(name, manifest, 2, [])
        history.same_data = True
        verdicts.append(privacy_section([history], entries, many=True)["verdict"])
    assert verdicts == ["good", "caution"]


def test_homes_that_draw_13_percent_too_little_are_off_with_a_minus(street):
    model, data = street
    start = data.index[0].date()
    own = Sampler.load(model).sample(40, "28d", start=start, seed=5).total
    mean_w = Sampler.load(model).sample(1000, "28d", start=start, seed=6, period="1d").total.mean()
    larger = pd.DataFrame(own.T * mean_w / own.mean() / 0.87, data.index).add_prefix("home-")
    total = evaluate(model, larger, homes="columns", refit=False)["total"]
    assert total["measures"]["energy"]["error"] == pytest.approx(-0.13, abs=0.04) and "energy" in off(total)


def test_the_command_judges_smart_meters_and_says_what_needs_a_holdout(tmp_path):
    meters(6, "2021-05-01", 28, "30min").tz_localize(None).to_csv(tmp_path / "meters.csv")
    arguments = ["evaluate", "--manifest", "london", str(tmp_path / "meters.csv"), "--homes", "columns"]
    arguments += ["--days", "200"]
    text = CliRunner().invoke(command, [*arguments, "--report", str(tmp_path / "city.html")]).stdout
    assert "The total: off" in text and "peaks" in text and "--holdout" in text
    assert (tmp_path / "city.html").read_text(encoding="utf-8").count("data:image") == 2
    again = CliRunner().invoke(command, [*arguments, "--holdout", str(tmp_path / "meters.csv"), "--json"])
    result = json.loads(again.stdout)
    assert (result["homes"], result["appliances"], result["refit"]) == (6, {}, False)
    assert (
        "members" not in result["total"]["measures"] and "repeat fitted ones" in result["total"]["notes"][0]
    )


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
