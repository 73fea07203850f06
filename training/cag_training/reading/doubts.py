"""Whether a meter's numbers behave like the watts of a load. Where they may not, the user is asked."""

import re
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError
from cag_training.reading.channel import Meter
from cag_training.reading.notes import Notes, option
from cag_training.reading.roles import names_a_load

SAMPLE = 50_000  # Readings, which are enough to tell how a column's numbers are spread.
FEWEST = 48  # Readings. Fewer show no behaviour.
SMALL = 20  # A home's kilowatts stay below this, and nearly every appliance's watts pass it.
BELOW_ZERO_W = -20  # Down to here, a negative reading is a meter's offset.
# What else hovers around one value: its usual values, and how far it strays from them.
STEADY = {
    "a voltage": ((120, 230, 240), 0.08),
    "a frequency": ((50, 60), 0.01),
    "air pressure": ((1000,), 0.06),
}
_HUNGRY = re.compile("kettle|oven|stove|heat|boiler|shower|wash|dry|fridge|freezer|micro", re.IGNORECASE)


def vet(meters: list[Meter], notes: Notes) -> list[Meter]:
    """The meters without flags and identifiers, and with generation marked as such."""
    doubted = [meter for meter in meters if meter.first.quantity == "power" and not meter.first.generated]
    samples = {id(meter): _sample(meter) for meter in doubted}
    mains = [meter for meter in doubted if meter.role == "mains"]
    exports = any(goes_negative(samples[id(meter)]) for meter in mains)
    dropped = set()
    for meter in doubted:
        watts, told = samples[id(meter)], meter.first.told
        if meter.role != "appliance" or told.role or not len(watts):
            continue
        if goes_negative(watts) and watts.clip(0).sum() < -watts.clip(None, 0).sum() / 4:
            notes.retake(meter, "generation", "it is mostly negative; if it is drawn, flip its sign")
            meter.role = "generation"
        elif goes_negative(watts):
            _ask(meter, "goes well below zero, as a battery or a net meter does", "mains", "generation")
        elif not names_a_load(meter.name) and _follows_the_sun(meter):
            if not exports:
                _ask(meter, "rises and sets each day, as solar panels do", "generation", "appliance")
            notes.retake(meter, "generation", "it follows the sun, and the mains goes negative")
            meter.role = "generation"
        elif not meter.first.unit and len(meters) > 1 and (label := _label(watts)):
            notes.retake(meter, "ignore", f"it holds {label}; if it is power, give {option(meter.name, 'W')}")
            dropped.add(id(meter))
    kept = [meter for meter in doubted if id(meter) not in dropped and len(samples[id(meter)])]
    for meter in kept:
        if not meter.first.unit:
            others = [samples[id(other)] for other in kept if other is not meter]
            _check_unit(meter, samples[id(meter)], others)
    return [meter for meter in meters if id(meter) not in dropped]


def goes_negative(watts: Floats) -> bool:
    return bool(len(watts) and np.count_nonzero(watts < BELOW_ZERO_W) > max(2, 0.005 * len(watts)))


def switches(watts: Floats) -> bool:
    """Whether it rests at a low level, and jumps from there to one that is worth measuring."""
    watts = watts[~np.isnan(watts)]
    if len(watts) < 2 or watts.max() < max(SMALL, 2 * watts.min()):
        return False
    spread = np.ptp(watts)
    return bool(np.mean(watts < watts.min() + spread / 50) > 0.1 and np.diff(watts).max() > spread / 4)


def _check_unit(meter: Meter, watts: Floats, others: list[Floats]) -> None:
    """For numbers that name no unit."""
    changes = np.diff(watts)
    if np.count_nonzero(changes > 0) >= FEWEST + 200 * np.count_nonzero(changes < 0):
        _ask(meter, "only rises, as a counter of energy does", "kWh", "Wh", "W")
    if _may_be_kilowatts(meter, watts, others):
        _ask(meter, f"names no unit, and is never over {watts.max():.3g}", "kW", "kWh", "W")
    if not others or len(watts) < FEWEST or names_a_load(meter.name) or meter.first.told.role:
        return
    low, high = np.quantile(watts, (0.01, 0.99))
    for what, (levels, stray) in STEADY.items():
        near = any(level * (1 - stray) < low and high < level * (1 + stray) for level in levels)
        if near and (low < high or low > 200):
            _ask(meter, f"stays near {np.median(watts):.0f}, as {what} does", "W")
    if meter.role == "appliance" and np.abs(changes).max() < (high - low) / 4:
        _ask(meter, "drifts and never switches, as the weather does", "W")


