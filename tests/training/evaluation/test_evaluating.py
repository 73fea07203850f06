import json
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import planted
from cag_runtime import Sampler
from cag_runtime.errors import CagError
from cag_training import evaluate
from cag_training.cli import command
from cag_training.evaluation.evaluating import CASES_PER_WORKER
from cag_training.evaluation.paper_metrics import METRICS
from cag_training.twins import Pairing
from one_home import read_home


def off(appliance):
    return {finding["measure"] for finding in appliance["findings"]}


def test_a_sound_model_passes_and_the_fits_warnings_are_passed_on(manifest, home):
    result = evaluate(manifest, home(14, 0), days=100, refit=False)
    heater, modem, spare = result["appliances"].values()
    assert [x["verdict"] for x in (heater, modem, spare)] == ["good", "good", "caution"]
    assert "never on" in spare["warnings"][0]
    assert list(heater["paper"]) == list(METRICS)
    assert all(score["real"] is not None for score in heater["measures"].values())
    assert heater["generated_hours"] >= 2400
    assert "detector" not in heater["measures"]
    assert "--holdout" in result["notes"][0]
    assert result["privacy"]["verdict"] == "untested"
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_the_seed_decides_the_result(manifest, home):
    data = home(3, 0)[["Heater"]]
    one, again, other = (evaluate(manifest, data, days=9, seed=seed)["appliances"] for seed in (1, 1, 2))
    assert one == again != other


def test_another_homes_data_is_off_in_the_ways_that_it_differs(manifest, home):
    later = home(14, 0, "2026-01-05 03:00").assign(Modem=14.6)
    heater, modem, _ = evaluate(manifest, later, days=60, refit=False)["appliances"].values()
    assert "clock" in off(heater)
    assert off(heater).isdisjoint({"energy", "spread", "on"})
    assert (modem["verdict"], off(modem)) == ("off", {"energy", "peak"})
    assert (
        modem["measures"]["energy"]["error"] == pytest.approx(-0.5) == -modem["measures"]["energy"]["model"]
    )
    assert "Mean power (W): 7.3, against a real 14.6" in modem["findings"][0]["problem"]
    assert "fitted on other data: 336 hours at 7.3 W" in modem["findings"][0]["advice"]


def test_a_silent_model_is_off_even_where_real_days_differ_wildly(manifest, home):
    once = home(14, 0)[["Spare"]]
    once.iloc[100:110] = 2000
    assert "energy" in off(evaluate(manifest, once, days=30)["appliances"]["Spare"])


@pytest.mark.parametrize("factor", [0.87, 1.13])
def test_an_error_of_13_percent_in_energy_is_not_good_however_much_the_days_differ(manifest, home, factor):
    data = home(14, 0)[["Heater"]]
    data = data.mul(np.resize([0.1, 1.9], 14).repeat(288) / factor, axis=0)
    heater = evaluate(manifest, data, days=100, refit=False)["appliances"]["Heater"]
    assert heater["measures"]["energy"]["error"] == pytest.approx(factor - 1, abs=0.03)
    assert not heater["measures"]["energy"]["off"] and "may be chance" in heater["notes"][0]
    assert heater["verdict"] != "good"


def test_untrained_generators_are_off(fitted, home):
    data = home(4, 0)[["Heater"]]
    heater = evaluate(fitted(data, epochs=0), data, days=9, refit=False)["appliances"]["Heater"]
    assert (heater["findings"][0]["measure"], heater["findings"][0]["advice"]) == (
        "training",
        "Fit without --epochs 0.",
    )


def test_collapsed_generators_are_off(manifest, home, tmp_path):
    copy = shutil.copytree(manifest.parent, tmp_path / "copy") / manifest.name
    plain = json.loads(copy.read_text())
    plain["appliances"]["Modem"]["training"]["collapsed"] = True
    copy.write_text(json.dumps(plain))
    assert off(evaluate(copy, home(2, 0)[["Modem"]], days=9)["appliances"]["Modem"]) == {"training"}


