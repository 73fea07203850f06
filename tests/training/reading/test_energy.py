"""Energy per interval, and counters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime.errors import CagError
from cag_training.reading import ReadOptions
from one_home import read


def oven(values, minutes=None, header="Oven (Wh)", **options):
    minutes = np.arange(len(values)) * 10 if minutes is None else minutes
    table = pd.DataFrame(
        {"time": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"), header: values}
    )
    return read(table, ReadOptions(**options)).appliances["Oven"]


def test_energy_per_interval_becomes_power():
    assert oven([10, 30, 0, 5, 2]).watts.tolist() == [60, 180, 0, 30, 12]


def test_each_row_is_divided_by_its_own_interval():
    minutes = np.append(np.arange(6) * 10, 60 + np.arange(20))
    assert oven([10, 20] * 3 + [1, 3] * 10, minutes).watts.tolist() == [60, 120] * 3 + [120, 120]


@given(st.lists(st.integers(1, 500), min_size=12, max_size=40), st.integers(2, 10))
def test_a_counter_gives_back_its_increments_across_a_reset(used_wh, reset):
    totals = np.cumsum([28_000_000, *used_wh])
    totals[reset + 1 :] -= totals[reset]
    watts = oven(totals / 1000, header="Oven [kWh]").watts
    if used_wh[reset] <= 2 * max(np.delete(used_wh, reset)):
        np.testing.assert_allclose(watts, np.array(used_wh) * 6, rtol=1e-5)
    else:  # Too much to have been counted since a reset, so it may be a new meter.
        np.testing.assert_allclose(watts, np.delete(used_wh, reset) * 6, rtol=1e-5)


def test_a_counter_that_reads_zero_while_its_plug_reboots_makes_no_spike():
    totals = 50_000 + np.arange(20.0) * 10
    totals[8:10] = 0
    assert oven(totals).watts.max() == 60


def test_a_counters_outage_is_a_gap_but_its_rest_is_not():
    minutes = np.append(np.arange(20), 100 + np.arange(20)) * 10
    assert [len(stretch.watts) for stretch in oven(minutes * 1.0, minutes).stretches] == [19, 19]
    resting = oven(np.arange(40.0) * 10, minutes)
    assert (resting.steps, resting.watts.sum() / 6) == (119, pytest.approx(390))


@pytest.mark.parametrize("values", [[5] * 12, [0, 0, 90, 90, 90, 90] * 3])
def test_energy_of_unclear_kind_asks(values):
    with pytest.raises(CagError, match="--energy interval\n  --energy counter"):
        oven(values)
    assert oven(values, energy="interval").watts.tolist() == [6 * value for value in values]


def test_energy_needs_its_unit():
    with pytest.raises(CagError, match="--column 'Oven energy=kWh'"):
        oven([1, 2, 3, 4], header="Oven energy")
    assert oven([1, 2, 3, 4], header="Oven energy", unit="kWh").watts.tolist() == [6000] * 3
