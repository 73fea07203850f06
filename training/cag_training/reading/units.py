"""Whether numbers that name no unit are watts. If in doubt they are left out, or the user is asked."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_training.reading.channel import Channel, Meter
from cag_training.reading.roles import names_a_load

SAMPLE = 50_000  # Readings, which are enough to tell how a column's numbers are spread.
FEWEST = 48  # Readings. Fewer show no behaviour.
SMALL = 20  # A home's kilowatts stay below this, and nearly every appliance's watts pass it.
STEADY = ((110, 130), (211, 260), (49.5, 50.5), (59.4, 60.6), (940, 1060))  # Volts, hertz and air pressure.
_HUNGRY = re.compile("kettle|oven|stove|heat|boiler|shower|wash|dry|fridge|freezer|micro", re.IGNORECASE)


def without_other_numbers(channels: list[Channel]) -> list[Channel]:
    """One table's channels, less those that repeat another, or that lack the unit that others state."""

    def whose(channel: Channel) -> str:
        return channel.name if channel.role in ("appliance", "mains") else channel.role

    powered = {whose(channel) for channel in channels if channel.quantity == "power"}
    stated = {x.quantity for x in channels if x.unit and not x.told.unit and x.quantity != "temperature"}
    kept: list[Channel] = []
    for channel in channels:
        bare = channel.role == "appliance" and not (channel.unit or channel.told)
        if channel.quantity == "energy" and whose(channel) in powered:
            channel.source.leave_out(channel.column, "its power is there too")
        elif bare and stated and not _shows_a_load(channel, stated):
            channel.source.leave_out(channel.column, "it has no unit, as others have", "W", "kW", "kWh")
        elif any(_is_coarser_copy(channel, other) for other in channels if other.name == channel.name):
            channel.source.leave_out(channel.column, "its energy is there in shorter steps too")
        else:
            kept.append(channel)
    return kept


def _shows_a_load(channel: Channel, stated: Collection[str]) -> bool:
    """By its name; or, beside columns of power, by resting at a low level and jumping to a high one."""
    watts = channel.values[~np.isnan(channel.values)]
    if names_a_load(channel.name) or "power" not in stated or watts.max(initial=0) < SMALL:
        return names_a_load(channel.name)
    spread = np.ptp(watts)
    rests = np.mean(watts < watts.min() + spread / 50) > 0.1 and spread > watts.min()
    return bool(rests and np.diff(watts).max() > spread / 4)


def _is_coarser_copy(channel: Channel, other: Channel) -> bool:
    own, its = (pd.Series(each.values, copy=False) for each in (channel, other))
    energies = channel.quantity == other.quantity == "energy"
    return bool(energies and own.count() < its.count() and np.isclose(own.sum(), its.sum(), rtol=0.03))


def checked_units(meters: list[Meter]) -> list[Meter]:
    """A home's meters without flags and identifiers. Stops at numbers that may be in another unit."""
    if all(meter.first.unit for meter in meters):
        return meters
    samples = [(meter, _sample(meter)) for meter in meters if meter.first.quantity == "power"]
    for meter, numbers in samples:
        doubted = meter.role == "appliance" and not (meter.first.unit or meter.first.told) and len(meters) > 1
        if doubted and (label := _label(numbers)):
            meter.take_for("ignore", f"it holds {label}")
    samples = [(meter, watts) for meter, watts in samples if meter.role != "ignore" and len(watts)]
    for meter, watts in (sample for sample in samples if not sample[0].first.unit):
        _check_unit(meter, watts, [its for other, its in samples if other is not meter])
    return [meter for meter in meters if meter.role != "ignore"]


def _check_unit(meter: Meter, watts: Floats, others: list[Floats]) -> None:
    changes = np.diff(watts)
    if np.count_nonzero(changes > 0) >= FEWEST + 200 * np.count_nonzero(changes < 0):
        raise meter.doubt("only rises, as a counter of energy does", "kWh", "Wh", "W")
    if _may_be_kilowatts(meter, watts, others):
        raise meter.doubt(f"names no unit, and is never over {watts.max():.3g}", "kW", "kWh", "W")
    if not others or len(watts) < FEWEST or names_a_load(meter.name) or meter.first.told.role:
        return
    low, high = np.quantile(watts, (0.01, 0.99))
    if any(least < low and high < most for least, most in STEADY) and (low < high or low > 200):
        raise meter.doubt(f"stays near {low:.0f}, as a voltage, a frequency or air pressure does", "W")
    rests = np.mean(watts == 0) > 0.2  # As solar panels do at night.
    if meter.role == "appliance" and not rests and low >= -SMALL and np.abs(changes).max() < (high - low) / 4:
        raise meter.doubt("drifts and never switches, as the weather does", "W")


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
    others_are_fine = any(_decimal_places(other) > 1 for other in others)
    hungry = bool(_HUNGRY.search(meter.name) and np.ptp(watts) > 0)
    return places in (2, 3, 4) or hungry or (places > 4 and (others_are_fine or bool(watts.max() < 1)))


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


def _sample(meter: Meter) -> Floats:
    """An even sample of the readings, with the largest among them."""
    watts = np.concatenate([channel.values for channel in meter.channels if channel.quantity == "power"])
    watts = watts[~np.isnan(watts)]
    sample: Floats = watts[:: len(watts) // SAMPLE + 1].copy()
    if len(sample) < len(watts):
        sample[sample.argmax()] = watts.max()
    return sample
