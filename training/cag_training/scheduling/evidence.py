"""What a schedule is fitted on: an appliance's own uses, with their programs and their days."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.clock import SATURDAY, weekdays
from cag_runtime.homes.climate import time_of_year
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Chain, Days, UseType
from cag_runtime.times import DAY_S
from cag_training.diary import HOURS, Diary, covers_a_year, local_days
from cag_training.homes.setting import Setting
from cag_training.recording import Recording
from cag_training.scheduling.calibration import Goal, unexplained
from cag_training.scheduling.chain import Observed, fit_chain
from cag_training.scheduling.days import RecordedDays, at_one_size, day_factors
from cag_training.scheduling.trial import Trial
from cag_training.uses.finding import Usage
from cag_training.uses.grouping import group_means
from cag_training.uses.mending import start_times
from cag_training.uses.occasions import fewest_of
from cag_training.uses.quantiles import fit_quantiles
from cag_training.uses.segmenting import CutUses

LARGEST_DAY_SHARE = 0.7
MOST_MADE_UP = 1.25  # The other uses make up for the energy of those left out, by at most this factor.


@dataclass(frozen=True)
class Evidence:
    recording: Recording
    usage: Usage
    setting: Setting
    cut: CutUses  # The uses to learn from, in order of time.
    kept_energy: float  # Their share of the energy of all uses, before one-offs were left out.
    program_of: Ints
    programs: tuple[Program, ...]
    program_w: Floats  # Each program's mean power as it is generated, above standby.
    seed: int

    @cached_property
    def diary(self) -> Diary:
        return Diary.of(self.recording)

    @cached_property
    def starts(self) -> Floats:
        """Of the uses, in local days since 1970."""
        return (
            start_times(self.recording, self.cut.uses) if self.usage.clock else np.zeros(len(self.cut.uses))
        )

    @cached_property
    def gaps(self) -> Ints:
        return np.array([use.gap for use in self.cut.uses])

    @cached_property
    def energies(self) -> Floats:
        """Of the uses, in watt-steps above standby."""
        return np.array(
            [max(use.watts.sum(dtype=float) - self.usage.idle_w * use.length, 1e-6) for use in self.cut.uses]
        )

    @cached_property
    def seasonal(self) -> bool:
        return self.usage.clock and covers_a_year(self.diary.days)

    def recorded_days(self, energy: Floats, known: Bools) -> RecordedDays:
        """From a value for each day of the diary."""
        diary, recording, homes = self.diary, self.recording, np.zeros(len(energy), np.int64)
        if recording.homes:
            starts = local_days(recording, np.array([x.start for x in recording.stretches]))
            homes = np.array(recording.homes)[(starts.searchsorted(diary.days + 0.5) - 1).clip(0)]
        return RecordedDays(diary.days, energy, known, (diary.daily_w - self.usage.idle_w).clip(0), homes)

    def by_day(self, times: Floats, values: Floats | Bools) -> Floats:
        """The sum, for each day of the diary, of the values at these times."""
        return totals(self.diary.days.searchsorted(np.floor(times)), values, len(self.diary.days))

    def with_gaps(self, followed: Bools) -> "Evidence":
        """With the quantiles of each program's gaps, from the uses whose gap leads on to the next."""
        occasions, programs = self.cut.occasions, []
        for number, program in enumerate(self.programs):
            own = followed & (self.program_of == number)
            enough = len(np.unique(occasions[own])) >= fewest_of(occasions)
            gaps, quantiles = own if enough else followed, None
            # The mean is kept, even that of a lone long gap, since a cycle's energy rests on it.
            if own.any():
                quantiles = fit_quantiles(self.gaps[gaps], occasions[gaps], float(self.gaps[gaps].mean()))
            programs.append(replace(program, gap=quantiles))
        return replace(self, programs=tuple(programs))

    def kinds_of_uses(self, kinds: Ints) -> Ints:
        """From the kind of each day of the diary. Without a clock, all days are of one."""
        days = np.floor(self.starts).astype(np.int64)
        return kinds[self.diary.days.searchsorted(days)] if self.usage.clock else days + 1

    def fit_chain(self, closes: Bools, day_model: Days, kinds: Ints, slots: int) -> Chain:
        """`closes` is per use, and `kinds` per day of the diary."""
        pairs, type_of = np.unique(self.program_of * 2 + closes, return_inverse=True)
        types = tuple(UseType(np.array([pair // 2]), bool(pair % 2)) for pair in pairs.tolist())
        followed = np.array([use.followed for use in self.cut.uses])
        # After a gap in the recording, a use opens a session if any does. Else the last is not known.
        unknown = len(types) if closes.any() else -1
        previous = np.r_[unknown, np.where(closes, len(types), np.where(followed, type_of, unknown))[:-1]]
        days = np.floor(self.starts).astype(np.int64)
        observed = Observed(
            types=type_of,
            previous=previous,
            times=self.starts % 1,
            weekend=(weekdays(days) >= SATURDAY).astype(np.int64),
            kinds=self.kinds_of_uses(kinds),
            occasions=self.cut.occasions,
            # A habit's hours move with its hazard.
            months=(time_of_year(days) * 12).astype(np.int64) if self.seasonal and not closes.any() else None,
        )
        lengths = self.cut.lengths
        looks = np.log(
            np.column_stack([self.energies / lengths + 1, lengths, self.gaps.clip(0) * ~closes + 1])
        )
        traits = group_means(looks / (looks.std(axis=0) + 1e-9) * (1, 0.5, 0.5), type_of)
        return fit_chain(observed, types, traits, day_model.kinds, slots)

    def goal(self, day_model: Days, days: RecordedDays | None, kinds: Ints) -> Goal:
        trial = Trial.of(self.recording, day_model if self.usage.clock else None, self.setting)
        variation = 0.0
        if days is not None:
            counted = days.known & ~np.isin(days.days, self.setting.away_days)
            factors = day_factors(day_model, days.days[counted], self.setting.weather)
            energy = days.energy[counted]
            if day_model.scalable:  # Each home gets a size of its own, so only what varies within one counts.
                energy = at_one_size(energy, factors, days.homes[counted])
            variation = unexplained(energy, factors, np.ones(len(energy)))
        at_home = ~np.isin(np.floor(self.starts), self.setting.away_days)
        counts = np.full((day_model.kinds, len(self.programs)), 1e-3 / day_model.kinds)
        np.add.at(counts, (self.kinds_of_uses(kinds), self.program_of), at_home)
        steps_per_day = DAY_S * 1000 / trial.step_ms
        hourly_w = trial.mean_day(trial.real_w - self.usage.idle_w) * self.wanted_energy
        return Goal(
            trial=trial,
            programs=self.programs,
            program_w=self.program_w,
            counts=counts,
            uses_per_day=len(self.starts) * steps_per_day / self.recording.steps,
            mean_w=hourly_w.sum(),
            hourly_w=np.where(self._attested_hours(), hourly_w, np.nan),
            variation=variation,
        )

    def _attested_hours(self) -> Bools:
        """The hours of the day whose energy is no single day's doing."""
        if not self.usage.clock or self.recording.period_s > 3600:
            return np.zeros(HOURS, bool)
        above = ((self.diary.mean_w - self.usage.idle_w) * self.diary.recorded).clip(0)
        slight = 0.1 * above.sum() / HOURS
        attested: Bools = above.max(axis=0) <= np.maximum(LARGEST_DAY_SHARE * above.sum(axis=0), slight)
        return attested

    @property
    def wanted_energy(self) -> float:
        """The share of the recorded uses' energy that the model is to have."""
        return min(self.kept_energy * MOST_MADE_UP, 1)

    @property
    def hourly_slots(self) -> int:
        """The slots of a day that a chain tells apart: hours, or steps if those are longer."""
        return max(min(HOURS, int(DAY_S // self.recording.period_s)), 1) if self.usage.clock else 1
