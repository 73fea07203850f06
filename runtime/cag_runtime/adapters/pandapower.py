"""A data source for pandapower's time series."""

import copy
import math
from functools import partial
from typing import Any

import numpy as np

from cag_runtime.errors import require
from cag_runtime.extras import require_extra
from cag_runtime.request import whole_number
from cag_runtime.sampler import Sampler
from cag_runtime.stream import Stream
from cag_runtime.times import Duration

require_extra("pandapower", "the pandapower adapter")

from pandapower.control import ConstControl  # noqa: E402
from pandapower.timeseries.data_source import DataSource  # noqa: E402


class HouseholdData(DataSource):  # type: ignore[misc]
    """The power that `n` households take from the grid, in MW, at any time step and in constant memory.

    A controller's `profile_name` is a number from 0 to `n` - 1, or a list of them. `duration` says how long a
    time series runs if it is given no steps. The `options` are those of `Sampler.stream`.
    """

    def __init__(
        self,
        sampler: Sampler,
        n: int,
        duration: Duration | None = None,
        *,
        power_factor: float = 0.95,
        **options: Any,
    ) -> None:
        super().__init__()
        require(0 < power_factor <= 1, "power_factor must be over 0 and at most 1, as 0.95")
        request = sampler.request(n, duration, **options)
        self.seed, self.start, self.period_s = request.seed, request.start, request.period_s
        options["seed"] = request.seed
        self._request, self._open = request, partial(sampler.stream, n, **options)
        self._stream: Stream | None = None
        self._factor, self._with_solar = 1.0, True
        # The same homes in Mvar. That follows their consumption, since inverters draw no reactive power.
        self.reactive = copy.copy(self)
        self.reactive._factor, self.reactive._with_solar = math.tan(math.acos(power_factor)), False

    def attach(self, net: Any) -> None:
        """Let home i set the active and the reactive power of the net's load i in every time series."""
        n = self._request.n
        require(
            len(net.load) == n, f"the net has {len(net.load)} loads, and there are {n} homes; give as many"
        )
        for variable, source in (("p_mw", self), ("q_mvar", self.reactive)):
            ConstControl(net, "load", variable, net.load.index, list(range(n)), source)

    def get_time_steps_len(self) -> int:
        return self._request.steps

    def get_time_step_value(self, time_step: int, profile_name: Any, scale_factor: Any = 1.0) -> Any:
        step = whole_number(time_step, "the time step", 0)
        rows, n = np.asarray(profile_name), self._request.n
        require(
            rows.dtype.kind in "iu" and ((rows >= 0) & (rows < n)).all(),
            f"profile_name must be a number from 0 to {n - 1}, or a list of them",
        )
        if self._stream is None or step < self._stream.position - 1:  # A stream only goes forward.
            self._stream = self._open()
        if step >= self._stream.position:
            self._stream.skip(step - self._stream.position)
            self._total_w = self._stream.step().sum(axis=1, dtype=float)
        watts = self._total_w - self._stream.solar if self._with_solar else self._total_w
        return watts[rows] / 1e6 * self._factor * scale_factor
