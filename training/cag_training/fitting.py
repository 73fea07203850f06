"""Fitting a model: read, route, survey the home, then one job per appliance."""

import logging
import time
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import torch

from cag_runtime.errors import CagError
from cag_runtime.model.schema import require
from cag_runtime.parallel.dask import map_on_cluster
from cag_runtime.rendering.generators import check_device
from cag_runtime.request import whole_number
from cag_training.fingerprints import fingerprint
from cag_training.homes.loading import read_home
from cag_training.job import Fitted, Job
from cag_training.reading import Data
from cag_training.recipes import Settings
from cag_training.run import INDEX, RUN_FORMAT, Index, Run, file_stem, load_fitted, save_fitted
from cag_training.workers import map_on_cores

log = logging.getLogger(__name__)

Outcome = tuple[str, Fitted | str, float]  # The appliance, its result or why there is none, and the seconds.


def fit(
    data: Data,
    out: str | PathLike[str] = "runs/home",
    *,
    jobs: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    **options: Any,
) -> Run:
    """Learn every appliance in `data`, and keep the result in the folder `out`.

    `options` are the fields of `Settings` and of `ReadOptions`. Appliances that an earlier call left
    finished in `out` are not fitted again. If some fail, the others are saved before the error is raised.
    """
    settings = Settings(**{f.name: options.pop(f.name) for f in fields(Settings) if f.name in options})
    workers = joblib.cpu_count() if jobs is None else whole_number(jobs, "jobs", 1, 1024)
    check_device(device)
    require(
        device == "cpu" or scheduler or torch.cuda.is_available(),
        "torch finds no CUDA device; install a CUDA build of torch, or use --device cpu",
    )
    folder = Path(out)
    fresh = not (folder / INDEX).exists()
    if fresh and folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise CagError(f"{folder} holds something that is not a run; give --out a new or empty folder")
    if not fresh:
        Run.open(folder)

    dataset = read_home(data, **options)
    recordings, method = dataset.appliances, settings.method
    routings = settings.route(recordings)
    roles = method.survey(recordings, routings)
    work = {
        name: Job(r, routings[name], roles[name], method, settings.seed, device)
        for name, r in recordings.items()
    }
    files = {name: f"{file_stem(name, fingerprint(job))}.h5" for name, job in work.items()}
    first = next(iter(recordings.values()))
    names = tuple(file.name for file in dataset.files)
    index = Index(RUN_FORMAT, settings.resolved(), first.period_s, first.tz, names, {}, {})
    if fresh:
        Run(folder, index).save()

    for name in list(work):
        if kept := _finished(folder / files[name]):
            _report(name, kept, "kept from the last fit")
            del work[name]
    if work:
        log.info("Fitting %d of %d appliances", len(work), len(files))
    failures = {}
    calls = list(work.items())
    outcomes = (
        map_on_cluster(scheduler, _attempt, calls) if scheduler else map_on_cores(workers, _attempt, calls)
    )
    for done, (name, result, seconds) in enumerate(outcomes, start=1):
        if isinstance(result, str):
            failures[name] = result
            log.warning("%s failed: %s", name, result)
        else:
            save_fitted(result, folder / files[name])
            _report(name, result, f"{seconds:.1f} s [{done}/{len(work)}]")
    sound = {name: file for name, file in files.items() if name not in failures}
    run = Run(folder, replace(index, appliances=sound, failures=failures))
    if sound:
        run.save()
    if failures:
        causes = "; ".join(f"{name}: {cause}" for name, cause in failures.items())
        raise CagError(f"{len(sound)} of {len(files)} appliances are saved in {folder}. {causes}")
    return run


def _finished(path: Path) -> Fitted | None:
    try:
        return load_fitted(path)
    except CagError:
        return None


def _report(name: str, fitted: Fitted, status: str) -> None:
    appliance = fitted.appliance
    follows = f", follows {appliance.companions.parent}" if appliance.companions else ""
    log.info("%s: %s, %d clusters%s, %s", name, appliance.route, len(appliance.clusters), follows, status)
    for warning in appliance.training["warnings"]:
        log.warning("%s: %s", name, warning)


def _attempt(name: str, job: Job) -> Outcome:
    began = time.perf_counter()
    try:
        return name, job.run(), time.perf_counter() - began
    except Exception as error:  # One appliance's failure must not cost the others.
        return name, str(error) if isinstance(error, CagError) else repr(error), 0.0
