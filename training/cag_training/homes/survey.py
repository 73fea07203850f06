"""The one pass over a whole home, which tells each appliance's fit what it needs to know of the others."""

from dataclasses import dataclass, field, replace

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.model.homes import Away, Climate
from cag_runtime.names import UNMETERED
from cag_training.diary import LEAST_COVERAGE, Diary
from cag_training.homes.away import find_away
from cag_training.homes.climate import fit_climate
from cag_training.homes.effects import MOST_UNEXPLAINED, fit_effects
from cag_training.homes.followers import Lead, find_parents, follow
from cag_training.homes.shared_days import shared_days
from cag_training.recording import Recording
from cag_training.uses.finding import Usage

MOST_DROP = 0.3  # In standard deviations of all days: how much less heating may draw while people are away.


@dataclass(frozen=True)
class Setting:
    """What a home tells each appliance: its weather, its days away, and whose busy days go together."""

    shared: dict[str, float]  # The appliance's weights on the home's daily draws.
    away_days: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    away: Away | None = None
    weather: DailyWeather | None = None
    climate: Climate | None = None

    def temperature(self, days: Ints) -> Floats | None:
        """NaN on days without readings."""
        return np.where(self.weather.covers(days), self.weather.on(days), np.nan) if self.weather else None


@dataclass(frozen=True)
class Role:
    """One appliance's part in its home."""

    usage: Usage  # For a follower, only the uses that no parent brings on.
    setting: Setting
    lead: Lead | None = None
    has_followers: bool = False


def survey_home(
    recordings: dict[str, Recording], usages: dict[str, Usage], weather: DailyWeather | None
) -> dict[str, Role]:
    diaries = {name: Diary.of(recording) for name, recording in recordings.items() if usages[name].clock}
    away_days, away = away_from_home(diaries, usages)
    shared, climate = shared_days(diaries, away_days), fit_climate(weather) if weather else None
    roles = {name: Role(usage, Setting({name: 1})) for name, usage in usages.items()}
    for name, diary in diaries.items():
        setting = Setting(shared[name], away_days, away, weather, climate)
        if away and not usages[name].by_hand and _keeps_to_the_season(diary, setting):
            setting = Setting(shared[name], weather=weather, climate=climate)
        roles[name] = Role(usages[name], setting)
    for child, parent in find_parents(recordings, usages).items():
        usage, lead = follow(recordings[child], usages[child], parent, usages[parent])
        roles[child] = Role(usage, roles[child].setting, lead)
        roles[parent] = replace(roles[parent], has_followers=True)
    return roles


def _keeps_to_the_season(diary: Diary, setting: Setting) -> bool:
    """Whether it follows the weather or the season in an empty home too, as heating that is left on does."""
    known = diary.coverage >= LEAST_COVERAGE
    days, daily_w = diary.days[known], diary.daily_w[known]
    away = np.isin(days, setting.away_days)
    if away.all() or not away.any():
        return False
    expected_w = fit_effects(days, daily_w, setting.temperature(days)).expected
    residuals = (np.sqrt(daily_w) - np.sqrt(expected_w)) / (np.sqrt(daily_w).std() + 1e-9)
    return bool(residuals.var() < MOST_UNEXPLAINED and residuals[away].mean() > -MOST_DROP)


def away_from_home(diaries: dict[str, Diary], usages: dict[str, Usage]) -> tuple[Ints, Away | None]:
    by_hand = [name for name in diaries if usages[name].by_hand or name == UNMETERED]
    if len(by_hand) > 1 or UNMETERED in by_hand:  # One idle appliance says nothing of the home.
        return find_away([diaries[name] for name in by_hand])
    return np.zeros(0, np.int64), None
