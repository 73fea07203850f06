import pytest

from cag_runtime.writers import source


@pytest.fixture(scope="session")
def homes(scenario):
    """Two appliances, and a noisy meter."""
    return scenario({"appliance": "Fridge"}, {"appliance": "Kettle"}, noise_w=2.0)


@pytest.fixture(scope="session")
def called(scenario):
    """Makes a home with a fridge under each of the given names."""
    return lambda *names: scenario(*({"appliance": "Fridge", "name": name} for name in names))


@pytest.fixture
def part_rows(monkeypatch):
    """Sets the size of parts, so that a small request is cut as a huge one is."""

    def to(rows):
        monkeypatch.setattr(source.Source, "part_rows", lambda self, request: rows)

    return to
