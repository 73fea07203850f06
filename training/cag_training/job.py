"""One appliance's fit, from its recording to all that a run keeps of it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from cag_runtime.errors import CagError
from cag_runtime.model.appliances import Appliance
from cag_runtime.times import DAY_S
from cag_training.checking import Miss, worst_miss
from cag_training.default_method import FEW_DAYS, FEW_USES
from cag_training.fitted import Fitted, repeatable, summarise
from cag_training.homes.survey import Role
from cag_training.recipes import Method
from cag_training.recording import Recording
from cag_training.uses.finding import find_usage
from cag_training.uses.rhythm import Rhythm
from cag_training.uses.routing import Routing

DOUBTFUL = 0.5  # From this severity on, other kinds of schedule are tried.


@dataclass(frozen=True)
class Job:
    recording: Recording
    routing: Routing
    role: Any  # Its entry from the method's `survey`.
    method: Method
    seed: int
    device: str

    @property
    def period_s(self) -> float:
        return self.recording.period_s

    def run(self, parent: dict[str, Fitted] | None = None) -> Fitted:
        """Fit, and fail unless the model is right. A follower is checked beside the fit of its `parent`."""
        fitted = self._fit()
        if not self._can_be_checked:
            return fitted
        best = self._check(fitted, parent or {})
        if parent:
            return fitted if best.severity <= 1 else self._by_itself(None).run()
        for rhythm in self._other_rhythms():
            if best.severity <= DOUBTFUL:
                break
            # The first guess gives more lifelike uses, which the check does not see. So it is favoured.
            to_beat = max(best.severity - DOUBTFUL / 2, 1 if best.severity > 1 else 0)
            with suppress(CagError):
                other = self._by_itself(rhythm)._fit()
                if (miss := self._check(other, {})).severity < to_beat:
                    fitted, best = other, miss
        best.require_right()
        return fitted

    def _by_itself(self, rhythm: Rhythm | None) -> "Job":
        """The job for a schedule of this kind, which follows no other appliance."""
        return replace(self, role=Role(find_usage(self.recording, self.routing, rhythm), self.role.setting))

    @property
    def _can_be_checked(self) -> bool:
        """The paper's recipes promise no routine, and `fit` warns of a few short uses instead."""
        if not isinstance(self.role, Role):
            return False
        uses = self.role.usage.found + (self.role.lead.companions if self.role.lead else [])
        days_on = sum(use.length for use in uses) * self.period_s / DAY_S
        return len(uses) >= FEW_USES or days_on >= (1 if self.role.usage.rhythm == "steady" else FEW_DAYS)

    def _check(self, fitted: Fitted, parent: dict[str, Fitted]) -> Miss:
        fits, setting = {self.recording.name: fitted} | parent, self.role.setting
        with repeatable(self.seed):
            return worst_miss(fits, [self.recording], [setting.weather], setting.away_days)

    def _other_rhythms(self) -> list[Rhythm]:
        if self.routing.route == "continuous" or self.role.has_followers:
            return []
        rhythms: list[Rhythm] = ["cycle", "habit", "steady"] if self.role.usage.clock else ["steady"]
        return [rhythm for rhythm in rhythms if rhythm != self.role.usage.rhythm]

    def _fit(self) -> Fitted:
        with repeatable(self.seed, self.device):
            fitted = self.method.learn(self.recording, self.routing, self.role, self.seed, self.device)
        routing = {name: round(float(value), 6) for name, value in self.routing.statistics.items()}
        assert isinstance(fitted.appliance, Appliance)
        training = summarise(self.recording) | fitted.appliance.training
        return replace(fitted, appliance=replace(fitted.appliance, routing=routing, training=training))
