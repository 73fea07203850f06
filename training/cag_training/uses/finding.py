"""Finding an appliance's uses, and the idle time between them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from cag_runtime.arrays import Bools, Floats, Ints, totals, unroll
from cag_runtime.times import DAY_S
from cag_training.diary import has_clock
from cag_training.recording import Recording, Stretch, recorded_steps, runs, with_samples
from cag_training.uses.mending import UNKNOWN, Use, across_dropouts, mend_cycle, mend_habit
from cag_training.uses.occasions import FEWEST_OCCASIONS
from cag_training.uses.rhythm import Rhythm, find_rhythm, on_a_timer, split_days
from cag_training.uses.routing import Levels, Routing, fit_levels

# An idle time up to this long is a pause within a use: one that people start, and any other.
HABIT_PAUSE_S, PAUSE_S = 15 * 60, 60
MUCH_IDLE = 1 / 3  # Of the time for which a use is on.
# A run with under these shares of the energy and the peak of the use before it, and this soon after it, is
# its end, as a dishwasher drains after drying; or likewise its beginning.
SCRAP_ENERGY, SCRAP_PEAK, SCRAP_S = 0.05, 0.3, 90 * 60
SETTLING_S = 10 * 60  # The longest that a use goes on below the threshold before standby returns.
MOST_USES_A_DAY = 150  # An appliance that flickers faster has its shortest gaps counted as pauses.
DROPOUT_S = 3600  # On at both ends of a shorter gap, and for far longer around it, it was in one use.
FLICKER_STEPS = 2  # A lone run this short that hardly clears the threshold is standby, and no use.
SMOOTHED_STEPS = 16


@dataclass(frozen=True)
class Usage:
    rhythm: Rhythm
    clock: bool
    on_above_w: float
    uses: list[Use]  # In order of time.
    idle: list[Floats]  # The runs of samples outside any use.
    found: list[Use]  # The uses as recorded, before those that a gap cuts were mended or set aside.
    pause: int  # Uses lie more steps apart than this.
    by_hand: bool = False  # Whether people switch it on, and no timer.
    led: list[Stretch] = field(default_factory=list)  # For a follower: the times of its parent's uses.

    @cached_property
    def idle_w(self) -> float:
        return float(np.concatenate(self.idle).mean(dtype=float)) if self.idle else 0.0


def find_usage(recording: Recording, routing: Routing, rhythm: Rhythm | None = None) -> Usage:
    """Without a `rhythm`, the likeliest is taken."""
    clock, levels = has_clock(recording), fit_levels(recording)
    on_above_w, stretches = levels.on_above_w, list(recording.stretches)
    days = split_days(recording) if clock else []
    switches = clock and routing.route == "intermittent"
    timer = switches and on_a_timer(recording, on_above_w)
    likeliest: Rhythm = "steady" if routing.route == "continuous" else "cycle"
    if switches:
        likeliest = "habit" if timer else find_rhythm(recording, days, on_above_w)
    rhythm = rhythm if rhythm and (clock or rhythm != "habit") else likeliest
    if rhythm == "steady":
        wholes = [Use((stretch,), 0, cut_start=True, cut_end=True, followed=False) for stretch in stretches]
        return Usage(
            rhythm, clock, -1.0 if routing.route == "continuous" else on_above_w, wholes, [], wholes, 0
        )

    by_hand, idle = rhythm == likeliest == "habit" and not timer, []
    if clock and rhythm == "cycle":  # A day on which it is unplugged is no gap between two cycles.
        idle = [day.watts for day in days if day.watts.max() <= on_above_w]
        plugged_in = np.concatenate([np.full(len(day.watts), day.watts.max() > on_above_w) for day in days])
        steps, watts = recorded_steps(recording)[plugged_in], recording.watts[plugged_in]
        stretches = list(with_samples(recording, steps, watts).stretches) if len(steps) else []
    longest, usual = _pauses(recording, on_above_w, by_hand)
    found: list[Use] = []
    unseen = []  # The idle runs whose start or end was not recorded.
    for stretch in stretches:
        on = _in_use(stretch.watts, on_above_w, int(SETTLING_S / recording.period_s))
        starts, stops = _without_flicker(stretch.watts, *_merged_runs(on, longest, usual), levels)
        if by_hand:
            above_rest = stretch.watts - levels.rest_w
            starts, stops = _with_scraps(above_rest, starts, stops, SCRAP_S / recording.period_s)
        for i, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
            last = i == len(starts) - 1
            gap = UNKNOWN if last else int(starts[i + 1]) - stop
            part = Stretch(stretch.start + start, stretch.watts[start:stop])
            found.append(Use((part,), gap, start == 0, stop == len(stretch.watts), not last))
        between = np.split(stretch.watts, np.column_stack([starts, stops]).ravel())[::2]
        idle += [run for run in between if len(run)]
        unseen.append((len(between[0]), len(between[-1]) if len(starts) else None))
    if rhythm == "habit":
        uses = mend_habit(across_dropouts(found, int(DROPOUT_S / recording.period_s)))
    else:
        uses = mend_cycle(found, unseen)
    return Usage(rhythm, clock, on_above_w, uses, idle, found, usual, by_hand)


def _pauses(recording: Recording, on_above_w: float, by_hand: bool) -> tuple[int, int]:
    """The most idle steps within a use: any use, and one that is idle for much of its time.

    A few of the latter, such as a kettle that is boiled again, are too few for a program. They are split up.
    """
    starts, stops = runs(recording.watts > on_above_w)
    gaps = np.sort(starts[1:] - stops[:-1])[::-1]
    most = max(MOST_USES_A_DAY, round(MOST_USES_A_DAY * recording.hours * 3600 / DAY_S))
    short = max(int(PAUSE_S / recording.period_s), int(gaps[most]) if len(gaps) > most else 0)
    long = max(short, int(HABIT_PAUSE_S / recording.period_s) * by_hand)
    much_idle = _much_idle(starts, stops, long)[0]
    return long, short if 0 < much_idle.sum() < min(2 * FEWEST_OCCASIONS, len(much_idle) / 2) else long


def _much_idle(starts: Ints, stops: Ints, pause: int) -> tuple[Bools, Ints]:
    """For runs joined across their pauses: whether each use is idle for much of it, and each run's use."""
    gaps = starts - np.r_[-pause - 1, stops][:-1]
    use = np.cumsum(gaps > pause) - 1
    return totals(use, gaps * (gaps <= pause)) > MUCH_IDLE * totals(use, stops - starts), use


