"""Generated households, in memory."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.draws import derive, normal
from cag_runtime.extras import require_extra
from cag_runtime.request import Request

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Times = np.ndarray[Any, np.dtype[np.datetime64]]
AXES = "profile", "time"


class Profiles(Mapping[str, Floats]):
    """Maps each appliance's name to its float32 watts, shaped (profiles, steps)."""

    def __init__(self, watts: Mapping[str, Floats], request: Request, noise_w: float = 0.0) -> None:
        self._watts, self._noise_w = watts, noise_w
        self.request = request
        self.seed, self.start, self.period_s = request.seed, request.start, request.period_s

    def __getitem__(self, name: str) -> Floats:
        return self._watts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._watts)

    def __len__(self) -> int:
        return len(self._watts)

    def __repr__(self) -> str:
        return f"<Profiles: {self.request.rows} of {self.request.steps} steps; {', '.join(self)}>"

    @cached_property
    def total(self) -> Floats:
        """The sum over the appliances, in their order."""
        total = np.zeros((self.request.rows, self.request.steps), np.float32)
        for watts in self.values():
            total += watts
        return total

    @cached_property
    def mains(self) -> Floats:
        """What the home's meter reads: the total, with the scenario's noise if it has any."""
        if not self._noise_w or self.request.total or self.request.sum:
            return self.total
        span, mains = self.request.span, self.total.copy()
        keys, steps = span.keys("meter")[:, None], np.arange(span.lo, span.hi)
        rows = max(1, 2**18 // len(steps))
        for at in range(0, span.n, rows):
            mains[at : at + rows] += self._noise_w * normal(derive(keys[at : at + rows], steps))
        return mains.clip(0, out=mains)

    @cached_property
    def times(self) -> Times:
        """When each step begins, in UTC. For a model that was given no zone, that is its own clock."""
        span = self.request.span
        times = (span.clock.origin + np.arange(span.lo, span.hi) * span.clock.step).astype("datetime64[ms]")
        return times if span.clock.origin % 1000 or span.clock.step % 1000 else times.astype("datetime64[s]")

    def to_pandas(self) -> "pd.DataFrame":
        """A column of watts per appliance, indexed by `profile` and by `time` in the homes' zone."""
        require_extra("pandas", "to_pandas")
        import pandas as pd

        index = pd.MultiIndex.from_product(self._axes(), names=AXES)
        return pd.DataFrame({name: watts.ravel() for name, watts in self._variables().items()}, index)

    def to_xarray(self) -> "xr.Dataset":
        """A variable of watts per appliance, along `profile` and along `time` in the homes' zone."""
        require_extra("xarray", "to_xarray")
        import xarray as xr

        variables = {name: (AXES, watts, {"units": "W"}) for name, watts in self._variables().items()}
        facts = {"tz": self.request.tz, "period_s": self.period_s, "seed": self.seed}
        return xr.Dataset(variables, dict(zip(AXES, self._axes(), strict=True)), facts)

    def _variables(self) -> dict[str, Floats]:
        return {f"{name}_appliance" if name in AXES else name: watts for name, watts in self.items()}

    def _axes(self) -> list[Any]:
        import pandas as pd

        profiles = pd.RangeIndex(self.request.first, self.request.first + self.request.rows)
        return [profiles, pd.DatetimeIndex(self.times, tz="UTC").tz_convert(self.request.tz)]
