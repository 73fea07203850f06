"""Names, labels and layouts that mislead, and the options that always give a way out."""

import numpy as np
import pandas as pd
import pytest

from cag_runtime.errors import CagError
from cag_training.homes.loading import read_homes
from one_home import read_home


@pytest.mark.parametrize("with_mains", [False, True])
@pytest.mark.parametrize("name", ["Speaker 3rd Gen", "Pool inverter", "Return fan", "Video production"])
def test_a_load_stays_one_whatever_it_is_called(name, with_mains, house, plugs, learned):
    table = plugs.rename(columns={"Washer": name})
    means = learned(table.assign(Grid=house.load) if with_mains else table)
    assert means == pytest.approx(
        dict(table.mean()) | {"Unmetered": house.rest.mean()} if with_mains else dict(table.mean()), rel=2e-3
    )


def test_a_load_that_follows_the_sun_is_told_from_panels_by_the_mains(house, learned):
    cooling = house.sun * (house.index.minute < 45)
    means = learned(pd.DataFrame({"Grid": house.load + cooling, "Aircon inverter": cooling}))
    assert means == pytest.approx({"Aircon inverter": cooling.mean(), "Unmetered": house.load.mean()})


def test_a_generator_that_runs_at_night_too_is_generation(house, learned):
    made = 900.0 * (np.arange(len(house)) % 170 < 60)
    table = pd.DataFrame({"Grid": house.load - made, "CHP generation": made})
    assert learned(table) == pytest.approx({"Unmetered": house.load.mean()})


@pytest.mark.parametrize(
    "name", ["Betrag", "Spot", "Amount due", "Carbon (g)", "Dishwasher cost", "Spot (ct/kWh)"]
)
def test_beside_a_unit_an_unknown_number_is_no_appliance(name, house, learned):
    kwh = house.Washer.resample("1h").mean() / 1000
    table = pd.DataFrame({"Washer (kWh)": kwh, name: (kwh * 310).round(1)})
    assert learned(table, energy="interval") == pytest.approx({"Washer": house.Washer.mean()})
    assert len(learned(table, energy="interval", columns={name: "W"})) == 2


def test_the_mains_shows_amperes_for_what_they_are(house, plugs, learned, truth, ways_out):
    table = plugs.assign(mains=house.load, Strom=(house.load / 230).round(2))
    assert ["--column", "Strom=ignore"] in ways_out(table)
    assert learned(table, columns=["Strom=ignore"]) == truth


def registers(house, names):
    kw = pd.DataFrame(dict(zip(names, (house.load, house.sun), strict=True))).resample("30min").mean() / 1000
    return kw.melt(ignore_index=False, var_name="Flow", value_name="Meter reading (kW)").sort_index(
        kind="stable"
    )


@pytest.mark.parametrize(
    "names", [("Delivered", "Received"), ("1-1:1.8.0", "1-1:2.8.0"), ("A+", "A-"), ("Bezug", "Einspeisung")]
)
def test_rows_of_import_and_export_are_one_home(names, house, learned):
    assert learned(registers(house, names)) == pytest.approx({"Unmetered": house.load.mean()})


def test_where_picks_the_rows_of_labels_that_say_nothing(house, learned, ways_out):
    rows = registers(house, ("x1", "x2")).rename(columns={"Meter reading (kW)": "Grid (kW)"})
    assert ["--where", "Flow=x1"] in ways_out(rows)
    for where in ("flow=X1", {"Flow": "*1"}, ["Flow=x1", "Flow=x3"]):
        assert learned(rows, where=where) == pytest.approx({"Unmetered": house.load.mean()})
    with pytest.raises(CagError, match="no row has x3 in 'Flow', only x1, x2"):
        read_home(rows, where="Flow=x3")
    with pytest.raises(CagError, match="no column is called 'Tide'"):
        read_home(rows, where=["Flow=x1", "Tide=x1"])


def test_where_picks_a_numbered_home(house, learned, ways_out):
    rows = pd.concat([pd.DataFrame({"mains": house.load * n, "house": n}) for n in (1, 2)])
    assert ["--where", "house=2"] in ways_out(rows)
    assert learned(rows, where={"house": 2}) == pytest.approx({"Unmetered": 2 * house.load.mean()})


