from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from cag_runtime.writers import text


def shown(*fields):
    return text.lines(fields).decode().splitlines()


@given(st.lists(st.integers(0, 2**41), min_size=1))
@example([0, 999, 1000, 1001, 1_000_000, 20_000_300])
def test_integers_are_spelled_as_python_does(numbers):
    assert shown(text.integers(np.array(numbers))) == list(map(str, numbers))


@given(st.lists(st.floats(-(2.0**30), 2.0**30, width=32), min_size=1))
@example([0, 0.0004, 0.001, 0.5, 10, 999.9996, 1000.05])
def test_decimals_are_spelled_as_python_does(numbers):
    watts = np.array(numbers, np.float32)
    spelled = [f"{x:z.3f}".rstrip("0").rstrip(".") for x in watts.tolist()]
    assert shown(text.decimals(watts), text.decimals(watts)) == [f"{x},{x}" for x in spelled]


@given(
    st.lists(st.integers(-2 * 10**9, 4 * 10**9), min_size=1, max_size=20),
    st.sampled_from(["UTC", "Europe/Amsterdam", "America/St_Johns", "Australia/Lord_Howe"]),
)
def test_timestamps_are_spelled_as_python_does(seconds, tz):
    expected = [datetime.fromtimestamp(each, ZoneInfo(tz)).isoformat() for each in seconds]
    assert shown(text.timestamps(np.array(seconds, "datetime64[s]"), tz)) == expected


def test_timestamps_keep_milliseconds():
    assert shown(text.timestamps(np.array([1500], "datetime64[ms]"), "UTC")) == [
        "1970-01-01T00:00:01.500+00:00"
    ]
