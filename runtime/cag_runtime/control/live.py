"""One appliance of a stream under control: its present signals, and its homes' backlogs."""

from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.control.controlled import Backlog, ControlledLoad, groups
from cag_runtime.control.signals import Signals, read_held, read_limit
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.model.schema import require
from cag_runtime.planning.plans import NEVER, PROFILES_APART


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
    def __init__(self, name: str, load: Load, span: Span, ahead: int, saved: ControlState | None) -> None:
        """`span` has the stream's profiles, and its next step alone. It renders `ahead` steps at a time."""
        self._n, self.signals, own_ahead = span.n, Signals(span), ahead * span.clock.step // load.period_ms
        backlog = self._restore(name, load, saved, load.own_steps(span).hi) if saved else None
        self.groups: list[tuple[slice, ControlledLoad]] = []  # Each with its rows.
        for group in groups(load, span):
            rows = slice(group.first - span.first, group.first - span.first + group.n)
            theirs = backlog and Backlog._make(column[rows] for column in backlog)
            endless = replace(group, hi=PROFILES_APART)
            self.groups.append((rows, ControlledLoad(load, endless, self.signals, theirs, own_ahead)))

    def _restore(self, name: str, load: Load, saved: ControlState, steps_so_far: int) -> Backlog:
        counts = saved.lag, saved.owed, (0,) * self._n if saved.unmet is None else saved.unmet
        require(
            all(len(column) == self._n for column in (saved.held, saved.limit_w, saved.last_w, *counts))
            and all(0 <= min(column) <= max(column) <= NEVER for column in (saved.last_w, *counts))
            and max(saved.lag) <= steps_so_far,
            f"the state's control of {name} is damaged; give the state as it was saved",
        )
        if any(saved.held):
            self.signals.held = read_held(name, load, saved.held, (self._n,))
        self.signals.limit_w = read_limit(
            name, [np.inf if x is None else x for x in saved.limit_w], (self._n,)
        )
        return Backlog._make([*map(np.array, counts), np.array(saved.last_w, np.float32)])

    def state(self) -> ControlState:
        held, limit_w = (np.resize(x, self._n) for x in (self.signals.held, self.signals.limit_w))
        limits = tuple(None if watts == np.inf else watts for watts in limit_w.tolist())
        columns = zip(*(group.backlog for _, group in self.groups), strict=True)
        lag, owed, unmet, last_w = (tuple(np.concatenate(column).tolist()) for column in columns)
        return ControlState(tuple(map(bool, held)), limits, lag, owed, last_w, unmet)
