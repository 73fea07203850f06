"""What a caller asks of an appliance: where and when it is held, and at what power it is capped."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cag_runtime.arrays import Bools, Floats
from cag_runtime.control.kinds import check_can_hold
from cag_runtime.errors import CagError
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.model.schema import require
from cag_runtime.names import match_name
from cag_runtime.request import Request

ByAppliance = Mapping[str, ArrayLike | None]


class Signals:
    """Both arrays are (profiles, steps) of `span`, or have a single row or column that holds for all."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self.held: Bools = np.zeros((1, 1), bool)
        self.limit_w: Floats = np.full((1, 1), np.inf, np.float32)

    def holds(self, load: Load, span: Span) -> Bools:
        """Where it is held, by these signals or by its windows. It broadcasts to (profiles, steps)."""
        held = self._cut(self.held, span)
        for window in load.windows:
            if window.limit_w is None:
                held = held | window.covers(span, load.appliance, load.instance)
        return held

    def caps_w(self, load: Load, span: Span) -> Floats:
        """The lowest cap of these signals and of its windows. It broadcasts to (profiles, steps)."""
        caps_w = self._cut(self.limit_w, span)
        for window in load.windows:
            if window.limit_w is not None:
                lower_w = np.minimum(caps_w, window.limit_w)
                caps_w = np.where(window.covers(span, load.appliance, load.instance), lower_w, caps_w)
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
    found = {name: Signals(span) for name in request.appliances if loads[name].windows}
    for keyword, given in (("hold", hold), ("limit", limit)):
        require(given is None or isinstance(given, Mapping), f"{keyword} must map appliances to signals")
        for wanted, value in (given or {}).items():
            name, shape = match_name(wanted, request.appliances), (span.n, span.hi)
            signals = found.setdefault(name, Signals(span))
            if keyword == "hold":
                signals.held = read_held(name, loads[name], value, shape)
            else:
                signals.limit_w = read_limit(name, value, shape)
    return found


def read_held(name: str, load: Load, value: Any, shape: tuple[int, ...]) -> Bools:
    check_can_hold(name, load)
    held = _read(f"the hold of {name}", False if value is None else value, shape)
    if held.dtype != bool and not ((held == 0) | (held == 1)).all():
        raise CagError(f"the hold of {name} must be true or false; for a cap in watts, give a limit")
    return held.astype(bool)


def read_limit(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    watts = _read(f"the limit of {name}", np.inf if value is None else value, shape)
    if watts.dtype == bool or not (watts >= 0).all():
        raise CagError(f"the limit of {name} must be 0 watts or more, with inf where there is none")
    return watts.astype(np.float32)


def _read(what: str, value: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """`value` in two dimensions, if it broadcasts to `shape`: (profiles,) or (profiles, steps)."""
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
