"""The watts of whole houses: a generator shares out each day's energy, and the days fade into one another."""

from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import DAY_MS, weekdays
from cag_runtime.draws import derive
from cag_runtime.homes.home import Home
from cag_runtime.homes.houses import WATTS, Houses, covariates, summer_time
from cag_runtime.homes.span import Span
from cag_runtime.model.house import COVARIATES, DAY_START_S, TRAITS, House, day_width
from cag_runtime.rendering.generators import Session
from cag_runtime.times import DAY_S

ROWS = 512  # Days in one call of the generator: few enough for its arrays to stay in the cache.
ROW_MULTIPLE = 16  # Calls are padded to this, so that no row takes another path through the kernels.
# The generator's input `day` has these columns, then the covariates, summer time and a flag per weekday.
DAY_COLUMNS = ("level", "away", "base", "peak", "cycle_depth", "cycles_per_step")
DATE_INPUTS = COVARIATES + 1 + 7
DAY_INPUTS = len(DAY_COLUMNS) + DATE_INPUTS


def describe_houses(house: House, traits: Floats) -> Floats:
    """(houses, traits): the input `traits`, as scores. Routines stay amounts, since their shapes add up."""
    columns, knots = [], house.traits
    for name, own, scores, values in zip(knots.names, traits.T, knots.scores, knots.values, strict=True):
        if name in TRAITS:
            columns.append(np.interp(own, values, scores))
        else:
            about_sd = np.ptp(np.interp([-1.5, 1.5], scores, values)) / 3 + 1e-3
            columns.append(own.clip(values[0], values[-1]) / about_sd)
    return np.column_stack(columns).astype(np.float32)


def describe_dates(house: House, days: Ints, temperature_c: Floats | None, zone: ZoneInfo | None) -> Floats:
    """(days, DATE_INPUTS): the columns of the input `day` that all houses share."""
    usual = house.seasons.summer_time
    if temperature_c is not None and house.seasons.range_c is not None:
        temperature_c = temperature_c.clip(*house.seasons.range_c)  # A network does not extrapolate well.
    # It says nothing unless both were recorded.
    forward = (summer_time(zone, days) - usual) * (0 < usual < 1)
    columns = covariates(house.seasons, days, temperature_c), forward[:, None], np.eye(7)[weekdays(days)]
    return np.hstack(columns, dtype=np.float32)


def describe_days(house: House, traits: Floats, daily_w: Floats, away: Bools) -> Floats:
    """(..., DAY_COLUMNS), for traits along the first axis that broadcast against the days.

    `level` is the day's mean over the house's. `base` and `peak` are the house's, over the day's mean.
    """
    of = dict(zip(TRAITS, traits, strict=False))
    level = daily_w / of["mean_w"]
    cycles = DAY_S / house.steps / 60 / of["cycle_minutes"].clip(1)
    columns = level, away, of["base_share"] / level, of["peak_w"] / daily_w, of["cycle_depth"], cycles
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def render_houses(houses: Houses, session: Session, home: Home, span: Span, out: Floats) -> None:
    """Fill `out`, (profiles, steps), for a span at the model's period.

    Houses live by the wall clock: they skip the hour that spring skips, and repeat autumn's.
    """
    steps = houses.house.steps
    places = (span.clock.wall_times(np.arange(span.lo, span.hi)) - DAY_START_S * 1000) // (DAY_MS // steps)
    overlap = day_width(steps) - steps
    days = np.arange((places.min() - overlap) // steps, places.max() // steps + 1)
    watts = house_days(houses, session, days, home.temperature(span, days), span.clock.zone)
    watts.take(places - days[0] * steps, axis=1, out=out, mode="clip")


def house_days(
    houses: Houses, session: Session, days: Ints, temperature_c: Floats | None, zone: ZoneInfo | None
) -> Floats:
    """(houses, days * steps) watts. The first day lacks what the one before it would add."""
    house, steps = houses.house, houses.house.steps
    daily_w = houses.daily_w(days, temperature_c)
    own = describe_days(house, houses.table.T[..., None], daily_w, houses.is_away(days))
    own = own.reshape(daily_w.size, -1)
    dates = describe_dates(house, days, temperature_c, zone)
    scores = describe_houses(house, houses.table)
    keys, sums_w = derive(houses.keys, WATTS), (daily_w * steps).astype(np.float32).reshape(-1, 1)

    watts = np.empty((daily_w.size, day_width(steps)), np.float32)
    for first in range(0, len(watts), ROWS):
        count = min(ROWS, len(watts) - first)
        rows = np.arange(first, first + count + -count % ROW_MULTIPLE).clip(max=len(watts) - 1)
        owner, day = np.divmod(rows, len(days))
        inputs = {
            "noise": session.noise.draw(keys[owner], keys[owner], days[day]),
            "traits": scores.take(owner, axis=0),
            "day": np.hstack([own.take(rows, axis=0), dates.take(day, axis=0)]),
        }
        watts[first : first + count] = (session.run(inputs) * sums_w[rows])[:count]
    by_day = watts.reshape(*daily_w.shape, -1)
    by_day[:, 1:, : day_width(steps) - steps] += by_day[:, :-1, steps:]
    return by_day[..., :steps].reshape(len(daily_w), -1)
