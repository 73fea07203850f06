"""A saved fit is kept only if the same code would make it again."""

import logging
import shutil
from pathlib import Path

import pytest

import cag_runtime
import cag_training
import planted
from cag_training.storage import fingerprints


@pytest.fixture
def packages(tmp_path):
    folders = [Path(package.__file__).parent for package in (cag_runtime, cag_training)]
    ignore = shutil.ignore_patterns("__pycache__", "artifacts")
    return [shutil.copytree(folder, tmp_path / folder.name, ignore=ignore) for folder in folders]


def test_neither_the_codes_place_nor_its_line_ends_count(packages, tmp_path):
    for file in tmp_path.rglob("*.py"):
        file.write_text(file.read_text(encoding="utf-8"), encoding="utf-8", newline="\r\n")
    assert fingerprints.code_digest(*packages) == fingerprints.CODE


@pytest.mark.parametrize(
    "file", ["cag_training/uses/segmenting.py", "cag_training/a_new_stage.py", "cag_runtime/draws.py"]
)
def test_a_constant_counts_wherever_it_may_shape_a_fit(packages, tmp_path, file):
    with (tmp_path / file).open("a") as source:
        source.write("WEIGHT = 0.5\n")
    assert fingerprints.code_digest(*packages) != fingerprints.CODE


def test_a_fit_by_other_code_is_made_again(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    data, kept = planted.home(2)[["Kettle"]], []
    for code in ("one", "one", "another"):
        monkeypatch.setattr(fingerprints, "CODE", code)
        caplog.clear()
        cag_training.fit(data, tmp_path, epochs=1, jobs=1)
        kept.append("kept" in caplog.text)
    assert kept == [False, True, False]
