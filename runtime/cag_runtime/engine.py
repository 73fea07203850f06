"""A model at work: its manifest and its graphs, and the planner and the renderer built from them."""

from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from cag_runtime.arrays import Floats
from cag_runtime.model.manifest import Manifest, number_makes
from cag_runtime.planning.planner import Planner
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.planning.units import Units
from cag_runtime.rendering.edges import MARGIN
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.renderer import Renderer


@dataclass(eq=False)
class Model:
    """`loader` reads one from disk. Its planner, renderer and sessions are made when first needed."""

    manifest: Manifest
    graphs: dict[str, bytes] = field(repr=False)  # By file name.
    identity: str = ""  # The SHA-256 of the manifest, which holds those of the graphs.
    device: str = "cpu"
    paths: tuple[Path, ...] = ()  # Its manifest, folder and graphs, which no output may replace.
    house: "Model | None" = None  # The one that its manifest names.
    identity_by_name: str = ""  # As `identity`, but a bundled model's is its name, which outlasts a refit.

    def __post_init__(self) -> None:
        self._makes, self.first_makes = number_makes(self.manifest.appliances)
        graphs, device = self.graphs, self.device
        self._session = cache(lambda generator: Session(generator, graphs[generator.file], device))

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions do not pickle, so a copy opens its own."""
        return Model, tuple(getattr(self, x.name) for x in fields(self))

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.manifest.appliances)

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self._makes, self._session)

    def sessions(self, name: str) -> list[Session]:
        """An appliance's generators, opened."""
        return [self._session(generator) for generator in self.manifest.appliances[name].generators]

    def render(self, units: Units, uses: PlannedUses, out: Floats) -> None:
        """Fill `out`, (units, steps), from a plan that covers the units' span."""
        wider = units.span.wider(MARGIN, MARGIN)
        self._renderer.lay_standby(out, units)
        if self.planner.layout and len((uses := uses.within(wider)).start):
            self._renderer.lay_uses(out, units, self.planner.layout.segments(uses, wider, units.parameters))
        if units.parameters:
            out *= units.parameters.power.astype(out.dtype)[:, None]
