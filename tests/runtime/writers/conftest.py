import pytest

from cag_runtime import Sampler
from cag_runtime.writers import events, source


@pytest.fixture(scope="session")
def homes():
    """Two appliances, and a noisy meter."""
    appliances = [{"appliance": "Refrigerator"}, {"appliance": "Kettle"}]
    return Sampler.from_scenario({"appliances": appliances, "noise_w": 2.0})


@pytest.fixture(scope="session")
def called():
    """Makes a home with a refrigerator under each of the given names."""

    def home(*names):
        return Sampler.from_scenario(
            {"appliances": [{"appliance": "Refrigerator", "name": x} for x in names]}
        )

    return home


@pytest.fixture
def part_rows(monkeypatch):
    """Sets the size of parts, so that a small request is cut as a huge one is."""

    def to(rows):
        for module in (events, source):
            monkeypatch.setattr(module, "PART_ROWS", rows)

    return to
