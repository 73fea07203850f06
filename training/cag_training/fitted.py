"""What a run keeps of one appliance's fit, and what every kind of job needs to make one."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from cag_runtime.errors import CagError
from cag_runtime.model.manifest import Appliance
from cag_training.generators.networks.generator import GeneratorNetwork
from cag_training.recording import Recording

CURVE_POINTS = 40  # Of each loss curve in the manifest. The run keeps them whole.

_TORCH = threading.RLock()  # Its seed belongs to the process, and a Dask worker runs jobs on threads.


@dataclass(frozen=True)
class Fitted:
    appliance: Appliance  # Its generators get their file and sha256 at export.
    networks: list[GeneratorNetwork]
    losses: dict[str, list[float]]


def check_finite(networks: list[GeneratorNetwork], losses: dict[str, list[float]]) -> None:
    weights = [w for network in networks for w in network.state_dict().values()]
    if not all(np.isfinite(np.asarray(x)).all() for x in [*weights, *losses.values()]):
        raise CagError("its training diverged; try another --seed, or fewer --epochs")


def thinned(losses: dict[str, list[float]]) -> dict[str, list[float]]:
    return {
        name: [round(float(part.mean()), 4) for part in np.array_split(curve, min(CURVE_POINTS, len(curve)))]
        for name, curve in losses.items()
        if curve
    }


@contextmanager
def repeatable(seed: int, device: str = "cpu") -> Iterator[None]:
    """One thread and a seeded torch, so that neither the number of cores nor of jobs changes a result."""
    with _TORCH, threadpool_limits(1), torch.random.fork_rng(devices=[]), ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        if device == "cuda":  # Its fastest kernels add up in any order.
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            undo.callback(torch.use_deterministic_algorithms, torch.are_deterministic_algorithms_enabled())
            torch.use_deterministic_algorithms(True)
        yield


def summarise(recording: Recording) -> dict[str, Any]:
    return {"hours": round(recording.hours, 2), "mean_w": round(float(recording.watts.mean(dtype=float)), 3)}
