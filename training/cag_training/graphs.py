"""From trained networks to ONNX graphs, each checked against torch."""

import hashlib
import io
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cag_runtime.engine import Model
from cag_runtime.errors import CagError, require
from cag_runtime.model.appliances import Population
from cag_runtime.model.generators import Generator
from cag_runtime.model.manifest import FORMAT, Manifest
from cag_runtime.progress import Advance, ignore
from cag_runtime.rendering.generators import Session
from cag_training.fitted import Fitted
from cag_training.generators.networks.generator import GeneratorNetwork

CHECKED_BATCHES = (1, 2, 37, 256)
TOLERANCE = 1e-3  # On outputs from -1 to 1.


def as_model(fits: Mapping[str, Fitted], period_s: float, tz: str, advance: Advance = ignore) -> Model:
    """The fits as a model that the runtime can sample, with a checked graph for each network."""
    graphs: dict[str, bytes] = {}

    def with_graphs(name: str, appliance: Any, networks: Iterator[GeneratorNetwork]) -> Any:
        if isinstance(appliance, Population):  # Its networks are those of its makes, in a row.
            return replace(appliance, makes=tuple(with_graphs(name, x, networks) for x in appliance.makes))
        generators = []
        for generator, network in zip(appliance.generators, networks, strict=False):
            graph = to_onnx(network)
            digest = hashlib.sha256(graph).hexdigest()
            generators.append(replace(generator, file=f"{file_stem(name, digest)}.onnx", sha256=digest))
            check_graph(graph, generators[-1], network)
            graphs[generators[-1].file] = graph
        return replace(appliance, generators=tuple(generators))

    appliances = {}
    for name, fitted in fits.items():
        appliances[name] = with_graphs(name, fitted.appliance, iter(fitted.networks))
        advance(1)
    clock = any(x.training.get("clock") for x in appliances.values())
    return Model(Manifest(FORMAT, "default", period_s, clock, tz, "model", {}, appliances), graphs)


def to_onnx(network: GeneratorNetwork) -> bytes:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The TorchScript exporter is deprecated, but it is quick and its bytes are repeatable.
        torch.onnx.export(
            network.eval(),
            network.example(3),
            graph,  # type: ignore[arg-type]
            input_names=list(network.inputs),
            output_names=["values"],
            dynamic_axes={name: {0: "rows"} for name in (*network.inputs, "values")},
            opset_version=17,
            dynamo=False,
        )
    return _folded(graph.getvalue())


def _folded(graph: bytes) -> bytes:
    """With its constants folded, by the optimisations that keep to standard ONNX and suit any machine."""
    import onnxruntime  # After cag_runtime, which turns its telemetry off.

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        try:
            # The networks place their transposes for speed, and that optimiser would move them.
            onnxruntime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], disabled_optimizers=["TransposeOptimizer"]
            )
        except Exception as error:  # onnxruntime's exceptions share no narrower base, and have no errno.
            raise CagError(
                f"onnxruntime could not save a graph in {Path(folder).parent}, so nothing was exported; "
                f"check that its disk has room, or set TMPDIR ({' '.join(str(error).split())[:200]})"
            ) from None
        return Path(options.optimized_model_filepath).read_bytes()


@torch.no_grad()
def check_graph(graph: bytes, generator: Generator, network: GeneratorNetwork) -> None:
    """Run the graph as the runtime will, and compare it with torch."""
    session = Session(generator, graph)
    for rows in CHECKED_BATCHES:
        inputs = network.example(rows)
        made = session.run({name: x.numpy() for name, x in zip(network.inputs, inputs, strict=True)})
        error = np.abs(made - network(*inputs).numpy()).max()
        require(
            error <= TOLERANCE,
            f"{generator.file} differs from torch by {error:.2g} at batch size {rows}, so nothing was "
            "exported; try other releases of torch and onnxruntime",
        )


def file_stem(name: str, digest: str) -> str:
    """A file name that is safe whatever the appliance is called, and that changes with its content."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[:40]}-{digest[:16]}"