def test_esbs_download_in_kilowatts(house, read_text):
    rows = registers(house, ("Active Import Interval (kW)", "Active Export Interval (kW)"))[::-1]
    table = {
        "MPRN": 10_012_345_678,
        "Meter Serial Number": "000000000034",
        "Read Value": rows.iloc[:, 1].round(6),
    }
    ends = (rows.index + pd.Timedelta("30min")).strftime("%d-%m-%Y %H:%M")
    table = pd.DataFrame(table).assign(**{"Read Type": rows.Flow, "Read Date and End Time": ends})
    for rows in (table, table[table["Read Type"].str.contains("Import")]):
        (stretch,) = read_text(rows.to_csv(index=False)).mains.stretches
        assert stretch.start == 0
        np.testing.assert_allclose(stretch.watts, house.load.resample("30min").mean(), 1e-5)


@pytest.mark.parametrize("names", ["Wallbox L{}", "wallbox_phase_{}_power", "L{} Wallbox (W)"])
@pytest.mark.parametrize("total", [{}, {"Wallbox": 1}])
def test_an_appliances_phases_are_added_up(names, total, house, learned):
    shares = {names.format(n): share for n, share in ((1, 0.5), (2, 0.3), (3, 0.2))} | total
    table = pd.DataFrame({name: house.Washer * share for name, share in shares.items()})
    means = {name.lower(): mean for name, mean in learned(table.assign(Kettle=house.Kettle)).items()}
    assert means == pytest.approx({"wallbox": house.Washer.mean(), "kettle": house.Kettle.mean()})


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
@pytest.mark.parametrize("titles", [("June 2024", "Juli"), ("Sheet1", "Sheet2"), ("Week 24", "last 7 days")])
def test_sheets_of_periods_are_one_meter(titles, house, tmp_path, learned):
    watts = house.Fridge.resample("20min").mean().rename("Power (W)")
    with pd.ExcelWriter(tmp_path / "cellar.xlsx") as book:
        watts[:100].to_excel(book, sheet_name=titles[0])
        watts[72:].resample("1h").mean().to_excel(book, sheet_name=titles[1])
    assert learned(tmp_path) == pytest.approx({"cellar": watts.mean()}, rel=0.01)
    assert learned(tmp_path, sheet=titles[0].upper()) == pytest.approx({"cellar": watts[:100].mean()})
    with pytest.raises(CagError, match=f"no sheet 'Totals' among {titles[0]}"):
        read_home(tmp_path, sheet="Totals")


@pytest.mark.parametrize(
    ("titles", "options"),
    [
        ("Customer,A. Body\nMeter,1700000123\nRate,0.31\n\n", {}),
        ("Made by,the utility,for a customer,of ours,today\n\n", {}),
        ("2024-03-01,31,days\n2024-04-01,30,days\n", {"header_row": 3}),
    ],
)
def test_the_header_is_found_under_titles_or_given(titles, options, home, read_text, is_home):
    is_home(read_text(titles + home.to_csv(index=False), **options))


@pytest.mark.parametrize("start_kwh", [5200, -900])
def test_a_net_counter_may_fall(start_kwh, house, learned):
    kwh = pd.DataFrame({"Net (kWh)": house.load - house.sun, "PV (kWh)": house.sun}).cumsum() / 60_000
    assert learned(kwh[::15] + np.array([start_kwh, 40])) == pytest.approx(
        {"Unmetered": house.load.mean()}, rel=0.01
    )


