"""Evaluating a model: read the data, then generate, score and judge one appliance at a time."""

import logging
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from cag_runtime.model.loading import Model, find_manifest
from cag_runtime.model.manifest import Appliance, Manifest
from cag_runtime.model.schema import require
from cag_runtime.names import find_name
from cag_runtime.progress import progress
from cag_runtime.request import whole_number
from cag_runtime.sampler import Sampler
from cag_training.evaluation.comparison import WINDOW_STEPS, Comparison, compare
from cag_training.evaluation.copies import copies_score
from cag_training.evaluation.detector import detector_score
from cag_training.evaluation.measures import Score, Tally, profile_scores
from cag_training.evaluation.paper_metrics import paper_metrics, real_against_real
from cag_training.evaluation.plots import draw
from cag_training.evaluation.report import check_target, write_report
from cag_training.evaluation.verdicts import judge
from cag_training.evaluation.windows import MOST_SEARCHED, all_windows
from cag_training.homes.loading import read_home
from cag_training.keywords import ReadKeywords, chosen_names
from cag_training.reading import Data
from cag_training.recipes import Settings
from cag_training.recording import Dataset, Recording

log = logging.getLogger(__name__)

NO_HOLDOUT = (
    "The detector and the copy check are left out: they need days that the model has not seen (--holdout)."
)


def evaluate(
    manifest: str | PathLike[str],
    data: Data,
    holdout: Data | None = None,
    report: str | PathLike[str] | None = None,
    *,
    days: int | None = None,
    seed: int = 0,
    **options: Unpack[ReadKeywords],
) -> dict[str, Any]:
    """Compare a model with `data`, which it was fitted on. Returns plain data; see docs/evaluation.md.

    `holdout` is days that it has not seen, `report` an HTML page to write, and `days` how many to
    generate per appliance. Of the reading `options`, the period and the zone default to the model's.
    """
    whole_number(seed, "the seed", 0, 2**32 - 1)
    if days is not None:
        whole_number(days, "days", 1, 10**6)
    path = find_manifest(manifest)
    model = Model.load(path)
    given = {name: value for name, value in options.items() if value is not None}
    reading = {"period": model.manifest.period_s, "tz": model.manifest.tz} | given
    training = read_home(data, **reading)
    held = Dataset({}) if holdout is None else read_home(holdout, **reading)
    if report is not None:
        check_target(Path(report), [*model.paths, *training.files, *held.files])

    known = model.manifest.appliances
    recordings, held_out = _by_model_name(training, known), _by_model_name(held, known)
    require(recordings, f"the data holds none of the model's appliances, which are {', '.join(known)}")
    notes = [NO_HOLDOUT] if holdout is None else []
    if unknown := [name for name in training.appliances if name not in (r.name for r in recordings.values())]:
        notes.append(f"Left out, as the model lacks them: {', '.join(unknown)}.")
    if (absent := [name for name in known if name not in recordings]) and not chosen_names(options):
        notes.append(f"Left out, as the data lacks them: {', '.join(absent)}.")

    sampler, appliances, plots = Sampler.of(model), {}, {}
    # One thread, as in `fit`, so that the number of cores changes no result.
    with threadpool_limits(1), progress("Evaluating", len(recordings), at_once=True) as advance:
        for number, (name, recording) in enumerate(recordings.items(), start=1):
            comparison = compare(sampler, name, recording, held_out.get(name), days, seed)
            real, generated = (
                Tally.count(rows, comparison) for rows in (comparison.real, comparison.generated)
            )
            appliances[name] = _assess(known[name], real, generated, holdout is not None, seed)
            if report is not None:
                plots[name] = draw(real, generated, known[name], _settings_of(name, model.manifest))
            log.info("%s: %s [%d/%d]", name, appliances[name]["verdict"], number, len(recordings))
            advance(1)
    result = {
        "model": path.name,
        "recipe": model.manifest.recipe,
        "period_s": next(iter(recordings.values())).period_s,
        "seed": int(seed),
        "notes": notes,
        "appliances": appliances,
    }
    if report is not None:
        write_report(Path(report), result, plots)
        log.info("Wrote %s", report)
    return result


def _by_model_name(dataset: Dataset, known: dict[str, Appliance]) -> dict[str, Recording]:
    """The recordings of the model's appliances, however the data spells their names."""
    matches = {name: find_name(name, dataset.appliances) for name in known}
    return {name: dataset.appliances[match] for name, match in matches.items() if match is not None}


def _settings_of(name: str, manifest: Manifest) -> Settings:
    """The choices with which an appliance was fitted."""
    provenance = manifest.provenance
    stored = provenance.get("other_settings", {}).get(name, provenance.get("settings", {}))
    return Settings(**{field.name: stored[field.name] for field in fields(Settings) if field.name in stored})


def _assess(appliance: Appliance, real: Tally, generated: Tally, checked: bool, seed: int) -> dict[str, Any]:
    comparison = real.comparison
    unseen, notes = _holdout_scores(comparison, seed) if checked else ({}, [])
    scores = profile_scores(real, generated, seed) | unseen
    if scores["energy"].real is None:
        notes.append("There is too little data to compare with itself, so chance is not allowed for.")
    return judge(appliance, scores, real.levels, generated.levels) | {
        "paper": _paper_scores(comparison, seed),
        "notes": notes,
        "hours": comparison.recording.hours,
        "generated_hours": float(generated.sums["steps"].sum() * comparison.period_s / 3600),
        "on_above_w": comparison.on_above_w,
    }


def _holdout_scores(comparison: Comparison, seed: int) -> tuple[dict[str, Score], list[str]]:
    """The scores that could be taken, and notes on what could not."""
    if comparison.holdout is None:
        return {}, ["The holdout lacks it, so the detector and the copy check are left out."]
    seen = {row.tobytes() for row in comparison.real if np.nanmax(row) > np.nanmin(row)}
    rows = comparison.holdout[[row.tobytes() not in seen for row in comparison.holdout]]
    notes = []
    if repeats := len(comparison.holdout) - len(rows):
        unit = "days" if comparison.clock else "pieces"
        notes.append(f"Held-out {unit} that repeat the training data are not used: {repeats}.")
    scores = {
        "detector": detector_score(comparison, rows, seed),
        "copies": copies_score(comparison, rows, seed),
    }
    if None in scores.values():
        notes.append(
            "The holdout or the model shows too little of it at work for a detector and a copy check."
        )
    return {name: score for name, score in scores.items() if score}, notes


def _paper_scores(comparison: Comparison, seed: int) -> dict[str, dict[str, float]]:
    steps = min(WINDOW_STEPS, comparison.unbroken_steps)
    real = all_windows(comparison.real, steps)
    if min(real.shape) < 2:
        return {}
    rows = len(comparison.real) * max(1, MOST_SEARCHED // comparison.real.size)  # Keeps the weekday mix.
    model = paper_metrics(real, all_windows(comparison.generated[:rows], steps), seed=seed)
    return {
        name: {"model": model[name], "real": own} for name, own in real_against_real(real, seed=seed).items()
    }
