"""The sampler: households from a model or a scenario."""

import hashlib
import secrets
from collections.abc import Callable, Generator, Iterable, Mapping
from datetime import date
from os import PathLike
from typing import Any

from cag_runtime.arrays import Bools, Floats
from cag_runtime.control.events import controlled_events
from cag_runtime.control.signals import ByAppliance, read_signals
from cag_runtime.errors import CagError
from cag_runtime.events import Events, events_of
from cag_runtime.generation import Generation
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.homes.seasons import note_unseen_months
from cag_runtime.homes.weather import WeatherSource, read_weather
from cag_runtime.loads import Load
from cag_runtime.mains import Mains
from cag_runtime.model.loading import Model, find_manifest, released_identity
from cag_runtime.names import match_name
from cag_runtime.parallel.cores import Result, Task, map_in_order
from cag_runtime.planning.calendar import Clock
from cag_runtime.planning.spans import Span
from cag_runtime.profiles import Profiles
from cag_runtime.progress import Advance, ignore, progress
from cag_runtime.request import Request, check_jobs, check_memory, whole_number
from cag_runtime.scenario import ScenarioSource, load_of, read_scenario
from cag_runtime.stream import Stream
from cag_runtime.times import DAY_S, Duration, format_duration, parse_duration, parse_start, parse_zone

DEFAULT_START = "2027-01-04"  # A Monday.
ONE_STEP_S = 0.001  # The duration to ask of a stream, whose weather need only cover its first step.
COARSEST_RATIO = 2**22  # Of a requested period to the model's: one step must fit in a batch or two.
TRAIT_VALUES = 1000  # About the memory that drawing the traits of one load takes, per home.
FORK_VALUES = 2**26  # At the model's period. A smaller request goes to threads, which start faster.


