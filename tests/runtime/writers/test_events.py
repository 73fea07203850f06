import numpy as np
import pandas as pd
import pytest

from cag_runtime.writers import write


def listed(sampler, request, folder, name="uses.csv", **options):
    write(sampler, request, folder / "x.npz", events=folder / name, **options)
    return pd.read_csv(folder / name)


@pytest.mark.parametrize("rows", [2**21, 70])
def test_the_list_is_the_samplers_however_it_is_cut(homes, part_rows, tmp_path, rows):
    part_rows(rows)
    request = homes.request(2, "2d", seed=0, first=4, period="750s", tz="Asia/Kolkata")
    table = listed(homes, request, tmp_path, "uses.csv.gz", jobs=2)
    assert list(table) == ["profile", "appliance", "start", "end", "energy_wh"]
    assert table["start"].str.endswith("+05:30").all()
    for name, uses in homes.events(request).items():
        own = table[table["appliance"] == name]
        assert own["profile"].tolist() == uses.profile.tolist()
        for column, seconds in (("start", uses.start_s), ("end", uses.end_s)):
            assert [pd.Timestamp(x).timestamp() - request.origin_s for x in own[column]] == seconds.tolist()
        np.testing.assert_allclose(own["energy_wh"], uses.energy_wh, atol=0.001)


def test_a_uses_energy_is_that_of_its_watts(homes, tmp_path):
    request = homes.request(3, seed=1)
    table, profiles = listed(homes, request, tmp_path), homes.generate(request)
    assert len(table) > 10
    for use in table.itertuples():
        start, end = (
            round((pd.Timestamp(x).timestamp() - request.origin_s) / 300) for x in (use.start, use.end)
        )
        watts = profiles[use.appliance][use.profile, start:end]
        assert use.energy_wh == pytest.approx(watts.sum() / 12, abs=0.002)


def test_no_uses_leave_the_header(scenario, tmp_path):
    sampler = scenario({"appliance": "Kettle", "share": 0})
    assert listed(sampler, sampler.request(2), tmp_path).shape == (0, 5)
