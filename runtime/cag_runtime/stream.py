"""Endless profiles, a step or a block at a time, in constant memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from cag_runtime.arrays import Floats, Ints
from cag_runtime.control.live import ControlState, LiveControl
from cag_runtime.errors import CagError
from cag_runtime.lanes import open_lanes
from cag_runtime.model.schema import check_format, from_plain, require, to_plain
from cag_runtime.names import match_name
from cag_runtime.planning.calendar import DAY_MS
from cag_runtime.profiles import Profiles
from cag_runtime.request import Request, check_memory, whole_number
from cag_runtime.times import DAY_S

if TYPE_CHECKING:
    from cag_runtime.sampler import Sampler

STATE_FORMAT = 2  # The version of what `Stream.state` returns.
AHEAD_STEPS = 2**13, 2**7  # The most and the fewest steps that are generated ahead.
MOST_AHEAD_DAYS = 32  # With hourly steps, a stream would otherwise generate a year when it opens.
AHEAD_VALUES = 2**25  # What the lanes usually hold: 128 MB.
# A shorter refill spends much on the uses and blocks that its ends cut. To spare that, they take 512 MB.
THRIFTY_STEPS, MOST_AHEAD_VALUES = 2**10, 2**27
PAGE_VALUES = 2**18  # `step` copies about so many values at once out of the lanes: a page.
FEWEST_PAGE_STEPS = 16
FEWEST_PAGES = 56  # In a full lane. Lanes run out at the ends of pages, and few are to do so together.


@dataclass(frozen=True)
class State:
    format: int
    model: str
    request: Request  # Its offset is the next step.
    control: dict[str, ControlState] | None = None


class Stream:
    """Made by `Sampler.stream`. Use each stream from one thread at a time.

    Any span can be generated without those before it, so a stream's state is its position, and the backlogs
    of any appliances under control. The rest is a cache. Steps are generated ahead in lanes, which run out
    at different steps, so that no one step refills them all. What is under control overwrites their values.
    """

    def __init__(
        self, sampler: "Sampler", request: Request, control: Mapping[str, ControlState] | None = None
    ) -> None:
        require(not (request.total or request.sum), "a stream gives every appliance of every home")
        sampler.note_unseen_months(request)
        self._sampler, self._request = sampler, request
        self.appliances, self.seed, self.period_s = list(request.appliances), request.seed, request.period_s
        width = request.n * len(self.appliances)  # Values in a step.
        self._ahead = _steps_ahead(width, request.period_s, sampler.period_s)
        self._page_steps = min(max(PAGE_VALUES // width, FEWEST_PAGE_STEPS), -(-self._ahead // FEWEST_PAGES))
        self._ahead -= self._ahead % self._page_steps
        check_memory(width * self._ahead, "ask for fewer profiles, and run the rest elsewhere with `first`")
        span = replace(request, steps=1).span
        loads = (sampler.loads[name] for name in self.appliances)
        self._lanes = [lane for load in loads for lane in open_lanes(load, span, self._ahead)]
        self._position = request.offset
        self._page: Iterator[Floats] = iter(())
        pages = self._ahead // self._page_steps
        for turn, lane in enumerate(self._lanes, start=1):  # Unequal first fills stagger the refills.
            lane.refill(self._position, -(-pages * turn // len(self._lanes)) * self._page_steps)
        self._controls: dict[int, LiveControl] = {}  # By column.
        for name, saved in (control or {}).items():
            self._control(name, saved)
        for name in self.appliances:
            if sampler.loads[name].windows:
                self._control(name)

    @classmethod
    def resume(cls, sampler: "Sampler", state: Mapping[str, Any]) -> "Stream":
        check_format(state, STATE_FORMAT)
        saved = from_plain(State, state, "state")
        if not sampler.made(saved.model):
            raise CagError("this state comes from another model or scenario; load the one that made it")
        old = saved.request
        # Only to check that this sampler can serve it, as a state may have been edited.
        sampler.request(period=old.period_s, tz=old.tz, appliances=old.appliances)
        whole_number(old.offset, "the state's offset", 0)
        return cls(sampler, old, saved.control)

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream, (self._sampler, self._next(1), self._control_states())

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
        state = State(STATE_FORMAT, self._sampler.identity, self._next(1), self._control_states())
        plain: dict[str, Any] = to_plain(state)
        return plain

    def hold(self, appliance: str, held: ArrayLike = True) -> None:
        """From the next step, start no use of it where `held`: one bool, or one per home."""
        self._control(appliance).hold(held)

    def limit(self, appliance: str, watts: ArrayLike | None) -> None:
        """From the next step, cap its power: by one number, one per home, or None to lift the cap."""
        self._control(appliance).limit(watts)

    @property
    def waiting(self) -> Ints:
        """(profiles, appliances): how many uses have come due, and have not started."""
        waiting = np.zeros((self._request.n, len(self.appliances)), np.int64)
        for column, control in self._controls.items():
            waiting[:, column] = control.waiting
        return waiting

    @property
    def owed_wh(self) -> Floats:
        """(profiles, appliances): the energy that limits have withheld, and that is still to be made up."""
        owed_wh = np.zeros((self._request.n, len(self.appliances)))
        for column, control in self._controls.items():
            owed_wh[:, column] = control.owed_wh
        return owed_wh

    def _control(self, appliance: str, saved: ControlState | None = None) -> LiveControl:
        name = appliance if appliance in self.appliances else match_name(appliance, self.appliances)
        column = self.appliances.index(name)
        if column not in self._controls:
            self._controls[column] = LiveControl(name, self._sampler.loads[name], self._next(1).span, saved)
        return self._controls[column]

    def _control_states(self) -> dict[str, ControlState] | None:
        return {self.appliances[column]: x.state() for column, x in self._controls.items()} or None

    def step(self) -> Floats:
        """The next step: (profiles, appliances) float32 watts."""
        watts = next(self._page, None)
        if watts is None:
            self._page = iter(self._next_page())
            watts = next(self._page)
        self._position += 1
        if self._controls:
            for column, control in self._controls.items():
                control.fill(watts[:, column, None])
        return watts

    def take(self, steps: int) -> Profiles:
        """The next `steps` steps."""
        steps = whole_number(steps, "steps", 1)
        request = self._next(steps)
        if steps > self._ahead // 2:  # So long a block gains nothing from the lanes.
            check_memory(request.values, "take fewer steps at a time")
            free = tuple(name for column, name in enumerate(self.appliances) if column not in self._controls)
            made = self._sampler.generate(replace(request, appliances=free))
            watts = [made[name] if name in made else request.span.empty() for name in self.appliances]
            self._move(steps)
        else:
            block = np.empty((len(self.appliances), request.n, steps), np.float32)
            while (done := self._position - request.offset) < steps:
                ready = self._ready(steps - done)
                block[:, :, done : done + ready.shape[2]] = ready
                self._move(ready.shape[2])
            watts = list(block)
        for column, control in self._controls.items():
            control.fill(watts[column])
        return Profiles(dict(zip(self.appliances, watts, strict=True)), request, self._sampler.noise_w)

    def skip(self, steps: int) -> None:
        """Move on by `steps` steps. Only the appliances under control have to be generated for that."""
        steps = whole_number(steps, "steps", 0)
        self._move(steps)
        for control in self._controls.values():
            control.skip(steps)

    def _move(self, steps: int) -> None:
        self._position += steps
        self._page = iter(())

    def _next_page(self) -> Floats:
        """(steps, profiles, appliances)."""
        return self._ready(self._page_steps).T.copy()

    def _ready(self, most: int) -> Floats:
        """(appliances, profiles, steps): from one to `most` steps of the lanes, from the position on."""
        # One day at a time, so that the error comes with the first step that lacks weather.
        if self._request.weather:
            clock = self._next(1).span.clock
            midnight = (clock.days(self._position, self._position + 1)[-1:] + 1) * DAY_MS
            most = min(most, max(int(clock.steps(midnight)[0]) - self._position, 1))
        for lane in self._lanes:
            if lane.span.hi <= self._position:
                # After a skip, fill only up to where it would have run out anyway, to stay staggered.
                skipped = (self._position - lane.span.hi) % self._ahead
                lane.refill(self._position, self._ahead - skipped)
        end = min(self._position + most, *(lane.span.hi for lane in self._lanes))
        watts = np.concatenate([lane.watts(self._position, end) for lane in self._lanes])
        return watts.reshape(len(self.appliances), self._request.n, -1)


def _steps_ahead(width: int, period_s: float, model_period_s: float) -> int:
    """The length of a full lane, for steps of `width` values."""
    most, fewest = AHEAD_STEPS
    model_steps = period_s / model_period_s  # In one of the stream's.
    longest = min(most / model_steps, MOST_AHEAD_DAYS * DAY_S / period_s)
    affordable = max(
        AHEAD_VALUES // width, min(MOST_AHEAD_VALUES // width, THRIFTY_STEPS // model_steps), fewest
    )
    return max(int(min(affordable, longest)), 1)
