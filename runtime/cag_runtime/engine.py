"""A model at work: the planner and the renderer that are built from it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from cag_runtime.arrays import Floats
from cag_runtime.homes.home import Home
from cag_runtime.homes.span import Span
from cag_runtime.model.manifest import Appliance, number_makes
from cag_runtime.planning.planner import Planner
from cag_runtime.planning.plans import PlannedUses
from cag_runtime.planning.units import Owners, Units
from cag_runtime.rendering.edges import MARGIN
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.renderer import Renderer


class Engine:
    """Its parts are built when they are first needed."""

    def __init__(self, appliances: dict[str, Appliance], graphs: dict[str, bytes], device: str) -> None:
        self._appliances, self._graphs, self._device = appliances, graphs, device
        self._makes, self.first_makes = number_makes(appliances)

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions do not pickle, so a copy opens its own."""
        return Engine, (self._appliances, self._graphs, self._device)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self._appliances)

    @cached_property
    def _renderer(self) -> Renderer:
        graphs, device = self._graphs, self._device
        return Renderer(self._makes, lambda generator: Session(generator, graphs[generator.file], device))

    def sessions(self, name: str) -> list[Session]:
        """An appliance's generators, opened."""
        makes = range(self.first_makes[name], self.first_makes[name] + len(self._appliances[name].makes))
        return [session for make in makes for session in self._renderer.generator.sessions(make)]

    def plan(self, owners: Sequence[Owners], span: Span, home: Home) -> list[PlannedUses]:
        """For each of the owners: the uses that bear on `span`, which is at the model's period."""
        return self.planner.uses(owners, span.wider(MARGIN, MARGIN), home)

    def render(self, units: Units, uses: PlannedUses, out: Floats) -> None:
        """Fill `out`, (units, steps), from a plan that covers the units' span."""
        wider = units.span.wider(MARGIN, MARGIN)
        self._renderer.lay_standby(out, units)
        if self.planner.layout and len((uses := uses.within(wider)).start):
            self._renderer.lay_uses(out, units, self.planner.layout.segments(uses, wider, units.parameters))
        if units.parameters:
            out *= units.parameters.power.astype(out.dtype)[:, None]
