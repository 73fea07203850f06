"""What a home tells each of its appliances: its weather, its days away, and whose busy days go together."""

from dataclasses import dataclass, field

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.model.homes import Away, Climate


@dataclass(frozen=True)
class Setting:
    shared: dict[str, float]  # The appliance's weights on the home's daily draws.
    away_days: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    away: Away | None = None
    weather: DailyWeather | None = None
    climate: Climate | None = None

    def temperature(self, days: Ints) -> Floats | None:
        """NaN on days without readings."""
        return np.where(self.weather.covers(days), self.weather.on(days), np.nan) if self.weather else None
