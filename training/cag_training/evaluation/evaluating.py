"""Evaluating a model: read the data, find or make days that are held out, and judge."""

import json
import logging
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import joblib
from threadpoolctl import threadpool_limits

from cag_runtime.model.loading import Model, find_manifest
from cag_runtime.model.schema import require
from cag_runtime.names import find_name
from cag_runtime.request import check_jobs, whole_number
from cag_runtime.sampler import Sampler
from cag_training.evaluation.advice import History
from cag_training.evaluation.generating import default_days, with_names
from cag_training.evaluation.home import Experiment, HomeJudge
from cag_training.evaluation.population.judging import PERIOD_S, PopulationJudge
from cag_training.evaluation.report import check_target, write_report
from cag_training.evaluation.verdicts import TOTAL
from cag_training.homes.loading import read_homes
from cag_training.keywords import ReadKeywords, chosen_names
from cag_training.reading import Data
from cag_training.recording import Dataset

log = logging.getLogger(__name__)

REFITTED = (
    "The detector, members, reach and the held-out figures are those of a refit: a model with the same "
    "settings, fitted on two days in three and judged on the third. All other figures are this model's own."
)
NOT_REFITTED = (
    "The detector, members, reach and the held-out figures are left out. They need days that the model has "
    "not seen (--holdout), or a refit, but {}."
)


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

    `holdout` is data that it has not seen. Without any, `refit` fits again on two days in three.
    `report` is an HTML page to write, `days` how many to generate per appliance, and `jobs` the cores to use.
    Of the reading `options`, the period and the zone default to the model's, and `homes` judges a population.
    """
    whole_number(seed, "the seed", 0, 2**32 - 1)
    if days is not None:
        whole_number(days, "days", 1, 10**6)
    workers = joblib.cpu_count() if jobs is None else check_jobs(jobs)
    path = find_manifest(manifest)
    model = Model.load(path)
    given = {name: value for name, value in options.items() if value is not None}
    many, by_name = "homes" in given, bool(chosen_names(options))
    period_s = max(model.manifest.period_s, PERIOD_S) if many else model.manifest.period_s
    reading = {"period": period_s, "tz": model.manifest.tz} | given
    homes = list(read_homes(data, **reading).values())
    require(len(homes) > 1 or not many, "the data holds only one home; leave out --homes, or give them all")
    held = [] if holdout is None else list(read_homes(holdout, **reading).values())
    if report is not None:
        check_target(Path(report), [*model.paths, *homes[0].files, *(held[0].files if held else [])])

    # One thread, as in `fit`, so that the number of cores changes no result.
    with threadpool_limits(1):
        judge: HomeJudge | PopulationJudge
        if many:
            judge = PopulationJudge(Sampler.of(model), homes, held, by_name, days, seed)
            entries, plots = judge.run(with_plots=report is not None)
        else:
            judge = _home_judge(model, homes[0], by_name, days, seed)
            judge = _with_held_out_days(judge, model, held, workers if refit else 0)
            entries, plots = judge.run(report is not None, workers)
    total = entries.pop(TOTAL, None)
    result = {
        "model": path.name,
        "recipe": model.manifest.recipe,
        "period_s": next(iter(homes[0].appliances.values())).period_s,
        "seed": int(seed),
        "homes": len(homes),
        "refit": REFITTED in judge.notes,
        "notes": judge.notes,
        "appliances": entries,
        "total": total,
    }
    if report is not None:
        write_report(Path(report), result, plots)
        log.info("Wrote %s", report)
    return result


def _home_judge(model: Model, data: Dataset, by_name: bool, days: int | None, seed: int) -> HomeJudge:
    """A judge with no held-out days yet."""
    known, home, notes = model.manifest.appliances, with_names(data, model.manifest.appliances), []
    require(home.appliances, f"the data holds none of the model's appliances, which are {', '.join(known)}")
    if unknown := [name for name in data.appliances if find_name(name, known) is None]:
        also = " So is the total." if home.mains and not by_name else ""
        notes.append(f"Left out, as the model lacks them: {', '.join(unknown)}.{also}")
    if (absent := [name for name in known if name not in home.appliances]) and not by_name:
        notes.append(f"Left out, as the data lacks them: {', '.join(absent)}.")
    if unknown or by_name or len(home.appliances) == 1:  # The sum is not the mains, or is judged anyway.
        home = replace(home, mains=None)
    version = json.loads(model.paths[0].read_bytes())["format"]
    histories = {name: History(name, model.manifest, x, version) for name, x in home.appliances.items()}
    sampler = Sampler.of(model)
    return HomeJudge(sampler, home, histories, None, days or default_days(sampler), seed, notes)


def _with_held_out_days(judge: HomeJudge, model: Model, held: list[Dataset], workers: int) -> HomeJudge:
    """Those that were given, or else those of a refit on so many `workers`, if any."""
    if held:
        unseen = with_names(held[0], model.manifest.appliances)
        return replace(judge, experiment=Experiment(judge.sampler, judge.home, unseen))
    note = NOT_REFITTED.format("that is turned off")
    if workers:
        judge, note = _with_refit(judge, model, workers)
    return replace(judge, notes=[note, *judge.notes])


def _with_refit(judge: HomeJudge, model: Model, workers: int) -> tuple[HomeJudge, str]:
    """The judge with a refit to experiment on, wherever that would stand for the model; and a note on it."""
    left_out = {name: reason for name, x in judge.histories.items() if (reason := _against_refit(x))}
    alike = {name: x for name, x in judge.home.appliances.items() if name not in left_out}
    if not alike:
        return judge, NOT_REFITTED.format(next(iter(left_out.values())))
    from cag_training.evaluation.refitting import refit, split  # Late, as nothing else here needs torch.

    seen, unseen = split(replace(judge.home, appliances=alike))
    if not seen.appliances:
        return judge, NOT_REFITTED.format("there is too little data to split")
    left_out |= {name: "there is too little of it to split" for name in alike if name not in seen.appliances}
    settings = {name: history.settings for name, history in judge.histories.items()}
    refitted, failures = refit(model.manifest, seen, settings, workers)
    if not refitted:
        return judge, NOT_REFITTED.format(f"that failed: {next(iter(failures.values()))}")
    left_out |= {name: f"its refit failed: {cause}" for name, cause in failures.items()}
    experiment = Experiment(Sampler.of(refitted), seen, unseen, is_refit=True)
    return replace(judge, experiment=experiment, left_out=left_out), REFITTED


def _against_refit(history: History) -> str | None:
    """Why a refit would be another kind of model, whose scores say nothing of this one."""
    if history.keeps_uses:
        return "this release no longer fits models like this one, of format 1"
    if history.recording.period_s != history.manifest.period_s:
        return "the data is read at another period than the model's"
    return None if history.same_data else "this is not the data that was fitted"
