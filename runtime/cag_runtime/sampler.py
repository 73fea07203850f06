"""The sampler: households from a model or a scenario."""

import hashlib
import logging
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property
from os import PathLike
from typing import Any

from cag_runtime.arrays import Bools, Floats
from cag_runtime.batches import BATCH_VALUES
from cag_runtime.caveats import note_caveats
from cag_runtime.clock import Clock
from cag_runtime.control.signals import ByAppliance, read_signals
from cag_runtime.engine import Model
from cag_runtime.errors import CagError, require
from cag_runtime.events import Events, events_of
from cag_runtime.generation import generate
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.homes.span import Span
from cag_runtime.homes.weather import WeatherSource, read_weather
from cag_runtime.loader import load_model
from cag_runtime.loads import Load
from cag_runtime.mains import Mains
from cag_runtime.model.appliances import WholeHouse
from cag_runtime.model.loading import BUNDLED, find_manifest
from cag_runtime.model.schema import check_format, from_plain
from cag_runtime.names import match_name
from cag_runtime.profiles import Profiles
from cag_runtime.progress import progress
from cag_runtime.request import Request, check_memory, whole_number
from cag_runtime.scenario import ScenarioSource, load_of, read_scenario
from cag_runtime.stream import STATE_FORMAT, State, Stream
from cag_runtime.times import DAY_S, Duration, format_duration, parse_duration, parse_start, parse_zone

log = logging.getLogger(__name__)

DEFAULT_START = "2027-01-04"  # A Monday.


