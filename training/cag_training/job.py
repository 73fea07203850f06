"""One appliance's fit, from its recording to all that a run keeps of it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from cag_runtime.errors import CagError
from cag_runtime.model.schedules import Habit
from cag_runtime.times import DAY_S
from cag_training.checking import Judgement, judge
from cag_training.default_method import FEW_DAYS, FEW_USES
from cag_training.fitted import Fitted, check_finite, repeatable, summarise, thinned
from cag_training.homes.survey import Role
from cag_training.method import Learned, Method
from cag_training.recording import Recording
from cag_training.uses.finding import find_usage
from cag_training.uses.rhythm import Rhythm
from cag_training.uses.routing import Routing

LEAST_LIVELINESS = 0.1  # Generators whose output spreads less than this share of the real one have collapsed.
DOUBTFUL = 0.5  # From this severity on, other kinds of schedule are tried.


@dataclass(frozen=True)
class Job:
    recording: Recording
    routing: Routing
    role: Any
    method: Method
    seed: int
    device: str

    @property
    def period_s(self) -> float:
        return self.recording.period_s

    def run(self) -> Fitted:
        """Fit, and fail unless the model is right. A follower is judged later, by `follows_well`."""
        fitted = self._fit()
        if not self._can_be_judged or self.role.lead:
            return fitted
        best = self._judge(fitted)
        schedule = fitted.appliance.schedule
        strict = isinstance(schedule, Habit) and schedule.days.scalable
        for rhythm in self._other_rhythms():
            if (doubt := _doubt(best, strict)) <= DOUBTFUL:
                break
            with suppress(CagError):
                other = self.with_rhythm(rhythm)._fit()
                # The first guess gives more lifelike uses, which the judge does not see. So it is favoured.
                to_beat = max(doubt - DOUBTFUL / 2, 1 if doubt > 1 else 0)
                if _doubt(judgement := self._judge(other), strict) < to_beat:
                    fitted, best = other, judgement
        best.require_right()
        return fitted

    def follows_well(self, fitted: Fitted, parent: Fitted) -> bool:
        return not self._can_be_judged or self._judge(fitted, {self.role.lead.parent: parent}).severity <= 1

    def with_rhythm(self, rhythm: Rhythm | None) -> "Job":
        """The job for another kind of schedule, which follows no other appliance."""
        return replace(self, role=Role(find_usage(self.recording, self.routing, rhythm), self.role.setting))

    @property
    def _can_be_judged(self) -> bool:
        """The paper's recipes promise no routine, and `fit` warns of a few short uses instead."""
        if not isinstance(self.role, Role):
            return False
        uses = self.role.usage.found + (self.role.lead.companions if self.role.lead else [])
        days_on = sum(use.length for use in uses) * self.period_s / DAY_S
        return len(uses) >= FEW_USES or days_on >= (1 if self.role.usage.rhythm == "steady" else FEW_DAYS)

    def _judge(self, fitted: Fitted, others: dict[str, Fitted] | None = None) -> Judgement:
        fits, setting = {self.recording.name: fitted} | (others or {}), self.role.setting
        with repeatable(self.seed):
            return judge(fits, [self.recording], [setting.weather], setting.away_days)

    def _other_rhythms(self) -> list[Rhythm]:
        if self.routing.route == "continuous" or self.role.has_followers:
            return []
        rhythms: list[Rhythm] = ["cycle", "habit", "steady"] if self.role.usage.clock else ["steady"]
        return [rhythm for rhythm in rhythms if rhythm != self.role.usage.rhythm]

    def _fit(self) -> Fitted:
        with repeatable(self.seed, self.device):
            learned = self.method.learn(self.recording, self.routing, self.role, self.seed, self.device)
        check_finite(learned.networks, learned.losses)
        routing = {name: round(float(value), 6) for name, value in self.routing.statistics.items()}
        appliance = replace(learned.appliance, routing=routing, training=self._summary(learned))
        return Fitted(appliance, learned.networks, learned.losses)

    def _summary(self, learned: Learned) -> dict[str, Any]:
        collapsed = bool(learned.liveliness < LEAST_LIVELINESS)
        collapse = (
            f"its generators collapsed: their output varies {learned.liveliness:.0%} as much as the data; "
            "try more --epochs, another --seed, or the default recipe"
        )
        return summarise(self.recording) | {
            "clock": learned.appliance.training.get("clock", False),
            "collapsed": collapsed,
            "warnings": [*learned.warnings, *[collapse] * collapsed],
            "epochs": max(map(len, learned.losses.values()), default=0),
            "losses": thinned(learned.losses),
        }


def _doubt(judgement: Judgement, strict: bool) -> float:
    """The severity. If `strict`, an error beyond its limit is doubtful even where chance could explain it.

    That is for a habit that the weather drives: its own random starts would excuse it.
    """
    plain = max(abs(miss.error) / miss.limit for miss in judgement.misses.values())
    return max(judgement.severity, min(DOUBTFUL * plain, 1) if strict else 0)
