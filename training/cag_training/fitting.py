"""Fitting a model: read, route, survey the home, then one job per appliance."""

import logging
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import joblib
import torch

from cag_runtime.errors import CagError, require
from cag_runtime.model.appliances import Appliance
from cag_runtime.model.manifest import FORMAT
from cag_runtime.names import UNMETERED, find_name
from cag_runtime.rendering.generators import check_device
from cag_runtime.request import check_jobs
from cag_training.fitted import Fitted
from cag_training.graphs import file_stem
from cag_training.homes.loading import read_homes
from cag_training.houses.job import are_houses
from cag_training.keywords import Names, ReadKeywords, chosen_names
from cag_training.privacy.job import read_private, report_privacy
from cag_training.reading import Data
from cag_training.reading.notes import counted
from cag_training.recipes import Settings
from cag_training.running import Jobs, parents_in, plan_jobs, run_jobs
from cag_training.storage.claiming import claim_default, claim_named, compare, run_in
from cag_training.storage.fingerprints import fingerprint
from cag_training.storage.merging import Ties, merged, shared_options, ties_of, with_tied
from cag_training.storage.origins import Origin
from cag_training.storage.run import Index, Run, save_fitted, sound_fit

log = logging.getLogger(__name__)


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
    seen = None if out is None else run_in(Path(out))

    homes = read_homes(data, **options) if epsilon is None else read_private(data, epsilon, options)
    chosen = list(dict.fromkeys(name for home in homes.values() for name in home.appliances))
    by_name = bool(chosen_names(options))
    unchosen: dict[str, Any] = {key: x for key, x in options.items() if not key.startswith("appliance")}
    if by_name and options.get("homes") not in (None, "columns") and not are_houses(homes):
        homes = read_homes(data, **unchosen)  # The homes that own none of them count too.
    work = plan_jobs(homes, settings, device, epsilon, options.get("weather"))
    chosen = [name for name in chosen if name in work]
    require(chosen, "none of the chosen appliances is ever on in any of the homes")

    dataset = next(iter(homes.values()))
    origin = Origin.of(data, dataset, options)
    if len(homes) > 1:  # That its first home is another population's does not make them the same.
        origin = replace(origin, openings={})
    with claim_default(origin, dataset) if out is None else claim_named(Path(out), seen) as folder:
        period_s, tz = work[chosen[0]].period_s, next(iter(dataset.appliances.values())).tz
        files = tuple(file.name for file in dataset.files)
        new = Index(FORMAT, settings.resolved(), period_s, tz, files, {}, {}, origin)
        earlier = run_in(folder) or Run(folder, new)
        same_files, same_home = compare(earlier, origin, dataset)
        # A part of a home is chosen by name, or by giving only some of its files. The rest of the run stays.
        partly = by_name or (same_home and not same_files)
        staying = [name for name in earlier.appliances if partly and not find_name(name, chosen)]
        same_options = shared_options(earlier.index) == shared_options(new)
        require(
            same_options or not staying,
            f"the run's other appliances were fitted with `{shared_options(earlier.index)}`; "
            "give the same, or another --out",
        )
        if staying and by_name and len(homes) == 1:
            with suppress(CagError):  # The chosen keep their ties to the others, if the data holds those.
                work = plan_jobs(read_homes(data, appliances=chosen + staying, **unchosen), settings, device)
        ties = ties_of(earlier.sound_fits())
        if UNMETERED in staying:  # It holds any plug that is new to the run, until it is fitted again.
            ties |= {(UNMETERED, name) for name in chosen if name not in earlier.appliances}
        work = _with_relatives(work, chosen, staying, ties)

        if not earlier.appliances:  # From here on, the folder is known as this data's.
            Run(folder, new).save()
        new = _fit_into(Run(folder, new), work, ties, workers, scheduler)
        # An earlier fit that stays in place of a failed one needs its parent, though the data may lack that.
        staying += sorted(with_tied(new.failures, ties).difference(work, staying))
        return _conclude(earlier, new, staying, may_mix=same_options and (same_home or by_name))


