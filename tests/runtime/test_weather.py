"""Weather files as people save them."""

import subprocess
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from cag_runtime import CagError, Sampler
from cag_runtime.homes.weather import read_weather

ZONE = ZoneInfo("Europe/Berlin")
START = 1_729_980_000  # The midnight before the clocks go back in 2024.
SECONDS = START + 3600 * np.arange(30)
TIMES = [datetime.fromtimestamp(second, ZONE) for second in SECONDS.tolist()]
DEGREES = np.arange(30) / 2 - 3


def table(form="%Y-%m-%d %H:%M", header="time,temperature_c", row="{},{}", times=TIMES):
    rows = [row.format(time.strftime(form), degrees) for time, degrees in zip(times, DEGREES, strict=True)]
    return "\n".join([header, *rows]) + "\n"


FORMS = {
    "plain": table(),
    "offsets, newest first": "time,temperature_c\n" + "\n".join(table("%FT%T%z").splitlines()[:0:-1]),
    "utc": table(header="Time (UTC),T", times=[time.astimezone(ZoneInfo("UTC")) for time in TIMES]),
    "unix": "".join(f"{second},{degrees}\n" for second, degrees in zip(SECONDS, DEGREES, strict=True)),
    "european": table("%d/%m/%Y %H:%M", "Zeit;Temperatur (°C)", "{};{}").replace(".", ","),
    "american": table("%m/%d/%y %I:%M %p", "TIME\tTEMP", "{}\t{} °C"),
    "date and time apart": table("%d.%m.%Y|%H:%M:%S", "date|time|temp", "{}|{}"),
    "month names and a mean": table("%d-%b-%y %H:%M") + "Mean,4.25\n",
    "month first": table('"%B %d, %Y %I:%M %p"'),
    "windows": "\ufeff" + table(row='"{}", "{}",').replace("\n", "\r\n"),
    "a title and empty rows": "Weather of 2024\nlatitude,52.5\n\n" + table() + ",\n\n2024-11-01 00:00,\n",
    "more columns": table(header="wind,time,dew_point,temperature_2m", row="9,{},1,{}"),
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
        (table(header="time,temperature_f"), "not in degrees Celsius"),
        (table() + "2024-11-01 00:00,-999\n", "-999 to 11.5 are not plausible"),
        (table() + "2024-11-01 00:00,mild\n", "row 32"),
        (table() + "2024-11-31 00:00,3\n", "cannot read the time '2024-11-31"),
        (table().replace(".", ","), "row 2"),
        (table(header="time,a,b", row="{},{},1"), "call it temperature_c"),
        (table("%F %T%z") + table("%F %T%z", row="{},{}e-1"), "several temperatures"),
        (table("%d/%m/%Y %R", times=[time + timedelta(days=7) for time in TIMES]), "day or its month first"),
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
    assert np.array_equal(stream.take(4).total, sampler.sample(2, "4h", **options).total)
    with pytest.raises(CagError, match="too few readings for 2027-02-03"):
        stream.step()
