"""Fitting a model: read, route, survey the home, then one job per appliance."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import joblib
import torch

from cag_runtime.errors import CagError
from cag_runtime.homes.weather import WeatherSource
from cag_runtime.model.schema import require
from cag_runtime.names import UNMETERED, find_name
from cag_runtime.parallel import map_on_cluster
from cag_runtime.progress import progress
from cag_runtime.rendering.generators import check_device
from cag_runtime.request import check_jobs
from cag_training.fitted import Fitted
from cag_training.graphs import file_stem
from cag_training.homes.loading import read_homes
from cag_training.houses.job import HouseJob, are_houses
from cag_training.job import Job
from cag_training.keywords import Names, ReadKeywords, chosen_names
from cag_training.populations.job import PopulationJob
from cag_training.populations.survey import population_jobs
from cag_training.privacy.job import PrivateJob, read_private, report_privacy
from cag_training.reading import Data
from cag_training.reading.notes import counted
from cag_training.recipes import Settings
from cag_training.recording import Dataset
from cag_training.storage.claiming import Claim, claim_default, claim_named, run_in
from cag_training.storage.fingerprints import fingerprint
from cag_training.storage.merging import Merge, ties_of
from cag_training.storage.origins import Origin
from cag_training.storage.run import RUN_FORMAT, Index, Run, save_fitted, sound_fit
from cag_training.workers import map_on_cores

log = logging.getLogger(__name__)

Outcome = tuple[str, Fitted | str, float]  # The appliance, its fit or why there is none, and the seconds.
AnyJob = Job | HouseJob | PopulationJob | PrivateJob
Runner = Callable[[list[tuple[str, AnyJob]]], Iterator[Outcome]]  # On this machine's cores, or on a cluster.


def fit(
    data: Data,
    out: str | PathLike[str] | None = None,
    *,
    recipe: str = "default",
    seed: int = 0,
    epochs: int | None = None,
    segment_length: int | None = None,
    clusters: bool = True,
    continuous: Names = (),
    intermittent: Names = (),
    jobs: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    epsilon: float | None = None,
    **options: Unpack[ReadKeywords],
) -> Run:
    """Learn every appliance in `data`, and keep the result in the folder `out`.

    That is runs/home by default or, if other data has taken it, runs/home-2 and so on. The keywords mirror
    the options in docs/fitting.md. Finished fits in the folder are not made again, and fitting some
    `appliances` leaves the others. If some fail, the rest are saved before the error is raised.
    """
    settings = Settings(recipe, seed, epochs, segment_length, clusters, continuous, intermittent)
    workers = joblib.cpu_count() if jobs is None else check_jobs(jobs)
    check_device(device)
    require(
        device == "cpu" or scheduler or torch.cuda.is_available(),
        "torch finds no CUDA device; install a CUDA build of torch, or use --device cpu",
    )
    runner: Runner = (
        partial(map_on_cluster, scheduler, attempt) if scheduler else partial(map_on_cores, workers, attempt)
    )
    seen = None if out is None else run_in(Path(out))

    homes = read_homes(data, **options) if epsilon is None else read_private(data, epsilon, options)
    chosen = list(dict.fromkeys(name for home in homes.values() for name in home.appliances))
    by_name = bool(chosen_names(options))
    unchosen: dict[str, Any] = {
        key: x for key, x in options.items() if key not in ("appliance", "appliances")
    }
    if by_name and options.get("homes") not in (None, "columns") and not are_houses(homes):
        homes = read_homes(data, **unchosen)  # The homes that own none of them count too.
    work = plan_jobs(homes, settings, device, epsilon, options.get("weather"))
    chosen = [name for name in chosen if name in work]
    require(chosen, "none of the chosen appliances is ever on in any of the homes")

    dataset = next(iter(homes.values()))
    origin = Origin.of(data, dataset, options)
    if len(homes) > 1:  # That its first home is another population's does not make them the same.
        origin = replace(origin, openings={})
    claiming = (
        claim_default(origin, dataset) if out is None else claim_named(Path(out), seen, origin, dataset)
    )
    with claiming as claim:
        staying = _staying(claim, chosen, by_name)
        if staying and by_name and len(homes) == 1:
            # The chosen ones keep their ties to the others, if the data holds those.
            with suppress(CagError):
                work = plan_jobs(
                    read_homes(data, appliances=[*chosen, *staying], **unchosen), settings, device
                )
        planned = _planned_index(work, dataset, settings, origin)
        run = claim.earlier or Run(claim.folder, replace(planned, appliances={}))
        ties = ties_of(run.sound_fits())
        if UNMETERED in staying:  # It holds any plug that is new to the run, until it is fitted again.
            ties |= {(UNMETERED, name) for name in chosen if name not in run.appliances}
        merge = Merge(run.index, planned, ties, staying, claim.same_home or by_name)
        if not run.appliances:  # From here on, the folder is known as this data's.
            Run(run.path, replace(planned, appliances={})).save()
        return _conclude(run, merge, *_fit_with_relatives(work, chosen, merge, run.path, runner))


def plan_jobs(
    homes: dict[str, Dataset],
    settings: Settings,
    device: str,
    epsilon: float | None = None,
    weather: WeatherSource | None = None,
) -> dict[str, AnyJob]:
    """A job for each appliance of one home or of a population, or one for whole houses."""
    if epsilon is not None:
        return {UNMETERED: PrivateJob.of(homes, settings, epsilon, weather)}
    if are_houses(homes):
        return {UNMETERED: HouseJob.of(homes, settings, device)}
    if len(homes) > 1:
        return dict(population_jobs(homes, settings, device))
    (dataset,), method = homes.values(), settings.method
    routings = settings.route(dataset.appliances)
    roles = method.survey(dataset.appliances, routings, dataset.daily_weather)
    return {
        name: Job(recording, routings[name], roles[name], method, settings.seed, device)
        for name, recording in dataset.appliances.items()
    }


def _staying(claim: Claim, chosen: list[str], by_name: bool) -> list[str]:
    """The earlier run's other appliances, if this is a fit of a part of its home.

    A part is chosen by name, or by giving only some of the files. A fit of all the same files decides
    what the run holds, and so does a fit of another home into a folder that the user named.
    """
    if claim.earlier and (by_name or (claim.same_home and not claim.same_files)):
        return [name for name in claim.earlier.appliances if find_name(name, chosen) is None]
    return []


def _planned_index(work: dict[str, AnyJob], dataset: Dataset, settings: Settings, origin: Origin) -> Index:
    """The index of a run in which every job has succeeded."""
    first = next(iter(dataset.appliances.values()))
    return Index(
        format=RUN_FORMAT,
        settings=settings.resolved(),
        period_s=next(iter(work.values())).period_s,
        tz=first.tz,
        data=tuple(file.name for file in dataset.files),
        appliances={name: f"{file_stem(name, fingerprint(job))}.h5" for name, job in work.items()},
        failures={},
        origin=origin,
    )


def _fit_with_relatives(
    work: dict[str, AnyJob], chosen: list[str], merge: Merge, folder: Path, runner: Runner
) -> tuple[dict[str, Fitted], dict[str, str]]:
    """Save a fit of each chosen appliance, and of any that it is tied to. Also returns why any failed."""
    files = {name: folder / file for name, file in merge.planned.appliances.items()}
    fits: dict[str, Fitted] = {}
    failures: dict[str, str] = {}
    while left := [x for x in merge.with_relatives(chosen, ties_of(fits)) if x not in fits | failures]:
        if tied := [name for name in left if name not in chosen]:
            log.info("Some appliances are only fitted together, so this takes in %s", ", ".join(tied))
        for name in left:
            if kept := sound_fit(files[name]):
                fits[name] = kept
                _report(name, kept, "kept from the last fit", is_new=False)
        if calls := [(name, work[name]) for name in left if name not in fits]:
            log.info("Fitting %d of %d appliances", len(calls), len(left))
        with progress("Fitting", len(calls), at_once=True) as advance:
            for done, (name, result, seconds) in enumerate(runner(calls), start=1):
                if isinstance(result, str):
                    failures[name] = result
                    log.warning("%s failed: %s", name, result)
                else:
                    fits[name] = result
                    save_fitted(result, files[name])
                    _report(name, result, f"{seconds:.1f} s [{done}/{len(calls)}]", is_new=True)
                advance(1)

    # A follower can be sampled, and so judged, only once its parent is fitted too.
    for name, parent in sorted(ties_of(fits)):
        if (
            parent in fits
            and isinstance(job := work[name], Job)
            and not job.follows_well(fits[name], fits[parent])
        ):
            log.info("%s does not come out right as a follower, so it is fitted by itself", name)
            del fits[name]
            if isinstance(result := attempt(name, job.with_rhythm(None))[1], str):
                failures[name] = result
            else:
                fits[name] = result
                save_fitted(result, files[name])
    return fits, failures


def _conclude(earlier: Run, merge: Merge, fits: dict[str, Fitted], failures: dict[str, str]) -> Run:
    """Save the run's new index, and only then remove the fits that it replaces."""
    causes = "; ".join(f"{name}: {cause}" for name, cause in failures.items())
    index = merge.result(fits, failures)
    if index is None:
        outcome = "is left as it was" if earlier.appliances else "holds no appliance"
        raise CagError(f"the run in {earlier.path} {outcome}. {causes}")
    run = Run(earlier.path, index)
    run.save()
    # The other files that it does not list are from unfinished fits, which may yet be resumed.
    done = [name for name in fits if name not in index.failures]
    dropped = [name for name in earlier.appliances if name not in index.appliances]
    run.remove_unlisted([*done, *dropped])
    if untouched := [name for name in merge.staying if name not in fits | failures]:
        log.info("The run also keeps %s", ", ".join(untouched))
    if failures:
        older = [name for name in run.appliances if name in index.failures]
        note = f", with the earlier fit of {', '.join(older)}" if older else ""
        raise CagError(
            f"{len(done)} of {len(fits | failures)} appliances are saved in {run.path}{note}. {causes}"
        )
    return run


def _report(name: str, fitted: Fitted, status: str, is_new: bool) -> None:
    appliance = fitted.appliance
    parts = f"{len(appliance.clusters)} clusters"
    if homes := appliance.training.get("homes"):
        makes = f"{counted(len(appliance.makes), 'make')} from " if appliance.population else ""
        parts = f"{makes}about {counted(homes, 'home')}"
    follows = f", follows {appliance.following.parent}" if appliance.following else ""
    log.info("%s: %s, %s%s, %s", name, appliance.route, parts, follows, status)
    for warning in appliance.training["warnings"]:
        log.warning("%s: %s", name, warning)
    report_privacy(fitted, spent=is_new)


def attempt(name: str, job: AnyJob) -> Outcome:
    began = time.perf_counter()
    try:
        return name, job.run(), time.perf_counter() - began
    except Exception as error:  # One appliance's failure must not cost the others.
        return name, str(error) if isinstance(error, CagError) else repr(error), 0.0
