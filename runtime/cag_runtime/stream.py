"""Endless profiles, a step or a block at a time, in constant memory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cag_runtime.arrays import Floats, Ints
from cag_runtime.caveats import note_caveats
from cag_runtime.clock import DAY_MS
from cag_runtime.control.controlled import ControlledLoad, ControlState
from cag_runtime.control.signals import Signals
from cag_runtime.generation import generate
from cag_runtime.loads import Load
from cag_runtime.mains import Mains
from cag_runtime.model.schema import to_plain
from cag_runtime.names import match_name
from cag_runtime.planning.plans import PROFILES_APART
from cag_runtime.prefetch import PrefetchBuffer
from cag_runtime.profiles import Profiles
from cag_runtime.request import Request, check_memory, whole_number

STATE_FORMAT = 3  # The version of what `Stream.state` returns.


@dataclass(frozen=True)
class State:
    format: int
    model: str  # The identity of the model or the scenario.
    request: Request  # Its offset is the next step.
    control: dict[str, ControlState] | None = None
    by_name: str | None = None  # From format 3: the identity, with bundled models by their names.


class Stream:
    """Made by `Sampler.stream`. Use each stream from one thread at a time.

    Any span can be generated without those before it, so a stream's state is its position, and the backlogs
    of any appliances under control. The rest is a cache.
    """

    def __init__(self, loads: Mapping[str, Load], mains: Mains, state: State) -> None:
        self._loads, self._mains, self._opened, request = loads, mains, state, state.request
        self._request, self._position = request, request.offset
        self.appliances, self.seed, self.period_s = list(request.appliances), request.seed, request.period_s
        self._midnight = self._solar_lo = request.offset
        self._solar_w: Floats = np.zeros((request.n, 0))  # From step `_solar_lo` on.
        self._check(1)
        self._buffer = PrefetchBuffer([loads[name] for name in self.appliances], self._next(1).span)
        self._controls: dict[str, ControlledLoad] = {}
        for name in self.appliances:
            if saved := (state.control or {}).get(name):
                self._control(name).restore(saved)
            elif loads[name].windows:
                self._control(name)
        self._buffer.read(request.offset, request.offset + 1)  # Now, so that the first step is like any.

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream, (self._loads, self._mains, self._state())

    def _next(self, steps: int) -> Request:
        return replace(self._request, offset=self._position, steps=steps)

    @property
    def position(self) -> int:
        """The number of the next step."""
        return self._position

    @property
    def time(self) -> datetime:
        """When the next step begins."""
        return self._next(1).start

    def state(self) -> dict[str, Any]:
        """Plain JSON data for `Sampler.resume`."""
        plain: dict[str, Any] = to_plain(self._state())
        return plain

    def _state(self) -> State:
        control = {name: control.state() for name, control in self._controls.items()}
        return replace(self._opened, request=self._next(1), control=control or None)

    def hold(self, appliance: str, held: ArrayLike = True) -> None:
        """From the next step, hold it where `held`: one bool, or one per home."""
        self._control(match_name(appliance, self.appliances)).signals.hold(held, (self._request.n,))

    def limit(self, appliance: str, watts: ArrayLike | None) -> None:
        """From the next step, cap its power: by one number, one per home, or None to lift the cap."""
        self._control(match_name(appliance, self.appliances)).signals.limit(watts, (self._request.n,))

    @property
    def waiting(self) -> Ints:
        """(profiles, appliances): how many uses have come due, and have not started."""
        return np.asarray(self._backlogs()[0], np.int64)

    @property
    def owed_wh(self) -> Floats:
        """(profiles, appliances): the energy that control has withheld, and that is still to be made up."""
        return np.asarray(self._backlogs()[1])

    @property
    def unmet_wh(self) -> Floats:
        """(profiles, appliances): the energy that control has withheld for good, since the start."""
        return np.asarray(self._backlogs()[2])

    def _backlogs(self) -> Floats:
        """(3, profiles, appliances), as `ControlledLoad.backlog` gives them."""
        table = np.zeros((3, self._request.n, len(self.appliances)))
        for name, control in self._controls.items():
            table[:, :, self.appliances.index(name)] = control.backlog()
        return table

    @property
    def solar(self) -> Floats:
        """(profiles,): the watts that the roofs generated in the latest step."""
        step, solar = self._position - 1, self._mains.solar
        if not solar or step < 0:
            return np.zeros(self._request.n, np.float32)
        if not 0 <= step - self._solar_lo < self._solar_w.shape[1]:
            steps = min(max(self._midnight - step, 1), self._buffer.steps)  # The weather may end then.
            self._solar_w = solar.watts(replace(self._request, offset=step, steps=steps).span)
            self._solar_lo = step
        return self._solar_w[:, step - self._solar_lo].copy()

    def _control(self, name: str) -> ControlledLoad:
        if name not in self._controls:
            load = self._buffer.loads.pop(self.appliances.index(name))
            endless = replace(self._next(1).span, hi=PROFILES_APART)
            self._controls[name] = ControlledLoad(Signals(name, load, endless), endless, self._buffer.steps)
        return self._controls[name]

    def step(self) -> Floats:
        """The next step: (profiles, appliances) float32 watts."""
        self._check(1)
        watts = self._buffer.read(self._position, self._position + 1)[:, 0].T.copy()
        self._position += 1
        for name, control in self._controls.items():
            control.fill(watts[:, self.appliances.index(name), None])
        return watts

    def take(self, steps: int) -> Profiles:
        """The next `steps` steps."""
        request = self._next(whole_number(steps, "steps", 1))
        check_memory(request.values, "take fewer steps at a time")
        self._check(request.steps)
        if request.steps > self._buffer.steps // 2:  # So long a block gains nothing from the buffer.
            free = tuple(name for name in self.appliances if name not in self._controls)
            made = generate(self._loads, self._mains, replace(request, appliances=free))
            watts = {name: made[name] if name in free else request.span.empty() for name in self.appliances}
        else:
            block = self._buffer.read(self._position, self._position + request.steps)
            watts = dict(zip(self.appliances, block.transpose(0, 2, 1).copy(), strict=True))
        self._position += request.steps
        for name, control in self._controls.items():
            control.fill(watts[name])
        return Profiles(watts, request, self._mains)

    def skip(self, steps: int) -> None:
        """Move on by `steps` steps. Only the appliances under control have to be generated for that."""
        self._position += (steps := whole_number(steps, "steps", 0))
        for control in self._controls.values():
            control.skip(steps)

    def _check(self, steps: int) -> None:
        """Warn, or raise for a lack of weather, when these steps reach a new day."""
        if self._position + steps > self._midnight:
            note_caveats(self._loads, self._next(steps))
            clock, end = self._request.span.clock, self._position + steps
            self._midnight = int(clock.steps((clock.days(end - 1, end)[-1:] + 1) * DAY_MS)[0])
