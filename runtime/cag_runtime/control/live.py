"""One appliance of a stream under control: its present signals, and its homes' backlogs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cag_runtime.arrays import Floats
from cag_runtime.control.controlled import Backlog, ControlledLoad, groups
from cag_runtime.control.signals import Signals, read_held, read_limit
from cag_runtime.loads import Load
from cag_runtime.model.schema import require
from cag_runtime.planning.spans import NEVER, PROFILES_APART, Span


@dataclass(frozen=True)
class ControlState:
    """Its signals and a `Backlog`, with a value per home."""

    held: tuple[bool, ...]
    limit_w: tuple[float | None, ...]
    lag: tuple[int, ...]
    owed: tuple[int, ...]
    last_w: tuple[float, ...]
    unmet: tuple[int, ...] | None = None  # States of format 2 have none.


class LiveControl:
    def __init__(
        self, name: str, load: Load, span: Span, ahead: int, saved: ControlState | None = None
    ) -> None:
        """`span` has the stream's profiles, and its next step alone. It renders `ahead` steps at a time."""
        self._name, self._load, self._n, self._signals = name, load, span.n, Signals.none(span)
        backlog = None if saved is None else self._restore(saved, load.own_steps(span).hi)
        self._groups: list[tuple[slice, ControlledLoad]] = []
        for group in groups(load, span):
            rows = slice(group.first - span.first, group.first - span.first + group.n)
            theirs = backlog and Backlog._make(column[rows] for column in backlog)
            endless = replace(group, hi=PROFILES_APART)
            self._groups.append(
                (rows, ControlledLoad(load, endless, theirs, ahead * span.clock.step // load.period_ms))
            )

    def _restore(self, saved: ControlState, steps_so_far: int) -> Backlog:
        unmet = (0,) * self._n if saved.unmet is None else saved.unmet
        require(
            all(
                len(x) == self._n
                for x in (saved.held, saved.limit_w, saved.lag, saved.owed, unmet, saved.last_w)
            )
            and 0 <= min(saved.lag) <= max(saved.lag) <= steps_so_far
            and 0 <= min(saved.owed + unmet) <= max(saved.owed + unmet) <= NEVER
            and min(saved.last_w) >= 0,
            f"the state's control of {self._name} is damaged; give the state as it was saved",
        )
        if any(saved.held):
            self.hold(saved.held)
        self.limit([np.inf if watts is None else watts for watts in saved.limit_w])
        return Backlog(
            np.array(saved.lag), np.array(saved.owed), np.array(unmet), np.array(saved.last_w, np.float32)
        )

    def state(self) -> ControlState:
        held, limit_w = (np.resize(x, self._n) for x in (self._signals.held, self._signals.limit_w))
        limits = tuple(None if watts == np.inf else watts for watts in limit_w.tolist())
        columns = zip(*(group.backlog for _, group in self._groups), strict=True)
        lag, owed, unmet, last_w = (tuple(np.concatenate(column).tolist()) for column in columns)
        return ControlState(tuple(map(bool, held)), limits, lag, owed, last_w, unmet)

    def hold(self, held: object) -> None:
        self._signals = replace(self._signals, held=read_held(self._name, self._load, held, (self._n,)))

    def limit(self, watts: object) -> None:
        self._signals = replace(self._signals, limit_w=read_limit(self._name, watts, (self._n,)))

    def fill(self, out: Floats) -> Floats:
        """Write the next steps into `out`, which is (profiles, steps)."""
        for rows, group in self._groups:
            group.fill(out[rows], self._signals)
        return out

    def skip(self, steps: int) -> None:
        for _, group in self._groups:
            group.skip(steps, self._signals)

    def per_home(self, count: Callable[[ControlledLoad], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([count(group) for _, group in self._groups])
