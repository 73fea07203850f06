"""The fit of one appliance of a population: an ordinary job for each of its makes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError
from cag_runtime.model.homes import Away, Climate
from cag_runtime.model.manifest import Appliance, Make, Population
from cag_runtime.model.schedules import Habit
from cag_runtime.model.schema import require
from cag_training.homes.traits import CROWD, LEAST_HOMES
from cag_training.job import Fitted, Job
from cag_training.populations.calibration import with_real_rates

MOST_LOST = 1 / 3  # The share of the owners whose makes may fail to fit. They then get the other makes.


@dataclass(frozen=True, eq=False)
class MakeJob:
    job: Job
    homes: int  # That were pooled for it.
    chances: Floats
    laws: dict[str, Any]  # The other fields of its `Make`.

    def make(self, appliance: Appliance, chances: Floats) -> Make:
        make = Make(replace(appliance, climate=None, away=None, months=()), chances, **self.laws)
        if self.homes >= LEAST_HOMES and isinstance(appliance.schedule, Habit):
            return with_real_rates(make, self.job.recording.period_s, self.job.seed)
        return make


@dataclass(frozen=True, eq=False)
class PopulationJob:
    makes: list[MakeJob]
    kinds: Floats
    climate: Climate | None
    away: Away | None
    summary: dict[str, Any]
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
        if thin := sum(make.homes < CROWD for make in fits):
            warnings.append(
                f"{thin} of its {len(fits)} makes rest on fewer than {CROWD} homes, whose routines they show"
            )
        training = {
            "clock": any(x.appliance.training["clock"] for x in makes),
            "collapsed": any(x.appliance.training["collapsed"] for x in makes),
            "warnings": warnings
            + list(dict.fromkeys(w for x in makes for w in x.appliance.training["warnings"])),
        }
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
            training=commonest.appliance.training | self.summary | training,
        )
        return Fitted(appliance, [x for fitted in fits.values() for x in fitted.networks], commonest.losses)

    def _fit_makes(self) -> tuple[dict[MakeJob, Fitted], list[str]]:
        fits, causes = {}, []
        for make in self.makes:
            try:
                fitted = make.job.run()
                require(fitted.appliance.schedule, "too few of its uses are alike")
                fits[make] = fitted
            except CagError as error:
                causes.append(f"for the {make.homes} of its homes that are alike, {error}")
        return fits, causes
