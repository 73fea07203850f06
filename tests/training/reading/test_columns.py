"""Which columns are appliances, what they are called, and how files are put together."""

import subprocess
import sys
from dataclasses import fields

import click
import numpy as np
import pandas as pd
import pytest

from cag_runtime.errors import CagError
from cag_training.reading import ReadOptions
from cag_training.reading.options import read_options
from one_home import read


def said(dataset):
    return "\n".join(dataset.notes)


@pytest.mark.parametrize(
    "header",
    [
        "Voltage",
        "voltage_l1",
        "Current (A)",
        "Fridge [V]",
        "Frequency",
        "PowerFactor",
        "Reactive power (W)",
        "power_strip_voltage",
        "Wind speed",
        "Flow (l/h)",
        "Gas (kWh)",
        "leg1v",
        "index",
        "id",
        "Issues",
        "is_on",
        "Fridge state",
        "Temperature °C",
        "Fridge (kWh)",
    ],
)
def test_other_quantities_are_left_out_aloud(header, home, is_home):
    dataset = read(home.assign(**{header: np.arange(120)}))
    is_home(dataset)
    assert "left out" in said(dataset)


def test_a_column_that_was_left_out_can_be_asked_for(home):
    table = home.rename(columns={"Fridge": "Always on"})
    assert "--column 'Always on=W'" in said(read(table))
    assert list(read(table, ReadOptions(columns={"Always on": "W"})).appliances) == ["Always on", "Kettle"]
    assert list(read(table, ReadOptions(appliances=("always on",))).appliances) == ["Always on"]


def test_columns_of_words_and_truth_values_are_left_out(home, is_home):
    is_home(read(home.assign(comment="fine", away=True, room="kitchen")))


@pytest.mark.parametrize(
    "name", ["Battery charger", "Plug A", "Heater 2kW", "Power strip", "Network switch", "TV (kitchen)", "7"]
)
def test_an_appliance_keeps_its_name(name, home, read_text):
    dataset = read_text(home.rename(columns={"Kettle": name}).to_csv(index=False))
    assert dataset.appliances[name].watts.max() == 2150.5


def test_the_unit_option_is_for_columns_that_name_none(home, is_home):
    table = home.assign(Kettle=home.Kettle / 1000).rename(columns={"Fridge": "Fridge (W)"})
    is_home(read(table, ReadOptions(unit="kW")))


def test_a_plug_export_is_one_appliance_named_after_its_file(home, tmp_path, is_home):
    for name in ("Fridge", "Kettle"):
        table = pd.DataFrame(
            {"time": home.time, "Power": home[name], "U": 230, "Total (kWh)": np.arange(120)}
        )
        table[:60].to_csv(tmp_path / f"{name}_2024-03-13.csv", index=False)
        table[60:].to_csv(tmp_path / f"{name}_2024-03-14.csv", index=False)
    (tmp_path / "README.txt").write_text("2 plugs")
    dataset = read(tmp_path)
    is_home(dataset)
    assert dataset.mains is None
    assert len(dataset.files) == 4


def test_a_long_table_may_number_its_plugs(home, read_text):
    table = home.set_axis(["time", 1, 2], axis=1).melt("time", var_name="plug_id", value_name="watts")
    assert list(read_text(table.to_csv(index=False)).appliances) == ["plug 1", "plug 2"]


def test_two_columns_of_one_name_stay_apart(home, read_text):
    dataset = read_text(home.to_csv(index=False).replace("Kettle", "Fridge"))
    assert dataset.appliances["Fridge 2"].watts.max() == 2150.5


@pytest.mark.parametrize("header", ["Aggregate", "all", "MAINS", "Total (W)", "whole_house"])
def test_the_mains_is_no_appliance(header, home, is_home):
    dataset = read(home.assign(**{header: 3000}))
    is_home(dataset)
    assert dataset.mains.watts.tolist() == [3000] * 120


def test_phases_of_the_mains_are_summed_and_may_be_all_there_is(home):
    dataset = read(pd.DataFrame({"time": home.time, "mains_1": 100, "mains_2": 20}))
    assert dataset.appliances == {}
    assert dataset.mains.watts.tolist() == [120] * 120


def test_choosing_appliances_keeps_the_mains(home):
    dataset = read(home.assign(total=3000), ReadOptions(appliances=("kettle",)))
    assert list(dataset.appliances) == ["Kettle"]
    assert dataset.mains.steps == 120
    with pytest.raises(CagError, match=r"'Oven'.*Fridge, Kettle"):
        read(home, ReadOptions(appliances=("Oven",)))


def test_negative_watts_become_zero_and_a_generator_is_left_out(home):
    dataset = read(home.assign(Kettle=home.Kettle.replace(0, -0.4), Solar=-500))
    assert list(dataset.appliances) == ["Fridge", "Kettle"]
    np.testing.assert_array_equal(dataset.appliances["Kettle"].watts, home.Kettle)
    assert "90 negative values" in said(dataset)


def test_files_without_timestamps_are_stretches_that_never_touch(tmp_path):
    (tmp_path / "a.csv").write_text("Fan,Oven\n5,50\n6,\n7,70\n")
    (tmp_path / "b.csv").write_text("Oven,fan\n80,8\n90,9\n")
    with pytest.raises(CagError, match=r"a\.csv.*\n  --period"):
        read(tmp_path)
    dataset = read(tmp_path, ReadOptions(period="10s"))
    layout = {n: [(s.start, s.watts.tolist()) for s in r.stretches] for n, r in dataset.appliances.items()}
    assert layout == {"Fan": [(0, [5, 6, 7]), (4, [8, 9])], "Oven": [(0, [50]), (2, [70]), (4, [80, 90])]}
    assert dataset.appliances["Fan"].origin_s is None


def test_files_with_and_without_timestamps_do_not_mix(home, tmp_path):
    home.to_csv(tmp_path / "a.csv", index=False)
    home.drop(columns="time").to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(CagError, match=r"b\.csv has no timestamps, but .*a\.csv has"):
        read(tmp_path, ReadOptions(period="10s"))


def test_overlapping_exports_join(home, tmp_path, is_home):
    home[40:].to_csv(tmp_path / "a.csv", index=False)
    home[:80].to_csv(tmp_path / "b.csv", index=False)
    is_home(read([tmp_path / "a.csv", tmp_path]))


def test_a_missing_path_and_an_empty_folder_are_named(tmp_path):
    with pytest.raises(CagError, match="absent: no such file"):
        read(tmp_path / "absent")
    with pytest.raises(CagError, match="holds no recordings"):
        read(tmp_path)


@pytest.mark.parametrize(
    "bad",
    [
        {"tz": "Mars"},
        {"period": "0s"},
        {"unit": "V"},
        {"max_gap": "long"},
        {"columns": {"a": "V"}},
        {"columns": ["a"]},
    ],
)
def test_a_bad_option_is_refused(bad):
    with pytest.raises(CagError):
        ReadOptions(**bad)


def test_the_command_options_mirror_the_keywords():
    command = click.command()(read_options(lambda **given: ReadOptions(**given)))
    assert [option.name for option in command.params] == [field.name for field in fields(ReadOptions)]
    options = command(["--appliance", "a", "--appliance", "b", "--tz", "UTC"], standalone_mode=False)
    assert options == ReadOptions(appliances=("a", "b"), tz="UTC")


def test_reading_imports_neither_torch_nor_pytables():
    code = "import sys, cag_training.reading; assert not {'torch', 'sklearn', 'tables'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
