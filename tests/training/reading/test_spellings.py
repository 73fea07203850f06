"""One table, saved in the many ways that people save it."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

from cag_runtime.errors import CagError
from cag_training.reading import ReadOptions
from one_home import read


def csv(table, **how):
    return table.to_csv(index=False, **how)


def long(table):
    return table.melt("time", var_name="appliance", value_name="power")


def unix(table, per_second=1):
    return table.assign(time=table.time.dt.as_unit("s").astype("int64") * per_second)


def with_cells(table, spell):
    return table.assign(Fridge=table.Fridge.map(spell), Kettle=table.Kettle.map(spell))


def swap_marks(text):
    return text.translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "plain": csv,
    "tabs": lambda t: csv(t, sep="\t"),
    "bars": lambda t: csv(t, sep="|"),
    "spaces": lambda t: csv(unix(t), sep=" ").replace(" ", "   "),
    "decimal comma": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal comma": lambda t: csv(t, decimal=","),
    "thousands commas": lambda t: csv(with_cells(t, "{:,.1f}".format)),
    "thousands points": lambda t: csv(with_cells(t, lambda w: swap_marks(f"{w:,.1f}")), sep=";"),
    "windows": lambda t: "\ufeff" + csv(t, lineterminator="\r\n"),
    "spaces after commas": lambda t: csv(t, quoting=1).replace(",", ", "),
    "trailing separator": lambda t: csv(t, lineterminator=",\n"),
    "title": lambda t: "Export of 2024-03-14, kitchen\nInterval,10\n\n" + csv(t),
    "dated title": lambda t: "2024-03-14,kitchen\n" + csv(t),
    "separator line": lambda t: "sep=;\n" + csv(t, sep=";"),
    "empty rows": lambda t: csv(t).replace("0.0\n", "0.0\n\n,,\n", 3) + "\n\n",
    "totals row": lambda t: csv(t) + "Total,9600,64515\n",
    "header twice": lambda t: csv(t[:60]) + csv(t[60:]),
    "time last": lambda t: csv(t.iloc[:, ::-1].rename(columns={"time": "Zeitpunkt"})),
    "row numbers": lambda t: t.to_csv(),
    "newest first": lambda t: csv(t[::-1]),
    "each row twice": lambda t: csv(pd.concat([t, t])),
    "unit in header": lambda t: csv(t.assign(Kettle=t.Kettle / 1000)).replace("Kettle", "Kettle [kW]"),
    "unit as suffix": lambda t: csv(t).replace("Fridge,Kettle", "Fridge_power,Kettle_w"),
    "row of units": lambda t: csv(t.assign(Kettle=t.Kettle / 1000)).replace("Kettle\n", "Kettle\n,W,kW\n"),
    "units in cells": lambda t: csv(with_cells(t, lambda w: f"{w / 1000} kW" if w > 1000 else f"{w}W")),
    "header cell of two lines": lambda t: csv(t).replace("Kettle", '"Kettle\n(W)"'),
    "grouped header": lambda t: (
        ",Fridge,,Kettle\ntime,Power,Voltage,Power\n"
        + csv(t.assign(volts=230)[["time", "Fridge", "volts", "Kettle"]], header=False)
    ),
    "unix seconds": lambda t: csv(unix(t)),
    "unix milliseconds": lambda t: csv(unix(t, 1000)),
    "unix nanoseconds": lambda t: csv(unix(t, 10**9)),
    "midnight as 24:00": lambda t: csv(t).replace("2024-03-14 00:00:00", "2024-03-13 24:00:00"),
    "midnight without a time": lambda t: csv(t, date_format="%d.%m.%Y %X").replace(" 00:00:00", ""),
    "spreadsheet days": lambda t: csv(t.assign(time=unix(t).time / 86400 + 25569)),
    "date and time apart": lambda t: (
        csv(t, date_format="%d/%m/%Y,%X", quoting=3, escapechar="!")
        .replace("!", "")
        .replace("time", "Date,Time")
    ),
    "a row per appliance": lambda t: t.set_index("time").T.to_csv(),
    "a row per appliance, with a title and a total": lambda t: (
        "Export\n\n" + t.set_index("time").T.assign(Total=5).to_csv(sep=";", decimal=",")
    ),
    "long": lambda t: csv(long(t)),
    "long by time": lambda t: csv(long(t).sort_values("time").rename(columns={"appliance": "what"})),
    "long in two cases": lambda t: csv(long(t))[::-1].replace("eltteK", "ELTTEK", 5)[::-1],
    "long with units": lambda t: csv(long(t).assign(power=long(t).power / 1000, unit="kW")),
    "long in other words": lambda t: csv(long(t)).replace("appliance,power", "Gerät,Messwert"),
    "long from a database": lambda t: csv(long(t).assign(table=3, field="power")).replace(
        "time,appliance,power", "_time,device,_value"
    ),
    "long with voltage": lambda t: csv(long(t).assign(voltage=230)),
    "long with fields": lambda t: csv(
        pd.concat([long(t).assign(field="power"), long(t).assign(field="voltage", power=230)])
    ).replace("appliance,power", "device,value"),
}
DATES = [
    "%Y-%m-%dT%H:%M:%S.000Z",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y/%m/%d %H:%M:%S",
    "%Y%m%d%H%M%S",
    "%d/%m/%Y %H:%M:%S",
    "%d.%m.%y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%m/%d/%y, %I:%M:%S\N{NARROW NO-BREAK SPACE}%p",
    "%d/%m/%Y %H:%M:%S,000 +0000",
    "%d-%b-%Y %H:%M:%S",
    "%B %d, %Y %I:%M:%S %p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %H:%M:%S %Y",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_the_same(spelling, home, read_text, is_home):
    is_home(read_text(SPELLINGS[spelling](home)))


@pytest.mark.parametrize("form", DATES)
def test_every_date_reads_the_same(form, home, read_text, is_home):
    is_home(read_text(csv(home, date_format=form)))


@pytest.mark.parametrize("name", ["home.CSV.gz", "home.gzip", "home.csv"])
def test_compressed_text(name, home, tmp_path, is_home):
    (tmp_path / name).write_bytes(gzip.compress(csv(home).encode()))
    is_home(read(tmp_path))


def test_parquet(home, tmp_path, is_home):
    home.set_index("time").to_parquet(tmp_path / "home.parquet")
    is_home(read(str(tmp_path / "home.parquet")))


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_a_workbook_with_a_title_and_a_sheet_per_appliance(home, tmp_path, is_home):
    with pd.ExcelWriter(tmp_path / "home.xlsx") as book:
        pd.DataFrame([["Readings from the kitchen"]]).to_excel(
            book, sheet_name="About", header=False, index=False
        )
        for name in ("Fridge", "Kettle"):
            sheet = home[["time", name]].rename(columns={name: "Power (W)"})
            sheet.to_excel(book, sheet_name=name, startrow=2, startcol=1, index=False)
    is_home(read(tmp_path / "home.xlsx"))


@pytest.mark.parametrize(
    "shape",
    [
        lambda t: t,
        lambda t: t.set_index("time"),
        lambda t: t.set_index("time").rename_axis(None).tz_localize("UTC").tz_convert("Asia/Kolkata"),
        lambda t: t.astype(str),
        lambda t: t.astype(object),
        lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
        lambda t: long(t).astype({"appliance": "category"}).set_index(["time", "appliance"]),
    ],
)
def test_a_data_frame_is_read_and_left_unchanged(shape, home, is_home):
    frame = shape(home)
    before = frame.copy()
    is_home(read(frame))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("cell", ["-", "unavailable", "about 80"])
def test_a_first_row_without_a_number_is_data_and_no_header(cell, header, home, read_text):
    table = home.astype({"Fridge": object})
    table.loc[0, "Fridge"] = cell
    fridge, kettle = read_text(csv(table, header=header)).appliances.values()
    assert (fridge.steps, kettle.steps) == (119, 120)


def test_a_table_without_a_header_is_named_after_its_file(home, read_text):
    dataset = read_text(csv(home[["time", "Kettle"]], header=False), "kettle_2024-03-13.csv")
    np.testing.assert_array_equal(dataset.appliances["kettle"].watts, home.Kettle)


@pytest.mark.parametrize(
    ("text", "remedy", "option", "watts"),
    [
        ('Oven\n"1,234"\n900\n', "row 2: '1,234'.*--decimal", {"decimal": "."}, [1234, 900]),
        ("Oven;Fan\n1.234;5\n900;5\n", "row 2: '1.234'.*--decimal", {"decimal": ","}, [1234, 900]),
        ("Oven\n12,5\n13,5\n", "row 2.*--decimal ,", {"decimal": ","}, [12.5, 13.5]),
    ],
)
def test_an_ambiguous_number_names_the_option_that_settles_it(text, remedy, option, watts, read_text):
    with pytest.raises(CagError, match=f"(?s){remedy}"):
        read_text(text, period="10s")
    assert read_text(text, period="10s", **option).appliances["Oven"].watts.tolist() == watts


@pytest.mark.parametrize("cell", ["-300.5", "(300.5)", "300.5-", "\N{MINUS SIGN}300.5"])
def test_a_net_mains_keeps_its_sign(cell, read_text):
    dataset = read_text("Grid,Solar\n100.5,0\n" + f"{cell},500\n" * 3, period="10s")
    assert dataset.mains.watts.tolist() == [100.5, 199.5, 199.5, 199.5]


def test_mixed_decimal_marks_are_refused(read_text):
    with pytest.raises(CagError, match="row 3: '13,5'"):
        read_text("Oven;Fan\n12.5;0\n13,5;0\n", period="10s")


def test_another_encoding_is_named_and_not_guessed(tmp_path, read_text):
    (tmp_path / "old.csv").write_bytes("Kühlschrank\n1\n2\n".encode("cp1252"))
    with pytest.raises(CagError, match="--encoding"):
        read(tmp_path / "old.csv", ReadOptions(period="1s"))
    assert list(read_text("Kühlschrank\n1\n2\n", encoding="utf-16", period="1s").appliances) == [
        "Kühlschrank"
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.xlsx", "a.h5", "a.npz", "a.zip"])
@pytest.mark.parametrize("content", [b"", b"time,Fridge\n", bytes(range(256))])
def test_an_empty_or_damaged_file_gets_one_line_that_names_it(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CagError, match=re.escape(name)) as error:
        read(tmp_path / name)
    assert all(line.startswith("  --") for line in str(error.value).splitlines()[1:])
