import numpy as np
import pytest

from cag_training import evaluate
from cag_training.evaluation import evaluating
from cag_training.evaluation.refitting import split
from cag_training.evaluation.report import format_result
from cag_training.job import Job
from cag_training.recording import recorded_steps
from one_home import read_home
from planted_houses import meters


def test_without_a_holdout_a_refit_gives_the_figures_that_need_one(manifest, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jobs, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda job: jobs.append(job) or run(job))
    files = {file: file.stat().st_mtime_ns for file in manifest.parent.rglob("*")}
    data = home(14, 0)[["Heater"]]
    result, plain = (evaluate(manifest, data, days=60, jobs=1, refit=refit) for refit in (True, False))

    assert [(job.method.trainer.epochs, job.recording.hours) for job in jobs] == [(60, 9 * 24)]
    measures = result["appliances"]["Heater"]["measures"]
    assert {name for name, x in measures.items() if x["refit"]} == {"detector", "members", "reach"}
    assert {name: x for name, x in measures.items() if not x["refit"]} == plain["appliances"]["Heater"][
        "measures"
    ]
    assert result["refit"] and not plain["refit"]
    assert f"{measures['members']['model']:.2f}r" in format_result(result)
    assert not list(tmp_path.iterdir())
    assert files == {file: file.stat().st_mtime_ns for file in manifest.parent.rglob("*")}


def test_a_refit_that_fails_costs_only_its_own_figures(manifest, home, monkeypatch):
    monkeypatch.setattr(Job, "run", lambda job: 1 / 0)
    result = evaluate(manifest, home(14, 0)[["Heater"]], days=30, jobs=1)
    assert "ZeroDivisionError" in result["notes"][0]
    assert "energy" in result["appliances"]["Heater"]["measures"]


def test_other_data_is_not_refitted(manifest, home):
    result = evaluate(manifest, home(7, 0)[["Heater"]], days=30)
    assert not result["refit"] and "not the data that was fitted" in result["notes"][0]


def test_other_homes_are_not_read_again_at_the_models_period(model_path, monkeypatch):
    """A model of seconds would make gigabytes of a year of smart meters, for a refit that is then refused."""
    periods, read = [], evaluating.read_homes
    monkeypatch.setattr(evaluating, "read_homes", lambda x, **y: periods.append(y["period"]) or read(x, **y))
    result = evaluate(model_path, meters(3, days=3), homes="columns", days=9, jobs=1)
    assert periods == [1800] and "not the data that was fitted" in result["notes"][0]


@pytest.mark.parametrize("form", ["whole", "lacks every third day", "no clock"])
def test_a_third_is_held_out_and_no_sample_is_lost_or_shared(home, form):
    data = home(18, 0)[["Heater"]]
    if form == "lacks every third day":
        data = data[data.index.day_of_year % 3 != 1]
    whole = read_home(data.reset_index(drop=True) if form == "no clock" else data, period="5min")
    seen, unseen = (side["home"].appliances["Heater"] for side in split({"home": whole}, seed=0))
    steps = np.r_[recorded_steps(seen), recorded_steps(unseen)]
    assert unseen.steps / len(steps) == pytest.approx(1 / 3, abs=0.02)
    assert np.array_equal(np.sort(steps), recorded_steps(whole.appliances["Heater"]))
    assert np.array_equal(np.r_[seen.watts, unseen.watts][steps.argsort()], whole.appliances["Heater"].watts)
