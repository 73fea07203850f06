import pytest

from cag_runtime.writers import write
from cag_runtime.writers.plot import draw
from cag_runtime.writers.source import Source


@pytest.mark.parametrize(("name", "opening"), [("x.png", b"\x89PNG"), ("x.pdf", b"%PDF")])
def test_the_ending_picks_the_kind_of_picture(homes, tmp_path, name, opening):
    write(homes, homes.request(1, "5min"), tmp_path / "x.npz", plot=tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(opening)


def test_the_stack_reaches_the_total(homes):
    request = homes.request(5, "3h", seed=0, first=7)
    panels = draw(Source(homes, request)).axes
    assert [panel.get_ylabel() for panel in panels] == [f"Profile {number} (W)" for number in (7, 8, 9)]
    tops = [panel.collections[-1].get_paths()[0].vertices[:, 1].max() for panel in panels]
    assert tops == pytest.approx(homes.generate(request).total[:3].max(axis=1))


def test_a_huge_request_shows_its_first_week_and_largest_appliances(scenario):
    sampler = scenario({"appliance": "Kettle", "count": 22})
    figure = draw(Source(sampler, sampler.request(1, "100y")))
    left, right = figure.axes[0].get_xlim()
    assert right - left == pytest.approx(7)
    assert figure.legends[0].get_texts()[0].get_text() == "3 others"
