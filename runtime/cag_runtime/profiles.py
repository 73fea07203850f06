"""Generated households, in memory."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.draws import derive, normal
from cag_runtime.request import Request

Times = np.ndarray[Any, np.dtype[np.datetime64]]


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
        return f"<Profiles: {self.request.n} of {self.request.steps} steps; {', '.join(self)}>"

    @cached_property
    def total(self) -> Floats:
        """The sum over the appliances, in their order."""
        total = np.zeros((self.request.n, self.request.steps), np.float32)
        for watts in self.values():
            total += watts
        return total

    @cached_property
    def mains(self) -> Floats:
        """What the home's meter reads: the total, with the scenario's noise if it has any."""
        if not self._noise_w:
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
