"""Held-out data for a user who has none: fit again on two days, or homes, in three. Nothing is saved."""

import logging
from dataclasses import replace

import numpy as np

from cag_runtime.errors import require
from cag_runtime.homes.weather import WeatherSource
from cag_runtime.sampler import Sampler
from cag_training.evaluation.history import History
from cag_training.evaluation.subjects import Homes, with_names
from cag_training.recording import recorded_steps, with_samples
from cag_training.twins import places_in_days, places_in_pieces
from cag_training.uses.occasions import FOLDS

log = logging.getLogger(__name__)


def split(homes: Homes, seed: int) -> tuple[Homes, Homes]:
    """What to fit on, and one fold: a random third of many homes, or every third day of one."""
    if len(homes) > 1:
        held = set(np.random.default_rng(seed).permutation(list(homes))[1::FOLDS])
        return {x: homes[x] for x in homes if x not in held}, {x: homes[x] for x in homes if x in held}
    ((label, home),) = homes.items()
    first, steps = next(iter(home.appliances.values())), recorded_steps(*home.appliances.values())
    # Recorded days are counted, and not the calendar's, since the data may itself lack every third.
    dates, day, _, _ = places_in_days(first, steps)
    if first.origin_s is None or len(dates) < FOLDS:
        _, day, _, _ = places_in_pieces(first, steps)
    fitted, unseen = {}, {}
    for name, recording in home.appliances.items():
        own = recorded_steps(recording)
        held_out = day[steps.searchsorted(own)] % FOLDS == 1
        if 0 < held_out.mean() < 1:
            fitted[name] = with_samples(recording, own[~held_out], recording.watts[~held_out])
            unseen[name] = with_samples(recording, own[held_out], recording.watts[held_out])
    return {label: replace(home, appliances=fitted)}, {label: replace(home, appliances=unseen)}


def refit_on(homes: Homes, chosen: list[History], weather: WeatherSource | None, workers: int) -> Sampler:
    """Each appliance with its own settings. Those that fail are left out, and it is an error if all do."""
    from cag_training.graphs import as_model  # Late, as nothing else in an evaluation needs torch.
    from cag_training.privacy.job import check_private
    from cag_training.running import Jobs, plan_jobs, run_jobs

    log.info("Fitting again on two thirds of the data, to judge on the rest; --no-refit skips this")
    if epsilon := chosen[0].privacy.get("epsilon"):
        check_private(epsilon)
        log.warning("The refit is never saved. No epsilon covers this evaluation, so keep it private")
    jobs: Jobs = {}
    for settings in dict.fromkeys(x.settings for x in chosen):
        own = with_names(homes, [x.name for x in chosen if x.settings == settings])
        names = {name for home in own.values() for name in home.appliances}
        require(names, "there is too little data to split")
        owners = {label: home for label, home in own.items() if home.appliances}
        jobs |= plan_jobs(owners, settings.among(names), "cpu", epsilon, weather)
    results = dict(run_jobs(jobs, "Refitting", workers))
    fits = {name: result for name in jobs if not isinstance(result := results[name], str)}
    require(fits, f"the refit failed: {results[next(iter(jobs))]}")
    return Sampler.of(as_model(fits, chosen[0].manifest.period_s, chosen[0].manifest.tz))
