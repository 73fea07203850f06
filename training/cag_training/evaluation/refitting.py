"""Held-out data for a user who has none: fit again on two days, or homes, in three. Nothing is saved."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cag_runtime.errors import CagError
from cag_runtime.homes.weather import WeatherSource
from cag_runtime.loader import Model
from cag_runtime.model.schema import require
from cag_runtime.names import find_name
from cag_runtime.progress import progress
from cag_runtime.sampler import Sampler
from cag_training import twins
from cag_training.evaluation.history import History
from cag_training.evaluation.subjects import Homes, with_names
from cag_training.recording import Recording, recorded_steps, with_samples
from cag_training.workers import map_on_cores

log = logging.getLogger(__name__)

EVERY = 3  # One in so many is held out. It shares no factor with 7, so every weekday has its turn.
FIGURES = "The detectors, the membership test and the held-out figures"


@dataclass(frozen=True)
class HeldOut:
    """A model, if there is one, and homes or days that it has not seen."""

    sampler: Sampler | None
    unseen: Homes
    fitted: Homes = field(default_factory=dict)  # What it has seen, where it is a refit.
    missing: dict[str, str] = field(default_factory=dict)  # Why an appliance was not refitted.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def none(cls, reason: str) -> "HeldOut":
        return cls(None, {}, notes=[f"{FIGURES} need --holdout or a refit, but {reason}."])


def by_refit(
    histories: list[History],
    homes: Homes,
    as_fitted: Callable[[], Homes],
    weather: WeatherSource | None,
    seed: int,
    workers: int,
) -> HeldOut:
    """Refit each appliance for which that would stand for the model. `as_fitted` has the model's period."""
    histories = [x for x in histories if x.hours] or histories
    missing = {x.name: "this is not the data that was fitted" for x in histories if not x.same_data}
    missing |= {x.name: "this release fits no models of format 1" for x in histories if x.keeps_uses}
    if chosen := [x for x in histories if x.name not in missing]:
        share = f"two {'homes' if len(homes) > 1 else 'days'} in three"
        log.info("Fitting again on %s, to judge on the third; --no-refit skips this", share)
        fitted, unseen = split(homes, seed)
        to_fit = fitted if len(homes) == 1 else {x: home for x, home in as_fitted().items() if x in fitted}
        if sampler := _fit(chosen, to_fit, weather, workers, missing):
            note = f"{FIGURES} are not this model's, but those of a refit with its settings on {share}."
            return HeldOut(sampler, unseen, fitted, missing, [note])
    return HeldOut.none(next(iter(missing.values())))


def split(homes: Homes, seed: int) -> tuple[Homes, Homes]:
    """What to fit on, and the rest. Many homes are split at random, and one home by its days."""
    if len(homes) > 1:
        held = set(np.random.default_rng(seed).permutation(list(homes))[1::EVERY])
        return {x: homes[x] for x in homes if x not in held}, {x: homes[x] for x in homes if x in held}
    ((label, home),) = homes.items()
    first, steps = next(iter(home.appliances.values())), recorded_steps(*home.appliances.values())
    # Recorded days are counted, and not the calendar's, since the data may itself lack every third.
    slots, (dates, places) = twins.slots_a_day(first), twins.places_in_days(first, steps)
    if first.origin_s is None or len(dates) < EVERY:
        slots = twins.piece_steps(first)
        places = twins.places_in_pieces(steps, slots)
    fitted: dict[str, Recording] = {}
    unseen: dict[str, Recording] = {}
    for name, recording in home.appliances.items():
        own = recorded_steps(recording)
        held_out = places[steps.searchsorted(own)] // slots % EVERY == 1
        if 0 < held_out.mean() < 1:
            fitted[name] = with_samples(recording, own[~held_out], recording.watts[~held_out])
            unseen[name] = with_samples(recording, own[held_out], recording.watts[held_out])
    return {label: replace(home, appliances=fitted)}, {label: replace(home, appliances=unseen)}


def _fit(
    chosen: list[History], homes: Homes, weather: WeatherSource | None, workers: int, missing: dict[str, str]
) -> Sampler | None:
    """Each appliance with its own settings. Those that fail are added to `missing`, with the cause."""
    from cag_training.fitting import attempt  # Late, as nothing else in an evaluation needs torch.
    from cag_training.graphs import with_graphs

    jobs, appliances, graphs = dict[str, Any](), {}, dict[str, bytes]()
    for settings, history in {x.settings: x for x in chosen}.items():
        names = [x.name for x in chosen if x.settings == settings]
        try:
            jobs |= _plan(history, with_names(homes, names), weather)
        except CagError as error:  # Such as too few homes. The user's own model can still be judged.
            missing |= dict.fromkeys(names, f"the refit failed: {error}")
    with progress("Refitting", len(jobs), at_once=True) as advance:
        for name, result, _ in map_on_cores(workers, attempt, list(jobs.items())):
            if isinstance(result, str):
                missing[name] = f"the refit failed: {result}"
            else:
                appliances[name], own_graphs = with_graphs(name, result)
                graphs |= own_graphs
            advance(1)
    for name, appliance in appliances.items():
        if appliance.following and appliance.following.parent in missing:
            missing[name] = f"it follows {appliance.following.parent}, whose refit failed"
    sound = {name: appliances[name] for name in jobs if name not in missing}
    return Sampler.of(Model(replace(chosen[0].manifest, appliances=sound), graphs)) if sound else None


def _plan(history: History, homes: Homes, weather: WeatherSource | None) -> dict[str, Any]:
    """The jobs for all the appliances of `homes`, with the settings of this one."""
    from cag_training.fitting import plan_jobs
    from cag_training.privacy.job import PrivateJob, check_private

    settings, names = history.settings, {name for home in homes.values() for name in home.appliances}
    require(names, "there is too little data to split")
    homes = {label: home for label, home in homes.items() if home.appliances}
    if epsilon := history.privacy.get("epsilon"):
        check_private(epsilon, {})
        log.warning("The refit is never saved. No epsilon covers this evaluation, so keep it private")
        return {history.name: PrivateJob.of(homes, settings, epsilon, weather)}
    continuous = [name for name in settings.continuous if find_name(name, names)]
    intermittent = [name for name in settings.intermittent if find_name(name, names)]
    return plan_jobs(homes, replace(settings, continuous=continuous, intermittent=intermittent), "cpu")