def test_a_holdout_adds_the_checks_that_need_one_and_repeats_the_others(manifest, home):
    result = evaluate(manifest, home(14, 0), home(7, 1, "2026-02-02")[["Heater", "Spare"]], days=60)
    heater, modem, spare = result["appliances"].values()
    assert set(heater["measures"]) == {"detector", "members", "reach", *heater["held_out"]}
    assert "members" not in off(heater)
    assert heater["held_out"]["energy"]["model"] < 0.1
    assert not result["refit"] and not heater["measures"]["members"]["refit"]
    assert not off(spare)
    assert "holdout lacks it" in modem["notes"][0]


def test_a_replaying_model_is_caught(released):
    model_path = released / "home.json"
    seen, unseen = (planted.home(14, seed)[["Washer"]].resample("5min").mean() for seed in (0, 1))
    washer = evaluate(model_path, seen, unseen.shift(14, freq="D"), days=200)["appliances"]["Washer"]
    assert {"members", "format"} <= off(washer)
    assert washer["measures"]["members"]["model"] > 0.8

    # A refit would not replay, so it may not vouch for this model.
    alone = evaluate(model_path, seen, days=30)
    assert not alone["refit"] and "format 1" in alone["notes"][0]
    assert "format" in off(alone["appliances"]["Washer"])
    assert alone["privacy"]["verdict"] == "off" and "every recorded use" in alone["privacy"]["holds"]


def test_following_the_advice_mends_the_model(fitted, home):
    data = home(14, 0)[["Heater"]]
    before = evaluate(fitted(data, epochs=1, recipe="paper-conv"), data, days=60, refit=False)
    advice = {x["measure"]: x["advice"] for x in before["appliances"]["Heater"]["findings"]}
    assert advice["clock"].startswith("Fit without --recipe paper-conv")
    after = evaluate(fitted(data, epochs=1), data, days=60, refit=False)
    assert "clock" not in off(after["appliances"]["Heater"])


def test_the_total_is_judged_against_the_mains(fitted, home):
    data = home(14, 0)[["Heater"]]
    data["mains"] = data["Heater"] + np.random.default_rng(0).normal(200, 10, len(data))
    model = fitted(data, epochs=5)
    total = evaluate(model, data, days=60, jobs=1)["total"]
    assert total["measures"]["energy"]["model"] < 0.05 and "energy" in total["held_out"]
    wrong = evaluate(model, data.assign(mains=data["mains"] + 325), days=60, refit=False)["total"]
    assert wrong["measures"]["energy"]["model"] == pytest.approx(0.5, abs=0.03) and "energy" in off(wrong)
    assert evaluate(model, data, days=9, refit=False, appliances="Heater")["total"] is None


def test_training_days_do_not_count_as_held_out(manifest, home):
    data = home(4, 0)[["Heater"]]
    heater = evaluate(manifest, data, data, days=9)["appliances"]["Heater"]
    assert "members" not in heater["measures"]
    assert "repeat fitted ones" in heater["notes"][0]


def test_appliances_on_one_side_only_are_named(manifest, home):
    data = home(2, 0).rename(columns={"Heater": "heater", "Modem": "Lamp"})
    result = evaluate(manifest, data, days=9)
    assert list(result["appliances"]) == ["Heater", "Spare"]
    assert result["notes"][1:] == [
        "Left out, as the model lacks them: Lamp.",
        "Left out, as the data lacks them: Modem.",
    ]
    with pytest.raises(CagError, match="none of the model's appliances"):
        evaluate(manifest, data[["Lamp"]])


def test_generated_days_have_the_gaps_of_the_real_ones(manifest, home):
    mornings = home(14, 0)[["Heater"]].between_time("05:00", "10:00")
    heater = evaluate(manifest, mornings, days=100)["appliances"]["Heater"]
    assert heater["measures"]["energy"]["model"] < 0.15  # Whole days would be 0.37 off.
    assert "days" not in heater["measures"]


