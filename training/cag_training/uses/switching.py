"""What all of an appliance's segments share: their edges and their peak."""

import numpy as np

from cag_runtime.model.generators import Edges
from cag_training.uses.occasions import fewest_of, second_highest
from cag_training.uses.quantiles import fit_real_quantiles
from cag_training.uses.segmenting import CutUses

FEWEST_SOFT = 0.12  # With fewer of its edges within a step, a meter catches the switching as it happens.
LARGE_JUMP = 0.4  # Of a typical one.


def fit_edges(cut: CutUses, standby_w: float) -> Edges | None:
    """From the larger jumps, since those are where an edge shows. None if the meter catches the switching."""
    segments, occasions = cut.segments, cut.occasions[cut.owners]
    firsts, lasts = (segments.watts[segments.starts + x] for x in (0, segments.lengths - 1))
    opens = np.diff(cut.owners, prepend=-1) > 0
    jumps = firsts - np.where(opens, standby_w, np.roll(lasts, 1))
    # Where a long use was cut into pieces, nothing switched.
    runs_on = np.array([use.gap == 0 for use in cut.uses])
    opening = np.where(opens & np.roll(runs_on, 1)[cut.owners], np.nan, cut.edges[:, 0])
    closing = np.where(runs_on[cut.owners], np.nan, cut.edges[:, 1])
    quantiles = []
    for shares, sizes in ((opening, jumps), (opening, -jumps), (closing, lasts - standby_w)):
        seen = np.isfinite(shares) & (sizes > 0)
        seen &= sizes >= LARGE_JUMP * (sizes[seen] ** 2).sum() / (sizes[seen].sum() + 1e-9)
        known = len(np.unique(occasions[seen])) >= fewest_of(occasions)
        soft = known and (shares[seen] < 1).mean() >= FEWEST_SOFT
        quantiles.append(fit_real_quantiles(shares[seen], occasions[seen]).round(3) if soft else np.ones(1))
    return Edges(*quantiles) if any(x.min() < 1 for x in quantiles) else None


def peak_w(cut: CutUses) -> float:
    """The most watts that two occasions reach."""
    peaks = np.maximum.reduceat(cut.segments.watts, cut.segments.starts)
    return round(second_highest(peaks, cut.occasions[cut.owners]), 3)
