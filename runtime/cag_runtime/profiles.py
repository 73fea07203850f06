"""Generated households, in memory."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.batches import BATCH_VALUES
from cag_runtime.errors import require
from cag_runtime.extras import require_extra
from cag_runtime.mains import Mains
from cag_runtime.request import Request, whole_number

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Times = np.ndarray[Any, np.dtype[np.datetime64]]
AXES = "profile", "time"
# Sums over homes are kept as whole numbers of these, so that the order of adding never shows. They are as
# fine as a float32 of one watt, and an int64 of them holds 500 GW.
UNITS_PER_W = 2**24


class Profiles(Mapping[str, Floats]):
    """Maps each appliance's name to its float32 watts, shaped (profiles, steps)."""

    def __init__(self, watts: Mapping[str, Floats], request: Request, mains: Mains) -> None:
        self._watts, self._mains = watts, mains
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
    def solar(self) -> Floats:
        """What the homes' roofs generate, as positive watts. It is 0 unless the scenario has solar."""
        solar, span = self._mains.solar, self.request.span
        if solar and self.request.sum:
            sums = np.zeros((1, self.request.steps), np.int64)
            for part in span.split(BATCH_VALUES, span.n):
                sums[:, part.lo - span.lo : part.hi - span.lo] += over_homes(solar.watts(part))
            return in_watts(sums)
        return solar.watts(span) if solar else np.zeros_like(self.total)

    @cached_property
    def net(self) -> Floats:
        """What the homes take from the grid: the total less solar. It is negative where they export."""
        return self.total - self.solar if self._mains.solar else self.total

    @cached_property
    def mains(self) -> Floats:
        """What the home's meter reads: `net`, with the scenario's gain and noise if it has any."""
        if self.request.total or self.request.sum or not (self._mains.noise_w or self._mains.gain):
            return self.net
        measured = self._mains.measured(self.total, self.request.span)
        return measured - self.solar if self._mains.solar else measured

    def admd(self, sizes: Iterable[int]) -> dict[int, float]:
        """The after-diversity maximum demand: by the size of a group of homes, the peak of `net` per home.

        Each is the mean over as many separate groups as the profiles fill.
        """
        require(not self.request.sum, "admd needs each home; sample with total=True in place of sum=True")
        peaks_w, n = {}, self.request.n
        for size in (whole_number(size, "a group's size", 1, n) for size in sizes):
            groups = self.net[: n - n % size].reshape(n // size, size, -1)
            peaks_w[size] = float(groups.mean(axis=1, dtype=np.float64).max(axis=1).mean())
        return peaks_w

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

        times = pd.DatetimeIndex(self.times, tz="UTC").tz_convert(self.request.tz)
        index = pd.MultiIndex.from_product([self._numbers, times], names=AXES)
        return pd.DataFrame({name: watts.ravel() for name, watts in self._variables().items()}, index)

    def to_xarray(self) -> "xr.Dataset":
        """A variable of watts per appliance, along `profile` and `time`.

        Neither xarray's tools nor NetCDF take a zone. So `time` is what the homes' clocks show, and a second
        coordinate, `utc`, tells apart the hours that autumn repeats.
        """
        require_extra("xarray", "to_xarray")
        import xarray as xr

        span = self.request.span
        local = span.clock.wall_times(np.arange(span.lo, span.hi)).astype("datetime64[ms]")
        coordinates = {
            "profile": self._numbers,
            "time": local.astype(self.times.dtype),
            "utc": ("time", self.times),
        }
        variables = {name: (AXES, watts, {"units": "W"}) for name, watts in self._variables().items()}
        return xr.Dataset(
            variables, coordinates, {"tz": self.request.tz, "period_s": self.period_s, "seed": self.seed}
        )

    @property
    def _numbers(self) -> range:
        return range(self.request.first, self.request.first + self.request.rows)

    def _variables(self) -> dict[str, Floats]:
        solar = {"solar": self.solar, "net": self.net} if self._mains.solar else {}
        taken = *AXES, "utc", *solar
        return {f"{name}_appliance" if name in taken else name: watts for name, watts in self.items()} | solar


def over_homes(watts: Floats) -> Ints:
    """The sum of one batch, in units. `watts` is (..., profiles, steps), and is overwritten."""
    watts *= UNITS_PER_W
    exact: Floats = np.rint(watts, out=watts).sum(axis=-2, dtype=np.float64)
    return exact.astype(np.int64)


def in_watts(units: Ints) -> Floats:
    return (units / UNITS_PER_W).astype(np.float32)
