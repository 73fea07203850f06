"""Endless profiles, a step or a block at a time, in constant memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError
from cag_runtime.manifest import FORMAT
from cag_runtime.profiles import Profiles
from cag_runtime.request import Request, check_memory, whole_number
from cag_runtime.schema import from_plain, to_plain

if TYPE_CHECKING:
    from cag_runtime.sampler import Sampler

LANE_PROFILES = 500  # A lane, so many profiles of one appliance, refills within a few tens of ms.
AHEAD_VALUES = 2**25  # What the buffer may hold: 128 MB. Each refill plans its days again, so more is faster.
AHEAD_STEPS = 2**13, 2**7  # The most and the fewest steps that are generated ahead.
PAGE_VALUES = 2**18  # Steps are handed out from pages of about this size.


@dataclass(frozen=True)
class State:
    format: int
    model: str
    request: Request  # Its offset is the next step.


class Stream:
    """Made by `Sampler.stream`. Use each stream from one thread at a time.

    Any span can be generated without those before it, so a stream's state is just its position. The
    rest is a buffer, whose lanes run out at different steps so that no one step pays for them all.
    """

    def __init__(self, sampler: "Sampler", request: Request) -> None:
        self._sampler, self._request = sampler, request
        self.appliances, self.seed, self.period_s = list(request.appliances), request.seed, request.period_s
        width, coarser = request.n * len(self.appliances), request.period_s / sampler.period_s
        most, fewest = AHEAD_STEPS
        self._ahead = max(int(min(max(AHEAD_VALUES // width, fewest), most / coarser)), 1)
        check_memory(width * self._ahead, "ask for fewer profiles, and run the rest elsewhere with `first`")
        self._lanes = [
            (a, p) for a in range(len(self.appliances)) for p in range(0, request.n, LANE_PROFILES)
        ]
        self._ring = np.empty((len(self.appliances), request.n, self._ahead), np.float32)
        self._page_steps = max(1, PAGE_VALUES // width)
        self._position = request.offset
        self._page: Iterator[Floats] = iter(())
        self._filled = [self._position] * len(self._lanes)
        for lane in range(len(self._lanes)):
            self._refill(lane, -(-self._ahead * (lane + 1) // len(self._lanes)))

    @classmethod
    def resume(cls, sampler: "Sampler", state: Mapping[str, Any]) -> "Stream":
        saved = from_plain(State, state, "state")
        if saved.format != FORMAT or saved.model != sampler.identity:
            raise CagError("this state comes from another model or scenario; load the one that made it")
        old = saved.request
        sampler.request(period=old.period_s, tz=old.tz, appliances=old.appliances)
        whole_number(old.offset, "the state's offset", 0)
        return cls(sampler, old)

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream, (self._sampler, self._next(1))

    def _next(self, steps: int) -> Request:
        return replace(self._request, offset=self._position, steps=steps)

    @property
    def time(self) -> datetime:
        """When the next step begins."""
        return self._next(1).start

    def state(self) -> dict[str, Any]:
        """Plain JSON data for `Sampler.resume`."""
        plain: dict[str, Any] = to_plain(State(FORMAT, self._sampler.identity, self._next(1)))
        return plain

    def step(self) -> Floats:
        """The next step: (profiles, appliances) float32 watts."""
        watts = next(self._page, None)
        if watts is None:
            self._page = iter(self._turn_page())
            watts = next(self._page)
        self._position += 1
        return watts

    def take(self, steps: int) -> Profiles:
        """The next `steps` steps."""
        request = self._next(whole_number(steps, "steps", 1))
        if steps > self._ahead // 2:
            profiles = self._sampler.generate(request)
            self.skip(steps)
            return profiles
        block = np.empty((len(self.appliances), request.n, steps), np.float32)
        while (done := self._position - request.offset) < steps:
            ready = self._ready(steps - done)
            block[:, :, done : done + ready.shape[2]] = ready
            self.skip(ready.shape[2])
        return Profiles(dict(zip(self.appliances, block, strict=True)), request, self._sampler.noise_w)

    def skip(self, steps: int) -> None:
        """Move on by `steps` steps without generating them."""
        self._position += whole_number(steps, "steps", 0)
        self._page = iter(())

    def _turn_page(self) -> Floats:
        return self._ready(self._page_steps).copy().T.copy()  # Gathering first makes the turn cache-friendly.

    def _ready(self, most: int) -> Floats:
        """(appliances, profiles, steps): from one to `most` steps of the buffer, from the position on."""
        for lane, filled in enumerate(self._filled):
            if filled <= self._position:  # After a skip, a lane returns to its own turn.
                self._refill(lane, self._ahead - (self._position - filled) % self._ahead)
        at = self._position % self._ahead
        return self._ring[:, :, at : at + min(most, min(self._filled) - self._position)]

    def _refill(self, lane: int, steps: int) -> None:
        appliance, profile = self._lanes[lane]
        name, n = self.appliances[appliance], min(LANE_PROFILES, self._request.n - profile)
        request = replace(self._next(steps), appliances=(name,), first=self._request.first + profile, n=n)
        watts, ring = self._sampler.generate(request)[name], self._ring[appliance, profile : profile + n]
        at = self._position % self._ahead
        before_the_end = min(steps, self._ahead - at)
        ring[:, at : at + steps], ring[:, : steps - before_the_end] = np.split(
            watts, [before_the_end], axis=1
        )
        self._filled[lane] = self._position + steps
