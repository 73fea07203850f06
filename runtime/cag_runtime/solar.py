"""Solar roofs: which homes have one, and what it generates. All the physics is pvlib's."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.clock import HOUR_MS
from cag_runtime.draws import uniforms
from cag_runtime.errors import CagError, require
from cag_runtime.extras import require_extra
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.homes.span import Span
from cag_runtime.homes.weather import Irradiance
from cag_runtime.model.schema import Range
from cag_runtime.times import DAY_S

log = logging.getLogger(__name__)

LOSS_PER_K = 0.004  # The share of its power that a panel of crystalline silicon loses per kelvin.


@dataclass(frozen=True)
class Solar:
    """A scenario's `solar`. Each roof draws its own value from each range."""

    share: float = 1.0  # Of the homes, that have a roof.
    kwp: Range = Range(3, 6)  # The rating of its panels.
    tilt: Range = Range(20, 45)  # Degrees from the horizontal.
    bearing: Range | None = None  # Degrees clockwise from north. Without it: within 90 of the equator.
    latitude: float | None = None  # Without these two, the place is that of the weather file's header.
    longitude: float | None = None

    def __post_init__(self) -> None:
        require(0 <= self.share <= 1, "share must be from 0 to 1, as 0.3 for 30% of homes")
        require(self.kwp.low > 0 and self.kwp.high <= 1000, "kwp must be over 0 and at most 1000 kilowatts")
        require(self.tilt.low >= 0 and self.tilt.high <= 90, "tilt must be from 0 to 90 degrees")
        require((self.latitude is None) == (self.longitude is None), "give both latitude and longitude")
        require(abs(self.latitude or 0) <= 90, "latitude must be from -90 to 90 degrees")
        require(abs(self.longitude or 0) <= 180, "longitude must be from -180 to 180 degrees")

    def check(self, span: Span) -> None:
        """Refuse a span for which the weather or the place is missing."""
        require_extra("solar", "a scenario's solar")
        irradiance, _, longitude = self._sky(span.weather)
        irradiance.between(*_seconds(span))
        offset_h = (int(span.clock.wall_times(np.zeros(1, np.int64))[0]) - span.clock.origin) / HOUR_MS
        noon_h = (12 + offset_h - longitude / 15) % 24
        if abs(noon_h - 12) > 3:  # No country's clocks are as far from its sun.
            log.warning("the sun is highest at %.0f:00 here; give the weather's zone as --tz", noon_h)

    def roofs(self, span: Span) -> dict[str, Floats]:
        """Per profile: its `kwp`, which is 0 without a roof, its `tilt`, and its `bearing`."""
        owned, kwp, tilt, bearing = uniforms(span.keys("solar"))
        equator = 0 if (self.latitude or 0) < 0 else 180
        bearings = self.bearing or Range(equator - 90, equator + 90)
        return {
            "kwp": (owned < self.share) * self.kwp.at(kwp),
            "tilt": self.tilt.at(tilt),
            "bearing": bearings.at(bearing) % 360,
        }

    def watts(self, span: Span) -> Floats:
        """(profiles, steps): what the roofs generate. It is level within each step of the weather."""
        irradiance, latitude, longitude = self._sky(span.weather)
        assert span.weather
        roofs = replace(self, latitude=latitude, longitude=longitude).roofs(span)
        watts = np.zeros((span.n, span.hi - span.lo), np.float32)
        owners = np.flatnonzero(roofs["kwp"])
        # A step's mean is taken at even moments within it, which are 10 minutes apart at most.
        moments = int(np.ceil(span.clock.step / 1000 / min(irradiance.step_s, 600)))
        within = (np.arange(moments) + 0.5) / moments
        steps_at_once = max(2**21 // (moments * max(len(owners), 1)), 1)
        for lo in range(span.lo, span.hi, steps_at_once) if len(owners) else ():
            part = replace(span, lo=lo, hi=min(lo + steps_at_once, span.hi))
            middles_s, ghi_w_m2 = irradiance.between(*_seconds(part))
            air_c = span.weather.on(((middles_s + longitude / 360 * DAY_S) // DAY_S).astype(np.int64))
            kwp, tilt, bearing = (column[owners, None] for column in roofs.values())
            made_w = kwp * _watts_per_kwp(middles_s, ghi_w_m2, air_c, latitude, longitude, tilt, bearing)
            times_ms = span.clock.origin + (np.arange(part.lo, part.hi)[:, None] + within) * span.clock.step
            readings = (middles_s + irradiance.step_s / 2).searchsorted(times_ms / 1000, side="right")
            span.cut(watts, part)[owners] = made_w.take(readings, axis=1).mean(axis=2)
        return watts

    def _sky(self, weather: DailyWeather | None) -> tuple[Irradiance, float, float]:
        """The irradiance, and the latitude and longitude of the roofs."""
        if not (weather and weather.irradiance):
            raise CagError(
                "solar needs --weather with the irradiance of each hour: an EPW, TMY3 or PVGIS file, or a "
                "CSV with a column ghi_w_m2. https://re.jrc.ec.europa.eu/pvg_tools gives one for any place, "
                "free, under TMY"
            )
        place = weather.irradiance if self.latitude is None else self
        if place.latitude is None or place.longitude is None:
            raise CagError("the weather names no place; give the scenario's solar a latitude and a longitude")
        return weather.irradiance, place.latitude, place.longitude


def _seconds(span: Span) -> tuple[float, float]:
    """When it begins and ends, in Unix time."""
    start_s, end_s = ((span.clock.origin + step * span.clock.step) / 1000 for step in (span.lo, span.hi))
    return start_s, end_s


def _watts_per_kwp(
    times_s: Floats,
    ghi_w_m2: Floats,
    air_c: Floats,
    latitude: float,
    longitude: float,
    tilt: Floats,
    bearing: Floats,
) -> Floats:
    """(roofs, times). These are the steps of pvlib's `ModelChain` with PVWatts, for many roofs at once."""
    import pandas as pd
    import pvlib

    times = pd.to_datetime(times_s, unit="s", utc=True)
    sun = pvlib.solarposition.get_solarposition(times, latitude, longitude)
    facing = tilt, bearing, sun["apparent_zenith"].to_numpy(), sun["azimuth"].to_numpy()
    day = times.day_of_year.to_numpy()
    sky = pvlib.irradiance.erbs(ghi_w_m2, sun["zenith"].to_numpy(), day)
    light = sky["dni"], ghi_w_m2, sky["dhi"], pvlib.irradiance.get_extra_radiation(day)
    panel = pvlib.irradiance.get_total_irradiance(*facing, *light, model="haydavies")
    absorbed = panel["poa_direct"] * pvlib.iam.physical(pvlib.irradiance.aoi(*facing)) + panel["poa_diffuse"]
    mounting = pvlib.temperature.TEMPERATURE_MODEL_PARAMETERS["sapm"]["open_rack_glass_polymer"]
    cell_c = pvlib.temperature.sapm_cell(panel["poa_global"], air_c, 0, **mounting)
    direct_w = pvlib.pvsystem.pvwatts_dc(absorbed, cell_c, 1000, -LOSS_PER_K)
    watts: Floats = pvlib.inverter.pvwatts(direct_w * (1 - pvlib.pvsystem.pvwatts_losses() / 100), 1000)
    return watts
