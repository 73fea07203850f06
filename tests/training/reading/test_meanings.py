"""What each column is, and in which unit: only appliances are learned, and no watt twice."""

import numpy as np
import pandas as pd
import pytest

from cag_runtime.errors import CagError
from one_home import read_home

MAINS = {
    "a name": lambda h: {"Total usage": h.load},
    "a prefix": lambda h: {"cottage_mains_power": h.load},
    "an unknown name": lambda h: {"Zähler": h.load},
    "a bare quantity": lambda h: {"Power": h.load},
    "twice": lambda h: {"use": h.load, "House overall": h.load},
    "twice, once unknown": lambda h: {"Aggregate": h.load, "Compteur": h.load},
    "phases": lambda h: {"L1": h.rest / 2 + h.Kettle, "L2": h.rest / 2 + h.Fridge, "L3": h.Washer},
    "legs": lambda h: {"Hut-Mains_A": h.load * 0.6, "Hut-Mains_B": h.load * 0.4},
    "phases and their sum": lambda h: {"Phase 1": h.load / 2, "Phase 2": h.load / 2, "Total": h.load},
    "phases of unknown names": lambda h: {"mains": h.load, "R": h.rest + h.Kettle, "S": h.Fridge + h.Washer},
    "the plugs' sum too": lambda h: {"Sum": h.load - h.rest, "Grid": h.load},
    "a subtotal": lambda h: {"mains": h.load, "Kitchen": h.Kettle + h.Fridge},
    "a circuit with more on it": lambda h: {"mains": h.load, "Cellar sockets": h.Washer + h.rest / 3},
    "net and solar": lambda h: {"mains": h.load - h.sun, "PV": h.sun},
    "solar counted down": lambda h: {"Net": h.load - h.sun, "Solar production": -h.sun},
    "solar of an unknown name": lambda h: {"mains": h.load - h.sun, "Roof": h.sun},
    "solar twice": lambda h: {"grid": h.load - h.sun, "gen": h.sun, "Solar": h.sun},
    "two roofs": lambda h: {"grid": h.load - h.sun, "PV east": h.sun / 2, "PV west": h.sun / 2},
    "small panels": lambda h: {"mains": h.load - h.sun / 20, "Balcony solar": h.sun / 20},
    "consumption and solar": lambda h: {"mains": h.load, "solar": h.sun},
    "consumption and net": lambda h: {"Consumed": h.load, "Grid": h.load - h.sun, "Produced": h.sun},
    "import and export": lambda h: {
        "Grid import": (h.load - h.sun).clip(0),
        "Grid export": (h.sun - h.load).clip(0),
        "Inverter": h.sun,
    },
    "tariffs": lambda h: {
        "Import day": h.load.where(h.index.hour >= 7),
        "Import night": h.load.where(h.index.hour < 7),
    },
    "a flag and identifiers": lambda h: {
        "mains": h.load,
        "holiday": h.index.day % 2,
        "serial": 40_211,
        "n": np.arange(len(h)),
    },
}


@pytest.mark.parametrize("form", MAINS)
def test_every_form_of_a_mains_gives_the_same_home(form, house, plugs, learned, truth):
    assert learned(plugs.assign(**MAINS[form](house))) == truth


@pytest.mark.parametrize("form", ["twice, once unknown", "a subtotal", "an unknown name", "small panels"])
def test_hourly_means_show_totals_too(form, house, plugs, learned, truth):
    assert learned(plugs.assign(**MAINS[form](house)).resample("1h").mean()) == truth


def test_without_a_mains_a_subtotal_and_solar_panels_are_left_out(house, plugs, learned):
    table = plugs.assign(Kitchen=house.Kettle + house.Fridge, PV=house.sun)
    assert learned(table) == pytest.approx(dict(plugs.mean()))


@pytest.mark.parametrize(
    "name",
    ["Solar pump", "Pool house", "Main bedroom", "Pressure cooker", "Gas boiler", "Access point", "Night"],
)
def test_an_appliance_may_share_a_word_with_something_else(name, house, plugs, learned):
    means = learned(plugs.rename(columns={"Washer": name}).assign(mains=house.load))
    assert means[name] == pytest.approx(house.Washer.mean())


@pytest.mark.parametrize("with_mains", [False, True])
def test_appliances_that_switch_together_both_stay(with_mains, house, learned):
    table = pd.DataFrame({"Left": house.Washer, "Right": house.Washer * 1.05, "Third": house.Washer / 3})
    means = learned(table.assign(mains=table.sum(axis=1) + house.rest) if with_mains else table)
    assert {name: means[name] for name in table} == pytest.approx(dict(table.mean()))


def drift(house, low, high):
    return np.interp(np.sin(np.arange(len(house)) / 500), (-1, 1), (low, high)).round(1)


def test_bare_numbers_among_columns_with_units_stay_only_if_they_switch(house, learned):
    table = pd.DataFrame({"Kettle [kW]": house.Kettle / 1000, "Fridge [kW]": house.Fridge / 1000})
    table = table.assign(ozone=drift(house, 280, 330), Sauna=house.Washer, qnh=drift(house, 990, 1020))
    assert list(learned(table)) == ["Kettle", "Fridge", "Sauna"]


