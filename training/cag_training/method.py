"""What a recipe's method is given for one appliance, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from cag_runtime.homes.climate import DailyWeather
from cag_runtime.model.generators import Generator
from cag_runtime.model.manifest import Appliance
from cag_training.recording import Recording
from cag_training.uses.clustering import Clustering
from cag_training.uses.routing import Routing

if TYPE_CHECKING:  # `inspect` uses a method too, and need not wait for torch.
    from cag_training.generators.networks.generator import GeneratorNetwork


@dataclass(frozen=True)
class Learned:
    appliance: Appliance  # The job fills in its `routing`, and the rest of its `training`.
    networks: "list[GeneratorNetwork]"
    losses: dict[str, list[float]]  # Curves by name: "generator", and a GAN's "discriminator".
    warnings: list[str]
    liveliness: float = 1.0  # The spread of a GAN's output over the real one: near 0 if it collapsed.


def unexported(networks: "Sequence[GeneratorNetwork]") -> tuple[Generator, ...]:
    """Export gives each its file and its hash."""
    return tuple(Generator("none.onnx", "", x.width, x.slices, x.downsample) for x in networks)


class Method(Protocol):
    """The stages after routing: segment, cluster, train generators, fit the schedule. A frozen dataclass."""

    def tuned(self, epochs: int | None, segment_length: int | None, clusters: bool) -> "Method":
        """The method with a user's options laid over it."""

    def cluster(self, recording: Recording, routing: Routing, seed: int) -> Clustering:
        """The stages up to clustering, for `inspect` and for reports."""

    def survey(
        self, recordings: dict[str, Recording], routings: dict[str, Routing], weather: DailyWeather | None
    ) -> dict[str, Any]:
        """The pass over the whole home: per appliance, what its own job needs to know of the others."""

    def learn(self, recording: Recording, routing: Routing, role: Any, seed: int, device: str) -> Learned:
        """One appliance's job. `role` is its entry from `survey`."""
