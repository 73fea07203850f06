"""What a recipe's method is given for one appliance, and what it returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from cag_runtime.arrays import Floats
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.model.generators import Cluster, Edges, Standby
from cag_runtime.model.homes import Away, Climate
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Cycle, Following, Habit, Windows
from cag_runtime.model.schema import LARGEST
from cag_training.recording import Recording
from cag_training.uses.clustering import Clustering
from cag_training.uses.routing import Routing

if TYPE_CHECKING:  # `inspect` uses a method too, and need not wait for torch.
    from cag_training.generators.networks.generator import GeneratorNetwork


@dataclass(frozen=True)
class Learned:
    networks: "list[GeneratorNetwork]"
    clusters: tuple[Cluster, ...]
    schedule: Habit | Cycle | Windows | None
    losses: dict[str, list[float]]  # Curves by name: "generator", and a GAN's "discriminator".
    liveliness: float = 1.0  # The spread of a GAN's output over the real one: near 0 if it collapsed.
    peak_w: float = LARGEST
    shared_level: float = 0.0
    edges: Edges | None = None
    standby: Standby | None = None
    programs: tuple[Program, ...] = ()
    affinity: Floats | None = None
    following: Following | None = None
    climate: Climate | None = None
    away: Away | None = None
    months: tuple[int, ...] = ()
    clock: bool = False
    warnings: list[str] = field(default_factory=list)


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
