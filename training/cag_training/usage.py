"""Finding an appliance's uses, and the idle time between them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from cag_runtime.arrays import Bools, Floats, Ints, unroll
from cag_runtime.times import DAY_S
from cag_training.local_time import has_clock
from cag_training.recording import Recording, Stretch
from cag_training.rhythm import Rhythm, find_rhythm, rejoin, runs, split_days
from cag_training.routing import Routing, fit_levels

PAUSE_S = {"habit": 15 * 60, "cycle": 60}  # An idle time up to this long is a pause within a use.
SETTLING_S = 10 * 60  # The longest that a use goes on below the threshold before standby returns.
MOST_USES_A_DAY = 150  # An appliance that flickers faster has its shortest gaps counted as pauses.
DROPOUT_S = 3600  # On at both ends of a shorter gap, and for far longer around it, it was in one use.
FLICKER_STEPS = 2  # A lone run this short that hardly clears the threshold is standby, and no use.
FEWEST_WHOLE = 8
SMOOTHED_STEPS = 16
UNKNOWN = -1


@dataclass(frozen=True)
class Use:
    parts: tuple[Stretch, ...]  # More than one where a gap in the recording cut it.
    gap: int  # Idle steps before the next use: 0 if it goes on, UNKNOWN if the recording stops first.
    cut_start: bool  # It was under way when its stretch, or this part of it, began.
    cut_end: bool
    followed: bool  # Whether the next use in the list really came next.

    @property
    def start(self) -> int:
        return self.parts[0].start

    @property
    def length(self) -> int:
        return sum(len(part.watts) for part in self.parts)

    @property
    def watts(self) -> Floats:
        return np.concatenate([part.watts for part in self.parts])


@dataclass(frozen=True)
class Usage:
    rhythm: Rhythm
    clock: bool
    on_above_w: float
    uses: list[Use]  # In order of time.
    idle: list[Floats]  # The runs of samples outside any use.
    found: list[Use]  # The uses as recorded, before those that a gap cuts were mended or set aside.


def find_usage(recording: Recording, routing: Routing) -> Usage:
    clock = has_clock(recording)
    levels = fit_levels(recording)
    on_above_w, flicker_w = levels.on_above_w, 2 * levels.on_above_w - levels.base_w
    if routing.route == "continuous":
        on_above_w = flicker_w = -1.0
    stretches, empty = list(recording.stretches), []
    days = split_days(recording) if clock else []
    rhythm = find_rhythm(recording, days, on_above_w) if clock else "cycle"
    if clock and rhythm == "cycle":  # A day on which it is unplugged is no gap between two cycles.
        empty = [day.watts for day in days if day.watts.max() <= on_above_w]
        stretches = rejoin([day for day in days if day.watts.max() > on_above_w])
    pause = _pause(recording, on_above_w, PAUSE_S[rhythm])
    settling = int(SETTLING_S / recording.period_s)
    found: list[Use] = []
    idle, unseen = empty, []  # `unseen`: the idle runs whose start or end was not recorded.
    for stretch in stretches:
        starts, stops = _merged_runs(_in_use(stretch.watts, on_above_w, settling), pause)
        peaks = np.maximum.reduceat(stretch.watts, starts) if len(starts) else starts
        real = (stops - starts > FLICKER_STEPS) | (peaks > flicker_w)
        starts, stops = starts[real], stops[real]
        for i, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
            last = i == len(starts) - 1
            gap = UNKNOWN if last else int(starts[i + 1]) - stop
            part = Stretch(stretch.start + start, stretch.watts[start:stop])
            found.append(Use((part,), gap, start == 0, stop == len(stretch.watts), not last))
        between = np.split(stretch.watts, np.column_stack([starts, stops]).ravel())[::2]
        idle += [run for run in between if len(run)]
        unseen.append((len(between[0]), len(between[-1]) if len(starts) else None))
    uses = (
        _mend_habit(_across_dropouts(found, int(DROPOUT_S / recording.period_s)))
        if rhythm == "habit"
        else _mend_cycle(found, unseen)
    )
    return Usage(rhythm, clock, on_above_w, uses, idle, found)


def _pause(recording: Recording, on_above_w: float, pause_s: float) -> int:
    starts, stops = runs(recording.watts > on_above_w)
    gaps = np.sort(starts[1:] - stops[:-1])[::-1]
    most = max(MOST_USES_A_DAY, round(MOST_USES_A_DAY * recording.hours * 3600 / DAY_S))
    return max(int(pause_s / recording.period_s), int(gaps[most]) if len(gaps) > most else 0)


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


def _merged_runs(on: Bools, pause: int) -> tuple[Ints, Ints]:
    starts, stops = runs(on)
    inner = np.flatnonzero(starts[1:] - stops[:-1] <= pause)
    return np.delete(starts, inner + 1), np.delete(stops, inner)


def _whole_uses_suffice(found: list[Use], share: float) -> bool:
    """Whether the uses that were seen from start to end show all that the cut ones would."""
    whole = [use.length for use in found if not (use.cut_start or use.cut_end)]
    lengths = [use.length for use in found]
    return bool(whole) and max(whole) >= max(lengths) and sum(whole) >= share * sum(lengths)


def _whole_uses(found: list[Use]) -> list[Use]:
    cut = [use.cut_start or use.cut_end for use in found] + [False]
    return [
        replace(use, followed=use.followed and not cut[i + 1]) for i, use in enumerate(found) if not cut[i]
    ]


def _across_dropouts(found: list[Use], longest: int) -> list[Use]:
    """Put together the parts of a use that the meter missed a little of."""
    joined: list[Use] = []
    for use in found:
        last = joined[-1] if joined else None
        cut = last and last.cut_end and use.cut_start
        if last and cut and use.start - last.parts[-1].stop <= min(longest, (last.length + use.length) / 8):
            use = replace(use, parts=joined.pop().parts + use.parts, cut_start=last.cut_start)
        joined.append(use)
    return joined


def _mend_habit(found: list[Use]) -> list[Use]:
    """Set aside the uses that a gap cuts or, where that would lose the long ones, give each start an end.

    The ends come from the uses whose start was not recorded, dealt out by their level at the cut.
    No use is made longer than one that was seen.
    """
    whole = [use.length for use in _whole_uses(found)]
    cut = [use.length for use in found if use.cut_start or use.cut_end]
    # Where the cut ones are mere scraps of uses like the whole ones, they add nothing.
    scraps = len(whole) >= FEWEST_WHOLE and bool(cut) and np.mean(whole) > 1.5 * np.mean(cut)
    if _whole_uses_suffice(found, 0 if scraps else 0.9) or all(use.cut_start for use in found):
        return _whole_uses(found) or found
    ends, longest = [use for use in found if use.cut_start], max(use.length for use in found)
    dealt, mended = np.zeros(len(ends)), []
    for use in (use for use in found if not use.cut_start):
        fitting = [i for i, end in enumerate(ends) if use.cut_end and use.length + end.length <= longest]
        if fitting:
            level = use.watts[-1]
            best = min(fitting, key=lambda i: (dealt[i], abs(ends[i].watts[0] - level)))
            dealt[best] += 1
            use = replace(use, parts=use.parts + ends[best].parts)
        mended.append(use)
    return mended


def _mend_cycle(found: list[Use], unseen: list[tuple[int, int | None]]) -> list[Use]:
    """Give every use a gap. `unseen` is each stretch's idle steps before its first use and after its last."""
    gaps = [use.gap for use in found if use.gap > 0]
    unseen_steps = sum(before + (after or 0) for before, after in unseen)
    if gaps and sum(gaps) >= 2 * unseen_steps and _whole_uses_suffice(found, 2 / 3):
        spare = iter(np.random.default_rng(0).choice(gaps, len(found)).tolist())
        return [use if use.gap > 0 else replace(use, gap=next(spare)) for use in _whole_uses(found)]
    # Too little was seen whole. Keep everything, and share out the idle time so that none is lost.
    tails = [after for _, after in unseen if after is not None]
    takers = [after > 0 for after in tails] if any(tails) else [True] * len(tails)
    extra = (unseen_steps - sum(tails)) / max(sum(takers), 1)
    last_gaps = iter(round(after + extra * takes) for after, takes in zip(tails, takers, strict=True))
    return [replace(use, gap=next(last_gaps)) if use.gap == UNKNOWN else use for use in found]
