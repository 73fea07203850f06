"""Several series in one table or folder are told apart, and never averaged or chained."""

import numpy as np
import pandas as pd
import pytest

from cag_runtime.errors import CagError
from cag_training.homes.loading import read_homes
from one_home import read, read_home


@pytest.fixture
def homes(house):
    """Three homes, each with a mains and a kettle, on the same days."""
    table = pd.DataFrame({"mains": house.load, "Kettle": house.Kettle}).resample("10min").mean()
    return [
        pd.DataFrame(np.roll(table, 37 * n, 0) * (1 + n / 4), table.index, table.columns) for n in range(3)
    ]


def stacked(homes, key, names=(11, 12, 13)):
    return pd.concat([home.assign(**{key: name}) for home, name in zip(homes, names, strict=True)])


def later(homes):
    return [home.shift(5 * n, "D") for n, home in enumerate(homes)]


SEVERAL = {
    "numbered": (lambda h: stacked(h, "house"), "house"),
    "by time": (lambda h: stacked(h, "dataid").sort_index(kind="stable"), "dataid"),
    "under any name": (lambda h: stacked(h, "ean"), "ean"),
    "named": (lambda h: stacked(h, "street", "xyz"), "street"),
    "one after another": (lambda h: stacked(later(h), "Household ID"), "'Household ID'"),
    "only their kettles": (lambda h: stacked(h, "home").drop(columns="mains"), "home"),
    "unmarked": (pd.concat, ""),
    "unmarked by time": (lambda h: pd.concat(h).sort_index(kind="stable"), ""),
    "meters": (
        lambda h: stacked(h, "meter", "xyz").drop(columns="Kettle").rename(columns={"mains": "W"}),
        "columns",
    ),
    "columns": (lambda h: pd.DataFrame({f"MT_{n}": home.mains for n, home in enumerate(h)}), "columns"),
    "houses": (lambda h: pd.DataFrame({f"House {n}": home.Kettle for n, home in enumerate(h)}), "columns"),
    "mains": (lambda h: pd.DataFrame({"Oak mains": h[0].mains, "Elm mains": h[1].mains}), "columns"),
}


@pytest.mark.parametrize("form", SEVERAL)
def test_several_homes_in_a_table_are_not_read_as_one(form, homes):
    table, value = SEVERAL[form]
    with pytest.raises(CagError, match=f"--homes {value}"):
        read(table(homes))


def totals(found):
    return [sum(each.watts.mean(dtype=float) for each in home.appliances.values()) for home in found.values()]


@pytest.mark.parametrize("form", [form for form, (_, value) in SEVERAL.items() if value])
def test_the_advised_option_reads_each_home(form, homes):
    table, value = SEVERAL[form]
    column = "Kettle" if form in ("only their kettles", "houses") else "mains"
    found = totals(read_homes(table(homes), homes=value.strip("'")))
    assert found == pytest.approx([home[column].mean() for home in homes][: 2 if form == "mains" else 3])


def test_homes_share_a_grid_and_keep_their_spans(homes, tmp_path):
    (tmp_path / "elm").mkdir()
    homes[0].mains.to_csv(tmp_path / "elm/mains.csv")
    homes[0].Kettle.rename("Power").to_csv(tmp_path / "elm/kettle.csv")
    later(homes)[1].resample("30min").mean().to_csv(tmp_path / "oak.csv.gz")
    (homes[2].mains / 6000).rename("kWh").to_csv(tmp_path / "yew.csv")
    for data in (tmp_path, sorted(tmp_path.iterdir())):
        found = read_homes(data, homes="files")
        assert {name: list(home.appliances) for name, home in found.items()} == {
            "elm": ["kettle", "Unmetered"],
            "oak": ["kettle", "Unmetered"],
            "yew": ["Unmetered"],
        }
        assert totals(found) == pytest.approx([home.mains.mean() for home in homes])
        rests = [home.appliances["Unmetered"] for home in found.values()]
        assert len({(rest.period_s, rest.origin_s, rest.tz) for rest in rests}) == 1
        assert [(rest.period_s, rest.stretches[0].start) for rest in rests] == [
            (1800, 0),
            (1800, 240),
            (1800, 0),
        ]
    assert list(read_homes(tmp_path, homes="files", appliances="Kettle")) == ["elm", "oak"]
    assert list(read_homes(tmp_path, homes="files", appliances="unmetered")["oak"].appliances) == [
        "Unmetered"
    ]
    assert list(read_home(tmp_path / "oak.csv.gz", homes="files").appliances) == ["Kettle", "Unmetered"]


@pytest.fixture
def street(homes):
    return pd.DataFrame({f"ID{n}": homes[0].mains + n for n in range(40)})


