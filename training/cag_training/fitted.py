"""What a run keeps of one appliance's fit, and what every kind of job needs to make one.

`inspect` imports this module through the recipes, and need not wait for torch.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from cag_runtime.errors import CagError
from cag_runtime.model.appliances import Learned
from cag_runtime.model.generators import Generator
from cag_training.recording import Recording

if TYPE_CHECKING:
    from cag_training.generators.networks.generator import GeneratorNetwork

CURVE_POINTS = 40  # Of each loss curve in the manifest. The run keeps them whole.

Losses = dict[str, list[float]]  # Curves by name: "generator", and a GAN's "discriminator".

_TORCH = threading.RLock()  # Its seed belongs to the process, and a Dask worker runs jobs on threads.


@dataclass(frozen=True)
class Fitted:
    appliance: Learned
    networks: "Sequence[GeneratorNetwork]"
    losses: Losses

    @classmethod
    def of(
        cls, appliance: Learned, networks: "Sequence[GeneratorNetwork]", losses: Losses, **facts: Any
    ) -> "Fitted":
        """Fills in the appliance's `training`, which also gets these `facts`."""
        check_finite(networks, losses)
        training = {"clock": False, "collapsed": False, "warnings": []} | appliance.training | facts
        if losses:
            curves = {name: _thinned(curve) for name, curve in losses.items() if curve}
            training |= {"epochs": max(map(len, losses.values())), "losses": curves}
        return cls(replace(appliance, training=training), networks, losses)


def summarise(recording: Recording) -> dict[str, float]:
    """What an appliance's `training` says of the data that it was fitted on."""
    return {"hours": round(recording.hours, 2), "mean_w": round(float(recording.watts.mean(dtype=float)), 3)}


def unexported(networks: "Sequence[GeneratorNetwork]") -> tuple[Generator, ...]:
    """Export gives each its file and its hash."""
    return tuple(Generator("none.onnx", "", x.width, x.slices, x.downsample) for x in networks)


def check_finite(networks: "Sequence[GeneratorNetwork]", losses: Losses) -> None:
    weights = [w for network in networks for w in network.state_dict().values()]
    if not all(np.isfinite(np.asarray(x)).all() for x in [*weights, *losses.values()]):
        raise CagError("its training diverged; try another --seed, or fewer --epochs")


def _thinned(curve: list[float]) -> list[float]:
    return [round(float(part.mean()), 4) for part in np.array_split(curve, min(CURVE_POINTS, len(curve)))]


@contextmanager
def repeatable(seed: int, device: str = "cpu") -> Iterator[None]:
    """One thread and a seeded torch, so that neither the number of cores nor of jobs changes a result."""
    import torch

    with _TORCH, threadpool_limits(1), torch.random.fork_rng(devices=[]), ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        if device == "cuda":  # Its fastest kernels add up in any order.
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            undo.callback(torch.use_deterministic_algorithms, torch.are_deterministic_algorithms_enabled())
            torch.use_deterministic_algorithms(True)
        yield
