"""What every writer draws from: a request, generated in parts that are small enough to hold."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import tee
from typing import TypeVar

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.generation import Generation
from cag_runtime.mains import Mains
from cag_runtime.parallel.cores import map_parts
from cag_runtime.parallel.dask import map_on_cluster
from cag_runtime.profiles import Profiles, as_profile
from cag_runtime.progress import Advance, ignore, progress
from cag_runtime.request import Request
from cag_runtime.sampler import Sampler
from cag_runtime.writers.names import escaped, stored_names

T = TypeVar("T")

PART_ROWS = 2**22  # Profiles times steps in a part, counted at the model's own period.
PART_VALUES = 2**23  # Rows times appliances: 32 MB.
SHARE_VALUES = 2**27  # Of a cluster's task, at the model's period: the work that a lost worker costs.
RESERVED = ("profile", "time", "total", "mains", "seed", "model")  # The columns of a table.


def split(request: Request, rows: int) -> Iterator[Request]:
    """Parts of at most `rows` profiles times steps, as `Span.split` cuts them."""
    for part in replace(request.span, n=request.rows).split(rows, request.n):
        n = request.n if request.sum else part.n
        yield replace(request, first=part.first, n=n, offset=part.lo, steps=part.hi - part.lo)


@dataclass(frozen=True)
class Source:
    sampler: Sampler
    request: Request
    jobs: int = 1
    scheduler: str | None = None  # The Dask cluster that adds up a sum.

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
    def derived(self) -> tuple[str, ...]:
        """The attributes of `Profiles` that files hold too, since they differ from the total."""
        mains, whole_homes = self.sampler.mains, not (self.request.total or self.request.sum)
        return ("solar", "net") * bool(mains.solar) + ("mains",) * (whole_homes and mains != Mains())

    def column_names(self, make_safe: Callable[[str], str] = escaped) -> list[str]:
        """Of the watts in a table, whose rows are each one step of one profile."""
        appliances = () if self.request.total else self.request.appliances
        stored = stored_names(appliances, make_safe, RESERVED + self.derived)
        return [*stored.values(), "total", *self.derived]

    def columns(self, part: Profiles) -> list[Floats]:
        """Flat columns of watts, in the order of `column_names`."""
        appliances = () if self.request.total else part.values()
        return [x.ravel() for x in (*appliances, part.total, *(getattr(part, name) for name in self.derived))]

    def parts(self, encode: Callable[[Profiles], T], most_rows: int = PART_ROWS) -> Generator[T, None, None]:
        """Each part as `encode` leaves it, by profile and then by time."""
        return self._generated(encode, self._split(self.request, most_rows))

    def arrays(self) -> Generator[Profiles, None, None]:
        """Each appliance's watts in turn, by profile and then by time. Larger batches make this faster."""
        whole = self.request
        alone = [whole] if whole.total else [replace(whole, appliances=(name,)) for name in whole.appliances]
        parts = (part for request in alone for part in self._split(request, PART_ROWS))
        return self._generated(lambda part: part, parts)

    def generate(self, part: Request, advance: Advance = ignore) -> Profiles:
        """One part, on all the cores or, if it is a sum, on the cluster."""
        if not (self.scheduler and part.sum):
            return Generation(self.sampler, part, self.jobs, advance).profiles()
        tasks, sampler = self.shares(part), self.sampler
        sums = {name: np.zeros(part.steps, np.int64) for name in part.appliances}
        for share in map_on_cluster(self.scheduler, lambda task: Generation(sampler, task).sums(), tasks):
            sums = {name: sums[name] + units for name, units in share.items()}
            advance(part.values / len(tasks))
        return Profiles(as_profile(sums, part.total), part, sampler.mains)

    def shares(self, request: Request) -> list[tuple[Request]]:
        """The request's homes, divided among a cluster's tasks. Even a small one is divided into 16."""
        profile_values = request.values / request.n * request.period_s / self.sampler.period_s
        n = max(1, min(-(-request.n // 16), int(SHARE_VALUES / profile_values)))
        return [(replace(request, first=x.first, n=x.n),) for x in request.span.split(n * request.steps, n)]

    def _generated(
        self, encode: Callable[[Profiles], T], parts: Iterable[Request]
    ) -> Generator[T, None, None]:
        with progress("Sampling", self.request.values) as advance:
            if self.request.sum:  # Each part takes every home, so the cores share the work within it.
                yield from (encode(self.generate(part, advance)) for part in parts)
            else:
                yield from self.map(lambda part: encode(self.sampler.generate(part)), parts, advance)

    def map(
        self, function: Callable[[Request], T], parts: Iterable[Request], advance: Advance
    ) -> Generator[T, None, None]:
        """Results in order, from `jobs` cores."""
        to_make, to_count = tee(parts)
        loads = [self.sampler.loads[name] for name in self.request.appliances]
        with closing(map_parts(function, to_make, loads, self.request, self.jobs)) as results:
            for result, part in zip(results, to_count, strict=True):
                yield result
                advance(part.values)

    def _split(self, request: Request, most_rows: int) -> Iterator[Request]:
        rows = int(PART_ROWS * self.sampler.period_s / request.period_s)
        return split(request, min(rows, most_rows, PART_VALUES // len(request.names)))
