"""A data source for pandapower's time series."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.extras import require_extra
from cag_runtime.homes.weather import WeatherSource
from cag_runtime.model.schema import require
from cag_runtime.request import whole_number
from cag_runtime.sampler import Sampler
from cag_runtime.stream import Stream
from cag_runtime.times import DAY_S, Duration

require_extra("pandapower", "the pandapower adapter")

from pandapower.timeseries.data_source import DataSource  # noqa: E402

BLOCK_VALUES = 2**24  # Generated at once: 64 MB, or a day if that is less.


class HouseholdData(DataSource):  # type: ignore[misc]
    """The total power of `n` households in MW, at any time step and in constant memory.

    A controller's `profile_name` is a number from 0 to `n` - 1, or a list of them. The arguments are
    those of `Sampler.sample`. `duration` says how long a time series runs if it is given no steps.
    """

    def __init__(
        self,
        sampler: Sampler,
        n: int,
        duration: Duration | None = None,
        *,
        seed: int | None = None,
        start: str | date | None = None,
        period: Duration | None = None,
        tz: str | None = None,
        appliances: Iterable[str] | None = None,
        first: int = 0,
        weather: WeatherSource | None = None,
    ) -> None:
        super().__init__()
        request = sampler.request(
            n,
            duration,
            seed=seed,
            start=start,
            period=period,
            tz=tz,
            appliances=appliances,
            first=first,
            weather=weather,
        )
        self.seed, self.start, self.period_s = request.seed, request.start, request.period_s
        self._sampler, self._request = sampler, request
        self._block_steps = max(
            1, min(int(DAY_S / request.period_s), BLOCK_VALUES // (n * len(request.appliances)))
        )
        # A stream, since under a scenario's control each block depends on those before it.
        self._stream, self._end = Stream(sampler, request), 0
        self._totals: Floats = np.zeros((n, 0))  # Of the steps just before `_end`.

    def get_time_steps_len(self) -> int:
        return self._request.steps

    def get_time_step_value(self, time_step: int, profile_name: Any, scale_factor: Any = 1.0) -> Any:
        step = whole_number(time_step, "the time step", 0)
        rows, n = np.asarray(profile_name), self._request.n
        require(
            rows.dtype.kind in "iu" and ((rows >= 0) & (rows < n)).all(),
            f"profile_name must be a number from 0 to {n - 1}, or a list of them",
        )
        if not 0 < self._end - step <= self._totals.shape[1]:
            self._take_block(step)
        return self._totals[rows, step - self._end].astype(float) / 1e6 * scale_factor

    def _take_block(self, step: int) -> None:
        lo = step - step % self._block_steps
        hi = lo + self._block_steps
        if step < self._request.steps:  # The weather may end with the duration.
            hi = min(hi, self._request.steps)
        stream = self._stream if self._stream.position <= lo else Stream(self._sampler, self._request)
        stream.skip(lo - stream.position)
        self._stream, self._totals, self._end = stream, stream.take(hi - lo).total, hi