@pytest.mark.parametrize("outage", ["9h", "3D"])
@pytest.mark.parametrize("form", ["Toaster", "sensor.toaster_power"])
def test_a_logger_that_fails_during_a_use_leaves_a_gap(form, outage):
    rng = np.random.default_rng(0)
    starts = pd.date_range("2024-02-01 07:00:07", periods=60, freq="7h")
    starts += (np.arange(60) > 20).astype(int) * pd.Timedelta(outage)
    lengths = pd.to_timedelta(rng.integers(100, 200, 60), "s")
    rows = pd.concat([pd.Series(900.0, starts), pd.Series(0.0, (starts + lengths).delete(20))]).sort_index()
    rows[rows > 0] += rng.normal(0, 5, 60)
    table = rows.to_frame(form)
    if "." in form:
        table = pd.DataFrame({"entity_id": form, "state": rows}).rename_axis("last_changed")
    (toaster,) = read_home(table).appliances.values()
    assert len(toaster.stretches) == 2
    assert toaster.watts.sum() * 10 == pytest.approx(900 * lengths.total_seconds().to_numpy().sum(), rel=0.03)


def test_a_long_use_among_others_of_all_lengths_holds():
    minutes = np.array([5, 9, 4, 20, 12, 45, 7, 100, 30, 240, 15, 600])
    starts = pd.date_range("2024-02-01 07:00:07", periods=12, freq="23h")
    rows = pd.concat([pd.Series(60.0, starts), pd.Series(0.0, starts + pd.to_timedelta(minutes, "min"))])
    table = pd.DataFrame({"entity_id": "sensor.lamp_power", "state": rows}).rename_axis("last_changed")
    assert read_home(table).appliances["lamp"].watts.sum() / 6 == pytest.approx(60 * minutes.sum(), rel=1e-3)


def test_homes_that_export_are_left_out_and_counted_however_many(house):
    street = pd.DataFrame({f"ID{n}": house.load + n - house.sun * (n % 3 > 0) for n in range(12)})[::10]
    found = read_homes(street, homes="columns")
    assert list(found) == ["ID0", "ID3", "ID6", "ID9"]
    notes = " ".join(found["ID0"].notes)
    assert "left out 8 homes" in notes and "'ID1' goes down to" in notes
    with pytest.raises(CagError, match="goes down to"):
        read_homes(street[["ID1", "ID2"]], homes="columns")


@pytest.mark.parametrize("saved", [{}, {"sep": ";", "decimal": ","}])
def test_nem12_with_a_controlled_load_and_two_meters(saved, house, tmp_path):
    rows = [["100", "NEM12", "202407010000", "A", "B"]]
    for meter, scale in (("61001", 1), ("61002", 2)):
        for suffix, watts in {"E1": house.load - house.Washer, "Q1": house.rest, "E2": house.Washer}.items():
            rows.append(["200", meter, "E1Q1E2", "1", suffix, "N1", "77", "WH", "15", ""])
            for day, wh in (watts.resample("15min").mean() * scale / 4).groupby(
                lambda time: f"{time:%Y%m%d}"
            ):
                cells = [f"{value:.4f}".replace(".", saved.get("decimal", ".")) for value in wh]
                rows += [["300", day, *cells, "V", "", "", "20240701000000"], ["400", "1", "96", "A"]]
    (tmp_path / "m.csv").write_text("\n".join(map(saved.get("sep", ",").join, [*rows, ["900"]])))
    homes = list(read_homes(tmp_path, homes="NMI").values())
    assert [home.mains.watts.mean() / house.load.mean() for home in homes] == pytest.approx([1, 2], rel=1e-4)
    assert (homes[0].mains.period_s, homes[0].mains.tz) == (900, "Etc/GMT-10")


def test_influxdbs_annotated_tables(home, read_text, is_home):
    text = ""
    for number, name in enumerate(["Fridge", "Kettle"]):
        text += (
            "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n"
        )
        text += "#group,false,false,true,true,false,false,true,true\n#default,mean,,,,,,,\n"
        text += ",result,table,_start,_stop,_time,_value,_field,device\n"
        for time, watts in zip(home.time, home[name], strict=True):
            text += (
                f",,{number},2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,{time:%FT%TZ},{watts},power,{name}\n"
            )
        text += "\n"
    is_home(read_text(text))


def test_a_table_with_nothing_taken_for_power_lists_what_would_be(house, ways_out, learned):
    table = house.Fridge.to_frame("Cellar state")
    assert ways_out(table) == [["--column", "Cellar state=W"]]
    assert learned(table, columns="Cellar state=W") == pytest.approx({"Cellar state": house.Fridge.mean()})