def test_columns_are_homes_with_notes_in_summary(street):
    for number in range(40):
        street.iloc[100 : 101 + number, number] = -999
    found = read_homes(street.assign(Total=street.clip(0).sum(axis=1)), homes="columns")
    assert list(found) == list(street)
    assert len(found["ID0"].notes) <= 4
    assert list(read_homes(street, homes="columns", appliances=["ID7", "id9"])) == ["ID7", "ID9"]


def test_a_few_faulty_homes_are_left_out_and_many_stop_the_reading(street):
    found = read_homes(street.assign(ID3=street.ID3 / 1000), homes="columns")
    assert len(found) == 39 and "ID3: left out" in " ".join(found["ID0"].notes)
    with pytest.raises(CagError, match=r"(?s)ID\d: .*--unit"):
        read_homes(street / 1000, homes="columns")
    with pytest.raises(CagError, match="no column 'flat' for --homes"):
        read_homes(street, homes="flat")


def test_a_utilitys_long_table_is_a_mains_per_home(homes):
    rows = stacked(homes, "LCLid", ["M1", "M2", "M3"]).assign(tariff="Std")
    rows["KWH/hh (per half hour) "] = rows.pop("mains") / 6000
    found = read_homes(rows.drop(columns="Kettle"), homes="lclid")
    assert [list(home.appliances) for home in found.values()] == [["Unmetered"]] * 3
    assert totals(found) == pytest.approx([home.mains.mean() for home in homes])


def test_several_homes_in_files_are_not_read_as_one(homes, tmp_path):
    for number, home in enumerate(homes):
        home.to_csv(tmp_path / f"{'xyz'[number]}.csv")
    with pytest.raises(CagError, match="--homes files"):
        read(tmp_path)


def test_refit_houses_stay_apart_and_their_parts_join(homes, tmp_path, learned):
    for number, home in enumerate(later(homes), 1):
        home[:300].to_csv(tmp_path / f"RAW_House{number}_Part1.csv")
        home[300:].to_csv(tmp_path / f"RAW_House{number}_Part2.csv")
    for data in (tmp_path, sorted(tmp_path.iterdir())):
        with pytest.raises(CagError, match="--building 3"):
            read(data)
        assert list(read_homes(data, homes="files")) == ["RAW_House1", "RAW_House2", "RAW_House3"]
        assert learned(data, building=2)["Kettle"] == pytest.approx(homes[1].Kettle.mean())


def test_refit_rows_with_issues_are_left_out(house, learned):
    table = pd.DataFrame({"Aggregate": house.load, "Appliance1": house.Fridge, "Issues": 0})
    table.iloc[1000:1500, 1:] = 3000, 1
    assert learned(table)["Appliance1"] == pytest.approx(house.Fridge.mean(), rel=0.01)


def test_stamps_that_lost_their_seconds_are_one_series(house):
    table = house[["Fridge"]].set_axis(house.index.floor("5min"))
    np.testing.assert_allclose(
        read(table).appliances["Fridge"].watts, table.groupby(level=0).Fridge.mean(), 1e-6
    )


def test_registers_are_added_or_left_out(house, learned):
    kwh = pd.DataFrame({"Offtake": house.load, "Injection": house.sun}).resample("15min").mean() / 4000
    rows = kwh.melt(ignore_index=False, var_name="Register", value_name="Volume").sort_index(kind="stable")
    rows["Register"] += np.where(rows.index.hour < 7, " Night", " Day")
    means = learned(rows.assign(Meter="A1", Unit="kWh", Status="read"))
    assert means == pytest.approx({"Unmetered": house.load.mean()})


def test_each_block_is_read_under_its_own_header(plugs, read_text):
    text = plugs[:2000][["Fridge", "Kettle"]].to_csv() + plugs[2000:][["Washer", "Kettle", "Fridge"]].to_csv()
    appliances = read_text(text + plugs[:0].to_csv()).appliances
    for name, watts in {**plugs, "Washer": plugs.Washer[2000:]}.items():
        np.testing.assert_allclose(appliances[name].watts, watts, 1e-6)


def test_titled_blocks_are_appliances_or_homes(plugs, homes, read_text, tmp_path):
    text = "\n".join(f"{name}\n" + plugs[name].rename("Power").to_csv() for name in plugs)
    means = {name: recording.watts.mean() for name, recording in read_text(text).appliances.items()}
    assert means == pytest.approx(dict(plugs.mean()))
    with pytest.raises(CagError, match="--homes 'series name'"):
        read_text("".join(f"Flat {n}\n" + home.to_csv() for n, home in enumerate(later(homes))))
    assert list(read_homes(tmp_path / "plug.csv", homes="series name")) == ["Flat 0", "Flat 1", "Flat 2"]
