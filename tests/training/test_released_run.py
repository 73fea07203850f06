"""The runs of tests/released open in this release."""

import json
import shutil

import pytest

import cag_training
import planted
from cag_runtime import CagError, Sampler


@pytest.mark.parametrize(
    ("run", "model"),
    [("run", "home.json"), *((f"format2/{x}-run", f"format2/{x}.json") for x in ("home", "houses", "makes"))],
)
def test_it_exports_the_model_that_it_gave_then(released, tmp_path, run, model):
    exported = Sampler.load(cag_training.export(released / run, tmp_path / "model.json"))
    now, then = (x.sample(20, "2d", seed=0) for x in (exported, Sampler.load(released / model)))
    assert list(now) == list(then)
    for name in then:
        assert now[name].mean(axis=1) == pytest.approx(then[name].mean(axis=1), rel=1e-3)


def test_a_run_of_format_1_is_no_safer_to_share_for_being_exported_again(released, tmp_path, caplog):
    model = cag_training.export(released / "run", tmp_path / "model.json")
    assert "Kettle keeps every recorded use" in caplog.text
    result = cag_training.evaluate(model, planted.home(14)[["Kettle"]], days=28, jobs=1)
    assert (result["privacy"]["verdict"], result["refit"]) == ("off", False)
    assert "keeps every recorded use" in result["privacy"]["holds"]


def test_a_run_of_a_later_release_asks_for_an_upgrade(released, tmp_path):
    index = shutil.copytree(released / "run", tmp_path / "run") / "run.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format": 99, "homes": 3}))
    with pytest.raises(CagError, match=r"format version is 99.*upgrade"):
        cag_training.export(tmp_path / "run", tmp_path / "home.json")
