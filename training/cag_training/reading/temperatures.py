"""The outdoor temperature, where the data has a column of it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError
from cag_runtime.homes.weather import Weather, read_weather
from cag_runtime.homes.weather_files import PLAUSIBLE_C
from cag_training.reading.channel import Channel
from cag_training.reading.headers import WATT, word_set, words_of
from cag_training.reading.notes import Notes, option
from cag_training.reading.numbers import TEXT, parse_numbers
from cag_training.reading.options import Meaning
from cag_training.reading.timestamps import Times

_TEMPERATURE = re.compile(r"(out|au(ss|ß)en)?temp(eratur[ea]?|érature)?[cfk]?|t")
_OUTDOORS = word_set("outdoor outdoors outside out ext external exterior weather aussen außen 2m")
_PLAIN = word_set("air mean avg in deg degrees c degc celsius f degf fahrenheit k kelvin")
_NOT_AIR = word_set("dew apparent feels coil unit flow water tank pool min max")


def names_temperature(column: str, bare: bool) -> bool:
    """Whether it names the temperature outdoors; or, if `bare` will do, one that says not of what."""
    words = set(words_of(column))
    own = {word for word in words if _TEMPERATURE.fullmatch(word)}
    if not own or words & _NOT_AIR:
        return False
    return _says_outdoors(column) or (bare and own != {"t"} and words - own <= _PLAIN)


def _says_outdoors(column: str) -> bool:
    return any(word in _OUTDOORS or re.match("(out|au(ss|ß)en)temp", word) for word in words_of(column))


def read_temperature(
    cells: "pd.Series[Any]", told: Meaning, times: Times | None, where: str, mark: str, notes: Notes
) -> list[Channel]:
    """The column in degrees Celsius; or nothing, with a note, if it may be some other temperature."""
    column = str(cells.name)
    plain = cells.str.replace(r"\s*°?\s*[CFK]?$", "", regex=True) if cells.dtype == TEXT else cells
    degrees = parse_numbers(plain, mark, WATT, where).values
    known = (degrees > -90) & (degrees < 900) & (times.valid if times else False)  # Others are codes.
    if times is None or np.count_nonzero(known) < 2:
        notes.leave_out(where, column, "it holds no temperatures with times")
        return []
    degrees, written = degrees[known], f"{column} {cells[known].iloc[0]}"
    scale = _stated_scale(written)
    sure = bool(told.role) or _says_outdoors(column)
    if not scale and np.median(degrees) > PLAUSIBLE_C[1] and sure:
        scale = "K" if np.median(degrees) > 180 else "°F"
    celsius = {"K": degrees - 273.15, "°F": (degrees - 32) / 1.8}.get(scale or "", degrees)
    unclear = celsius.max() > (55 if scale else 45)
    if not told.role and (unclear or not (sure or _is_like_outdoors(celsius, times[known]))):
        remedy = option(column, "temperature")
        notes.leave_out(where, column, f"it may not be the temperature outdoors; if it is, give {remedy}")
        return []
    return [
        Channel(
            column,
            where,
            times.ms[known],
            celsius,
            role="temperature",
            column=column,
            unit=scale or "°C",
            told=told,
        )
    ]


def _stated_scale(text: str) -> str | None:
    words = " ".join(words_of(text))
    scales = {"°F": "(deg|temp)?f|fahrenheit", "K": "(temp)?k|kelvin", "°C": "(deg|temp)?c|celsius"}
    return next((scale for scale, word in scales.items() if re.search(rf"(\b|\d)({word})\b", words)), None)


def _is_like_outdoors(celsius: Floats, times: Times) -> bool:
    """Rooms and devices stay warm, and fridges steady. Outdoors gets cold, or swings with the day."""
    low, high = np.quantile(celsius, (0.01, 0.99))
    days = pd.Series(celsius).groupby(times.ms // 86_400_000)
    return bool(high - low > 6 and (low < 12 or (low < 25 and (days.max() - days.min()).median() > 7)))


def weather_of(channels: list[Channel], notes: Notes) -> Weather | None:
    """From the best of a home's columns of temperature, in however many files."""
    if not channels:
        return None
    best = max(channels, key=lambda channel: (bool(channel.told.role), _says_outdoors(channel.name)))
    for channel in channels:
        notes.take(
            channel,
            *(
                ("temperature",)
                if channel.name == best.name
                else ("ignore", f"{best.name} is the temperature")
            ),
        )
    own = [channel for channel in channels if channel.name == best.name]
    times_s = np.concatenate([channel.times_ms for channel in own]) / 1000
    try:
        return read_weather((times_s, np.concatenate([channel.values for channel in own])), "UTC")
    except CagError as error:
        cause = str(error).removeprefix("the weather: ")
        raise CagError(
            f"{best.where}, {best.name!r}: {cause}, or give {option(best.name, 'ignore')}"
        ) from None
