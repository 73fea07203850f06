"""A mosaik simulator: `{"python": "cag_runtime.adapters.mosaik:Households"}`."""

import math
from typing import Any

import numpy as np

from cag_runtime.errors import require
from cag_runtime.extras import require_extra
from cag_runtime.sampler import load_sampler

require_extra("mosaik", "the mosaik adapter")

import mosaik_api_v3  # noqa: E402

MODEL = "Household"
HOLD, LIMIT = "hold", "limit[W]"
OUTPUTS = "P[W]", "waiting", "owed[Wh]", "unmet[Wh]"


class Households(mosaik_api_v3.Simulator):
    """Each `Household` entity is the next profile. docs/simulators.md lists its attributes."""

    def __init__(self) -> None:
        super().__init__({"type": "time-based", "extra_methods": ["get_seed"]})  # type: ignore[no-untyped-call]
        self._rows: dict[str, int] = {}
        self._signals: dict[tuple[str, str], dict[str, Any]] = {}  # By input and entity, and then by sender.

    def init(
        self,
        sid: str,
        time_resolution: float = 1.0,
        manifest: str | None = None,
        scenario: str | dict[str, Any] | None = None,
        **options: Any,
    ) -> Any:
        """`options` are those of `Sampler.stream`, such as `seed`, `start`, `period` and `appliances`."""
        self._sampler = load_sampler(manifest, scenario)
        self._request = request = self._sampler.request(duration="1ms", **options)
        self._options: dict[str, Any] = options | {"seed": request.seed}
        self._step_size = round(request.period_s / time_resolution)
        require(
            math.isclose(self._step_size * time_resolution, request.period_s),
            f"the period, {request.period_s:g} s, must be a multiple of mosaik's time_resolution, "
            f"{time_resolution:g} s; give another `period`",
        )
        own = [f"{name}.{kind}" for name in request.appliances for kind in (*OUTPUTS, HOLD, LIMIT)]
        attributes = ["P[MW]", "P_solar[W]", *OUTPUTS, *own]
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
        self._stream = self._sampler.stream(max(len(self._rows), 1), **self._options)

    def step(self, time: int, inputs: Any, max_advance: int) -> int:
        for eid, attributes in inputs.items():
            for attribute, by_sender in attributes.items():
                self._signals.setdefault((attribute, eid), {}).update(by_sender)
        for attribute in {attribute for attributes in inputs.values() for attribute in attributes}:
            self._signal(attribute)
        stream = self._stream
        self._outputs = stream.step(), stream.waiting, stream.owed_wh, stream.unmet_wh
        return time + self._step_size

    def _signal(self, attribute: str) -> None:
        """A home is held if any sender holds it, and takes the lowest limit. None stands for neither."""
        name, _, kind = attribute.rpartition(".")
        require(
            kind in (HOLD, LIMIT) and name in self._request.appliances,
            f"{attribute} is no input of a {MODEL}; it takes NAME.{HOLD} and NAME.{LIMIT}",
        )
        by_sender = (self._signals.get((attribute, eid), {}) for eid in self._rows)
        sent = [[x for x in values.values() if x is not None] for values in by_sender]
        if kind == HOLD:
            self._stream.hold(name, [max(values, default=False) for values in sent])
        else:
            self._stream.limit(name, [min(values, default=np.inf) for values in sent])

    def get_data(self, outputs: dict[str, list[str]]) -> dict[str, Any]:
        values = {x: self._output(x).tolist() for x in {x for wanted in outputs.values() for x in wanted}}
        return {eid: {x: values[x][self._rows[eid]] for x in wanted} for eid, wanted in outputs.items()}

    def _output(self, attribute: str) -> Any:
        """For every home."""
        if attribute == "P[MW]":
            return self._output("P[W]") / 1e6
        if attribute == "P_solar[W]":
            return self._stream.solar
        name, _, kind = attribute.rpartition(".")
        require(kind in OUTPUTS, f"{attribute} is an input of a {MODEL}, and cannot be read")
        values = self._outputs[OUTPUTS.index(kind)]
        if name:
            return values[:, self._request.appliances.index(name)]
        total = values.sum(axis=1, dtype=np.promote_types(values.dtype, np.int64))
        return total - self._stream.solar if kind == "P[W]" else total
