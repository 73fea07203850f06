"""Long work shows a bar with the time left, on a terminal only."""

import io
import re
import sys
import time

import pytest

import cag_training
import planted
from cag_runtime import progress
from cag_runtime.writers import write


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(work, stream):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        work()
    return stream.getvalue()


def bars(work):
    """The labels of the bars that `work` draws, if even the shortest work is given one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(progress, "DELAY_S", 0)
        return set(re.findall(r"\r([\w ]+?) +\d+% \|", shown(work, Terminal())))


def slow():
    with progress.progress("Waiting", 2, at_once=True) as advance:
        time.sleep(0.11)  # tqdm draws no more often than this.
        advance(1)


def test_a_bar_tells_the_time_left_and_is_wiped_at_the_end():
    assert re.search(r"Waiting  50% \|.*\| \d\d:\d\d left\r +\r$", shown(slow, Terminal()))


def test_a_file_gets_no_bar_and_neither_does_short_work(monkeypatch, sampler):
    monkeypatch.setattr(progress, "DELAY_S", 3600)
    assert shown(slow, io.StringIO()) == shown(sampler.sample, Terminal()) == ""


@pytest.mark.parametrize("name", ["x.npz", "x.csv"])
def test_sampling_has_bars(sampler, tmp_path, name):
    assert bars(sampler.sample) == {"Sampling"}
    request, uses = sampler.request(), tmp_path / "uses.csv"
    assert bars(lambda: write(sampler, request, tmp_path / name, events=uses)) == {"Sampling", "Listing uses"}


def test_reading_has_bars(tmp_path):
    planted.home(1)[["Kettle"]].to_csv(tmp_path / "home.csv.gz")
    assert bars(lambda: cag_training.inspect(tmp_path)) == {"Reading files", "Reading rows", "Inspecting"}


def test_training_has_bars(tmp_path):
    data = planted.home(2)[["Kettle"]]
    assert bars(lambda: planted.learn(data, tmp_path, epochs=0)) >= {"Fitting", "Exporting"}
    evaluating = bars(lambda: cag_training.evaluate(tmp_path / "model.json", data, days=4))
    assert evaluating >= {"Refitting", "Evaluating"}
