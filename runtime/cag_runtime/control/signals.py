"""What a caller asks of an appliance: where and when it is held, and at what power it is capped."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cag_runtime.arrays import Bools, Floats
from cag_runtime.control.kinds import check_can_hold
from cag_runtime.errors import CagError, require
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.names import match_name
from cag_runtime.request import Request

ByAppliance = Mapping[str, ArrayLike | None]


class Signals:
    """Both arrays are (profiles, steps) of `span`, or have a single row or column that holds for all."""

    def __init__(self, name: str, load: Load, span: Span) -> None:
        self.name, self.load, self._span = name, load, span
        self.held: Bools = np.zeros((1, 1), bool)
        self.limit_w: Floats = np.full((1, 1), np.inf, np.float32)

    def hold(self, value: Any, shape: tuple[int, ...]) -> None:
        """`value` must broadcast to `shape`, which is (profiles,) or (profiles, steps)."""
        check_can_hold(self.name, self.load)
        held = _read(what := f"the hold of {self.name}", False if value is None else value, shape)
        require(((held == 0) | (held == 1)).all(), f"{what} must be true or false; a cap in watts is a limit")
        self.held = held.astype(bool)

    def limit(self, value: Any, shape: tuple[int, ...]) -> None:
        watts = _read(what := f"the limit of {self.name}", np.inf if value is None else value, shape)
        require(
            watts.dtype != bool and (watts >= 0).all(), f"{what} must be 0 watts or more, or inf for none"
        )
        self.limit_w = watts.astype(np.float32)

    def holds(self, span: Span) -> Bools:
        """Where it is held, by these signals or by its windows. It broadcasts to (profiles, steps)."""
        held = self._cut(self.held, span)
        for window in self.load.windows:
            if window.limit_w is None:
                held = held | window.covers(span, self.load.appliance, self.load.instance)
        return held

    def caps_w(self, span: Span) -> Floats:
        """The lowest cap of these signals and of its windows. It broadcasts to (profiles, steps)."""
        caps_w = self._cut(self.limit_w, span)
        for window in self.load.windows:
            if window.limit_w is not None:
                covered = window.covers(span, self.load.appliance, self.load.instance)
                caps_w = np.where(covered, np.minimum(caps_w, window.limit_w), caps_w)
        return caps_w

    def _cut(self, signal: NDArray[Any], span: Span) -> NDArray[Any]:
        """One of the two arrays for `span`, which may have any period: its value as each step begins."""
        if len(signal) > 1:
            signal = signal[span.first - self._span.first :][: span.n]
        if signal.shape[1] > 1:
            signal = signal[:, np.arange(span.lo, span.hi) * span.clock.step // self._span.clock.step]
        return signal


def read_signals(
    loads: Mapping[str, Load], request: Request, hold: ByAppliance | None, limit: ByAppliance | None
) -> dict[str, Signals]:
    """For each of the request's appliances that is under control: by these keywords, or by windows."""
    span = request.span
    found = {name: Signals(name, loads[name], span) for name in request.appliances if loads[name].windows}
    for keyword, given, set_on in (("hold", hold, Signals.hold), ("limit", limit, Signals.limit)):
        require(given is None or isinstance(given, Mapping), f"{keyword} must map appliances to signals")
        for wanted, value in (given or {}).items():
            name = match_name(wanted, request.appliances)
            set_on(found.setdefault(name, Signals(name, loads[name], span)), value, (span.n, span.hi))
    return found


def _read(what: str, value: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """`value` in two dimensions, if it broadcasts to `shape`."""
    try:
        array = np.asarray(value)
    except ValueError:  # Rows of unequal length.
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise CagError(f"{what} must be one value or an array of them, with no text and no None in it")
    sizes = zip(array.shape[::-1], shape[::-1], strict=False)
    if array.ndim > len(shape) or any(size not in (1, wanted) for size, wanted in sizes):
        wanted = f"{shape}, profiles by steps; a value per home is" if shape[1:] else "one value, or"
        each = (shape[0], 1)[: len(shape)]
        raise CagError(f"{what} is shaped {array.shape}, and must fit {wanted} shaped {each}")
    return np.atleast_2d(array) if shape[1:] else array.reshape(-1, 1)
