"""Saying so when a request lies outside the months that a model has seen."""

import calendar
import logging
from functools import lru_cache

from cag_runtime.model.manifest import Manifest
from cag_runtime.planning.calendar import months_of
from cag_runtime.planning.spans import Span

log = logging.getLogger(__name__)


def note_unseen_months(manifest: Manifest, span: Span) -> None:
    seen = {month for appliance in manifest.appliances.values() for month in appliance.months}
    if 0 < len(seen) < 12:
        asked = set(months_of(span.clock.days(span.lo, span.hi)[:366]).tolist())
        if unseen := asked - seen:
            _warn(manifest.folder, tuple(sorted(unseen)), tuple(sorted(seen)))


@lru_cache(maxsize=64)  # Once, and not at every call of a loop.
def _warn(model: str, unseen: tuple[int, ...], seen: tuple[int, ...]) -> None:
    missed, recorded = (", ".join(calendar.month_abbr[x] for x in months) for months in (unseen, seen))
    log.warning("the model %s never saw %s, so those days are like its days of %s", model, missed, recorded)
