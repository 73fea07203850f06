"""What homes are made of: their loads and their meter, from a model or a scenario."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cached_property

from cag_runtime.batches import BATCH_VALUES
from cag_runtime.caveats import note_caveats
from cag_runtime.errors import CagError
from cag_runtime.loader import Model
from cag_runtime.loads import Load
from cag_runtime.mains import Mains
from cag_runtime.request import Request
from cag_runtime.scenario import load_of
from cag_runtime.times import format_duration


class LoadSet:
    """The part of a `Sampler` that generating, streams and writers need."""

    def __init__(self, loads: Mapping[str, Load], mains: Mains | None = None) -> None:
        manifests = [model.manifest for load in loads.values() for model in load.models]
        self.loads, self.mains = dict(loads), mains or Mains()
        self.period_s = max(load.model.manifest.period_s for load in loads.values())
        self.has_clock = any(manifest.clock for manifest in manifests)
        houses = [x for x in manifests if any(appliance.house for appliance in x.appliances.values())]
        self.tz = next((x.tz for x in [*houses, *manifests] if x.clock), "UTC")

    @property
    def appliances(self) -> list[str]:
        return list(self.loads)

    @cached_property
    def identity(self) -> str:
        """The SHA-256 of the manifest; for a scenario, of its settings and its models' identities."""
        return self._identity(lambda model: model.identity)

    @cached_property
    def identity_by_name(self) -> str:
        """The same, with each bundled model's name for its identity. It outlasts a refit of those."""
        return self._identity(lambda model: model.identity_by_name)

    def _identity(self, of_model: Callable[[Model], str]) -> str:
        first = next(iter(self.loads.values())).model
        parts = [(name, *load.settings(of_model)) for name, load in self.loads.items()]
        whole = [(name, *load.settings(of_model)) for name, load in loads_of(first).items()]
        if sorted(parts, key=repr) == sorted(whole, key=repr) and self.mains == Mains():
            return of_model(first)
        # Saved states hold this hash, so a setting counts only where it is used.
        mains = self.mains.noise_w if self.mains == Mains(self.mains.noise_w) else self.mains
        return hashlib.sha256(repr((parts, mains)).encode()).hexdigest()

    def check_period(self, period_s: float) -> None:
        finest_s = min(load.period_ms for load in self.loads.values()) / 1000
        coarsest_s = finest_s * (BATCH_VALUES // 2)  # One step must fit in a batch.
        if not finest_s <= period_s <= coarsest_s:
            raise CagError(
                f"the period {format_duration(period_s)} is out of this model's range; give one from "
                f"{format_duration(finest_s)}, its own, to {format_duration(coarsest_s)}"
            )

    def note_caveats(self, request: Request) -> None:
        """Warn, once, where `request` goes beyond what the models have seen."""
        note_caveats((self.loads[name] for name in request.appliances), request.span)


def loads_of(model: Model) -> dict[str, Load]:
    return {name: load_of(model, name) for name in model.manifest.appliances}
