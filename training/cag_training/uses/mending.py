"""A recorded use, and what becomes of the uses that a gap in the recording cuts."""

from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_training.diary import local_days
from cag_training.recording import Recording, Stretch

FEWEST_WHOLE = 8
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


def kept_uses(uses: list[Use], kept: list[bool]) -> list[Use]:
    """Those that are kept. One is no longer `followed` if the next is not."""
    next_kept = [*kept[1:], True]
    return [replace(use, followed=use.followed and next_kept[i]) for i, use in enumerate(uses) if kept[i]]


def _whole_uses_suffice(found: list[Use], share: float) -> bool:
    """Whether the uses that were seen from start to end show all that the cut ones would."""
    whole = [use.length for use in found if not (use.cut_start or use.cut_end)]
    lengths = [use.length for use in found]
    return bool(whole) and max(whole) >= max(lengths) and sum(whole) >= share * sum(lengths)


def _whole_uses(found: list[Use]) -> list[Use]:
    return kept_uses(found, [not (use.cut_start or use.cut_end) for use in found])


def across_dropouts(found: list[Use], longest: int) -> list[Use]:
    """Put together the parts of a use that the meter missed a little of."""
    joined: list[Use] = []
    for use in found:
        last = joined[-1] if joined else None
        cut = last and last.cut_end and use.cut_start
        if last and cut and use.start - last.parts[-1].stop <= min(longest, (last.length + use.length) / 8):
            use = replace(use, parts=joined.pop().parts + use.parts, cut_start=last.cut_start)
        joined.append(use)
    return joined


def mend_habit(found: list[Use]) -> list[Use]:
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


def mend_cycle(found: list[Use], unseen: list[tuple[int, int | None]]) -> list[Use]:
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


def start_times(recording: Recording, uses: list[Use]) -> Floats:
    """When each use starts, as `local_days` counts."""
    steps, order = np.unique(np.array([use.start for use in uses], np.int64), return_inverse=True)
    return local_days(recording, steps)[order]


def start_days(recording: Recording, uses: list[Use]) -> Ints:
    return np.floor(start_times(recording, uses)).astype(np.int64)
