"""All that is scored on days which the model has not seen."""

from dataclasses import dataclass, field, replace

import numpy as np

from cag_training.evaluation.comparison import Comparison, compare
from cag_training.evaluation.detector import detector_score
from cag_training.evaluation.generating import Source
from cag_training.evaluation.measures import Score, Tally, distances, side_by_side
from cag_training.evaluation.memory import memory_scores
from cag_training.evaluation.seasons import Year, season_scores
from cag_training.recording import Recording

MOSTLY_FRESH = 0.95  # The seasons are scored on all the held-out days, so nearly all must be new.


@dataclass(frozen=True)
class HeldOut:
    scores: dict[str, Score] = field(default_factory=dict)  # Those that only held-out days can give.
    # The other measures once more: how far the `model` is from these days, and the `real` days that it saw.
    measures: dict[str, dict[str, float | None]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def held_out_scores(comparison: Comparison, source: Source, unseen: Recording) -> HeldOut:
    whole, notes = compare(source, unseen, like=comparison), []
    seen = {row.tobytes() for row in comparison.real if np.nanmax(row) > np.nanmin(row)}
    fresh = np.array([row.tobytes() not in seen for row in whole.real])
    if repeats := int((~fresh).sum()):
        unit = "days" if comparison.clock else "pieces"
        notes.append(f"Held-out {unit} that repeat the training data are not used: {repeats}.")
    if not fresh.any():
        return HeldOut(notes=notes)
    held = replace(
        whole, real=whole.real[fresh], generated=whole.generated[np.resize(fresh, len(whole.generated))]
    )

    scores = memory_scores(comparison, held, source.seed)
    if detector := detector_score(comparison, held, source.seed):
        scores["detector"] = detector
    if missing := [name for name in ("detector", "members", "reach") if name not in scores]:
        notes.append(
            f"The held-out days or the model show too little of it at work for: {', '.join(missing)}."
        )

    measures = _profile_measures(comparison, held)
    if fresh.mean() >= MOSTLY_FRESH and (year := Year.of(whole, source.weather)):
        # The fitted days have other dates, so they cannot stand in for the model here.
        measures |= {
            name: {"model": x.model, "real": None} for name, x in season_scores(year, source.seed).items()
        }
    return HeldOut(scores, measures, notes)


def _profile_measures(comparison: Comparison, held: Comparison) -> dict[str, dict[str, float | None]]:
    """By the thresholds and on the scale of the fitted days, so that the figures compare with theirs."""
    rules = replace(comparison, clock=held.clock)
    seen, unseen, generated = (
        Tally.count(rows, rules) for rows in (comparison.real, held.real, held.generated)
    )
    return side_by_side(*(distances(unseen, side, seen.levels) for side in (generated, seen)))