class Sampler:
    """Generates profiles. It never changes once loaded, so threads may share it, and it pickles."""

    def __init__(self, loads: Mapping[str, Load], mains: Mains | None = None) -> None:
        manifests = [model.manifest for load in loads.values() for model in load.models]
        self.loads, self.mains, self.appliances = dict(loads), mains or Mains(), list(loads)
        self.period_s = max(load.model.manifest.period_s for load in loads.values())
        self.has_clock = any(manifest.clock for manifest in manifests)
        houses = [x for x in manifests if any(isinstance(y, WholeHouse) for y in x.appliances.values())]
        self.tz = next((x.tz for x in [*houses, *manifests] if x.clock), "UTC")

    @classmethod
    def load(cls, manifest: str | PathLike[str] | None = None, *, device: str = "cpu") -> "Sampler":
        """From a manifest's path, or a bundled model's name, such as "town". The default is "household"."""
        return cls.of(load_model(find_manifest(manifest), device))

    @classmethod
    def of(cls, model: Model) -> "Sampler":
        return cls({name: load_of(model, name) for name in model.manifest.appliances})

    @classmethod
    def from_scenario(cls, scenario: ScenarioSource, *, device: str = "cpu") -> "Sampler":
        """From a TOML or JSON file, a dictionary of the same shape, or the bundled "nilm"."""
        return cls(*read_scenario(scenario, device))

    @cached_property
    def identity(self) -> str:
        """The SHA-256 of the manifest; for a scenario, of its settings and its models' identities."""
        return self._identity(lambda model: model.identity)

    @cached_property
    def _identity_by_name(self) -> str:
        """The same, with each bundled model's name for its identity. It outlasts a refit of those."""
        return self._identity(lambda model: model.identity_by_name)

    def _identity(self, of_model: Callable[[Model], str]) -> str:
        first = next(iter(self.loads.values())).model
        parts = [(name, *load.settings(of_model)) for name, load in self.loads.items()]
        whole = [(name, *load.settings(of_model)) for name, load in Sampler.of(first).loads.items()]
        if sorted(parts, key=repr) == sorted(whole, key=repr) and self.mains == Mains():
            return of_model(first)
        # Saved states hold this hash, so a setting counts only where it is used.
        mains = self.mains.noise_w if self.mains == Mains(self.mains.noise_w) else self.mains
        return hashlib.sha256(repr((parts, mains)).encode()).hexdigest()

    def _check_period(self, period_s: float) -> None:
        finest_s = min(load.period_ms for load in self.loads.values()) / 1000
        coarsest_s = finest_s * (BATCH_VALUES // 2)  # One step must fit in a batch.
        if not finest_s <= period_s <= coarsest_s:
            raise CagError(
                f"the period {format_duration(period_s)} is out of this model's range; give one from "
                f"{format_duration(finest_s)}, its own, to {format_duration(coarsest_s)}"
            )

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
        """Profiles `first` to `first + n`, checked and with their defaults filled in, but not yet generated.

        Without a duration, a profile lasts a day, or an hour for a model with no clock. A duration that
        ends within a step includes that step. Without a `seed`, one is drawn. `start` is read in the zone
        `tz`. That and the `period` default to the model's own, and `appliances` to all of them. `weather` is
        a file, or a pair of times and degrees Celsius; without it, a model draws from its own climate.
        `total` keeps only each home's total, and `sum` only the sum over the homes, as one profile.
        """
        period_s = self.period_s if period is None else parse_duration(period, "period")
        self._check_period(period_s)
        if duration is None:
            steps = max(1, round((DAY_S if self.has_clock else 3600) / period_s))
        else:
            steps = -(-round(parse_duration(duration) * 1000) // round(period_s * 1000))
        chosen = [appliances] if isinstance(appliances, str) else appliances
        names = self.loads if chosen is None else dict.fromkeys(match_name(x, self.loads) for x in chosen)
        if not names:
            raise CagError(f"no appliance is chosen; choose from {', '.join(self.loads)}")
        zone = parse_zone(self.tz if tz is None else tz)
        days = None if weather is None else DailyWeather.of(read_weather(weather, zone), zone)
        if days and not self.mains.solar:  # A stream's state would otherwise hold it all, for nothing.
            days = replace(days, irradiance=None)
        request = Request(
            appliances=tuple(names),
            seed=secrets.randbits(32) if seed is None else whole_number(seed, "the seed", 0, 2**63 - 1),
            first=whole_number(first, "first", 0),
            n=whole_number(n, "n", 1),
            offset=0,
            steps=steps,
            period_s=period_s,
            origin_s=parse_start(DEFAULT_START if start is None else start, zone).timestamp(),
            tz=zone.key,
            weather=days,
            total=bool(total),
            sum=bool(sum),
        )
        if self.mains.solar:
            self.mains.solar.check(request.span)
        return request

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
        """Generate `n` profiles, on up to `jobs` cores. docs/sampling.md has examples.

        `request` explains the options from `duration` to `sum`.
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
            profiles = self.generate(request, jobs, advance=advance, hold=hold, limit=limit)
        note_caveats(self.loads, request)
        return profiles

    def generate(self, request: Request, jobs: int = 1, **control: Any) -> Profiles:
        """The profiles of a `request`, under any `hold` and `limit`."""
        return generate(self.loads, self.mains, request, jobs, **control)

    def homes(self, n: int = 1, seed: int = 0, first: int = 0) -> dict[str, Floats | Bools]:
        """What was drawn for profiles `first` to `first + n` of a seed, as arrays of `n`.

        An appliance's name tells which homes own it, and a name like `Unmetered.mean_w` gives a trait.
        """
        numbers = whole_number(seed, "the seed", 0, 2**63 - 1), whole_number(first, "first", 0)
        span = Span(*numbers, whole_number(n, "n", 1), 0, 0, Clock(1000, 0, None))
        # Drawing one load's traits takes about a thousand values for each home.
        check_memory(span.n * len(self.loads) * 1000, "ask for fewer at a time with `first`")
        table: dict[str, Floats | Bools] = {}
        for name, load in self.loads.items():
            table[name] = load.ratings(span) > 0
            table |= {f"{name}.{trait}": values for trait, values in load.traits(span).items()}
        if self.mains.gain:
            table["mains.gain"] = self.mains.gains(span)
        if self.mains.solar:
            table |= {f"solar.{trait}": values for trait, values in self.mains.solar.roofs(span).items()}
        return table

    def events(
        self, request: Request, *, hold: ByAppliance | None = None, limit: ByAppliance | None = None
    ) -> dict[str, Events]:
        """Every use in the requested profiles, timed at the model's own period."""
        signals = read_signals(self.loads, request, hold, limit)
        return {
            name: events_of(self.loads[name], request.span, signals.get(name)) for name in request.appliances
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
        """Endless profiles, with the values that `sample` gives for the same options of `request`."""
        request = self.request(
            n,
            "1ms",  # The weather need only cover the first step.
            seed=seed,
            start=start,
            period=period,
            tz=tz,
            appliances=appliances,
            first=first,
            weather=weather,
        )
        state = State(STATE_FORMAT, self.identity, request, by_name=self._identity_by_name)
        return Stream(self.loads, self.mains, state)

    def resume(self, state: Mapping[str, Any]) -> Stream:
        """Go on from where `Stream.state` was taken, in any process that loaded the same model."""
        check_format(state, STATE_FORMAT)
        saved = from_plain(State, state, "state")
        names = saved.request.appliances
        fits = bool(names) and set(names) <= set(self.appliances)
        if fits and saved.by_name is None:  # An older state has only a hash, so its appliances must tell.
            models = (model for name in names for model in self.loads[name].models)
            successor = any(model.house or model.identity_by_name in BUNDLED for model in models)
        else:
            successor = saved.by_name == self._identity_by_name
        if not (fits and (saved.model == self.identity or successor)):
            raise CagError("this state comes from another model or scenario; load the one that made it")
        if saved.model != self.identity:
            log.warning("this state is from an earlier release of a bundled model, so its homes are new ones")
        request = saved.request  # It may have been edited.
        self._check_period(request.period_s)
        require(request.offset >= 0 and not (request.total or request.sum), "the state's request is damaged")
        own = State(STATE_FORMAT, self.identity, request, saved.control, self._identity_by_name)
        return Stream(self.loads, self.mains, own)


def load_sampler(
    manifest: str | PathLike[str] | None, scenario: ScenarioSource | None, device: str = "cpu"
) -> Sampler:
    """For the callers that take either a manifest or a scenario."""
    if scenario is None:
        return Sampler.load(manifest, device=device)
    if manifest is not None:
        raise CagError("give a manifest or a scenario, not both; a scenario names its own models")
    return Sampler.from_scenario(scenario, device=device)
