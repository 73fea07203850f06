"""`cag-train` as a process: its start, a code page of Windows, and a full disk."""

import io
import os
import re
import subprocess
import sys

import pandas as pd
import pytest

import planted
from cag_training.cli import RECIPE_NAMES
from cag_training.recipes import RECIPES


def train(arguments, folder, prelude="", **environment):
    code = f"{prelude}\nfrom cag_training.cli import main; main()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True)


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [(["--help"], {"torch", "sklearn", "pandas"}), (["fit", "-h"], {"torch", "sklearn"})],
)
def test_help_waits_for_no_slow_import(tmp_path, arguments, spared):
    done = train(arguments, tmp_path, "import atexit, sys; atexit.register(lambda: print(*sys.modules))")
    assert done.stdout.startswith(b"Usage") and spared.isdisjoint(done.stdout.decode().split())


def test_help_lists_every_recipe():
    assert list(RECIPE_NAMES) == list(RECIPES)


def test_redirected_output_is_utf_8_whatever_the_code_page(tmp_path):
    planted.home(1)[["Kettle"]].rename(columns={"Kettle": "Grzałka"}).to_csv(tmp_path / "home.csv")
    done = train(["inspect", "home.csv", "--csv"], tmp_path, PYTHONIOENCODING="cp1252")
    assert pd.read_csv(io.BytesIO(done.stdout), encoding="utf-8")["appliance"].tolist() == ["Grzałka"]


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_an_export_onto_a_full_disk_ends_in_one_line(released, tmp_path):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    done = train(["export", released / "run"], tmp_path, full_disk)
    assert done.returncode == 1 and re.fullmatch(
        r"(Warning: .*format 1.*\n)*Error: .*disk has room.*\n", done.stderr.decode()
    )
    assert not list(tmp_path.iterdir())