def _may_be_kilowatts(meter: Meter, watts: Floats, others: list[Floats]) -> bool:
    """Small numbers are watts only where they are written like watts, and nothing says otherwise."""
    if not 0 < np.abs(watts).max() < SMALL:
        return False
    places = _decimal_places(watts)
    if meter.role != "appliance":
        return meter.role == "mains" or places > 1
    if watts.min() > watts.max() / 3 and watts.max() > 1:  # Always on, as a router is.
        return False
    if large := [other for other in others if other.max() >= SMALL]:
        return places in (3, 4) and all(_decimal_places(other) <= 1 for other in large)
    company = sum(_decimal_places(other) > 1 for other in others)
    hungry = bool(_HUNGRY.search(meter.name) and np.ptp(watts) > 0)
    return places in (2, 3, 4) or hungry or (places > 4 and (company > 0 or bool(watts.max() < 1)))


def _decimal_places(watts: Floats) -> int:
    """Up to four, and five for any more."""
    exact = watts.astype(np.float64)
    return next((n for n in range(5) if np.array_equal(exact.round(n).astype(watts.dtype), watts)), 5)


def _label(numbers: Floats) -> str | None:
    """What the numbers are, if they plainly measure nothing."""
    if len(numbers) < FEWEST or (numbers % 1).any():
        return None
    if (numbers.min(), numbers.max()) == (0, 1):
        return "only 0 and 1, as a flag does"
    if numbers.min() == numbers.max() > 1000:
        return "one large number, as an identifier does"
    return "the rows' numbers" if np.ptp(np.diff(numbers)) == 0 and numbers[1] > numbers[0] else None


def _follows_the_sun(meter: Meter) -> bool:
    """Nothing at night, something on every noon, and all levels between."""
    channel = max(meter.channels, key=lambda channel: len(channel.values))
    times, watts = _thinned(channel.times_ms), _thinned(channel.values)
    hours, watts = (times // 3_600_000 % 24)[~np.isnan(watts)], watts[~np.isnan(watts)]
    counts = np.bincount(hours, minlength=24)
    if not counts.all() or watts.max() < 5 * SMALL:
        return False
    day, shares = np.bincount(hours, watts) / counts, watts / watts.max()
    dark = np.count_nonzero(day < day.max() / 100)
    gradual = np.abs(day - np.roll(day, 1)).max() < 0.45 * day.max()
    daily = np.mean(shares[hours == day.argmax()] > 0.01) > 0.9
    between = np.mean(np.abs(shares[shares > 0.01] - 0.35) < 0.25) > 0.25
    return bool(5 <= dark <= 17 and gradual and daily and between)


def _sample(meter: Meter) -> Floats:
    """An even sample of the readings, with the largest among them."""
    watts = np.concatenate([channel.values for channel in meter.channels if channel.quantity == "power"])
    watts = watts[~np.isnan(watts)]
    sample = _thinned(watts).copy()
    if len(sample) < len(watts):
        sample[sample.argmax()] = watts.max()
    return sample


def _thinned(array: NDArray[Any]) -> NDArray[Any]:
    return array[:: len(array) // SAMPLE + 1]


def _ask(meter: Meter, doubt: str, *meanings: str) -> NoReturn:
    choices = " or ".join(
        [option(meter.name, meanings[0]), *(f"={each}" for each in meanings[1:]), "=ignore"]
    )
    every = ", or --unit with that of every such column" if meanings[0] == "kW" else ""
    raise CagError(f"{meter.first.where}: {meter.name!r} {doubt}; give {choices}{every}")
