import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cag_training.recording import Recording, Stretch
from cag_training.twins import Pairing

START = "2026-01-05"
# Per stretch, in hours: the gap before it, and its length. Some gaps are long enough to be skipped.
STRETCHES = st.lists(st.tuples(st.integers(1, 200), st.integers(1, 40)), min_size=1, max_size=3)


def recording(spans, tz):
    """Each value is the number of its step."""
    stops = np.cumsum([gap + length for gap, length in spans])
    hours = [np.arange(stop - length, stop) for stop, (_, length) in zip(stops, spans, strict=True)]
    stretches = tuple(Stretch(int(own[0]), own.astype(np.float32)) for own in hours)
    return Recording("Fridge", stretches, 3600, pd.Timestamp(START, tz=tz).timestamp(), tz)


@given(st.lists(STRETCHES, min_size=1, max_size=3))
def test_twins_are_what_the_sampler_gives_at_each_homes_recorded_times(sampler, spans):
    homes = [recording(own, sampler.tz) for own in spans]
    both = Pairing(sampler, ["Fridge"], homes, [None] * len(homes)).compare(days=0, seed=3)
    options = {"start": START, "period": "1h", "seed": 3, "appliances": ["Fridge"]}
    sampled = sampler.sample(2 * len(homes), "31d", **options)["Fridge"]
    hours = (both.dates - np.datetime64(START).astype(int))[:, None] * 24 + np.arange(24)
    for number, home in enumerate(homes):
        recorded = np.isfinite(both.real[number])
        assert hours[recorded].tolist() == both.real[number][recorded].tolist() == home.watts.tolist()
        twins = both.generated[:, number]
        assert np.isnan(twins[:, ~recorded]).all()
        np.testing.assert_allclose(
            twins[:, recorded], sampled[number :: len(homes), hours[recorded]], rtol=1e-5
        )