def _with_relatives(work: Jobs, chosen: list[str], staying: list[str], earlier_ties: Ties) -> Jobs:
    """The chosen jobs, and those that are tied to them. No follower may be left with its earlier parent."""
    wanted = with_tied(chosen, earlier_ties | set(parents_in(work).items())) & work.keys()
    for follower, parent in sorted(earlier_ties):
        require(
            follower in work or follower not in staying or parent not in wanted,
            f"{follower} {'still holds' if follower == UNMETERED else 'follows'} {parent} in this run, so "
            "they are fitted together; give data that holds the whole home, or another --out",
        )
    if tied := sorted(wanted.difference(chosen)):
        log.info("Some appliances are only fitted together, so this takes in %s", ", ".join(tied))
    return {name: job for name, job in work.items() if name in wanted}


def _fit_into(run: Run, work: Jobs, earlier_ties: Ties, workers: int, scheduler: str | None) -> Index:
    """Save each fit that the run's folder lacks. Returns its index, with these jobs' files and failures."""
    files = {name: f"{file_stem(name, fingerprint(job))}.h5" for name, job in work.items()}
    fits = {name: fitted for name in work if (fitted := sound_fit(run.path / files[name]))}
    stale = with_tied(work.keys() - fits.keys(), set(parents_in(work).items()))
    missing, failures = {name: job for name, job in work.items() if name in stale}, {}
    fits = {name: fitted for name, fitted in fits.items() if name not in missing}
    for name, fitted in fits.items():
        _report(name, fitted, "kept from the last fit", is_new=False)
    if missing:
        log.info("Fitting %d of %d appliances", len(missing), len(work))
    for done, (name, result) in enumerate(run_jobs(missing, "Fitting", workers, scheduler), start=1):
        if isinstance(result, str):
            failures[name] = result
        else:
            fits[name] = result
            save_fitted(result, run.path / files[name])
            _report(name, result, f"fitted [{done}/{len(missing)}]", is_new=True)
    for name in sorted(with_tied(failures, earlier_ties | ties_of(fits)) & fits.keys()):
        failures[name] = "it is tied to an appliance whose fit failed"
    return replace(run.index, appliances={x: files[x] for x in files if x not in failures}, failures=failures)


def _conclude(earlier: Run, new: Index, staying: list[str], may_mix: bool) -> Run:
    """Save the run's new index, and only then remove the fits that it replaces.

    A failed appliance keeps its earlier fit if old and new fits `may_mix`. Else the whole earlier run stays.
    """
    causes = "; ".join(f"{name}: {cause}" for name, cause in new.failures.items())
    older = [name for name in earlier.appliances if name in new.failures]
    if not new.appliances or (older and not may_mix):
        outcome = "is left as it was" if earlier.appliances else "holds no appliance"
        raise CagError(f"the run in {earlier.path} {outcome}. {causes}")
    run = Run(earlier.path, merged(earlier.index, new, staying))
    run.save()
    # The other files that it does not list are from unfinished fits, which may yet be resumed.
    run.remove_unlisted([*new.appliances, *(earlier.index.appliances.keys() - run.appliances)])
    if untouched := [name for name in staying if name not in new.appliances | new.failures]:
        log.info("The run also keeps %s", ", ".join(untouched))
    if new.failures:
        saved = f"{len(new.appliances)} of {len(new.appliances | new.failures)} appliances are saved"
        note = f", with the earlier fit of {', '.join(older)}" if older else ""
        raise CagError(f"{saved} in {run.path}{note}. {causes}")
    return run


def _report(name: str, fitted: Fitted, status: str, is_new: bool) -> None:
    appliance = fitted.appliance
    if isinstance(appliance, Appliance):
        parts = f"{len(appliance.clusters)} clusters"
    else:
        makes = f"{counted(len(appliance.makes), 'make')} from " if appliance.makes else ""
        parts = f"{makes}about {counted(appliance.training['homes'], 'home')}"
    follows = f", follows {appliance.parent}" if appliance.parent else ""
    log.info("%s: %s, %s%s, %s", name, appliance.route, parts, follows, status)
    for warning in appliance.training["warnings"]:
        log.warning("%s: %s", name, warning)
    report_privacy(fitted, spent=is_new)
