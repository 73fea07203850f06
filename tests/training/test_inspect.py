import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import cag_training
import planted
from cag_runtime.errors import CagError
from cag_training.cli import command
from cag_training.inspecting import format_csv, format_tables


@pytest.fixture
def home():
    kettle = np.tile(np.r_[np.zeros(110), np.full(10, 1800), np.zeros(60)], 4)
    return pd.DataFrame({"Kettle": kettle, "Modem": 7.5, "Spare": 0.0})


@pytest.fixture
def run(home, tmp_path):
    home.to_csv(tmp_path / "home.csv", index=False)
    arguments = ["inspect", str(tmp_path / "home.csv"), "--period", "10s", "--segment-length", "60"]
    return lambda *more: CliRunner().invoke(command, [*arguments, *more])


def test_json_says_what_was_read_and_how_it_is_routed(run):
    appliances = json.loads(run("--json").stdout)["appliances"]
    kettle = appliances["Kettle"]
    expected = {"period_s": 10, "hours": 2, "mean_w": 100, "max_w": 1800, "route": "intermittent"}
    assert {key: kettle[key] for key in expected} == expected
    assert kettle["paper"]["route"] == "continuous" and kettle["paper"]["starts_off"] == 1
    assert kettle["paper"]["nonzero_share"] == pytest.approx(1 / 18)
    assert kettle["sweep"]["windows"] == 12 and kettle["sweep"]["k3"] is None
    assert kettle["sweep"]["k2"] == kettle["sweep"]["zero_split"] == pytest.approx(1)
    assert appliances["Spare"]["sweep"]["strategy"] is None


def test_every_column_is_shown_with_what_it_was_taken_for(run):
    options = ["--column", "Spare=ignore", "--column", "Modem=mW"]
    columns = json.loads(run("--json", *options).stdout)["columns"]
    assert {name: (each["meaning"], each["unit"]) for name, each in columns.items()} == {
        "Kettle": ("appliance", "W"),
        "Modem": ("appliance", "mW"),
        "Spare": ("ignore", None),
    }
    assert ["Modem", "appliance", "mW"] in [line.split() for line in run(*options).stdout.splitlines()]


def test_many_homes_are_summarised(run, tmp_path):
    assert json.loads(run("--json").stdout)["homes"] == 1
    times = pd.date_range("2024-01-01", periods=96, freq="30min", name="time")
    street = pd.DataFrame({f"m{n}": 100.0 + n for n in range(101)}, times)
    street.assign(outdoor_temperature=np.arange(96) % 2 * 10).to_csv(tmp_path / "street.csv")
    arguments = ["inspect", str(tmp_path / "street.csv"), "--homes", "columns"]
    result = json.loads(CliRunner().invoke(command, [*arguments, "--json"]).stdout)
    assert (result["homes"], result["weather"]["mean_c"]) == (101, 5)
    rest = result["appliances"]["Unmetered"]
    assert (rest["homes"], rest["hours"], rest["p10_w"], rest["mean_w"]) == (101, 48, 110, 150)
    text = CliRunner().invoke(command, arguments).stdout
    assert "101 homes" in text and len(text.splitlines()) < 20


def test_csv_has_a_row_per_appliance(run):
    table = pd.read_csv(io.StringIO(run("--csv").stdout), index_col="appliance")
    assert table["max_w"].to_dict() == {"Kettle": 1800, "Modem": 7.5, "Spare": 0}
    assert table.loc["Kettle", "sweep.k"] == 2


def test_the_schedule_and_the_uses_are_shown_in_every_form():
    home = planted.home(14).drop(columns="Kettle").resample("5min").mean()
    result = cag_training.inspect(home)
    found = {name: (x["schedule"], x["follows"], x["uses"]) for name, x in result["appliances"].items()}
    assert found.pop("Fridge")[:2] == ("cycle", None)
    assert found == {
        "Washer": ("habit", None, 14),
        "Desktop": ("habit", None, 10),
        "Monitor": ("habit", "Desktop", 10),
        "Server": ("steady", None, None),
    }
    assert ",habit,Desktop,10," in format_csv(result) and ",steady,,," in format_csv(result)
    rows = [line.split()[:5] for line in format_tables(result).splitlines()]
    assert ["Monitor", "intermittent", "habit", "Desktop", "10"] in rows
    assert ["Server", "continuous", "steady", "-", "-"] in rows


def test_inspecting_imports_no_torch(tmp_path):
    planted.home(1)[["Kettle"]].to_csv(tmp_path / "home.csv")
    code = """
import sys
from cag_training.cli import command
for recipe in ("default", "paper"):
    command(["inspect", "home.csv", "--recipe", recipe], standalone_mode=False)
print(bool({"torch", "sklearn"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "Kettle" in done.stdout and done.stdout.split()[-1] == "False"


def test_tables_show_the_chosen_recipe(run):
    text = run("--recipe", "paper").stdout
    assert "The paper recipe" in text and "Table 4" in text
    assert text.count("Kettle") == 5 and "None" not in text and "NaN" not in text


def test_bad_options_get_one_line(run, home):
    assert "not both" in run("--json", "--csv").stderr
    with pytest.raises(CagError, match="unknown recipe"):
        cag_training.inspect(home, period="10s", recipe="papers")


def test_routes_and_clusters_are_those_of_a_fit(home, tmp_path):
    options = {"period": "10s", "recipe": "paper", "segment_length": 60, "intermittent": "Kettle"}
    run = cag_training.fit(home, tmp_path / "run", epochs=0, jobs=1, **options)
    for name, seen in cag_training.inspect(home, **options)["appliances"].items():
        fitted = run.load(name).appliance
        assert seen["route"] == fitted.route
        assert [size / seen["segments"] for size in seen["cluster_sizes"]] == [
            c.weight for c in fitted.clusters
        ]


def test_uvic_is_swept_on_windows_that_fit_its_hours(real_data):
    appliances = cag_training.inspect(real_data / "uvic", period="10s", recipe="paper")["appliances"]
    assert {(a["sweep"]["windows"], a["sweep"]["length"]) for a in appliances.values()} == {(16, 360)}
    assert (appliances["Microwave"]["route"], appliances["Server"]["route"]) == ("continuous", "intermittent")
