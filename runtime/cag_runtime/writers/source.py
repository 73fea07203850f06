"""What every writer draws from: a request, generated in parts that are small enough to hold."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import TypeVar

from cag_runtime.arrays import Floats
from cag_runtime.generation import fork_pays, generate
from cag_runtime.mains import Mains
from cag_runtime.parallel import map_on_cores
from cag_runtime.profiles import Profiles
from cag_runtime.progress import Advance, ignore, progress
from cag_runtime.request import Request
from cag_runtime.sampler import Sampler
from cag_runtime.writers.names import escaped, stored_names

T = TypeVar("T")

PART_VALUES = 2**23  # In a part: 32 MB. At a coarse period, one appliance's own steps count instead.
RESERVED = ("profile", "time", "total", "mains", "seed", "model")  # The columns of a table.


@dataclass(frozen=True)
class Source:
    sampler: Sampler
    request: Request
    ending: str = ""  # The usual one of the format that is being written.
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

    def part_rows(self, request: Request) -> int:
        """The most profiles times steps in a part."""
        return int(PART_VALUES / max(len(request.names), request.period_s / self.sampler.period_s))

    def parts(self, encode: Callable[[Profiles], T], parts: Iterable[Request] | None = None) -> Generator[T]:
        """Each part in turn, as `encode` leaves it. Without `parts`, they are those of the whole request."""

        def run(part: Request) -> tuple[int, T]:
            return part.values, encode(self.generate(part))

        fork = fork_pays(self.sampler.loads, self.request)
        parts = self.request.split(self.part_rows(self.request)) if parts is None else parts
        with progress("Sampling", self.request.values) as advance:
            if self.request.sum:
                yield from (encode(self.generate(part, advance)) for part in parts)
                return
            for values, encoded in map_on_cores(self.jobs, run, zip(parts), fork):
                advance(values)
                yield encoded

    def generate(self, part: Request, advance: Advance = ignore) -> Profiles:
        """Each part of a sum takes every home, so the cores or the cluster share the work within it."""
        jobs, scheduler = (self.jobs, self.scheduler) if part.sum else (1, None)
        return generate(self.sampler.loads, self.sampler.mains, part, jobs, scheduler, advance)
