"""Evaluating a model: read the data, find or make some that is held out, and judge each subject."""

import json
import logging
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import joblib

from cag_runtime.errors import CagError
from cag_runtime.loader import Model
from cag_runtime.model.loading import find_manifest
from cag_runtime.model.schema import require
from cag_runtime.progress import progress
from cag_runtime.request import check_jobs, whole_number
from cag_runtime.sampler import Sampler
from cag_training.evaluation.history import History
from cag_training.evaluation.judging import Case, judge
from cag_training.evaluation.plots import Pictures
from cag_training.evaluation.privacy import privacy_section
from cag_training.evaluation.refitting import HeldOut, by_refit
from cag_training.evaluation.report import check_target, label, write_report
from cag_training.evaluation.subjects import Homes, Pairing, add_total, choose_subjects, with_names
from cag_training.evaluation.verdicts import TOTAL
from cag_training.homes.loading import read_homes
from cag_training.keywords import ReadKeywords, chosen_names
from cag_training.privacy.basis import PERIOD_S as METERS_PERIOD_S
from cag_training.reading import Data
from cag_training.workers import map_on_cores

log = logging.getLogger(__name__)

CASES_PER_WORKER = 3  # A worker takes about as long to start as to judge one.


def evaluate(
    manifest: str | PathLike[str],
    data: Data,
    holdout: Data | None = None,
    report: str | PathLike[str] | None = None,
    *,
    days: int | None = None,
    seed: int = 0,
    refit: bool = True,
    jobs: int | None = None,
    **options: Unpack[ReadKeywords],
) -> dict[str, Any]:
    """Compare a model with `data`, which it was fitted on. Returns plain data; see docs/evaluation.md.

    `holdout` is data that it has not seen. Without any, `refit` fits again on two days, or homes, in three.
    `report` is an HTML page to write, `days` how many to generate per appliance, and `jobs` the cores to use.
    Of the reading `options`, the period and the zone default to the model's, and `homes` judges a population.
    """
    seed = whole_number(seed, "the seed", 0, 2**32 - 1)
    if days is not None:
        whole_number(days, "days", 1, 10**6)
    workers = joblib.cpu_count() if jobs is None else check_jobs(jobs)
    path = find_manifest(manifest)
    model = Model.load(path)
    sampler, known = Sampler.of(model), list(model.manifest.appliances)

    given = {name: value for name, value in options.items() if value is not None}
    many = "homes" in given
    period_s = max(sampler.period_s, METERS_PERIOD_S) if many else sampler.period_s
    reading = {"period": period_s, "tz": model.manifest.tz} | given
    homes, unseen = _read(data, reading), {} if holdout is None else _read(holdout, reading)
    require(len(homes) > 1 or not many, "the data holds only one home; leave out --homes, or give them all")
    if report is not None:
        files = {file for home in [*homes.values(), *unseen.values()] for file in home.files}
        check_target(Path(report), [*model.paths, *files])
    period_s = next(iter(next(iter(homes.values())).appliances.values())).period_s
    subjects, by_mains, notes = choose_subjects(known, homes, bool(chosen_names(options)))
    homes, unseen = with_names(homes, known), with_names(unseen, known)
    for home in [*homes.values(), *unseen.values()]:
        if TOTAL in subjects and (many or home.mains):
            add_total(home, by_mains)
    file_format = json.loads(model.paths[0].read_bytes())["format"]
    histories = {name: History.of(name, model.manifest, file_format, list(homes.values())) for name in known}

    def as_fitted() -> Homes:
        return homes if period_s == sampler.period_s else _read(data, reading | {"period": sampler.period_s})

    if unseen:
        held = HeldOut(sampler, unseen)
    elif refit and (many or period_s == sampler.period_s):
        held = by_refit(list(histories.values()), homes, as_fitted, options.get("weather"), seed, workers)
    else:
        held = HeldOut.none(
            "the data is read at another period than the model's" if refit else "that is turned off"
        )

    cases = [_case(name, [histories[x] for x in subjects[name]], sampler, homes, held) for name in subjects]
    entries, plots = _judge_all(cases, days, seed, report is not None, workers)
    if many and TOTAL not in entries:  # The only plug is the total.
        entries[TOTAL], plots[TOTAL] = entries[cases[0].name], {}
    result = {
        "model": path.name,
        "recipe": model.manifest.recipe,
        "period_s": period_s,
        "seed": seed,
        "homes": len(homes),
        "refit": bool(held.fitted),
        "notes": held.notes + notes,
        "appliances": {name: entry for name, entry in entries.items() if name != TOTAL},
        "total": entries.get(TOTAL),
        "privacy": privacy_section(list(histories.values()), entries, many),
    }
    if report is not None:
        write_report(Path(report), result, plots)
        log.info("Wrote %s", report)
    return result


def _read(data: Data, options: dict[str, Any]) -> Homes:
    homes = read_homes(data, **options)
    timed = all(x.origin_s is not None for home in homes.values() for x in home.appliances.values())
    require(timed or "homes" not in options, "the homes have no timestamps, which judging many homes needs")
    return homes


def _case(name: str, parts: list[History], sampler: Sampler, homes: Homes, held: HeldOut) -> Case:
    names, notes = [part.name for part in parts], []
    data = Pairing.of(name, names, sampler, homes)
    if not data or len(data.homes) < min(2, len(homes)):
        raise CagError(f"under two homes have a mains or the model's appliances: {', '.join(names)}")
    if lost := len(homes) - len(data.homes):
        notes.append(f"Homes that are left out, as no time shows all of it: {lost}.")
    fitted, unseen = (Pairing.of(name, names, held.sampler, side) for side in (held.fitted, held.unseen))
    if held.sampler and not unseen:
        lacking = "the refit lacks a part of it" if held.fitted else "the holdout lacks it"
        notes.append(f"It is not judged on held-out data, as {held.missing.get(name, lacking)}.")
    return Case(name, parts, data, fitted, unseen, notes)


def _judge_all(
    cases: list[Case], days: int | None, seed: int, with_plots: bool, workers: int
) -> tuple[dict[str, Any], dict[str, Pictures]]:
    """The entries of the result and their pictures, by appliance or TOTAL."""
    entries, plots = {}, {}
    calls = [(case, days, seed, with_plots) for case in cases]
    with progress("Evaluating", len(cases), at_once=True) as advance:
        for name, entry, pictures in map_on_cores(min(workers, len(cases) // CASES_PER_WORKER), judge, calls):
            entries[name], plots[name] = entry, pictures
            log.info("%s: %s [%d/%d]", label(name), entry["verdict"], len(entries), len(cases))
            advance(1)
    return {case.name: entries[case.name] for case in cases}, plots
