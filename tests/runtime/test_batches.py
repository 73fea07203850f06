"""Appliances that share a batch come out as each does alone."""

import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cag_runtime import Sampler
from cag_runtime.rendering.generators import Session

MIXED = [
    {"appliance": "Monitor", "count": 3, "spread": 0.2},
    {"appliance": "Desktop", "count": 2, "share": 0.5},
    {"appliance": "WashingMachine", "share": 0},
    {"appliance": "Refrigerator", "spread": 0.1},
    {"model": "town", "appliance": "Laptop"},
    {"model": "town", "appliance": "Lamp", "count": 2},
    {"model": "cars"},
]
SAMPLERS = {
    "household": Sampler.load(),
    "town": Sampler.load("town"),
    "mixed": Sampler.from_scenario({"appliances": MIXED}),
}


@pytest.mark.parametrize("name", SAMPLERS)
@settings(max_examples=6)
@given(
    n=st.integers(1, 6),
    seed=st.integers(0, 99),
    hour=st.integers(0, 23),
    duration=st.sampled_from(["1h", "9h", "2d"]),
    period=st.sampled_from([None, "1h", "35min"]),
)
def test_each_appliance_is_the_same_alone_as_in_company(name, n, seed, hour, duration, period):
    sampler = SAMPLERS[name]
    options = {"seed": seed, "start": f"2027-10-30T{hour:02}:00", "tz": "Europe/London", "period": period}
    for appliance, watts in sampler.sample(n, duration, **options).items():
        alone = sampler.sample(n, duration, appliances=[appliance], **options)
        assert np.array_equal(alone[appliance], watts), appliance


def test_many_of_one_appliance_share_their_generators_calls(monkeypatch):
    fridges, calls, run = {"appliances": [{"appliance": "Refrigerator", "count": 8}]}, [], Session.run
    monkeypatch.setattr(Session, "run", lambda self, inputs: calls.append(self) or run(self, inputs))
    made = Sampler.from_scenario(fridges).sample(seed=0)
    assert len(calls) == len(set(calls)) == 2
    assert len({watts.tobytes() for watts in made.values()}) == 8


@pytest.mark.parametrize(
    ("zone", "start", "hours"),
    [
        ("Europe/London", "2027-10-30T20:00", 6),
        ("Antarctica/Vostok", "1994-01-31T12:00", 13),  # Its clocks went back by 7 hours,
        ("Pacific/Kwajalein", "1969-09-30T01:00", 24),  # and these by 23.
    ],
)
def test_a_run_that_ends_after_the_clocks_went_back_begins_a_longer_one(zone, start, hours):
    short, long = (
        SAMPLERS["household"].sample(10, x, seed=0, tz=zone, start=start) for x in (hours * 3600, "3d")
    )
    assert all(np.array_equal(short[name], long[name][:, : hours * 360]) for name in short)


@pytest.mark.parametrize("name", ["uvic", "london"])
def test_a_sampler_that_is_dropped_frees_its_model_at_once(name):
    sampler = Sampler.load(name)
    sampler.sample(seed=0)
    model = weakref.ref(sampler.loads[sampler.appliances[0]].model)
    del sampler
    assert model() is None
