"""A fit's check of its own result: the energy and the mean day that it gives, against the recording's."""

import numpy as np

from cag_runtime.arrays import Floats, totals
from cag_runtime.draws import Laws, derive, root
from cag_runtime.errors import CagError
from cag_runtime.model.generators import Edges
from cag_runtime.model.programs import Program
from cag_runtime.model.schedules import Cycle, Following, Habit
from cag_runtime.planning.calendar import Clock
from cag_runtime.planning.following import FollowingPlanner
from cag_runtime.planning.layout import Layout
from cag_runtime.planning.spans import NEVER, PlannedUses, Span
from cag_runtime.rendering.edges import CLOSING, FALLING, RISING, SHORTEST
from cag_training.homes.followers import Lead
from cag_training.scheduling.evidence import Evidence
from cag_training.uses.time_shares import typical_uses

PROGRAM_USES = 1024  # Laid out to measure a program.
CHECKED_USES = 6000
LARGEST_ENERGY_MISS = 0.15  # Besides two uses' worth.
FEW_USES = 8  # Fewer hold too little to check a model against, and `fit` warns of them instead.
DAY_PARTS = 8
# The share of the energy that may fall in the wrong part of the day. A few uses give a ragged mean day,
# which a model rightly smooths, so they are allowed more: the second figure over the root of their number.
LARGEST_CLOCK_MISS, CHANCE_CLOCK_MISS = 0.12, 1.5
WAY_OUT = "try --continuous or --intermittent for it, or leave it out with --column NAME=ignore"


class Meter:
    """The energy of planned uses, from their segments and each cluster's generated mean."""

    def __init__(
        self,
        programs: tuple[Program, ...],
        affinity: Floats,
        edges: Edges | None,
        cluster_w: Floats,
    ) -> None:
        self._programs, self._layout, self._cluster_w = programs, Layout([programs], [affinity]), cluster_w
        # The mean share of a rising, a falling and a closing step that is at the neighbouring level.
        self._mixed = 1 - Laws([edges.rising, edges.falling, edges.closing]).means if edges else np.zeros(3)

    def blocks(self, uses: PlannedUses) -> tuple[PlannedUses, Floats]:
        """Each segment in the shape of a use, and its mean watts."""
        x = self._layout.segments(uses, Span(0, 0, 0, -NEVER, NEVER, Clock(1, 0, None)))
        stop, watts, meeting = x.stop, self._cluster_w[x.cluster], x.meeting()
        drop = np.append(0, watts[:-1] * meeting) - watts
        edges = drop * self._mixed[np.where(drop > 0, FALLING, RISING)]
        edges -= watts * self._mixed[CLOSING] * ~np.append(meeting, False)
        watts = watts + edges * (x.length >= SHORTEST) / x.length
        return PlannedUses(x.profile, x.start, x.length, stop, x.cluster, x.key), watts

    def energies(self, uses: PlannedUses) -> Floats:
        """In watt-steps, per profile."""
        blocks, watts = self.blocks(uses)
        return totals(blocks.profile, watts * (blocks.stop - blocks.start))

    def program_w(self) -> Floats:
        uses = typical_uses(self._programs, PROGRAM_USES)
        program, length = uses.program, uses.length
        return totals(program, self.energies(uses)) / totals(program, length)


def check_schedule(
    evidence: Evidence, schedule: Habit | Cycle, programs: tuple[Program, ...], meter: Meter
) -> None:
    goal = evidence.goal(schedule.days, None)
    trial, idle_w = goal.trial, evidence.usage.idle_w
    profiles = trial.profiles_for(CHECKED_USES, goal.uses_per_day)
    blocks, watts = meter.blocks(trial.plan(schedule, programs, evidence.seed + 1000, profiles))
    made = trial.mean_day(trial.hourly_w(blocks.start, blocks.stop, watts) / profiles + idle_w)
    _check_energy(made.sum(), goal.mean_w + idle_w, len(evidence.starts))

    real, made = (x.reshape(DAY_PARTS, -1).sum(axis=1) + 1e-12 for x in (trial.mean_day(trial.real_w), made))
    miss = np.abs(real / real.sum() - made / made.sum()).sum() / 2
    days = evidence.by_day(evidence.starts, evidence.energies) if evidence.usage.clock else np.ones(1)
    allowed = LARGEST_CLOCK_MISS + CHANCE_CLOCK_MISS * np.sqrt((days**2).sum()) / days.sum()
    if miss > allowed + 1 - evidence.kept_energy:
        raise CagError(f"its model puts {miss:.0%} of the energy at the wrong time of day; {WAY_OUT}")


def check_following(
    lead: Lead, following: Following, meter: Meter, idle_w: float, kept_energy: float
) -> None:
    """The companions that come with the parent's recorded uses, against those that did."""
    length = np.tile(
        [len(use.watts) for use in lead.parent_uses], rounds := CHECKED_USES // len(lead.parent_uses) + 1
    )
    each = np.arange(len(length))
    parent = PlannedUses(each, length * 0, length, length, length * 0, derive(root("parent"), each))
    made = meter.energies(FollowingPlanner(following).join(PlannedUses.none(), parent, root("check"))).sum()
    real = sum(use.watts.sum(dtype=float) - idle_w * use.length for use in lead.companions) * kept_energy
    steps = length.sum() / rounds
    _check_energy(made / rounds / steps + idle_w, real / steps + idle_w, len(lead.companions))


def _check_energy(made_w: float, real_w: float, uses: int) -> None:
    if uses >= FEW_USES and abs(made_w - real_w) > (LARGEST_ENERGY_MISS + 2 / uses) * real_w + 1e-3:
        raise CagError(
            f"its model draws {made_w:.3g} W on average, against a recorded {real_w:.3g} W; {WAY_OUT}"
        )
