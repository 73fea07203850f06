"""The fit of one appliance of a population: an ordinary job for each of its makes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.clock import months_of
from cag_runtime.errors import CagError, require
from cag_runtime.model.appliances import Make, Population
from cag_runtime.model.homes import Away, Climate
from cag_training.checking import worst_miss
from cag_training.diary import Diary, has_clock
from cag_training.fitted import Fitted, repeatable
from cag_training.homes.survey import Role, Setting
from cag_training.homes.traits import CROWD
from cag_training.homes.weights import rough
from cag_training.job import Job
from cag_training.populations.measuring import Owner
from cag_training.populations.pooling import pool
from cag_training.populations.variety import fit_make
from cag_training.recipes import Settings
from cag_training.sessions import fit_parking
from cag_training.uses.finding import find_usage

MOST_LOST = 1 / 3  # The share of the owners whose makes may fail to fit. They then get the other makes.


@dataclass(frozen=True, eq=False)
class PopulationJob:
    makes: list[list[Owner]]
    settings: Settings
    kinds: Ints  # Of each home.
    home_weights: Floats
    common: Floats  # As `common_shares` gives them.
    climate: Climate | None
    away: Away | None
    device: str

    @property
    def owners(self) -> list[Owner]:
        return [owner for make in self.makes for owner in make]

    @property
    def kind_weights(self) -> Floats:
        return totals(self.kinds, self.home_weights)

    @property
    def period_s(self) -> float:
        return self.makes[0][0].recording.period_s

    def run(self) -> Fitted:
        fits, makes, warnings = self._fit_makes()
        shares = (self.kind_weights / self.kind_weights.sum()).round(4)
        commonest = fits[np.argmax([shares @ make.chances for make in makes])]
        own = [make.training for make in makes]
        training = {
            "clock": any(x["clock"] for x in own),
            "warnings": warnings + list(dict.fromkeys(warning for x in own for warning in x["warnings"])),
        }
        homes = [owner.recording for owner in self.owners]
        months = {month for x in homes if has_clock(x) for month in months_of(Diary.of(x).days).tolist()}
        appliance = Population(
            shares,
            makes,
            route=commonest.appliance.route,
            climate=self.climate,
            away=self.away,
            months=tuple(sorted(months)),
            parking=fit_parking(homes),
            training=commonest.appliance.training | _summary(self.owners) | training,
        )
        fitted = Fitted(appliance, [x for own in fits for x in own.networks], commonest.losses)
        with repeatable(self.settings.seed):
            worst_miss({homes[0].name: fitted}, homes, [x.weather for x in self.owners]).require_right()
        return fitted

    def _fit_makes(self) -> tuple[list[Fitted], tuple[Make, ...], list[str]]:
        """Those that can be fitted, and warnings."""
        fits, makes, causes, thin = [], [], [], 0
        for owners in self.makes:
            try:
                fitted = (job := self._pooled_job(owners)).run()
                (own,) = fitted.appliance.makes
                require(own.schedule, "too few of its uses are alike")
            except CagError as error:
                causes.append(f"for some homes that are alike, {error}")
                continue
            bare = replace(own, climate=None, away=None, months=(), training=_roughly(own.training))
            make = fit_make(bare, job, owners, self.owners, self.common)
            makes.append(replace(make, chances=self._chances(owners)))
            fits.append(fitted)
            thin += sum(owner.pooled for owner in owners) < CROWD
        owned, chances = self._chances(self.owners), np.array([make.chances for make in makes]) + 1e-9
        kept = sum(self.kind_weights @ x for x in chances)
        require(kept >= (1 - MOST_LOST) * (self.kind_weights @ owned), "; ".join(causes))
        homes = [owner.home for owner in self.owners]
        owned = totals(self.kinds[homes], self.home_weights[homes], len(owned)) / self.kind_weights
        # Rounded down, so that a kind's chances add up to no more than 1.
        chances = np.floor(chances * owned / chances.sum(axis=0) * 1e6 + 1e-3) / 1e6
        warnings = [f"a make is left out, as {cause}" for cause in causes]
        if thin:
            warnings.append(
                f"{thin} of its {len(fits)} makes rest on fewer than {CROWD} homes, whose routines they show"
            )
        return fits, tuple(replace(x, chances=own) for x, own in zip(makes, chances, strict=True)), warnings

    def _chances(self, owners: list[Owner]) -> Floats:
        """Per kind of home: the share of them that are among these."""
        kinds, weights = self.kinds[[x.home for x in owners]], np.array([x.weight for x in owners])
        return totals(kinds, weights, len(self.kind_weights)) / self.kind_weights

    def _pooled_job(self, owners: list[Owner]) -> Job:
        pooled, settings = [owner for owner in owners if owner.pooled], self.settings
        recording, away_days, weather = pool(pooled, settings.seed)
        (routing,) = settings.route({recording.name: recording}).values()
        rhythm = pooled[0].measures.rhythm if routing.route == "intermittent" else None
        usage = find_usage(recording, routing, rhythm)
        require(usage.found, "it shows no use once they are pooled")
        away_days = away_days if self.away else away_days[:0]
        setting = Setting({recording.name: 1}, away_days, self.away, weather, self.climate)
        return Job(recording, routing, Role(usage, setting), settings.method, settings.seed, self.device)


def _roughly(training: dict[str, Any]) -> dict[str, Any]:
    return training | {key: rough(training[key]) for key in ("hours", "mean_w")}


def _summary(owners: list[Owner]) -> dict[str, Any]:
    """Weighted and rounded, so that two models' figures cannot be subtracted."""
    weights = np.array([owner.weight for owner in owners])
    hours, mean_w = np.array([(x.recording.hours, x.recording.watts.mean(dtype=float)) for x in owners]).T
    homes = max(round(rough(weights.sum())), 1)
    return _roughly({"homes": homes, "hours": weights @ hours, "mean_w": weights @ mean_w / weights.sum()})
