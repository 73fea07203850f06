"""`cag-sample`, run as a user runs it."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from cag_runtime import Sampler

OPTIONAL = ("distributed", "h5py", "matplotlib", "pandas", "pyarrow", "sklearn", "torch", "cag_training")
BASE_INSTALL = f"import sys; sys.modules.update(dict.fromkeys({OPTIONAL}))"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"
ENDINGS = [".npz", ".csv", ".h5", ".parquet", ".nilmtk.h5"]

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture(autouse=True)
def beside_the_model(model_copy, monkeypatch):
    monkeypatch.chdir(model_copy.parent)


def launch(arguments, prelude=""):
    code = f"{prelude}\nfrom cag_runtime.cli import main; main()"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", code, *arguments.split()], text=True, **pipes)


def sample(arguments="", prelude=""):
    process = launch(arguments, prelude)
    out, said = process.communicate()
    assert process.returncode == 0, said
    return out, said


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refusal(folder, arguments, prelude=""):
    """The one line that a failing call prints, having changed no file."""
    before, process = contents(folder), launch(arguments, prelude)
    out, said = process.communicate()
    assert process.returncode in (1, 2) and not out
    assert re.fullmatch(r"Error: .+\n", said), said
    assert contents(folder) == before
    return said


def test_an_output_whose_name_begins_with_a_tilde_and_no_user_is_a_plain_file(model_copy):
    sample(f"--manifest {model_copy.name} --out ~old-profiles.csv")
    assert (model_copy.parent / "~old-profiles.csv").read_text().startswith("profile,time")


def test_no_options_give_one_day_of_one_household_under_a_free_name(tmp_path):
    (tmp_path / "profiles.npz").write_text("earlier")
    out, said = sample(prelude=BASE_INSTALL)
    line = r"Wrote profiles-2.npz: 1 profile of 14 appliances, 1d in steps of 10s .* seed (\d+)\n"
    seed = int(re.fullmatch(f"(?:Warning: .* never saw Jan.*\n)?{line}", said)[1])
    with np.load("profiles-2.npz") as arrays:
        assert arrays["_seed"] == seed
        np.testing.assert_array_equal(
            arrays["Refrigerator"], Sampler.load().sample(seed=seed)["Refrigerator"]
        )
    assert not out and (tmp_path / "profiles.npz").read_text() == "earlier"


def test_commands_that_run_at_once_take_a_name_each(tmp_path):
    """Each waits until all have chosen their names."""
    prelude = """
import sys
from cag_runtime import cli
def write(*arguments, write=cli.write, **options):
    print(flush=True)
    sys.stdin.read()
    return write(*arguments, **options)
