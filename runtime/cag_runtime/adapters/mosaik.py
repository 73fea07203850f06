"""A mosaik simulator: `{"python": "cag_runtime.adapters.mosaik:Households"}`."""

import math
from dataclasses import replace
from typing import Any

from cag_runtime.extras import require_extra
from cag_runtime.model.schema import require
from cag_runtime.sampler import load_sampler
from cag_runtime.stream import Stream

require_extra("mosaik", "the mosaik adapter")

import mosaik_api_v3  # noqa: E402

MODEL = "Household"


class Households(mosaik_api_v3.Simulator):
    """Each `Household` entity is the next profile.

    Its attributes are `P[W]` and `P[MW]`, the total, and one such as `Kettle.P[W]` per appliance.
    Each is the mean from the time of a step until the next.
    """

    def __init__(self) -> None:
        super().__init__({"type": "time-based", "extra_methods": ["get_seed"]})  # type: ignore[no-untyped-call]
        self._rows: dict[str, int] = {}

    def init(
        self,
        sid: str,
        time_resolution: float = 1.0,
        manifest: str | None = None,
        scenario: str | dict[str, Any] | None = None,
        **options: Any,
    ) -> Any:
        """`options` are those of `Sampler.stream`: `seed`, `start`, `period`, `tz`, `appliances`, `first`."""
        self._sampler = load_sampler(manifest, scenario)
        self._request = request = self._sampler.request(**options)
        self._step_size = round(request.period_s / time_resolution)
        require(
            math.isclose(self._step_size * time_resolution, request.period_s),
            f"the period, {request.period_s:g} s, must be a multiple of mosaik's time_resolution, "
            f"{time_resolution:g} s; give another `period`",
        )
        self._columns = {f"{name}.P[W]": column for column, name in enumerate(request.appliances)}
        attributes = ["P[W]", "P[MW]", *self._columns]
        self.meta["models"] = {MODEL: {"public": True, "params": [], "attrs": attributes}}
        return self.meta

    def get_seed(self) -> int:
        """The seed that was given, or drawn."""
        return self._request.seed

    def create(self, num: int, model: str, **model_params: Any) -> list[Any]:
        rows = range(len(self._rows), len(self._rows) + num)
        new = {f"{MODEL}_{self._request.first + row}": row for row in rows}
        self._rows |= new
        return [{"eid": eid, "type": MODEL} for eid in new]

    def setup_done(self) -> None:
        self._stream = Stream(self._sampler, replace(self._request, n=max(len(self._rows), 1)))

    def step(self, time: int, inputs: Any, max_advance: int) -> int:
        self._watts = self._stream.step()
        self._total_w = self._watts.sum(axis=1, dtype=float)
        return time + self._step_size

    def get_data(self, outputs: dict[str, list[str]]) -> dict[str, Any]:
        return {eid: {x: self._value(self._rows[eid], x) for x in wanted} for eid, wanted in outputs.items()}

    def _value(self, row: int, attribute: str) -> float:
        if attribute in self._columns:
            return float(self._watts[row, self._columns[attribute]])
        return float(self._total_w[row]) / (1e6 if attribute == "P[MW]" else 1)
