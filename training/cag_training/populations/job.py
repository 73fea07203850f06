"""The fit of one appliance of a population: an ordinary job for each of its makes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.model.homes import Away, Climate
from cag_runtime.model.manifest import Appliance, Make, Population
from cag_runtime.model.schedules import Cycle, Days, Habit
from cag_runtime.model.schema import require
from cag_training.checking import judge
from cag_training.diary import Diary
from cag_training.fitted import Fitted, repeatable
from cag_training.homes.traits import CROWD, LEAST_HOMES
from cag_training.homes.weights import rough
from cag_training.job import Job
from cag_training.populations.calibration import with_real_rates
from cag_training.populations.measuring import Measures, measure
from cag_training.populations.variety import FEW_HOMES_VARIETY, factors_of, fit_make_traits, spread_around
from cag_training.recording import Recording
from cag_training.scheduling.days import day_factors
from cag_training.sessions import fit_parking

MOST_LOST = 1 / 3  # The share of the owners whose makes may fail to fit. They then get the other makes.


@dataclass(frozen=True, eq=False)
class Owner:
    """One home's own appliance."""

    recording: Recording
    weather: DailyWeather | None
    measures: Measures
    weight: float  # From `home_weights`.


@dataclass(frozen=True, eq=False)
class MakeJob:
    job: Job  # On the pool of its homes.
    pooled: int  # The number of those.
    owners: list[Owner]  # They, and the homes that add only their traits.
    shifts_h: Floats  # How much later each owner's routine runs.
    chances: Floats
    everyone: list[Measures]  # Of the owners of all the appliance's makes.
    common_rate: float  # The shares of these two variances that a home's appliances have in common.
    common_shift: float

    def make(self, appliance: Appliance, chances: Floats) -> Make:
        reference = measure(self.job.recording, self.job.role.usage)
        assert reference
        own = factors_of([owner.measures for owner in self.owners], reference)
        schedule = appliance.schedule
        assert isinstance(schedule, Habit | Cycle)
        has_gaps = any(program.gap is not None and program.gap.any() for program in appliance.programs)
        if schedule.days.scalable:
            if isinstance(schedule, Habit) or not has_gaps:  # Only a cycle's gaps grow with its uses.
                own[:, 1] = 1
            own[:, 2] = self._energies(schedule.days, own[:, 0])
        elif isinstance(schedule, Cycle) and not has_gaps:  # It is steady, so only its power can differ.
            own = np.column_stack([own.prod(axis=1), np.ones((len(own), 2))])
        bare = replace(appliance, climate=None, away=None, months=(), training=_roughly(appliance.training))
        if len(own) < LEAST_HOMES:
            traits = spread_around(own, self.shifts_h, factors_of(self.everyone, reference))
            return Make(bare, chances, traits, FEW_HOMES_VARIETY)
        weights = np.array([owner.weight for owner in self.owners])
        # People have little say in a cycle. What their habits have in common is drawn once for them all.
        common = np.array([self.common_rate, self.common_shift]) * (reference.rhythm != "cycle")
        traits, size_sd, lateness_sd_h = fit_make_traits(own, self.shifts_h, weights, common, self.job.seed)
        make = Make(bare, chances, traits, size_sd=size_sd, lateness_sd_h=lateness_sd_h)
        if isinstance(schedule, Habit) and not schedule.days.scalable:
            return with_real_rates(make, self.job.period_s, self.job.seed)
        return make

    def _energies(self, days: Days, powers: Floats) -> Floats:
        """Each owner's energy above standby, over what the make draws in the same seasons and weather."""
        role = self.job.role

        def active_w(recording: Recording, weather: DailyWeather | None, power: float) -> float:
            season = day_factors(days, Diary.of(recording).days, weather).mean()
            return float(max(recording.watts.mean(dtype=float) / power - role.usage.idle_w, 1e-9) / season)

        own_w = [
            active_w(x.recording, x.weather, power) for x, power in zip(self.owners, powers, strict=True)
        ]
        return np.asarray(np.array(own_w) / active_w(self.job.recording, role.setting.weather, 1))


def _roughly(training: dict[str, Any]) -> dict[str, Any]:
    return training | {key: rough(training[key]) for key in ("hours", "mean_w")}


@dataclass(frozen=True, eq=False)
class PopulationJob:
    makes: list[MakeJob]
    kinds: Floats
    climate: Climate | None
    away: Away | None
    months: tuple[int, ...]

    @property
    def period_s(self) -> float:
        return self.makes[0].job.recording.period_s

    def run(self) -> Fitted:
        fits, causes = self._fit_makes()
        owned, kept = (sum((x.chances for x in makes), np.zeros(1)) for makes in (self.makes, fits))
        require(self.kinds @ kept >= (1 - MOST_LOST) * (self.kinds @ owned) - 1e-9, "; ".join(causes))
        chances = np.array([x.chances + 1e-9 for x in fits])
        chances = np.floor(chances * owned / chances.sum(axis=0) * 1e6 + 1e-3) / 1e6
        makes = tuple(make.make(fits[make].appliance, own) for make, own in zip(fits, chances, strict=True))
        warnings = [f"a make is left out, as {cause}" for cause in causes]
        if thin := sum(make.pooled < CROWD for make in fits):
            warnings.append(
                f"{thin} of its {len(fits)} makes rest on fewer than {CROWD} homes, whose routines they show"
            )
        training = {
            "clock": any(x.appliance.training["clock"] for x in makes),
            "collapsed": any(x.appliance.training["collapsed"] for x in makes),
            "warnings": warnings
            + list(dict.fromkeys(w for x in makes for w in x.appliance.training["warnings"])),
        }
        owners = [owner for make in self.makes for owner in make.owners]
        commonest = fits[max(fits, key=lambda make: self.kinds @ make.chances)]
        appliance = Appliance(
            route=commonest.appliance.route,
            routing={},
            generators=(),
            clusters=(),
            peak_w=round(max(x.appliance.peak_w * x.traits.values[0].max() for x in makes), 3),
            population=Population(self.kinds, makes),
            climate=self.climate,
            away=self.away,
            months=self.months,
            parking=fit_parking(owner.recording for owner in owners),
            training=commonest.appliance.training | _summary(owners) | training,
        )
        fitted = Fitted(appliance, [x for own in fits.values() for x in own.networks], commonest.losses)
        with repeatable(self.makes[0].job.seed):
            homes, weathers = [x.recording for x in owners], [x.weather for x in owners]
            judge({homes[0].name: fitted}, homes, weathers).require_right()
        return fitted

    def _fit_makes(self) -> tuple[dict[MakeJob, Fitted], list[str]]:
        fits, causes = {}, []
        for make in self.makes:
            try:
                fitted = make.job.run()
                require(fitted.appliance.schedule, "too few of its uses are alike")
                fits[make] = fitted
            except CagError as error:
                causes.append(f"for some homes that are alike, {error}")
        return fits, causes


def _summary(owners: list[Owner]) -> dict[str, Any]:
    """Weighted and rounded, so that two models' figures cannot be subtracted."""
    weights = np.array([owner.weight for owner in owners])
    hours, mean_w = np.array([(x.recording.hours, x.recording.watts.mean(dtype=float)) for x in owners]).T
    homes = max(round(rough(weights.sum())), 1)
    return _roughly({"homes": homes, "hours": weights @ hours, "mean_w": weights @ mean_w / weights.sum()})
