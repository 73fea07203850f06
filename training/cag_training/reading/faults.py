"""Readings that nothing drew: codes for "missing", and spikes."""

import numpy as np

from cag_runtime.arrays import Bools, Floats
from cag_training.recording import runs

# Nines, and the ends of 16- and 32-bit registers, which may count tenths.
_CODES = (9999, 9999.9, 99_999, 999_999, 3276.7, 6553.5, 32_767, 32_768, 65_535, 2**31 - 1, 2**31, 2**32 - 1)
IDLE_W = 5  # Up to here, a reading is standby or noise.
SOCKET_W = 4000  # A socket gives no more, even for a motor's inrush. Nothing below it is ever a spike.
WIRED_W = 25_000  # Car chargers, showers and water heaters, and nearly all homes, stay below this.
MOST_W = {"appliance": 45_000, "mains": 150_000}  # The largest water heaters, and the largest connections.
SAMPLE = 50_000  # Readings, which are enough to tell how a column's numbers are spread.
SMALL = 20  # The offset of a meter and the kilowatts of a home stay below this, and most uses' watts pass it.
RARE = 0.002  # Of the readings, or else up to three.


def goes_negative(watts: Floats) -> bool:
    return bool(np.count_nonzero(watts < -SMALL) > max(2, 0.005 * len(watts)))


def codes_in(numbers: Floats, counts: bool) -> Bools:
    """Which of a column's numbers stand for no reading. A counter (`counts`) may pass any number."""
    found = np.abs(numbers) > (1e15 if counts else 1e8)  # A timestamp, or the end of a larger register.
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if high in _CODES and not counts and 0 < np.nanmax(numbers[numbers != high], initial=0) < high / 1.25:
        found |= numbers == high
    if -low in (1, 9, 99, 99.9, 999, 999.9, *_CODES):
        coded, others = numbers == low, numbers[(numbers < 0) & (numbers != low)]
        stands_apart = others.min(initial=0) > low / 2 or len(others) < coded.sum() / 10
        starts, stops = runs(coded)
        # A meter that idles at 0 W may flicker to -1, but never for long, nor in the midst of a use.
        in_use = np.minimum(numbers[starts - 1], numbers[stops % len(numbers)]) > IDLE_W
        flickers = low == -1 and len(starts) > 3 and np.mean(stops - starts) < 3 and not in_use.any()
        found |= coded & (stands_apart and not flickers)
    return found


def spikes_in(watts: Floats, is_appliance: bool) -> Bools:
    """The few readings that tower over all the others, and are too large for a socket."""
    if not len(large := np.unique(watts[watts > SOCKET_W])):
        return np.zeros(len(watts), bool)
    levels = np.append(np.max(watts[watts <= SOCKET_W], initial=0), large)
    ceiling = MOST_W["appliance" if is_appliance else "mains"]
    cuts = (levels[1:] > 3 * levels[:-1]) | ((levels[1:] > ceiling) & (levels[:-1] <= ceiling))
    for highest_kept, lowest_lost in zip(levels[:-1][cuts], levels[1:][cuts], strict=True):
        above = watts > highest_kept
        starts, stops = runs(above)
        # Where the rest is only standby, the large readings are what the appliance is for.
        has_uses = highest_kept > 2 * np.nanmin(watts) + SMALL
        rare = len(starts) <= max(3, RARE * len(watts) * has_uses)
        brief = (stops - starts).max() <= 2  # A counter that jumps and comes back makes two false readings.
        if lowest_lost > WIRED_W:
            stuck = has_uses and lowest_lost == large[-1] and above.mean() < 0.1
            false = rare and (brief or stuck)
        else:
            false = rare and brief and is_appliance and has_uses and lowest_lost > 10 * highest_kept
        if false:
            return np.asarray(above)
    return np.zeros(len(watts), bool)
