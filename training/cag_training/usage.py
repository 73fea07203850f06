"""Finding an appliance's uses, and the idle time between them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.ndimage import uniform_filter1d

from cag_runtime.arrays import Bools, Floats, Ints, unroll
from cag_runtime.times import DAY_S
from cag_training.local_time import has_clock, local_days
from cag_training.recording import Recording, Stretch
from cag_training.routing import Routing, fit_levels

REST_S = 3 * 3600  # An appliance that lies idle this long on most days waits for people.
BUSIEST_HABIT = 0.6  # One that is on for more of the day than this has no room for independent bouts.
PAUSE_S = {"habit": 15 * 60, "cycle": 60}  # An idle time up to this long is a pause within a use.
SETTLING_S = 10 * 60  # The longest that a use goes on below the threshold before standby returns.
MOST_USES_A_DAY = 150  # An appliance that flickers faster has its shortest gaps counted as pauses.
SMOOTHED_STEPS = 16
UNKNOWN = -1


@dataclass(frozen=True)
class Use:
    parts: tuple[Stretch, ...]  # Two, where the end of another use stands in for one that was not recorded.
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
    rhythm: Literal["habit", "cycle"]
    clock: bool
    on_above_w: float
    uses: list[Use]  # In order of time.
    idle: list[Floats]  # The runs of samples outside any use.
    found: list[Use]  # The uses as recorded, before those that a gap cuts were mended or set aside.


def runs(mask: Bools) -> tuple[Ints, Ints]:
    """Where each run of True starts and stops."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def find_usage(recording: Recording, routing: Routing) -> Usage:
    clock = has_clock(recording)
    on_above_w = -1.0 if routing.route == "continuous" else fit_levels(recording).on_above_w
    stretches, empty = list(recording.stretches), []
    rhythm: Literal["habit", "cycle"] = "cycle"
    if clock:
        days = [day for stretch in stretches for day in _split_days(recording, stretch)]
        active = [day for day in days if day.watts.max() > on_above_w]
        rests = [np.subtract(*runs(d.watts <= on_above_w)[::-1]).max(initial=0) for d in active]
        resting = np.array(rests) * recording.period_s >= REST_S
        occupancy = [(day.watts > on_above_w).mean() for day in active]
        weights = [len(day.watts) for day in active]
        if not active or (
            np.average(resting, weights=weights) >= 0.5
            and np.average(occupancy, weights=weights) < BUSIEST_HABIT
        ):
            rhythm = "habit"
        else:  # A day on which it is unplugged is no gap between two cycles.
            empty = [day.watts for day in days if day.watts.max() <= on_above_w]
            stretches = _rejoin(active)
    pause = _pause(recording, on_above_w, PAUSE_S[rhythm])
    settling = int(SETTLING_S / recording.period_s)
    found: list[Use] = []
    idle, unseen = empty, []  # `unseen`: the idle runs whose start or end was not recorded.
    for stretch in stretches:
        starts, stops = _merged_runs(_in_use(stretch.watts, on_above_w, settling), pause)
        for i, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
            last = i == len(starts) - 1
            gap = UNKNOWN if last else int(starts[i + 1]) - stop
            part = Stretch(stretch.start + start, stretch.watts[start:stop])
            found.append(Use((part,), gap, start == 0, stop == len(stretch.watts), not last))
        between = np.split(stretch.watts, np.column_stack([starts, stops]).ravel())[::2]
        idle += [run for run in between if len(run)]
        unseen.append((len(between[0]), len(between[-1]) if len(starts) else None))
    uses = _mend_habit(found) if rhythm == "habit" else _mend_cycle(found, unseen)
    return Usage(rhythm, clock, on_above_w, uses, idle, found)


def _split_days(recording: Recording, stretch: Stretch) -> list[Stretch]:
    days = np.floor(local_days(recording, np.arange(stretch.start, stretch.stop)))
    cuts = np.flatnonzero(np.diff(days)) + 1
    parts = zip([0, *cuts.tolist()], np.split(stretch.watts, cuts), strict=True)
    return [Stretch(stretch.start + at, watts) for at, watts in parts]


def _rejoin(days: list[Stretch]) -> list[Stretch]:
    groups: list[list[Stretch]] = []
    for day in days:
        if not groups or groups[-1][-1].stop != day.start:
            groups.append([])
        groups[-1].append(day)
    return [Stretch(group[0].start, np.concatenate([day.watts for day in group])) for group in groups]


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


def _mend_habit(found: list[Use]) -> list[Use]:
    """Set aside the uses that a gap cuts or, where that would lose the long ones, give each start an end.

    The ends come from the uses whose start was not recorded, dealt out by their level at the cut.
    No use is made longer than one that was seen.
    """
    if _whole_uses_suffice(found, 0.9) or all(use.cut_start for use in found):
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