DOUBTS = {
    "a voltage": (lambda h: 230 + h.Fridge % 3, "W"),
    "air pressure": (lambda h: drift(h, 995, 1021), "W"),
    "humidity": (lambda h: drift(h, 40, 90), "W"),
    "a counter": (lambda h: h.rest.cumsum() / 60_000, "kWh"),
    "kilowatts": (lambda h: (h.rest / 1000).round(3) * (h.Washer > 0), "kW"),
    "milliwatts": (lambda h: h.rest * 1000, "mW"),
    "solar panels": (lambda h: h.sun, "generation"),
    "a battery": (lambda h: h.sun / 2 - 400, "mains"),
    "one phase of several": (lambda h: h.rest + h.Washer, "mains"),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_names_the_option_that_settles_it(doubt, house, plugs, learned, advice):
    values, meaning = DOUBTS[doubt]
    table = plugs.assign(**{"Ch 4": values(house)})
    assert advice(table) == f"Ch 4={meaning}"
    assert learned(table, columns={"ch 4": "ignore"}) == pytest.approx(dict(plugs.mean()))


@pytest.mark.parametrize(
    ("header", "per_watt"),
    [
        ("(kWatts)", 1e-3),
        ("[mW]", 1e3),
        ("in milliwatts", 1e3),
        ("(kilowatt-hours)", 1 / 60_000),
        ("_Wh", 1 / 60),
        ("\uff08kW\uff09", 1e-3),
    ],
)
def test_units_are_read_however_they_are_spelled(header, per_watt, house, learned):
    table = pd.DataFrame({f"Fridge {header}": house.Fridge * per_watt})
    assert learned(table, energy="interval") == pytest.approx({"Fridge": house.Fridge.mean()})


@pytest.mark.parametrize("names", [["Kettle"], ["Fridge"], ["Kettle", "Washer"], ["load"]])
@pytest.mark.parametrize("places", [2, 3, 9])
def test_kilowatts_are_never_taken_for_watts(names, places, house, learned, advice):
    table = (house[names] / 1000 * 1.0001).round(places).rename(columns={"load": "mains"})
    assert advice(table).endswith("=kW")
    assert sum(learned(table, unit="kW").values()) == pytest.approx(house[names].mean().sum(), rel=0.01)


def test_small_loads_in_watts_are_no_doubt(house, learned):
    table = pd.DataFrame(
        {"Modem": (7 + house.rest / 1000).round(3), "Charger": (house.Washer / 170).round(1)}
    )
    assert learned(table) == pytest.approx(dict(table.mean()))


def test_the_mains_shows_each_columns_unit_until_all_are_settled(house, plugs, learned, advice, truth):
    table = plugs.assign(Washer=(plugs.Washer / 60).round(2), Global_active_power=house.load / 1000)
    table = table.assign(Kettle=plugs.Kettle / 60)
    columns = []
    for _ in range(3):
        columns.append(advice(table, columns=columns))
    assert sorted(columns) == ["Global=kW", "Kettle=Wh", "Washer=Wh"]
    assert learned(table, columns=columns) == truth


def test_watts_under_a_header_of_kilowatts_are_refused(house, learned, advice):
    table = pd.DataFrame({"Fridge (kW)": house.Fridge})
    assert learned(table, columns=[advice(table)]) == pytest.approx({"Fridge": house.Fridge.mean()})


def test_columns_can_be_given_a_role_and_a_unit(house, plugs, learned, truth):
    table = plugs.rename(columns={"Washer": "Net"}).assign(a=(house.load - house.sun) / 2000, c=house.sun)
    columns = {"a": "mains,kW", "b*": "mains,kW", "c": "generation", "Net": "appliance"}
    means = learned(table.assign(b2=table.a), columns=columns)
    assert {name.replace("Net", "Washer"): watts for name, watts in means.items()} == truth
    with pytest.raises(CagError, match=r"no column is called 'Oven'.*Kettle"):
        read_home(plugs, columns={"Oven": "kW"})


@pytest.mark.parametrize(
    "columns",
    [
        lambda h: {"mains": h.load - h.sun},
        lambda h: {"mains": -h.load},
        lambda h: {"mains": h.load - h.sun, "PV": h.sun / 3},
        lambda h: {"mains": h.load / 9},
    ],
)
def test_a_mains_that_is_not_the_consumption_is_refused(columns, house, plugs, learned, advice):
    table = plugs.assign(**columns(house))
    assert learned(table, columns=[advice(table).replace("Washer", "mains")]) == pytest.approx(
        dict(plugs.mean())
    )


def test_import_and_generation_without_export_leave_the_consumption_unknown(house, advice):
    assert advice(pd.DataFrame({"Import": (house.load - house.sun).clip(0), "PV": house.sun})) == "PV=ignore"


def test_every_column_is_accounted_for(house, plugs):
    table = plugs.assign(grid=house.load - house.sun, Voltage=230, **{"PV (kW)": house.sun / 1000})
    columns = read_home(table).columns
    assert {name: (column.meaning, column.unit) for name, column in columns.items()} == {
        "time": ("time", None),
        **dict.fromkeys(plugs, ("appliance", "W")),
        "grid": ("mains", "W"),
        "Voltage": ("ignore", None),
        "PV (kW)": ("generation", "kW"),
    }
