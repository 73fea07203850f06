"""No fit or export costs the user what an earlier one made."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import cag_training
import planted
from cag_runtime import CagError, Sampler
from cag_training import fitting
from cag_training.job import Job
from cag_training.storage import publishing
from cag_training.storage.run import Run

HOME = Path("runs/home")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recording(days=3, seed=0, names=("Washer", "Kettle")):
    return planted.home(days, seed)[list(names)].resample("5min").mean()


@pytest.fixture(scope="module")
def desk():
    """Monitor follows Desktop."""
    return recording(14, names=("Desktop", "Monitor", "Kettle"))


def saved(data, name="home.csv"):
    data.to_csv(name)
    return name


def fit(data, out=None, **options):
    return cag_training.fit(data, out, **{"epochs": 0, "jobs": 1} | options)


def files(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def changed(before, after):
    """The appliances that have another fit in the second run."""
    return [
        name for name, file in after.index.appliances.items() if before.index.appliances.get(name) != file
    ]


@contextmanager
def before_each_job(action):
    def run(job, *parent, run=Job.run):
        action(job.recording.name)
        return run(job, *parent)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Job, "run", run)
        yield


@contextmanager
def failing(name, message=None, fault=CagError):
    def fail(appliance):
        if appliance == name:
            raise fault("out of luck")

    with before_each_job(fail), pytest.raises(fault, match=message):
        yield


@pytest.mark.parametrize("part", ["by name", "by file", "by column"])
def test_a_fit_of_some_appliances_keeps_the_others(part):
    data = recording()
    sources = [saved(data[[name]], f"{name}.csv") for name in data]
    whole = fit(data if part == "by column" else sources)
    some = {"by name": sources, "by file": "Kettle.csv", "by column": data[["Kettle"]]}[part]
    for _ in range(2):
        run = fit(some, appliances=["kettle"] * (part == "by name"), seed=1)
    assert (run.path, run.appliances, changed(whole, run)) == (HOME, ["Washer", "Kettle"], ["Kettle"])
    assert set(files(HOME)) == {"run.json", *run.index.appliances.values()}
    provenance = json.loads(cag_training.export().read_text())["provenance"]
    assert (provenance["settings"]["seed"], provenance["other_settings"]["Washer"]["seed"]) == (1, 0)


def test_appliances_fitted_one_by_one_make_one_run():
    for name in ("Washer", "Kettle"):
        run = fit(saved(recording()), appliances=name)
    assert (run.path, run.appliances) == (HOME, ["Washer", "Kettle"])


@pytest.mark.parametrize("options", [{"period": "15min"}, {"tz": "Asia/Tokyo"}, {"recipe": "paper"}])
def test_a_part_that_would_not_fit_the_rest_is_refused(options):
    fit(recording())
    before = files(HOME)
    with pytest.raises(CagError, match="--period 5min --tz UTC --recipe default"):
        fit(recording(), appliances="Kettle", **options)
    assert files(HOME) == before


def test_a_column_that_was_taken_out_of_the_file_leaves_the_run():
    fit(saved(recording()))
    run = fit(saved(recording()[["Kettle"]]))
    assert (run.path, run.appliances, len(files(HOME))) == (HOME, ["Kettle"], 2)


def test_a_follower_and_its_parent_are_fitted_together(desk):
    before = fit(desk)
    assert changed(before, fit(desk, appliances="Monitor")) == []
    for seed, name in enumerate(("Monitor", "Desktop"), start=1):
        run = fit(desk, appliances=name, seed=seed)
        assert changed(before, run) == ["Desktop", "Monitor"]
        before = run
    with pytest.raises(CagError, match="Monitor follows Desktop"):
        fit(desk[["Desktop"]], seed=3)


def test_other_data_gets_a_run_of_its_own_and_finds_it_again():
    first = fit(saved(recording()))
    before, other = files(HOME), saved(recording(seed=1), "other.csv")
    assert cag_training.export() == Path("artifacts/home.json")
    with failing("Kettle", fault=KeyboardInterrupt):
        fit(other)
    fitted = []
    with before_each_job(fitted.append):
        assert fit(other).path == Path("runs/home-2")
    assert fitted == ["Kettle"] and files(HOME) == before
    assert cag_training.export() == Path("artifacts/home-2.json")
    assert fit("home.csv") == first


def test_other_data_is_told_apart_without_files_and_with_a_constant_plug_in_common():
    runs = [
        fit(recording(seed=seed, names=[name]).assign(Clock=2.0)) for seed, name in enumerate(recording())
    ]
    assert [run.path.name for run in runs] == ["home", "home-2"]


def test_homes_that_share_a_file_get_a_run_each():
    street = saved(recording(names=["Fridge", "Server"]).set_axis(["a", "b"], axis=1))
    assert [fit(street, homes="columns", appliances=name).path.name for name in "aba"] == [
        "home",
        "home-2",
        "home",
    ]


def test_a_recording_that_has_grown_renews_its_run():
    data = recording(4)
    short, long = fit(saved(data[:900])), fit(saved(data))
    assert (long.path, changed(short, long), len(files(HOME))) == (HOME, ["Washer", "Kettle"], 3)


def test_other_data_under_the_same_name_replaces_a_run_only_if_that_is_named():
    first = fit(saved(recording()))
    before, other = files(HOME), saved(recording(seed=1, names=["Kettle"]))
    with pytest.raises(CagError, match=r"has changed.*--out runs.home"):
        fit(other)
    assert files(HOME) == before and list(Path("runs").iterdir()) == [HOME]
    run = fit(other, HOME)
    assert run.appliances == changed(first, run) == ["Kettle"]


def test_a_run_of_format_1_is_kept_from_other_data_and_takes_in_a_part(released):
    shutil.copytree(released / "run", HOME)
    earlier = Run.open(HOME)
    assert fit(recording()).path.name == "home-2"
    run = fit(recording(), HOME, appliances="Kettle", tz="Europe/Berlin")
    assert run.appliances == earlier.appliances and changed(earlier, run) == ["Kettle"]
    assert Sampler.load(cag_training.export(run)).sample(seed=0).total.all()


@pytest.mark.parametrize(
    ("source", "days", "out"), [("run", 14, None), ("run", 14, HOME), ("format2/home-run", 21, None)]
)
def test_a_released_run_knows_a_part_of_its_own_data_and_keeps_the_rest(released, source, days, out):
    earlier = Run.open(shutil.copytree(released / source, HOME))
    run = fit(recording(days, names=["Kettle"]), out, tz="Europe/Berlin")
    assert (run.path, list(run.sound_fits()), changed(earlier, run)) == (HOME, earlier.appliances, ["Kettle"])


def test_a_run_of_format_1_is_not_passed_over_when_its_file_has_changed(released):
    index = shutil.copytree(released / "run", HOME) / "run.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"data": ["home.csv"]}))
    with pytest.raises(CagError, match="has changed"):
        fit(saved(recording(seed=1)))


def test_a_failed_refit_keeps_the_earlier_fit(caplog):
    first = fit(recording())
    with failing("Kettle", "1 of 2.*earlier fit of Kettle"):
        fit(recording(), seed=1)
    assert changed(first, Run.open(HOME)) == ["Washer"]
    assert Sampler.load(cag_training.export()).appliances == ["Washer", "Kettle"]
    assert "Kettle has its earlier fit" in caplog.text
    run = fit(recording(), seed=1)
    assert (run.index.failures, run.index.other_settings, len(files(HOME))) == ({}, {}, 3)


@pytest.mark.parametrize(("seed", "options"), [(1, {}), (0, {"period": "15min"})])
def test_a_failed_refit_that_cannot_be_mixed_in_leaves_the_run_whole(seed, options):
    first = fit(recording())
    with failing("Kettle", "left as it was"):
        fit(recording(seed=seed), HOME, **options)
    assert Run.open(HOME) == first and list(first.sound_fits()) == ["Washer", "Kettle"]


@pytest.mark.parametrize("name", ["Desktop", "Monitor"])
def test_a_failed_refit_keeps_a_follower_and_its_parent_together(desk, name):
    first = fit(desk)
    with failing(name, "earlier fit of Desktop, Monitor"):
        fit(desk, seed=1)
    run = Run.open(HOME)
    assert changed(first, run) == ["Kettle"] and list(run.sound_fits()) == list(desk)


def test_a_follower_that_keeps_its_earlier_fit_keeps_a_parent_that_has_left_the_data(desk):
    fit(saved(desk))
    with failing("Monitor", "earlier fit of Monitor"):
        fit(saved(desk.drop(columns="Desktop")))
    assert Sampler.load(cag_training.export()).appliances == list(desk)


def test_a_fit_of_a_part_spares_what_an_interrupted_fit_has_finished():
    with failing("Kettle", fault=KeyboardInterrupt):
        fit(recording())
    (washer,) = HOME.glob("Washer-*")
    fit(recording(), appliances="Kettle")
    assert washer.exists()


def test_a_folder_takes_one_fit_at_a_time():
    others = []

    def meanwhile(_):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Job, "run", run)
            for data, out in ((recording(seed=1), HOME), (recording(names=["Kettle"]), None)):
                with pytest.raises(CagError, match="another fit is using"):
                    fit(data, out)
            others.append(fit(recording(seed=1)))

    run = Job.run
    with before_each_job(meanwhile):
        first = fit(recording(names=["Kettle"]))
    assert (first.path, others[0].path.name) == (HOME, "home-2")
    assert Run.open(HOME) == first


def test_a_fit_that_was_overtaken_while_it_read_is_refused(monkeypatch):
    def slow_read(*arguments, read=fitting.read_homes, **options):
        monkeypatch.setattr(fitting, "read_homes", read)
        fit(recording(names=["Kettle"]), HOME)
        return read(*arguments, **options)

    monkeypatch.setattr(fitting, "read_homes", slow_read)
    with pytest.raises(CagError, match="another fit is using"):
        fit(recording(seed=1), HOME)
    assert Run.open(HOME).appliances == ["Kettle"]


@pytest.mark.parametrize(("keep", "name"), [(shutil.move, "winter.json"), (shutil.copy, "m.json.bak")])
def test_an_export_keeps_the_graphs_of_a_manifest_that_was_put_aside(keep, name):
    winter, spring, summer = (fit(recording(seed=seed, names=["Kettle"])) for seed in range(3))
    keep(cag_training.export(winter, "m.json"), name)
    for run in (spring, summer):
        cag_training.export(run, "m.json")
    needed = {file for path in (name, "m.json") for file in Sampler.load(path).loads["Kettle"].model.graphs}
    assert set(files("m")) == needed


def test_exports_at_once_leave_one_whole_model():
    def publish(number):
        graph = f"Plug-{number % 2:016}.onnx"
        publishing.publish(Path("m.json"), json.dumps({"file": graph}), {graph: b"graph"})

    for _ in range(10):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(publish, range(4)))
        assert list(files("m")) == [json.loads(Path("m.json").read_text())["file"]]
