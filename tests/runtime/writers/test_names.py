from xml.etree import ElementTree
from zipfile import ZipFile

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime.writers import write
from cag_runtime.writers.names import spreadsheet_text, stored_names
from cag_runtime.writers.source import RESERVED


@pytest.fixture
def written(called, tmp_path):
    def to(file, names, **options):
        sampler = called(*names)
        request = sampler.request(1, "6h", seed=0)
        write(sampler, request, tmp_path / file, **options)
        return tmp_path / file, list(sampler.generate(request).values())

    return to


def test_npz_members_stay_inside_the_archive(written):
    names = ["Washer/Dryer", "Kühl 冰箱", "total", "../up", "/root", "C:\\x", "a", "a.npy", "nul\0"]
    path, watts = written("x.npz", names)
    stored = [*names[:3], "%2E%2E/up", "%2Froot", "C%3A%5Cx", "a", "a%2Enpy", "nul%00"]
    with ZipFile(path) as archive, np.load(path) as arrays:
        assert archive.namelist()[: len(names)] == [f"{name}.npy" for name in stored]
        np.testing.assert_array_equal([arrays[name] for name in stored], watts)


def test_hdf5_names_make_no_groups(written):
    path, watts = written("x.h5", ["a/b", "a%2Fb", ".", "冰箱"])
    with h5py.File(path) as store:
        assert list(store) == ["a%2Fb_appliance", "a%2Fb", "%2E", "冰箱"]
        assert store["%2E"].attrs["name"] == "."
        np.testing.assert_array_equal([dataset[()] for dataset in store.values()], watts)


@pytest.mark.parametrize(("file", "read"), [("x.csv", pd.read_csv), ("x.parquet", pd.read_parquet)])
def test_a_name_that_a_column_has_is_changed_with_a_warning(written, caplog, file, read):
    path, watts = written(file, ["total", "Time", "profile"])
    table = read(path)
    assert list(table)[2:6] == ["total_appliance", "Time_appliance", "profile_appliance", "total"]
    np.testing.assert_allclose(table["total_appliance"], watts[0][0], atol=0.001)
    assert "'total_appliance'" in caplog.text


def test_spreadsheets_get_no_formulas(written, tmp_path):
    path, _ = written("x.csv", ["=1+1", " @SUM(A1)", 'a,"b"', "two\nlines"], events=tmp_path / "uses.csv")
    stored = ["'=1+1", "' @SUM(A1)", 'a,"b"', "two%0Alines"]
    assert list(pd.read_csv(path))[2:6] == stored
    assert pd.read_csv(tmp_path / "uses.csv")["appliance"].unique().tolist() == stored


def test_plots_show_names_as_text(written, tmp_path):
    written("x.npz", ["$\\oops{$", "<script>", "-->"], plot=tmp_path / "x.svg")
    assert not [node for node in ElementTree.parse(tmp_path / "x.svg").iter() if "script" in node.tag]


@given(
    st.lists(st.sampled_from([*RESERVED, "total_appliance", "=", "'=", "\n", "%0A"]) | st.text(), unique=True)
)
def test_stored_names_never_collide(names):
    stored = stored_names(names, spreadsheet_text, RESERVED)
    assert len({*stored.values(), *RESERVED}) == len(names) + len(RESERVED)
