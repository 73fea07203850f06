"""Whole houses, down to the energy of each day. `rendering.houses` turns the days into watts."""

from zoneinfo import ZoneInfo

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints, Keys
from cag_runtime.clock import SATURDAY, utc_offsets_s, weekdays
from cag_runtime.draws import derive, normal
from cag_runtime.homes.away import draw_away
from cag_runtime.homes.climate import log_factors, through_the_year, time_of_year
from cag_runtime.homes.home import Dates
from cag_runtime.homes.memory import lasting_normal
from cag_runtime.homes.parameters import draw_traits
from cag_runtime.model.house import DAY_START_S, GAINS, TRAITS, HouseModel, Seasons
from cag_runtime.times import DAY_S

OWN_TRAITS, AWAY, BUSY, WEEKLY, WATTS = range(5)  # What a house's keys are for.
ROUTINE_FLOOR = 0.1  # Of a house's mean, added before the logarithm so that its quiet hours do not dominate.
FULLEST_DAY = 0.6  # Of its peak: no day's mean is higher, unless the house's own mean comes near that.
EMPTIEST_DAY = 0.8  # Of its watts while away.
PARTS_OF_DAY = ("night_share", "morning_share", "afternoon_share", "evening_share")  # Six hours each.
NORMALS = np.linspace(-3, 3, 25)  # For averages over a day's draw.
HEATING_BELOW_C = 16  # Near the usual bases of degree days.
COOLING_ABOVE_C = 21
DEGREES = 10  # A response grows ever more slowly past so many, as it is one of log energy.


def covariates(seasons: Seasons, dates: Dates) -> Floats:
    """(days, COVARIATES): cold, heat, weekend, and two waves of the year. Each is 0 on an average day."""
    days, temperature_c = dates.days, dates.temperature_c
    table = np.zeros((len(days), len(seasons.centre)))
    if seasons.range_c is not None and temperature_c is not None:
        degrees = np.column_stack([HEATING_BELOW_C - temperature_c, temperature_c - COOLING_ABOVE_C]).clip(0)
        table[:, :2] = np.log1p(degrees / DEGREES) - seasons.centre[:2]
    table[:, 2] = (weekdays(days) >= SATURDAY) - seasons.centre[2]
    angle = 2 * np.pi * time_of_year(days)
    waves = np.column_stack([np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)])
    table[:, 3:] = (waves - seasons.centre[3:]) * through_the_year(seasons.seen, days)[:, None]
    return table


def summer_time(zone: ZoneInfo | None, days: Ints) -> Bools:
    """Whether clocks are put forward on each day. People follow them, and daylight and many timers do not."""
    noons_s = (days + np.array([[0], [-91], [91], [182]])) * DAY_S + DAY_S // 2  # And in the other seasons.
    offsets_s = utc_offsets_s(noons_s.ravel(), zone).reshape(noons_s.shape)
    return np.asarray(offsets_s[0] > offsets_s.min(axis=0))


