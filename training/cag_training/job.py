"""One appliance's fit, from its recording to all that a run keeps of it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from cag_runtime.errors import CagError
from cag_runtime.model.generators import Generator
from cag_runtime.model.manifest import Appliance
from cag_training.generators.networks.generator import GeneratorNetwork
from cag_training.method import Learned, Method
from cag_training.recording import Recording
from cag_training.uses.routing import Routing

LEAST_LIVELINESS = 0.1  # Generators whose output spreads less than this share of the real one have collapsed.
CURVE_POINTS = 40  # Of each loss curve in the manifest. The run keeps them whole.
_TORCH = threading.Lock()  # Its seed belongs to the process, and a Dask worker runs jobs on threads.


@dataclass(frozen=True)
class Fitted:
    appliance: Appliance  # Its generators get their file and sha256 at export.
    networks: list[GeneratorNetwork]
    losses: dict[str, list[float]]


@dataclass(frozen=True)
class Job:
    recording: Recording
    routing: Routing
    role: Any
    method: Method
    seed: int
    device: str

    @property
    def period_s(self) -> float:
        return self.recording.period_s

    def run(self) -> Fitted:
        with repeatable(self.seed):
            learned = self.method.learn(self.recording, self.routing, self.role, self.seed, self.device)
        check_finite(learned.networks, learned.losses)
        appliance = Appliance(
            route=self.routing.route,
            routing={name: round(float(value), 6) for name, value in self.routing.statistics.items()},
            generators=tuple(
                Generator("none.onnx", "", n.width, n.bands, n.downsample) for n in learned.networks
            ),
            clusters=learned.clusters,
            peak_w=learned.peak_w,
            shared_level=learned.shared_level,
            edges=learned.edges,
            standby=learned.standby,
            schedule=learned.schedule,
            programs=learned.programs,
            affinity=learned.affinity,
            following=learned.following,
            climate=learned.climate,
            away=learned.away,
            months=learned.months,
            training=self._summary(learned),
        )
        return Fitted(appliance, learned.networks, learned.losses)

    def _summary(self, learned: Learned) -> dict[str, Any]:
        collapsed = bool(learned.liveliness < LEAST_LIVELINESS)
        collapse = (
            f"its generators collapsed: their output varies {learned.liveliness:.0%} as much as the data; "
            "try more --epochs, another --seed, or the default recipe"
        )
        return summarise(self.recording) | {
            "clock": learned.clock,
            "collapsed": collapsed,
            "warnings": [*learned.warnings, *[collapse] * collapsed],
            "epochs": max(map(len, learned.losses.values()), default=0),
            "losses": thinned(learned.losses),
        }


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


def summarise(recording: Recording) -> dict[str, Any]:
    return {"hours": round(recording.hours, 2), "mean_w": round(float(recording.watts.mean(dtype=float)), 3)}


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """One thread and a seeded torch, so that neither the number of cores nor of jobs changes a result."""
    with _TORCH, threadpool_limits(1), torch.random.fork_rng(devices=[]):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