def test_generated_days_have_the_weekdays_and_the_zone_of_the_real_ones(fitted, home):
    data = home(28, 0, "2026-03-16")[["Heater"]]  # The clocks change on the 29th.
    data[data.index.day_of_week >= 5] = 0
    data = data.tz_localize("Europe/Berlin", nonexistent="NaT").loc[lambda table: table.index.notna()]
    sampler = Sampler.load(fitted(data, epochs=0, tz="Europe/Berlin"))
    recording = read_home(data, tz="Europe/Berlin").appliances["Heater"]
    both = Pairing(sampler, ["Heater"], [recording], [None]).compare(days=8 * 28)
    generated = np.nanmean(both.generated.reshape(-1, 4, 7, 24, 12), axis=(0, 1, 4))
    assert generated[5:].mean() < generated[:5].mean() / 3
    assert set(generated.mean(axis=0).argsort()[-3:]) == {7, 13, 19}
    assert np.flatnonzero(generated.mean(axis=0) > 20).tolist() == [6, 7, 8, 12, 13, 14, 18, 19, 20]
    assert np.isnan(both.real).sum() == 12


def test_a_model_with_a_clock_is_judged_over_the_whole_day_where_the_data_has_none(manifest, home):
    heater = evaluate(manifest, home(14, 0)[["Heater"]].reset_index(drop=True), days=100, refit=False)[
        "appliances"
    ]["Heater"]
    assert "clock" not in heater["measures"]
    assert "energy" not in off(heater)


@pytest.mark.parametrize(
    ("steps", "period"), [(2, None), (30, None), (288, "7min"), (2000, "1h"), (2000, "1d")]
)
def test_any_amount_of_data_at_any_period_gives_finite_figures(manifest, home, steps, period):
    data, holdout = (home(7, seed)[["Heater"]].iloc[80 : 80 + steps] for seed in (0, 1))
    result = evaluate(manifest, data, holdout.iloc[:300], days=9, period=period)
    assert json.dumps(result, allow_nan=False)


@pytest.mark.parametrize(
    "options", [{"days": 0}, {"seed": -1}, {"days": 1.5}, {"period": "1min"}, {"jobs": 0}]
)
def test_bad_options_are_refused(manifest, home, options):
    with pytest.raises(CagError):
        evaluate(manifest, home(1, 0), **options)


def test_the_command_prints_a_table_or_json(manifest, home, tmp_path):
    home(3, 0).assign(Modem=14.6).to_csv(tmp_path / "home.csv", index_label="time")
    arguments = ["evaluate", "--manifest", str(manifest), str(tmp_path / "home.csv"), "--days", "9"]
    text = CliRunner().invoke(command, arguments).stdout
    assert "*-0.50 (0.08)" in text
    assert "Modem: off\n  Mean power (W): 7.3" in text
    assert "--holdout" in text
    printed = CliRunner().invoke(command, [*arguments, "--appliance", "modem", "--json"]).stdout
    assert json.loads(printed) == evaluate(manifest, tmp_path / "home.csv", days=9, appliances=["Modem"])


def test_real_stretches_with_no_clock(fitted, real_data):
    manifest = fitted(real_data / "uvic", period="10s", appliances=["Refrigerator"], epochs=20)
    result = evaluate(manifest, real_data / "uvic", days=10, jobs=1)
    assert set(result["appliances"]["Refrigerator"]["measures"]) == {
        "energy",
        "peak",
        "spread",
        "roughness",
        "starts",
        "on",
        "off",
        "detector",
        "members",
        "reach",
    }
    assert not pd.DataFrame(result["appliances"]["Refrigerator"]["paper"]).isna().any(axis=None)


def test_two_cores_give_the_result_and_the_report_of_one(planted_model, tmp_path):
    data, reports = planted.home(2), [tmp_path / "one.html", tmp_path / "two.html"]
    one, two = (
        evaluate(planted_model / "model.json", data, data, report, days=4, jobs=jobs)
        for jobs, report in enumerate(reports, start=1)
    )
    assert len(one["appliances"]) >= 2 * CASES_PER_WORKER
    assert json.dumps(one) == json.dumps(two) and reports[0].read_bytes() == reports[1].read_bytes()