class Sampler:
    """Generates profiles. It never changes once loaded, so threads may share it, and it pickles."""

    def __init__(self, loads: Mapping[str, Load], mains: Mains | float = 0.0) -> None:
        manifests = [model.manifest for load in loads.values() for model in load.models]
        self.loads, self.mains = dict(loads), mains if isinstance(mains, Mains) else Mains(mains)
        self.noise_w = self.mains.noise_w
        self.period_s = max(load.model.manifest.period_s for load in loads.values())
        self.has_clock = any(manifest.clock for manifest in manifests)
        self.tz = next((manifest.tz for manifest in manifests if manifest.clock), "UTC")

    @classmethod
    def load(cls, manifest: str | PathLike[str] | None = None, *, device: str = "cpu") -> "Sampler":
        """From a manifest's path, or a bundled model's name, such as "town". The default is "household"."""
        return cls.of(Model.load(find_manifest(manifest), device))

    @classmethod
    def of(cls, model: Model) -> "Sampler":
        return cls({name: load_of(model, name) for name in model.manifest.appliances})

    @classmethod
    def from_scenario(cls, scenario: ScenarioSource, *, device: str = "cpu") -> "Sampler":
        """From a TOML or JSON file, or a dictionary of the same shape."""
        return cls(*read_scenario(scenario, device))

    @property
    def appliances(self) -> list[str]:
        return list(self.loads)

    @property
    def identity(self) -> str:
        """The SHA-256 of the manifest; for a scenario, of its settings and its models' identities."""
        return self._identity(lambda model: model.identity)

    def made(self, identity: str) -> bool:
        """Whether a state with this identity is its own, or from a bundled model that it has replaced."""
        return identity in (self.identity, self._identity(released_identity))

    def _identity(self, of_model: Callable[[Model], str]) -> str:
        first = next(iter(self.loads.values())).model
        parts, whole = (
            [(name, *load.settings(of_model)) for name, load in loads.items()]
            for loads in (self.loads, Sampler.of(first).loads)
        )
        if sorted(parts, key=repr) == sorted(whole, key=repr) and not self.noise_w:
            return of_model(first)
        return hashlib.sha256(repr((parts, self.noise_w)).encode()).hexdigest()

    def request(
        self,
        n: int = 1,
        duration: Duration | None = None,
        *,
        seed: int | None = None,
        start: str | date | None = None,
        period: Duration | None = None,
        tz: str | None = None,
        appliances: Iterable[str] | None = None,
        first: int = 0,
        weather: WeatherSource | None = None,
        total: bool = False,
        sum: bool = False,
    ) -> Request:
        """Check the arguments of `sample`, and fill in their defaults, without generating anything."""
        period_s = self.period_s if period is None else parse_duration(period, "period")
        finest_s = min(load.period_ms for load in self.loads.values()) / 1000
        if not finest_s <= period_s <= finest_s * COARSEST_RATIO:
            raise CagError(
                f"the period {format_duration(period_s)} is out of this model's range; give one from "
                f"{format_duration(finest_s)}, its own, to {format_duration(finest_s * COARSEST_RATIO)}"
            )
        if duration is None:
            steps = max(1, round((DAY_S if self.has_clock else 3600) / period_s))
        else:
            steps = -(-round(parse_duration(duration) * 1000) // round(period_s * 1000))
        chosen = [appliances] if isinstance(appliances, str) else appliances
        names = self.loads if chosen is None else dict.fromkeys(match_name(x, self.loads) for x in chosen)
        if not names:
            raise CagError(f"no appliance is chosen; choose from {', '.join(self.loads)}")
        zone = parse_zone(self.tz if tz is None else tz)
        return Request(
            appliances=tuple(names),
            seed=secrets.randbits(32) if seed is None else whole_number(seed, "the seed", 0, 2**63 - 1),
            first=whole_number(first, "first", 0),
            n=whole_number(n, "n", 1),
            offset=0,
            steps=steps,
            period_s=period_s,
            origin_s=parse_start(DEFAULT_START if start is None else start, zone).timestamp(),
            tz=zone.key,
            weather=None if weather is None else DailyWeather.of(read_weather(weather, zone), zone),
            total=bool(total),
            sum=bool(sum),
        )

    def note_unseen_months(self, request: Request) -> None:
        """Warn, once, of months in `request` that a model's recording lacks."""
        for model in {model for name in request.appliances for model in self.loads[name].models}:
            note_unseen_months(model.manifest, request.span)

    def sample(
        self,
        n: int = 1,
        duration: Duration | None = None,
        *,
        seed: int | None = None,
        start: str | date | None = None,
        period: Duration | None = None,
        tz: str | None = None,
        appliances: Iterable[str] | None = None,
        first: int = 0,
        weather: WeatherSource | None = None,
        total: bool = False,
        sum: bool = False,
        hold: ByAppliance | None = None,
        limit: ByAppliance | None = None,
        jobs: int = 1,
    ) -> Profiles:
        """Generate profiles `first` to `first + n`, on up to `jobs` cores. docs/sampling.md has examples.

        Without a duration, a profile lasts a day, or an hour for a model with no clock. A duration that
        ends within a step includes that step. Without a `seed`, one is drawn. `start` is read in the zone
        `tz`. That and the `period` default to the model's own, and `appliances` to all of them. `weather` is
        a CSV file, or a pair of times and degrees Celsius; without it, a model draws from its own climate.
        `total` keeps only each home's total, and `sum` only the sum over the homes, as one profile.
        `hold` and `limit` map appliances to arrays that broadcast to (n, steps): see docs/control.md.
        """
        request = self.request(
            n,
            duration,
            seed=seed,
            start=start,
            period=period,
            tz=tz,
            appliances=appliances,
            first=first,
            weather=weather,
            total=total,
            sum=sum,
        )
        with progress("Sampling", request.values) as advance:
            profiles = self.generate(request, jobs, advance, hold=hold, limit=limit)
        self.note_unseen_months(request)
        return profiles

    def generate(
        self,
        request: Request,
        jobs: int = 1,
        advance: Advance = ignore,
        *,
        hold: ByAppliance | None = None,
        limit: ByAppliance | None = None,
    ) -> Profiles:
        """The profiles of `request`. `advance` is told the number of values in each finished batch."""
        return Generation(self, request, check_jobs(jobs), advance, hold, limit).profiles()

    def map(
        self, function: Callable[[Task], Result], tasks: Iterable[Task], request: Request, jobs: int
    ) -> Generator[Result, None, None]:
        """For tasks that generate parts of `request`. A result's arrays hold only until the next is taken."""
        loads = [self.loads[name] for name in request.appliances]
        for load in loads if jobs > 1 else ():  # Once, and not in every worker.
            load.model.prepare(load.appliance)
        large = request.values * request.period_s / self.period_s >= FORK_VALUES
        on_cpu = all(load.model.device == "cpu" for load in loads)  # CUDA does not survive a fork.
        return map_in_order(function, tasks, jobs, may_fork=large and on_cpu)

    def homes(self, n: int = 1, seed: int = 0, first: int = 0) -> dict[str, Floats | Bools]:
        """What was drawn for profiles `first` to `first + n` of a seed, as arrays of `n`.

        An appliance's name tells which homes own it, and a name like `Unmetered.mean_w` gives a trait.
        """
        numbers = whole_number(seed, "the seed", 0, 2**63 - 1), whole_number(first, "first", 0)
        span = Span(*numbers, whole_number(n, "n", 1), 0, 0, Clock(1000, 0, None))
        check_memory(span.n * TRAIT_VALUES * len(self.loads), "ask for fewer at a time with `first`")
        table: dict[str, Floats | Bools] = {}
        for name, load in self.loads.items():
            table[name] = load.ratings(span) > 0
            table |= {f"{name}.{trait}": values for trait, values in load.traits(span).items()}
        return table

    def events(
        self, request: Request, *, hold: ByAppliance | None = None, limit: ByAppliance | None = None
    ) -> dict[str, Events]:
        """Every use in the requested profiles, timed at the model's own period."""
        span, controlled = request.span, read_signals(self.loads, request, hold, limit)
        return {
            name: controlled_events(self.loads[name], span, controlled[name])
            if name in controlled
            else events_of(self.loads[name], span)
            for name in request.appliances
        }

    def stream(
        self,
        n: int = 1,
        *,
        seed: int | None = None,
        start: str | date | None = None,
        period: Duration | None = None,
        tz: str | None = None,
        appliances: Iterable[str] | None = None,
        first: int = 0,
        weather: WeatherSource | None = None,
    ) -> Stream:
        """Endless profiles, with the values that `sample` gives for the same options."""
        request = self.request(
            n,
            ONE_STEP_S,
            seed=seed,
            start=start,
            period=period,
            tz=tz,
            appliances=appliances,
            first=first,
            weather=weather,
        )
        return Stream(self, request)

    def resume(self, state: Mapping[str, Any]) -> Stream:
        """Go on from where `Stream.state` was taken, in any process that loaded the same model."""
        return Stream.resume(self, state)


def load_sampler(
    manifest: str | PathLike[str] | None, scenario: ScenarioSource | None, device: str = "cpu"
) -> Sampler:
    """For the callers that take either a manifest or a scenario."""
    if scenario is None:
        return Sampler.load(manifest, device=device)
    if manifest is not None:
        raise CagError("give a manifest or a scenario, not both; a scenario names its own models")
    return Sampler.from_scenario(scenario, device=device)
