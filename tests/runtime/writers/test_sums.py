"""Totals and sums, in each format."""

import h5py
import numpy as np
import pandas as pd
import pytest

from cag_runtime.writers import write


def read(path):
    """Flat arrays of watts, by name."""
    if path.name.endswith(".nilmtk.h5"):
        with h5py.File(path) as store:
            meters = [
                [x["table"]["values_block_0"] for x in home["elec"].values()] for home in store.values()
            ]
        return dict(zip(["total", "Fridge", "Kettle"], np.swapaxes(meters, 0, 1), strict=False))
    if path.suffix == ".h5":
        with h5py.File(path) as store:
            return {name: watts[:] for name, watts in store.items()}
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return {name: x for name, x in arrays.items() if x.ndim}
    table = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    return dict(table.drop(columns=["profile", "time", "seed", "model"], errors="ignore"))


@pytest.mark.parametrize("ending", [".npz", ".h5", ".csv", ".parquet", ".nilmtk.h5"])
@pytest.mark.parametrize("kept", [["total"], ["sum"], ["total", "sum"]], ids="+".join)
def test_a_file_holds_what_was_asked_for_and_no_more(homes, part_rows, tmp_path, ending, kept):
    part_rows(200)
    request = homes.request(3, seed=0, **dict.fromkeys(kept, True))
    (path,) = write(homes, request, tmp_path / f"x{ending}", jobs=2)
    found, profiles = read(path), homes.generate(request)
    assert set(found) | {"total"} == set(profiles) | {"total"} and set(found) >= set(profiles)
    for name, watts in found.items():
        np.testing.assert_allclose(np.ravel(watts), profiles.get(name, profiles.total).ravel(), atol=0.001)


def test_the_uses_behind_a_sum_are_those_of_its_homes(homes, tmp_path):
    for name, summed in (("each", False), ("sum", True)):
        request = homes.request(4, seed=0, sum=summed)
        write(homes, request, tmp_path / "x.npz", events=tmp_path / f"{name}.csv")
    assert (tmp_path / "sum.csv").read_bytes() == (tmp_path / "each.csv").read_bytes()
