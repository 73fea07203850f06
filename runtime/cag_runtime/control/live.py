"""One appliance of a stream under control: its present signals, and its homes' backlogs."""

from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.control.controlled import Backlog, ControlledLoad, groups
from cag_runtime.control.signals import Signals, read_held, read_limit
from cag_runtime.loads import Load
from cag_runtime.model.schema import require
from cag_runtime.planning.spans import PROFILES_APART, Span

MOST_OWED = 2**62  # In a state.


@dataclass(frozen=True)
class ControlState:
    """Its signals and a `Backlog`, with a value per home."""

    held: tuple[bool, ...]
    limit_w: tuple[float | None, ...]
    lag: tuple[int, ...]
    owed: tuple[int, ...]
    last_w: tuple[float, ...]


class LiveControl:
    def __init__(self, name: str, load: Load, span: Span, saved: ControlState | None = None) -> None:
        """`span` has the stream's profiles, and its next step alone."""
        self._name, self._load, self._n, self._signals = name, load, span.n, Signals.none(span)
        backlog = None if saved is None else self._restore(saved, load.own_steps(span).hi)
        self._groups: list[tuple[slice, ControlledLoad]] = []
        for group in groups(load, span):
            rows = slice(group.first - span.first, group.first - span.first + group.n)
            theirs = backlog and Backlog._make(column[rows] for column in backlog)
            self._groups.append((rows, ControlledLoad(load, replace(group, hi=PROFILES_APART), theirs)))

    def _restore(self, saved: ControlState, steps_so_far: int) -> Backlog:
        require(
            all(len(column) == self._n for column in vars(saved).values())
            and 0 <= min(saved.lag) <= max(saved.lag) <= steps_so_far
            and 0 <= min(saved.owed) <= max(saved.owed) <= MOST_OWED
            and min(saved.last_w) >= 0,
            f"the state's control of {self._name} is damaged; give the state as it was saved",
        )
        if any(saved.held):
            self.hold(saved.held)
        self.limit([np.inf if watts is None else watts for watts in saved.limit_w])
        return Backlog(np.array(saved.lag), np.array(saved.owed), np.array(saved.last_w, np.float32))

    def state(self) -> ControlState:
        held, limit_w = (np.resize(x, self._n) for x in (self._signals.held, self._signals.limit_w))
        limits = tuple(None if watts == np.inf else watts for watts in limit_w.tolist())
        backlog = map(np.concatenate, zip(*(group.backlog for _, group in self._groups), strict=True))
        return ControlState(tuple(map(bool, held)), limits, *(tuple(column.tolist()) for column in backlog))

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

    @property
    def waiting(self) -> Ints:
        return np.concatenate([group.waiting for _, group in self._groups])

    @property
    def owed_wh(self) -> Floats:
        return np.concatenate([group.owed_wh for _, group in self._groups])
