"""The watts of whole houses: a generator shares out each day's energy, and the days fade into one another."""

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import DAY_MS, weekdays
from cag_runtime.draws import derive
from cag_runtime.homes.home import Dates, Home
from cag_runtime.homes.houses import WATTS, DrawnHouses, covariates, summer_time
from cag_runtime.homes.span import Span
from cag_runtime.model.house import COVARIATES, DAY_START_S, TRAITS, HouseModel, day_width
from cag_runtime.rendering.blocks import ROW_MULTIPLE
from cag_runtime.rendering.generators import Session
from cag_runtime.times import DAY_S

ROWS = 512  # Days in one call of the generator: few enough for its arrays to stay in the cache.
# The generator's input `day` has these columns, then the covariates, summer time and a flag per weekday.
DAY_COLUMNS = ("level", "away", "base", "peak", "cycle_depth", "cycles_per_step")
DATE_INPUTS = COVARIATES + 1 + 7
DAY_INPUTS = len(DAY_COLUMNS) + DATE_INPUTS


def describe_houses(house: HouseModel, traits: Floats) -> Floats:
    """(houses, traits): the input `traits`, as scores. Routines stay amounts, since their shapes add up."""
    columns, knots = [], house.traits
    for name, own, scores, values in zip(knots.names, traits.T, knots.scores, knots.values, strict=True):
        if name in TRAITS:
            columns.append(np.interp(own, values, scores))
        else:
            about_sd = np.ptp(np.interp([-1.5, 1.5], scores, values)) / 3 + 1e-3
            columns.append(own.clip(values[0], values[-1]) / about_sd)
    return np.column_stack(columns).astype(np.float32)


def describe_dates(house: HouseModel, dates: Dates) -> Floats:
    """(days, DATE_INPUTS): the columns of the input `day` that all houses share."""
    seasons = house.seasons
    if dates.temperature_c is not None and seasons.range_c is not None:  # A network does not extrapolate.
        dates = dates._replace(temperature_c=dates.temperature_c.clip(*seasons.range_c))
    # It says nothing unless both were recorded.
    forward = (summer_time(dates.zone, dates.days) - seasons.summer_time) * (0 < seasons.summer_time < 1)
    columns = covariates(seasons, dates), forward[:, None], np.eye(7)[weekdays(dates.days)]
    return np.hstack(columns, dtype=np.float32)


def describe_days(house: HouseModel, traits: Floats, daily_w: Floats, away: Bools) -> Floats:
    """(..., DAY_COLUMNS), for traits along the first axis that broadcast against the days.

    `level` is the day's mean over the house's. `base` and `peak` are the house's, over the day's mean.
    """
    of = dict(zip(TRAITS, traits, strict=False))
    level = daily_w / of["mean_w"]
    cycles = DAY_S / house.steps / 60 / of["cycle_minutes"].clip(1)
    columns = level, away, of["base_share"] / level, of["peak_w"] / daily_w, of["cycle_depth"], cycles
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def render_houses(houses: DrawnHouses, session: Session, home: Home, span: Span, out: Floats) -> None:
    """Fill `out`, (profiles, steps), for a span at the model's period.

    Houses live by the wall clock: they skip the hour that spring skips, and repeat autumn's.
    """
    steps = houses.house.steps
    places = (span.clock.wall_times(np.arange(span.lo, span.hi)) - DAY_START_S * 1000) // (DAY_MS // steps)
    overlap = day_width(steps) - steps
    dates = home.dates(span, np.arange((places.min() - overlap) // steps, places.max() // steps + 1))
    joined_days(houses, session, dates).take(places - dates.days[0] * steps, axis=1, out=out, mode="clip")


def joined_days(houses: DrawnHouses, session: Session, dates: Dates) -> Floats:
    """(houses, days * steps) watts. The first day lacks what the one before it would add."""
    count, steps = len(houses.keys), houses.house.steps
    watts = generate_days(houses, session, dates, np.tile(np.arange(len(dates.days)), (count, 1)))
    watts[:, 1:, : day_width(steps) - steps] += watts[:, :-1, steps:]
    return watts[..., :steps].reshape(count, -1)


def generate_days(houses: DrawnHouses, session: Session, dates: Dates, places: Ints) -> Floats:
    """(houses, days, width) watts that fade in and out, on the dates at each house's row of `places`."""
    house, keys = houses.house, derive(houses.keys, WATTS)
    daily_w = np.take_along_axis(houses.daily_w(dates), places, axis=1)
    away = np.take_along_axis(houses.is_away(dates.days), places, axis=1)
    own = describe_days(house, houses.table.T[..., None], daily_w, away).reshape(places.size, -1)
    shared, scores = describe_dates(house, dates), describe_houses(house, houses.table)
    sums_w = (daily_w * house.steps).astype(np.float32).reshape(-1, 1)

    watts = np.empty((places.size, day_width(house.steps)), np.float32)
    for first in range(0, len(watts), ROWS):
        count = min(ROWS, len(watts) - first)
        rows = np.arange(first, first + count + -count % ROW_MULTIPLE).clip(max=len(watts) - 1)
        owner, place = rows // places.shape[1], places.take(rows)
        inputs = {
            "noise": session.noise.draw(keys[owner], keys[owner], dates.days[place]),
            "traits": scores.take(owner, axis=0),
            "day": np.hstack([own.take(rows, axis=0), shared.take(place, axis=0)]),
        }
        watts[first : first + count] = (session.run(inputs) * sums_w[rows])[:count]
    return watts.reshape(*places.shape, -1)
