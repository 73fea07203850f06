import base64
from html.parser import HTMLParser

import numpy as np
import pytest

import planted
from cag_runtime.errors import CagError
from cag_training import evaluate
from cag_training.evaluation.activity import Activity
from one_home import read_home

NAME = '<b>"Küche" & $\\x$ 热水器</b>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_the_page_stands_alone_and_names_stay_text(fitted, home, tmp_path):
    data = home(3, 0).drop(columns="Modem").rename(columns={"Heater": NAME})
    result = evaluate(fitted(data, epochs=5), data, report=tmp_path / "new" / "report.html", days=9, jobs=1)
    page = Page(tmp_path / "new" / "report.html")
    assert f"{NAME} {result['appliances'][NAME]['verdict']}" in page.text
    assert {"b", "script"}.isdisjoint(page.tags)
    for words in (
        "shows real recordings",
        "Refit against held-out",
        "never on in the data",
        "Single uses",
        "Feature FID",
        "What the model holds",
        "A membership test tried",
    ):
        assert words in page.text
    assert all(link.startswith(("#", "data:")) for link in page.links)
    pictures = [base64.b64decode(link.split(",")[1]) for link in page.links if link.startswith("data:image")]
    assert [picture[1:4] for picture in pictures] == [b"PNG"] * 6


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_a_few_samples_with_no_clock_are_drawn_against_a_model_that_is_never_on(manifest, home, tmp_path):
    data = home(1, 0)["Heater"].iloc[60:110].reset_index(drop=True).to_frame("Spare")
    evaluate(manifest, data, report=tmp_path / "report.html", days=2)
    assert "Mean power (W): 0," in Page(tmp_path / "report.html").text


def test_a_wash_is_one_episode_with_its_pauses():
    day = np.zeros(planted.DAY)
    day[600:620], day[632:639], day[650:680], day[1200:1207] = 2000, 150, 1800, 40
    week = np.concatenate([np.roll(day, -47 * number) for number in range(7)])
    recording = read_home(planted.table(Washer=week)).appliances["Washer"]
    days = week.reshape(7, -1)
    episodes = Activity.of(recording, days).episodes(days, np.random.default_rng(0))
    assert sorted(days[day, start:stop].sum() for day, start, stop in episodes)[-7:] == [day[:1000].sum()] * 7


def test_the_report_never_replaces_an_input(manifest, home, tmp_path):
    data = tmp_path / "home.csv"
    home(1, 0).to_csv(data, index_label="time")
    (tmp_path / "alias.html").hardlink_to(data)
    (tmp_path / "folder.html").mkdir()
    before = data.read_bytes(), manifest.read_bytes()
    for target in (data, manifest, tmp_path / "alias.html", tmp_path / "folder.html"):
        with pytest.raises(CagError, match=target.name):
            evaluate(manifest, data, report=target)
    assert (data.read_bytes(), manifest.read_bytes()) == before


def test_a_failed_evaluation_leaves_the_last_report(manifest, home, tmp_path):
    report = tmp_path / "report.html"
    report.write_text("the last one")
    with pytest.raises(CagError):
        evaluate(manifest, home(1, 0), report=report, period="1min")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["the last one"]