def _merged_runs(on: Bools, pause: int, pause_if_much_idle: int) -> tuple[Ints, Ints]:
    starts, stops = runs(on)
    much_idle, use = _much_idle(starts, stops, pause)
    inner = np.flatnonzero(starts[1:] - stops[:-1] <= np.where(much_idle, pause_if_much_idle, pause)[use[1:]])
    return np.delete(starts, inner + 1), np.delete(stops, inner)


def _without_flicker(watts: Floats, starts: Ints, stops: Ints, levels: Levels) -> tuple[Ints, Ints]:
    peaks = np.maximum.reduceat(watts, starts) if len(starts) else starts
    real = (stops - starts > FLICKER_STEPS) | (peaks > 2 * levels.on_above_w - levels.rest_w)
    return starts[real], stops[real]


def _in_use(watts: Floats, on_above_w: float, settling: int) -> Bools:
    """Above the threshold; or just after that, and not yet back at the usual standby level."""
    on = watts > on_above_w
    if on.all() or len(watts) < SMOOTHED_STEPS:
        return on
    ahead = uniform_filter1d(watts.clip(max=on_above_w), SMOOTHED_STEPS, origin=-SMOOTHED_STEPS // 2)
    usual = np.median(ahead[~on])
    tolerance = max(4 * np.median(np.abs(ahead[~on] - usual)), 0.25 * (on_above_w - usual))
    starts, stops = runs(~on & (np.abs(ahead - usual) > tolerance))
    after = (starts > 0) & on[starts - 1] & (stops - starts <= settling) & ~on.take(stops, mode="clip")
    owner, place = unroll((stops - starts)[after])
    on[starts[after][owner] + place] = True
    return on


def _with_scraps(watts: Floats, starts: Ints, stops: Ints, reach: float) -> tuple[Ints, Ints]:
    """Join each run that is slight in both energy and power to the use beside it."""
    if len(starts) < 2:
        return starts, stops
    sums = np.r_[0, watts.cumsum(dtype=float)]
    energies, gaps = sums[stops] - sums[starts], starts[1:] - stops[:-1]
    peaks = np.maximum.reduceat(watts, starts)
    slight_after = (energies[1:] < SCRAP_ENERGY * energies[:-1]) & (peaks[1:] < SCRAP_PEAK * peaks[:-1])
    slight_before = (energies[:-1] < SCRAP_ENERGY * energies[1:]) & (peaks[:-1] < SCRAP_PEAK * peaks[1:])
    ends, begins = slight_after & (gaps <= reach), slight_before & (gaps <= reach / 3)
    begins[1:] &= ~ends[:-1]  # A scrap between two uses ends the first, and does not tie it to the second.
    inner = np.flatnonzero(ends | begins)
    return np.delete(starts, inner + 1), np.delete(stops, inner)
