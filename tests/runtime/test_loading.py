"""A damaged model or a bad request gets one clear line."""

import hashlib
import json
import shutil

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cag_runtime import CagError, Sampler
from cag_runtime.model.loading import Model, find_manifest, parse_manifest
from cag_runtime.model.manifest import Manifest
from cag_runtime.model.schema import from_plain, to_json
from cag_runtime.times import format_duration, parse_duration


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(find_manifest("uvic").with_suffix(""), tmp_path / "uvic")
    return tmp_path / shutil.copy(find_manifest("uvic"), tmp_path)


def edit(path, change):
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))


def graph(path):
    return (
        path.with_suffix("") / json.loads(path.read_text())["appliances"]["Printer"]["generators"][0]["file"]
    )


def link(path):
    graph(path).symlink_to(graph(path).rename(path.with_name("elsewhere.onnx")))


DAMAGE = {
    "format version 2": lambda path: edit(path, lambda m: m.update(format=2)),
    "not a whole JSON": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "not a CAG manifest": lambda path: path.write_text("[]"),
    "lacks the key 'period_s'": lambda path: edit(path, lambda m: m.pop("period_s")),
    "folder must be a plain name": lambda path: edit(path, lambda m: m.update(folder="../uvic")),
    "plain name.onnx": lambda path: edit(
        path, lambda m: m["appliances"]["Printer"]["generators"][0].update(file="../x.onnx")
    ),
    "is missing": lambda path: graph(path).unlink(),
    "altered or cut short": lambda path: graph(path).write_bytes(graph(path).read_bytes()[:-1]),
    "is a link": link,
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_model_is_refused(copy, message):
    DAMAGE[message](copy)
    with pytest.raises(CagError, match=message) as caught:
        Sampler.load(copy)
    assert "\n" not in str(caught.value)


def test_a_graph_reads_no_other_file(copy, monkeypatch):
    onnx = pytest.importorskip("onnx")
    path = graph(copy)
    onnx.save(
        onnx.load(path),
        copy.with_name("g.onnx"),
        save_as_external_data=True,
        location="w.bin",
        size_threshold=64,
    )
    digest = hashlib.sha256(copy.with_name("g.onnx").replace(path).read_bytes()).hexdigest()
    edit(copy, lambda m: m["appliances"]["Printer"]["generators"][0].update(sha256=digest))
    monkeypatch.chdir(copy.parent)
    with pytest.raises(CagError, match="does not run"):
        Sampler.load(copy).sample(appliances=["Printer"])


@pytest.mark.parametrize("factor", [float("nan"), 1000.0])
def test_a_graph_whose_values_are_out_of_range_is_refused(factor):
    onnx = pytest.importorskip("onnx")
    model = Model.load(find_manifest("uvic"))
    file = model.manifest.appliances["Printer"].generators[0].file
    graph = onnx.load_from_string(model.graphs[file])
    graph.graph.node[-1].output[0] = "sound"
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.array(factor, np.float32), "factor"))
    graph.graph.node.append(onnx.helper.make_node("Mul", ["sound", "factor"], ["values"]))
    model.graphs[file] = graph.SerializeToString()
    with pytest.raises(CagError, match="not all from -1 to 1"):
        Sampler.of(model).sample(5, "1d", seed=0, appliances=["Printer"])


@pytest.mark.parametrize("name", ["household", "uvic"])
def test_a_manifest_is_written_back_as_it_was_read(name):
    path = find_manifest(name)
    assert to_json(parse_manifest(path.read_bytes(), path)) == path.read_text()


@pytest.fixture(scope="module")
def small():
    """A habit with a follower, and a cycle; with their graphs."""
    model = Model.load(find_manifest(None))
    plain = json.loads(find_manifest(None).read_text())
    plain["appliances"] = {name: plain["appliances"][name] for name in ("Desktop", "Monitor", "Server")}
    return json.dumps(plain), model.graphs


@settings(max_examples=120)
@given(
    turns=st.lists(st.integers(0, 1000), min_size=2, max_size=6),
    value=st.sampled_from([None, -1, 0, 1, 3, 0.5, 1e30, 2**30, float("nan"), "x", [], [[]], [0], {}, True]),
)
def test_any_edit_of_a_manifest_gives_watts_or_a_clear_error(small, turns, value):
    plain = json.loads(small[0])
    node = plain["appliances"]
    for turn in turns:
        parent, key = node, list(node)[turn % len(node)] if isinstance(node, dict) else turn % len(node)
        node = parent[key]
        if not node or not isinstance(node, dict | list):
            break
    parent[key] = value
    try:
        model = Model(from_plain(Manifest, plain), small[1])
        total = Sampler.of(model).sample(1, "3h", seed=0).total
    except CagError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(total).all() and total.min() >= 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be a whole number"),
        ({"n": 1.5}, "n must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"duration": "soon"}, "not a positive time"),
        ({"duration": "7"}, "with a unit"),
        ({"duration": "1e9d"}, "not a positive time"),
        ({"duration": "99999y"}, "shorter duration"),
        ({"period": "1s"}, "from 10s"),
        ({"start": "01/02/2027"}, "such as 2027-01-04"),
        ({"tz": "Mars/Olympus"}, "unknown time zone"),
        ({"appliances": ["Toaster"]}, "choose from CoffeeMaker"),
        ({"n": 10**8}, "use a stream"),
    ],
)
def test_a_bad_request_names_its_cause(household, options, message):
    with pytest.raises(CagError, match=message):
        household.sample(**options)


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers() and bool(shutil.which("nvidia-smi")),
    reason="has a GPU",
)
def test_cuda_that_was_not_obtained_names_the_remedy():
    with pytest.raises(CagError, match="onnxruntime-gpu"):
        Sampler.load(device="cuda")


@given(st.integers(1, 10**10))
def test_durations_read_back(milliseconds):
    assert parse_duration(format_duration(milliseconds / 1000)) == milliseconds / 1000


def test_durations_as_people_type_them():
    assert [parse_duration(x) for x in ("1h30min", " 2 Days", "15m", "0.5s", 60)] == [
        5400,
        172_800,
        900,
        0.5,
        60,
    ]
