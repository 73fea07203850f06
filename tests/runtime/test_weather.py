"""Weather files as people save them."""

import json
import subprocess
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from cag_runtime import CagError, Sampler
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.homes.weather import read_weather

ZONE = ZoneInfo("Europe/Berlin")
START = 1_729_980_000  # The midnight before the clocks go back in 2024.
SECONDS = START + 3600 * np.arange(30)
TIMES = [datetime.fromtimestamp(second, ZONE) for second in SECONDS.tolist()]
DEGREES = np.arange(30) / 2 - 3


def table(form="%Y-%m-%d %H:%M", header="time,temperature_c", row="{},{}", times=TIMES):
    rows = [row.format(time.strftime(form), degrees) for time, degrees in zip(times, DEGREES, strict=True)]
    return "\n".join([header, *rows]) + "\n"


def shown_in(zone):
    return [time.astimezone(ZoneInfo(zone)) for time in TIMES]


FORMS = {
    "plain": table(),
    "offsets, newest first": "time,temperature_c\n" + "\n".join(table("%FT%T%z").splitlines()[:0:-1]),
    "utc": table(header="Time (UTC),T", times=shown_in("UTC")),
    "unix": "".join(f"{second},{degrees}\n" for second, degrees in zip(SECONDS, DEGREES, strict=True)),
    "european": table("%d/%m/%Y %H:%M", "Zeit;Temperatur (°C)", "{};{}").replace(".", ","),
    "american": table("%m/%d/%y %I:%M %p", "TIME\tTEMP", "{}\t{} °C"),
    "date and time apart": table("%d.%m.%Y|%H:%M:%S", "date|time|temp", "{}|{}"),
    "month names and a mean": table("%d-%b-%y %H:%M") + "Mean,4.25\n",
    "month first": table('"%B %d, %Y %I:%M %p"'),
    "windows": "\ufeff" + table(row='"{}", "{}",').replace("\n", "\r\n"),
    "a title and empty rows": "Weather of 2024\nlatitude,52.5\n\n" + table() + ",\n\n2024-11-01 00:00,\n",
    "more columns": table(header="wind,time,dew_point,temperature_2m", row="9,{},1,{}"),
    "a code for no reading": table() + "2024-11-01 00:00,-999\n",
    "a stated offset, and a second table": "latitude,utc_offset_seconds,timezone\n1.5,-18000,X\n\n"
    + table("%FT%R", "time,apparent_temperature (°C),temperature_2m (°C)", "{},9,{}", shown_in("Etc/GMT+5"))
    + "\ntime,rain_sum (mm)\n2024-10-27,30\n",
    "digits in UTC": table(
        "%Y%m%d%H%M", "STATIONS_ID;MESS_DATUM;TT_10;eor", " 3;{}; {};eor", shown_in("UTC")
    ),
    "parts of a date": table("%Y,%m,%d,%H", "year,month,day,hour,temp,temp_source", "{},{},isd"),
    "a row of no units": table(header="time,temperature_c\n-,-"),
    "a station first": table("%Y,%m,%d,%H", "station,year,month,day,hour,temp", "AB,{},{}"),
    "meteostat": table("%F %T", "time,temp,dwpt,rhum,prcp,snow,tsun", "{},{},1,80,0,,"),
    "meteostat in bulk": table("%F,%H", "", "{},{}" + ",1" * 10, shown_in("UTC")).lstrip(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(form, tmp_path):
    (tmp_path / "w.csv").write_bytes(FORMS[form].encode())
    weather = read_weather(tmp_path / "w.csv", ZONE)
    assert (weather.times_s.tolist(), weather.temperature_c.tolist()) == (SECONDS.tolist(), DEGREES.tolist())


def test_a_file_that_was_read_before_is_read_anew_once_it_or_the_zone_changes(tmp_path):
    (path := tmp_path / "w.csv").write_text(table())
    assert read_weather(path, ZONE).temperature_c[0] == -3
    path.write_text(table().replace(",-3.0", ",-4.0"))
    assert read_weather(path, ZONE).temperature_c[0] == -4
    assert read_weather(path, "UTC").times_s[0] == START + 7200


WALL = [time.replace(tzinfo=None) for time in TIMES]


@pytest.mark.parametrize(
    "times", [SECONDS, TIMES, WALL, np.array(WALL, "datetime64[ns]"), list(map(str, WALL))]
)
def test_a_pair_of_times_and_degrees(times):
    weather = read_weather((times, [*DEGREES[:-1], np.nan]), "Europe/Berlin")
    assert weather.times_s.tolist() == SECONDS[:-1].tolist()
    assert read_weather(weather, "UTC").temperature_c.tolist() == DEGREES[:-1].tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no row of a time and a temperature"),
        (table() + "2024-11-01 00:00,-88\n", "-88 to 11.5 are not plausible"),
        *(
            (table(header=f"time,{name}"), "call it temperature_c")
            for name in (
                "tmax",
                "soil_temperature_0cm (°C)",
                "prcp",
                "Bodentemperatur",
                "High temp",
                "feels_like_temp",
            )
        ),
        (
            "date,temp\n" + "".join(f"2024-03-{day},{18 + day * 5 % 13}\n" for day in range(10, 30)),
            "Fahrenheit",
        ),
        ("date,tavg\n2024-02-20,21\n2024-02-21,27\n", "Fahrenheit or Celsius"),
        (table() + "9024-10-28 00:00,5\n", "to 9024-10-27.*check its years"),
        (table() + "2024-11-01 00:00,mild\n", "row 32"),
        (table() + "2024-11-31 00:00,3\n", "cannot read the time '2024-11-31"),
        (table().replace(".", ","), "row 2"),
        (table(header="time,a,b", row="{},{},1"), "call it temperature_c"),
        (table("%F %T%z") + table("%F %T%z", row="{},{}e-1"), "several temperatures"),
        ("01/06/2024 10:00,3\n01/06/2024 11:00,4\n", "day or its month first"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_cause(text, cause, tmp_path):
    (tmp_path / "w.csv").write_text(text)
    with pytest.raises(CagError, match=rf"w\.csv.*{cause}") as error:
        read_weather(str(tmp_path / "w.csv"), ZONE)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "source",
    [
        (SECONDS, DEGREES + 273),
        (SECONDS, DEGREES + 45),
        (SECONDS, DEGREES[1:]),
        (range(30), DEGREES),
        7,
        "absent.csv",
    ],
)
def test_other_bad_weather_is_refused(source):
    with pytest.raises(CagError):
        read_weather(source, ZONE)


def test_it_needs_no_pandas():
    code = "import sys, cag_runtime.homes.weather; assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_stream_opens_in_the_last_hours_of_its_weather():
    options = {
        "seed": 0,
        "start": "2027-02-02T20:00",
        "weather": (np.array(["2027-02-01", "2027-02-02"], "M8[D]"), [1, 2]),
    }
    sampler = Sampler.load("heatpump")
    stream = sampler.stream(2, **options)
    assert np.array_equal(stream.take(16).total, sampler.sample(2, "4h", **options).total)
    with pytest.raises(CagError, match="too few readings for 2027-02-03"):
        stream.step()


def read(text, tmp_path, zone=ZONE):
    (tmp_path / "w.csv").write_text(text)
    return read_weather(tmp_path / "w.csv", zone)


@pytest.mark.parametrize(
    ("header", "cells", "celsius"),
    [
        ("temperature_2m (°F)", ("32", "23"), (0, -5)),
        ("Temp\n,°F", ("32", "23"), (0, -5)),
        ("temp", ("32 °F", "23 °F"), (0, -5)),
        ("temp", ("50", "59"), (10, 15)),
        ("t2m", ("273.15", "283.15"), (0, 10)),
        ("temperature_c", ("32", "35"), (32, 35)),
        ("tmin,tmax,prcp", ("1,5,30", "2,8,0"), (3, 5)),
        ("tmax,tavg,tmin", ("9,4,1", "9,6,1"), (4, 6)),
    ],
)
def test_the_mean_comes_in_degrees_celsius(header, cells, celsius, tmp_path):
    weather = read(f"date,{header}\n2024-01-20,{cells[0]}\n2024-01-21,{cells[1]}\n", tmp_path)
    assert weather.temperature_c == pytest.approx(celsius)


def test_a_first_day_of_a_few_hours_takes_the_first_whole_24():
    hours = np.arange(20, 72)
    daily = DailyWeather.of(read_weather((START + 3600 * hours, 10.0 * (hours % 24 > 11)), "UTC"), ZONE)
    assert (daily.missing, daily.means_c[0]) == ((), pytest.approx(5, abs=0.3))


def typical_year(kind):
    """Five hours behind UTC. Each day's temperature is its month, and the sun shines from 12:00 to 13:00."""
    rows = {
        "epw": ["LOCATION,Town,ST,USA,TMY3,1,36.1,-79.9,-5.0,273", *["COMMENTS,0"] * 7],
        "tmy3": ["1,TOWN,ST,-5.0,36.1,-79.9,273", "Date (MM/DD/YYYY),Time (HH:MM),GHI (W/m^2),Dry-bulb (C)"],
        "pvgis": [
            "Latitude (decimal degrees): 36.1\nLongitude (decimal degrees): -79.9",
            "Irradiance Time Offset (h): 0.5\nmonth,year\n1,2007\ntime(UTC),T2m,G(h),Gb(n)",
        ],
    }[kind]
    for start in (datetime(2001, 1, 1) + timedelta(hours=hour) for hour in range(8760)):
        day, hour = start.replace(year=1990 + start.month * 7 % 12), start.hour + 1  # February is of 1992.
        ghi = 500 * (start.hour == (17 if kind == "pvgis" else 12))
        rows.append(
            {
                "epw": f"{day:%Y,%m,%d},{hour},60,?,{day.month},0,0,0,0,0,0,{ghi},7",
                "tmy3": f"{day:%m/%d/%Y},{hour:02}:00,{ghi},{day.month}",
                "pvgis": f"{day:%Y%m%d:%H%M},{day.month},{ghi},7",
            }[kind]
        )
    return "\n".join([*rows, "", "T2m: 2-m air temperature (degree Celsius)"])


@pytest.mark.parametrize("kind", ["epw", "tmy3", "pvgis"])
def test_a_typical_year_is_laid_over_any_year(kind, tmp_path):
    daily = DailyWeather.of(read(typical_year(kind), tmp_path), ZoneInfo("America/New_York"))
    days = np.arange("2031-06-01", "2033-06-01", dtype="M8[D]").astype(int)
    assert daily.covers(days).all()
    dates = np.array(["2032-02-20", "2032-03-02", "2040-12-30"], "M8[D]").astype(int)
    assert daily.on(dates).tolist() == [2, 3, 12]
    middles_s, ghi_w_m2 = daily.irradiance.between(days[0] * 86400, (days[-1] + 1) * 86400)
    assert np.array_equal(middles_s[ghi_w_m2 > 0], days * 86400 + 17.5 * 3600)
    assert (daily.irradiance.latitude, daily.irradiance.longitude) == (36.1, -79.9)


@pytest.mark.parametrize(
    ("name", "middle_s"),
    [("ghi_w_m2", 1800), ("shortwave_radiation (W/m²)", -1800), ("shortwave_radiation_instant (W/m²)", 0)],
)
def test_irradiance_keeps_the_span_that_its_source_means(name, middle_s, tmp_path):
    rows = [f"{second},5,{800 * (at == 12)}" for at, second in enumerate(SECONDS)]
    irradiance = read("\n".join([f"time,temperature_c,{name}", *rows]), tmp_path).irradiance
    middles_s, ghi_w_m2 = irradiance.between(START, SECONDS[-1] + 3600)
    assert (middles_s[ghi_w_m2 > 0].tolist(), ghi_w_m2.max()) == ([SECONDS[12] + middle_s], 800)
    with pytest.raises(CagError, match="no irradiance for 2024-10-28"):
        irradiance.between(START, START + 2 * 86400)


@pytest.mark.parametrize("cell", ["1062.5", "1062,5", "1,062.5", "1.062,5", "1 062,5"])
def test_irradiance_may_have_a_thousands_mark(cell, tmp_path):
    rows = [f"{second};5;{cell if at == 12 else 0}" for at, second in enumerate(SECONDS)]
    assert max(read("\n".join(["time;temp;ghi", *rows]), tmp_path).irradiance.ghi_w_m2) == 1062.5


def test_a_saved_stream_keeps_its_typical_year(tmp_path):
    sampler, weather = Sampler.load("heatpump"), read(typical_year("epw"), tmp_path)
    stream = sampler.stream(2, seed=0, start="2035-12-31T20:00", weather=weather)
    state = json.loads(json.dumps(stream.state()))
    assert np.array_equal(sampler.resume(state).take(48).total, stream.take(48).total)


@pytest.mark.parametrize("hour", [0, 12])
def test_daily_means_are_not_blurred_with_their_neighbours(hour):
    zone, means = ZoneInfo("Europe/Berlin"), (5.0, -15.0, 5.0, 25.0, 5.0)
    times = [datetime(2025, 3, 27 + day, hour) for day in range(len(means))]
    assert DailyWeather.of(read_weather((times, means), zone), zone).means_c == means