class DrawnHouses:
    """New houses, one for each key. `days` are consecutive local days, counted from 1970.

    A house's day begins at DAY_START_S, so the small hours belong to the date before.
    """

    def __init__(self, house: HouseModel, keys: Keys, chance: float = 1.0) -> None:
        """`chance` is the share that they keep of the variance that lasts for only a day."""
        self.house, self.keys, self._chance = house, keys, chance
        self.table = draw_traits(house.traits, derive(keys, OWN_TRAITS))  # (houses, traits)
        self._of = dict(zip(house.traits.names, self.table.T[..., None], strict=True))  # Each (houses, 1).
        # What runs through a usual day's quietest hours, the mean above that, and the mean while away.
        self.base_w: Floats = self._of["mean_w"] * self._of["base_share"].clip(max=0.98)
        self.active_w: Floats = self._of["mean_w"] - self.base_w
        self._away_w = self._of["mean_w"] * (self._of["base_share"] * self._of["away_ratio"]).clip(1e-3, 1)

    def traits(self) -> dict[str, Floats]:
        """Each house's TRAITS, and the shares of its energy in the four PARTS_OF_DAY."""
        weekday, weekend = self.routine().transpose(1, 0, 2)
        parts = (5 * weekday + 2 * weekend).reshape(len(self.keys), len(PARTS_OF_DAY), -1).sum(axis=2) / 7
        return {name: self._of[name][:, 0] for name in TRAITS} | dict(zip(PARTS_OF_DAY, parts.T, strict=True))

    def routine(self) -> Floats:
        """(houses, 2, steps): each step's usual share of a weekday and of a weekend day, from 00:00."""
        logs = self.house.routines[0] + _weighted(self.table[:, len(TRAITS) :], self.house.routines[1:])
        shapes = (np.exp(logs) - ROUTINE_FLOOR).clip(1e-3).reshape(len(self.keys), 2, -1)
        shares = shapes / shapes.sum(axis=2, keepdims=True)
        from_midnight: Floats = np.roll(shares, self.house.steps * DAY_START_S // DAY_S, axis=2)
        return from_midnight

    def is_away(self, days: Ints) -> Bools:
        """(houses, days)."""
        return draw_away(derive(self.keys, AWAY), days, self._of["away_share"], self.house.away_days)

    def expected_w(self, dates: Dates) -> Floats:
        """(houses, days): the mean watts to expect of a day at home, from its date and weather alone."""
        gains = np.hstack([self._of[name] for name in GAINS])
        on_average = np.exp(_weighted(gains, self.house.typical_days.T)).mean(axis=1, keepdims=True)
        share = self._of["away_share"].clip(max=0.9)
        at_home_w = (self._of["mean_w"] - share * self._away_w) / (1 - share)
        logs = _weighted(gains, covariates(self.house.seasons, dates).T[: len(GAINS)])
        logs += log_factors(self.house.effects, dates.days, dates.temperature_c)
        expected: Floats = np.exp(logs) * (at_home_w / on_average)
        return expected

    def daily_w(self, dates: Dates) -> Floats:
        """(houses, days): the mean watts that each day turns out to have: busy, quiet or away."""
        shares = self._variance_shares()
        possible = self._factors(NORMALS * np.sqrt(shares.sum(axis=0)))
        usual = np.average(possible, axis=1, weights=np.exp(-(NORMALS**2) / 2), keepdims=True)
        factors = self._factors((self._busyness(dates.days) * np.sqrt(shares)).sum(axis=0))
        at_home_w = self.expected_w(dates) * factors / usual
        most_w = np.maximum(FULLEST_DAY * self._of["peak_w"], 1.5 * self._of["mean_w"])
        at_home_w = at_home_w.clip(EMPTIEST_DAY * self._away_w, most_w)
        return np.where(self.is_away(dates.days), self._away_w, at_home_w)

    def _factors(self, busyness: Floats) -> Floats:
        spread = np.where(busyness > 0, self._of["busy_spread"], self._of["quiet_spread"])
        return np.asarray(np.exp(busyness * spread))

    def _busyness(self, days: Ints) -> Floats:
        """(4, houses, days): standard normals that last a day, days and weeks, and that return each week."""
        lasting = [lasting_normal(derive(self.keys, BUSY), days, alone) for alone in np.eye(3)]
        week = normal(derive(derive(self.keys, WEEKLY)[:, None], np.arange(7)))
        weekly = (week - week.mean(axis=1, keepdims=True))[:, weekdays(days)] * (7 / 6) ** 0.5
        return np.array([*lasting, weekly])

    def _variance_shares(self) -> Floats:
        """(4, houses, 1): those of the parts of `_busyness`."""
        longer = np.array([self._of[name] for name in ("lasting_days", "lasting_weeks", "weekly_habit")])
        total = longer.sum(axis=0)
        return np.asarray([self._chance * (1 - total).clip(0), *longer] / total.clip(1))


def _weighted(weights: Floats, rows: Floats) -> Floats:
    """`weights @ rows`, but rounded alike however many houses and days there are."""
    return np.asarray(sum(weight[:, None] * row for weight, row in zip(weights.T, rows, strict=True)))
