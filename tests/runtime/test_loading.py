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
from cag_runtime.engine import Model
from cag_runtime.loader import load_model
from cag_runtime.model.manifest import Manifest
from cag_runtime.model.schema import from_plain
from cag_runtime.times import format_duration, parse_duration


def edit(path, change):
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))


def graph(path):
    return (
        path.with_suffix("") / json.loads(path.read_text())["appliances"]["Washer"]["generators"][0]["file"]
    )


DAMAGE = {
    "format version is 99": lambda path: edit(path, lambda m: m.update(format=99)),
    "not a whole JSON": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "not a CAG manifest": lambda path: path.write_text("[]"),
    "lacks the key 'period_s'": lambda path: edit(path, lambda m: m.pop("period_s")),
    "folder must be a plain name": lambda path: edit(path, lambda m: m.update(folder="../home")),
    "plain name.onnx": lambda path: edit(
        path, lambda m: m["appliances"]["Washer"]["generators"][0].update(file="../x.onnx")
    ),
    "is missing": lambda path: graph(path).unlink(),
    "altered or cut short": lambda path: graph(path).write_bytes(graph(path).read_bytes()[:-1]),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_damaged_model_is_refused(model_copy, message):
    DAMAGE[message](model_copy)
    with pytest.raises(CagError, match=message) as caught:
        Sampler.load(model_copy)
    assert "\n" not in str(caught.value)


def test_a_name_that_begins_with_a_tilde_is_a_file():
    with pytest.raises(CagError, match="is missing"):
        Sampler.load("~old.json")


def test_a_graph_reads_no_other_file(model_copy, monkeypatch):
    onnx = pytest.importorskip("onnx")
    path = graph(model_copy)
    onnx.save(
        onnx.load(path),
        model_copy.with_name("g.onnx"),
        save_as_external_data=True,
        location="w.bin",
        size_threshold=64,
    )
    digest = hashlib.sha256(model_copy.with_name("g.onnx").replace(path).read_bytes()).hexdigest()
    edit(model_copy, lambda m: m["appliances"]["Washer"]["generators"][0].update(sha256=digest))
    monkeypatch.chdir(model_copy.parent)
    with pytest.raises(CagError, match="does not run"):
        Sampler.load(model_copy).sample(appliances=["Washer"])


@pytest.mark.parametrize("factor", [float("nan"), 1000.0])
def test_a_graph_whose_values_are_out_of_range_is_refused(model_path, factor):
    onnx = pytest.importorskip("onnx")
    model = load_model(model_path)
    file = model.manifest.appliances["Washer"].generators[0].file
    graph = onnx.load_from_string(model.graphs[file])
    graph.graph.node[-1].output[0] = "sound"
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.array(factor, np.float32), "factor"))
    graph.graph.node.append(onnx.helper.make_node("Mul", ["sound", "factor"], ["values"]))
    model.graphs[file] = graph.SerializeToString()
    with pytest.raises(CagError, match="not all from -1 to 1"):
        Sampler.of(model).sample(5, "1d", seed=0, appliances=["Washer"])


@pytest.fixture(scope="module")
def small(model_path):
    """A habit with a follower, and a cycle; with their graphs."""
    model = load_model(model_path)
    plain = json.loads(model_path.read_text())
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
        total = Sampler.of(model).sample(1, "1d", seed=0).total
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
        ({"period": "1s"}, "from 5min"),
        ({"start": "01/02/2027"}, "such as 2027-01-04"),
        ({"tz": "Mars/Olympus"}, "unknown time zone"),
        ({"appliances": ["Toaster"]}, "choose from Fridge"),
        ({"n": 10**10}, "use a stream"),
    ],
)
def test_a_bad_request_names_its_cause(sampler, options, message):
    with pytest.raises(CagError, match=message):
        sampler.sample(**options)


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers() and bool(shutil.which("nvidia-smi")),
    reason="has a GPU",
)
def test_cuda_that_was_not_obtained_names_the_remedy(model_path):
    with pytest.raises(CagError, match="onnxruntime-gpu"):
        Sampler.load(model_path, device="cuda")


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
