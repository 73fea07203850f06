"""Evaluating a model: read the data, find or make some that is held out, and judge each subject."""

import json
import logging
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import joblib

from cag_runtime.errors import CagError, require
from cag_runtime.loader import load_model
from cag_runtime.model.loading import find_manifest
from cag_runtime.progress import progress
from cag_runtime.request import check_jobs, whole_number
from cag_runtime.sampler import Sampler
from cag_runtime.writers.destinations import check_destinations
from cag_training.evaluation.history import History
from cag_training.evaluation.judging import Case
from cag_training.evaluation.privacy import privacy_section
from cag_training.evaluation.refitting import refit_on, split
from cag_training.evaluation.report import label, write_report
from cag_training.evaluation.subjects import Homes, add_total, choose_subjects, pair, with_names
from cag_training.evaluation.verdicts import TOTAL
from cag_training.homes.loading import read_homes
from cag_training.keywords import ReadKeywords, chosen_names
from cag_training.privacy.basis import PERIOD_S as METERS_PERIOD_S
from cag_training.reading import Data
from cag_training.workers import map_in_workers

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
    model = load_model(path)
    sampler, known = Sampler.of(model), list(model.manifest.appliances)

    given = {name: value for name, value in options.items() if value is not None}
    many = "homes" in given
    period_s = max(sampler.period_s, METERS_PERIOD_S) if many else sampler.period_s
    reading = {"period": period_s, "tz": model.manifest.tz} | given
    homes, unseen = _read(data, reading), {} if holdout is None else _read(holdout, reading)
    require(len(homes) > 1 or not many, "the data holds only one home; leave out --homes, or give them all")
    if report is not None:
        files = {file for home in [*homes.values(), *unseen.values()] for file in home.files}
        require(Path(report).suffix.lower() in (".html", ".htm"), f"the report {report} must end in .html")
        check_destinations([Path(report)], [], [*model.paths, *files])
    period_s = next(iter(next(iter(homes.values())).appliances.values())).period_s
    subjects, by_mains, notes = choose_subjects(known, homes, bool(chosen_names(options)))
    homes, unseen = with_names(homes, known), with_names(unseen, known)
    for home in [*homes.values(), *unseen.values()]:
        if TOTAL in subjects and (many or home.mains):
            add_total(home, by_mains)
    file_format = json.loads(model.paths[0].read_bytes())["format"]
    histories = {name: History(name, model.manifest, file_format, list(homes.values())) for name in known}

    tested = sampler  # The model that has not seen `unseen`.
    fitted: Homes = {}  # What that has seen, where it is a refit.
    if not unseen:
        try:
            require(refit, "that is turned off")
            as_fitted = period_s == sampler.period_s
            require(many or as_fitted, "the data is read at another period than the model's")
            chosen = [x for x in histories.values() if not x.keeps_uses]
            require(chosen, "this release fits no models of format 1")
            require(chosen := [x for x in chosen if x.same_data], "this is not the data that was fitted")
            fitted, unseen = split(homes, seed)
            finer = fitted if as_fitted else _read(data, reading | {"period": sampler.period_s})
            to_fit = {name: home for name, home in finer.items() if name in fitted}
            tested = refit_on(to_fit, chosen, options.get("weather"), workers)
            note = f"are those of a refit on two {'homes' if many else 'days'} in three"
        except CagError as error:  # The model itself can still be judged.
            fitted, unseen, note = {}, {}, f"need --holdout or a refit, but {error}"
        notes.insert(0, f"The detectors, the membership test and the held-out figures {note}.")

    calls = []
    for name, parts in subjects.items():
        own = pair(name, parts, sampler, homes)
        if not own or len(own.homes) < min(2, len(homes)):
            raise CagError(f"under two homes have a mains or the model's appliances: {', '.join(parts)}")
        refitted, held_out = pair(name, parts, tested, fitted), pair(name, parts, tested, unseen)
        case = Case(name, [histories[x] for x in parts], own, refitted, held_out, notes=[])
        if lost := len(homes) - len(own.homes):
            case.notes.append(f"Homes that are left out, as no time shows all of it: {lost}.")
        if unseen and not held_out:
            case.notes.append(f"Nothing of it is held out: the {'refit' if fitted else 'holdout'} lacks it.")
        calls.append((case, days, seed, report is not None))
    entries, plots = {name: dict[str, Any]() for name in subjects}, {}
    judged = map_in_workers(min(workers, len(calls) // CASES_PER_WORKER), Case.judge, calls)
    with progress("Evaluating", len(calls), at_once=True) as advance:
        for name, entry, pictures in judged:
            entries[name], plots[name] = entry, pictures
            log.info("%s: %s [%d/%d]", label(name), entry["verdict"], len(plots), len(calls))
            advance(1)
    if many and TOTAL not in entries:  # The only plug is the total.
        entries[TOTAL], plots[TOTAL] = next(iter(entries.values())), {}
    result = {
        "model": path.name,
        "recipe": model.manifest.recipe,
        "period_s": period_s,
        "seed": seed,
        "homes": len(homes),
        "refit": bool(fitted),
        "notes": notes,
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
