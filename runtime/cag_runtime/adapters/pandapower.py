"""A data source for pandapower's time series."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.extras import require_extra
from cag_runtime.model.schema import require
from cag_runtime.request import whole_number
from cag_runtime.sampler import Sampler
from cag_runtime.times import Duration

require_extra("pandapower", "the pandapower adapter")

from pandapower.timeseries.data_source import DataSource  # noqa: E402

BLOCK_VALUES = 2**24  # Generated at once: 64 MB, or a day if that is less.


class HouseholdData(DataSource):  # type: ignore[misc]
    """The total power of `n` households in MW, at any time step and in constant memory.

    A controller's `profile_name` is a number from 0 to `n` - 1, or a list of them. The keywords are
    those of `Sampler.stream`.
    """

    def __init__(
        self,
        sampler: Sampler,
        n: int,
        *,
        seed: int | None = None,
        start: str | date | None = None,
        period: Duration | None = None,
        tz: str | None = None,
        appliances: Iterable[str] | None = None,
        first: int = 0,
    ) -> None:
        super().__init__()
        request = sampler.request(
            n, seed=seed, start=start, period=period, tz=tz, appliances=appliances, first=first
        )
        self.seed, self.start, self.period_s = request.seed, request.start, request.period_s
        steps = min(request.steps, max(1, BLOCK_VALUES // (n * len(request.appliances))))
        self._sampler, self._request = sampler, replace(request, steps=steps)
        self._blocks: dict[int, Floats] = {}  # The latest only.

    def get_time_step_value(self, time_step: int, profile_name: Any, scale_factor: Any = 1.0) -> Any:
        block, step = divmod(whole_number(time_step, "the time step", 0), self._request.steps)
        rows, n = np.asarray(profile_name), self._request.n
        require(
            rows.dtype.kind in "iu" and ((rows >= 0) & (rows < n)).all(),
            f"profile_name must be a number from 0 to {n - 1}, or a list of them",
        )
        if block not in self._blocks:
            request = replace(self._request, offset=block * self._request.steps)
            self._blocks = {block: self._sampler.generate(request).total}
        return self._blocks[block][rows, step].astype(float) / 1e6 * scale_factor
