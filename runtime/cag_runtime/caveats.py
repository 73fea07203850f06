"""Saying so when a request goes beyond what its models were fitted on."""

import logging
from calendar import month_abbr
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.clock import months_of
from cag_runtime.loads import Load
from cag_runtime.model.appliances import Learned, WholeHouse
from cag_runtime.model.homes import DayEffects
from cag_runtime.model.schedules import Cycle, Habit
from cag_runtime.request import Request

log = logging.getLogger(__name__)


def note_caveats(loads: Mapping[str, Load], request: Request) -> None:
    """Warn of failed training, of months never recorded, and of weather that is extrapolated or ignored."""
    days = request.span.clock.days(request.offset, request.offset + request.steps)
    by_model: dict[str, dict[str, Learned]] = defaultdict(dict)
    for load in (loads[name] for name in request.appliances):
        if load.learned.training.get("collapsed"):
            warn_once(f"{load.appliance}: its generators collapsed in training, so its watts vary too little")
        houses = load.housing.model.manifest.appliances if load.housing else {}  # It follows their days.
        by_model[f"the model {load.model.manifest.folder}"] |= {load.appliance: load.learned, **houses}
    for model, appliances in by_model.items():
        _note_months(model, appliances, set(months_of(days[:366]).tolist()))
        if request.weather:
            _note_weather(model, appliances.values(), request.weather.on(days))


def _note_months(model: str, appliances: dict[str, Learned], asked: set[int]) -> None:
    dated = {name: set(x.months) for name, x in appliances.items() if x.months}
    if lacking := {name: seen for name, seen in dated.items() if asked - seen}:
        name, seen = next(iter(lacking.items()))
        new, old = (", ".join(month_abbr[x] for x in sorted(months)) for months in (asked - seen, seen))
        others = f"; {len(lacking) - 1} more of its appliances lack a month too" * (len(lacking) > 1)
        warn_once(f"{name} of {model} never saw {new}, so those days are like its days of {old}{others}")


def _note_weather(model: str, appliances: Iterable[Learned], given_c: Floats) -> None:
    seen_c = [x.recorded_c for own in appliances for x in _day_effects(own) if x.recorded_c is not None]
    if not seen_c:
        warn_once(f"{model} learned no response to temperature, so it ignores the weather")
    elif given_c.min() < np.min(seen_c) or given_c.max() > np.max(seen_c):
        saw = f"{np.min(seen_c):.0f} to {np.max(seen_c):.0f} degrees Celsius"
        warn_once(f"{model} saw days of {saw}, and is extrapolating to weather beyond that")


def _day_effects(learned: Learned) -> list[DayEffects]:
    if isinstance(learned, WholeHouse):
        return [learned.house.effects]
    schedules = (make.schedule for make in learned.makes if isinstance(make.schedule, Habit | Cycle))
    return [schedule.days.effects for schedule in schedules if schedule.days.effects]


@lru_cache(maxsize=64)  # Not at every call of a loop.
def warn_once(message: str) -> None:
    log.warning("%s", message)
