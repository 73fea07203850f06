"""Saying so when a request goes beyond what its models were fitted on."""

import calendar
import logging
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from cag_runtime.clock import months_of
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.model.manifest import Appliance

log = logging.getLogger(__name__)


def note_caveats(loads: Iterable[Load], span: Span) -> None:
    """Warn of months that were never recorded, and of given weather that is extrapolated to or ignored."""
    by_model: dict[str, dict[str, Appliance]] = defaultdict(dict)
    for load in loads:
        own = by_model[load.model.manifest.folder]
        own[load.appliance] = load.model.manifest.appliances[load.appliance]
        for model in load.models:  # What stands in a house follows that house's seasons and weather.
            own |= {name: x for name, x in model.manifest.appliances.items() if x.house}
    days = span.clock.days(span.lo, span.hi)
    for name, appliances in by_model.items():
        _note_months(name, appliances, set(months_of(days[:366]).tolist()))
        if span.weather:
            temperature_c = span.weather.on(days)
            _note_weather(name, appliances, float(temperature_c.min()), float(temperature_c.max()))


def _note_months(model: str, appliances: dict[str, Appliance], asked: set[int]) -> None:
    dated = {name: set(x.months) for name, x in appliances.items() if x.months}
    if not (lacking := {name: seen for name, seen in dated.items() if asked - seen}):
        return
    unseen, seen = asked - set.intersection(*lacking.values()), set.union(*lacking.values())
    who = f"the model {model}" if lacking == dated else f"{', '.join(lacking)} of the model {model}"
    if unseen & seen:
        warn_once(f"{who} did not see all of {_months(unseen)}, so those days are like the recorded ones")
    else:
        warn_once(f"{who} never saw {_months(unseen)}, so those days are like its days of {_months(seen)}")


def _months(numbers: set[int]) -> str:
    return ", ".join(calendar.month_abbr[number] for number in sorted(numbers))


def _note_weather(model: str, appliances: dict[str, Appliance], coldest_c: float, hottest_c: float) -> None:
    ranges_c = [
        x.recorded_c for own in appliances.values() for x in own.day_effects if x.recorded_c is not None
    ]
    if not ranges_c:
        warn_once(f"the model {model} learned no response to temperature, so it ignores the weather")
        return
    low_c, high_c = min(x[0] for x in ranges_c), max(x[1] for x in ranges_c)
    if coldest_c < low_c or hottest_c > high_c:
        warn_once(
            f"the model {model} saw days of {low_c:.0f} to {high_c:.0f} degrees Celsius, "
            "and is extrapolating to weather beyond that"
        )


@lru_cache(maxsize=64)  # Not at every call of a loop.
def warn_once(message: str) -> None:
    log.warning("%s", message)