cli.write = write
"""
    processes = [launch(f"--manifest home.json --seed {seed}", prelude) for seed in range(3)]
    for process in processes:
        process.stdout.readline()
    names = [re.match(r"Wrote (\S+):", process.communicate()[1])[1] for process in processes]
    assert sorted(names) == ["profiles-2.npz", "profiles-3.npz", "profiles.npz"]
    assert [dict(np.load(name))["_seed"] for name in names] == [0, 1, 2]
    assert not list(tmp_path.glob(".*"))


def test_every_option_reaches_the_sampler(sampler):
    options = {"n": 3, "duration": "2d", "start": "2027-06-05", "period": "15min", "tz": "Asia/Tokyo"}
    options |= {"seed": 0, "first": 7}
    given = "--manifest home.json " + " ".join(f"--{key} {value}" for key, value in options.items())
    sample(f"{given} --appliance kettle --appliance Washer --jobs 2 --device cpu --out new/x --format npz")
    with np.load("new/x") as arrays:
        assert [key for key in arrays if key[0] != "_"] == ["Kettle", "Washer"]
        assert arrays["_start"] == "2027-06-05T00:00:00+09:00"
        np.testing.assert_array_equal(arrays["Kettle"], sampler.sample(**options)["Kettle"])


def test_a_scenario_with_events_and_a_plot(tmp_path):
    (tmp_path / "homes.toml").write_text(
        '[[appliances]]\nmodel = "home.json"\nappliance = "Kettle"\ncount = 2\n'
    )
    _, said = sample("--scenario homes.toml --format csv --events uses.csv --plot x.svg")
    assert re.match(r"Wrote profiles.csv, uses.csv, x.svg: 1 profile of 2 app", said)
    assert (tmp_path / "profiles.csv").read_text().startswith("profile,time,Kettle_1,Kettle_2,total,")


def test_it_tells_of_a_missing_clock(released):
    _, said = sample(f"--manifest {released / 'clockless.json'}")
    assert "no clock" in said and "1h in steps" in said


def test_it_tells_of_collapsed_generators(model_copy):
    plain = json.loads(model_copy.read_text())
    plain["appliances"]["Washer"]["training"]["collapsed"] = True
    model_copy.write_text(json.dumps(plain))
    assert "Warning: Washer: its generators collapsed" in sample("--manifest home.json")[1]
    assert "Washer" not in sample("--manifest home.json --appliance Server")[1]


def test_version():
    assert re.search(r"version \d+\.\d+", sample("--version")[0])


def test_a_pipe_gets_the_csv_and_nothing_else(tmp_path):
    sample("--manifest home.json --seed 0 --out x.csv", BASE_INSTALL)
    assert (
        sample("--manifest home.json --seed 0 --out -", BASE_INSTALL)[0] == (tmp_path / "x.csv").read_text()
    )


def test_a_closed_pipe_ends_quietly():
    with launch("--manifest home.json --n 1000000000 --appliance Kettle --out - --jobs 2") as process:
        assert process.stdout.readline().startswith("profile,time,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--n 0", "n must be"),
        ("--n many", "--n"),
        ("--jobs 0", "jobs must be"),
        ("--duration 7", "with a unit"),
        ("--appliance Toaster", "choose from"),
        ("--manifest missing.json", "missing.json"),
        ("--manifest home.json --scenario x.toml", "not both"),
        ("--out x.xlsx", ".parquet"),
        ("--plot x.bmp", ".png"),
        ("--out - --format npz", "only csv"),
        ("--out x.csv --events ./x.csv", "each other"),
        ("--out home --format csv", "is a folder"),
        ("--out home.json/x.npz", "home.json"),
        ("--n 1000000000 --duration 1y --out new/x.csv.gz", "its disk has"),
        ("--manifest home.json --out home.json --format csv", "the input"),
        ("--manifest home.json --events home/new/uses.csv", "the input"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, cause):
    assert cause in refusal(tmp_path, arguments)


@posix
def test_a_scenario_its_models_and_special_files_are_kept(model_copy, tmp_path):
    (tmp_path / "homes.json").write_text('{"appliances": [{"model": "home.json"}]}')
    (tmp_path / "link").symlink_to(model_copy)
    os.mkfifo(tmp_path / "fifo")
    for out, cause in {"homes.json": "the input", "link": "the input", "fifo": "device"}.items():
        assert cause in refusal(tmp_path, f"--scenario homes.json --format csv --out {out}")


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [("--out x.parquet", "parquet"), ("--format nilmtk", "hdf5"), ("--plot x.png", "plot")],
)
def test_a_missing_library_names_its_extra(tmp_path, arguments, extra):
    assert f'pip install "cag-synth[{extra}]"' in refusal(tmp_path, arguments, BASE_INSTALL)


@posix
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_full_disk_leaves_the_earlier_file(tmp_path, ending):
    (tmp_path / f"x{ending}").write_text("earlier")
    assert f"x{ending}: File too large" in refusal(
        tmp_path, f"--manifest home.json --n 100 --out x{ending}", FULL_DISK
    )


@posix
def test_one_failing_output_leaves_no_other(tmp_path):
    arguments = "--manifest home.json --appliance Fridge --n 200 --period 1d --events uses.csv"
    assert "uses.csv: File too large" in refusal(tmp_path, arguments, FULL_DISK)


def test_an_interrupt_that_meets_a_finaliser_is_not_lost(tmp_path):
    prelude = """
import signal, time
from cag_runtime.writers import npz
class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
        time.sleep(0.01)
def write(*_):
    Finalised()
    for _ in range(3000):
        time.sleep(0.01)
npz.write = write
"""
    process = launch("--manifest home.json --out x.npz", prelude)
    said = process.communicate()[1]
    assert process.returncode == 130 and "Traceback" not in said and not list(tmp_path.glob("*x.npz*"))


@posix
@pytest.mark.parametrize(("ending", "name"), [(".npz", "SIGINT"), (".h5", "SIGTERM"), (".csv", "SIGKILL")])
def test_a_signal_leaves_the_earlier_file(tmp_path, ending, name):
    out = tmp_path / f"x{ending}"
    out.write_text("earlier")
    # A test that runs in the background inherits an ignored SIGINT.
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    before = set(tmp_path.iterdir())
    process = launch(f"--manifest home.json --n 5000 --duration 5d --jobs 2 --out {out.name}", prelude)
    while process.poll() is None and not any(file.stat().st_size for file in tmp_path.glob(".*")):
        time.sleep(0.01)
    process.send_signal(signal.Signals[name])
    said = process.communicate()[1]
    assert out.read_text() == "earlier"
    if name != "SIGKILL":
        assert process.returncode == 130 and "Traceback" not in said
        assert set(tmp_path.iterdir()) == before
