"""What every writer draws from: a request, generated in parts that are small enough to hold."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from cag_runtime.profiles import Profiles
from cag_runtime.request import Request
from cag_runtime.sampler import Sampler

T = TypeVar("T")

PART_ROWS = 2**21  # Profiles times steps in a part, counted at the model's own period.
PART_VALUES = 2**23  # Rows times appliances: 32 MB.


def split(request: Request, rows: int) -> Iterator[Request]:
    """Parts of at most `rows` profiles times steps: whole profiles, or the pieces of one in turn."""
    steps = max(1, min(request.steps, rows))
    n = max(1, rows // request.steps)
    last, end = request.first + request.n, request.offset + request.steps
    for first in range(request.first, last, n):
        for offset in range(request.offset, end, steps):
            yield replace(
                request, first=first, n=min(n, last - first), offset=offset, steps=min(steps, end - offset)
            )


@dataclass(frozen=True)
class Source:
    sampler: Sampler
    request: Request
    jobs: int = 1

    @property
    def metadata(self) -> dict[str, float | int | str]:
        request = self.request
        return {
            "period_s": float(request.period_s),
            "start": request.start.isoformat(),
            "tz": request.tz,
            "seed": request.seed,
            "first": request.first,
            "model": self.sampler.identity,
        }

    @property
    def noisy(self) -> bool:
        """Whether the mains differs from the total."""
        return bool(self.sampler.noise_w)

    def only(self, appliance: str) -> "Source":
        return replace(self, request=replace(self.request, appliances=(appliance,)))

    def parts(self, encode: Callable[[Profiles], T], most_rows: int = PART_ROWS) -> Iterator[T]:
        """Each part as `encode` leaves it, by profile and then by time."""
        coarser = self.request.period_s / self.sampler.period_s
        rows = min(most_rows, int(PART_ROWS / coarser), PART_VALUES // len(self.request.appliances))
        return self.map(lambda part: encode(self.sampler.generate(part)), split(self.request, rows))

    def map(self, function: Callable[[Request], T], parts: Iterable[Request]) -> Iterator[T]:
        """Results in order, from `jobs` threads. Unlike `Executor.map`, it never runs far ahead."""
        if self.jobs == 1:
            yield from map(function, parts)
            return
        with ThreadPoolExecutor(self.jobs) as pool:
            running: deque[Future[T]] = deque()
            for part in parts:
                running.append(pool.submit(function, part))
                if len(running) > self.jobs:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
