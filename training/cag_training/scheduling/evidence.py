"""What a schedule is fitted on: an appliance's own uses, with their programs and their days."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, totals
from cag_runtime.model.programs import Program
from cag_runtime.times import DAY_S
from cag_training.diary import HOURS, Diary, covers_a_year
from cag_training.homes.survey import Setting
from cag_training.recording import Recording
from cag_training.uses.finding import Usage
from cag_training.uses.grouping import group_means
from cag_training.uses.mending import start_times
from cag_training.uses.occasions import fewest_of
from cag_training.uses.quantiles import fit_quantiles
from cag_training.uses.segmenting import CutUses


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

    @cached_property
    def surplus(self) -> Floats:
        """Per program, from -1 to 1: how much more energy it has than usual; in a cycle, for its time."""
        steps = np.ones(len(self.gaps)) if self.usage.rhythm == "habit" else self.cut.lengths + self.gaps
        beyond = self.energies - steps * self.energies.sum() / steps.sum()
        scores = group_means(beyond[:, None], self.program_of)[:, 0] / (beyond.std() + 1e-9)
        return np.asarray(scores.clip(-3, 3) / 3)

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

    @property
    def hourly_slots(self) -> int:
        """The slots of a day that a chain tells apart: hours, or steps if those are longer."""
        return max(min(HOURS, int(DAY_S // self.recording.period_s)), 1) if self.usage.clock else 1
