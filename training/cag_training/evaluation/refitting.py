"""Held-out data for a user who has none: fit again on two days, or homes, in three. Nothing is saved."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cag_runtime.arrays import Bools
from cag_runtime.errors import CagError
from cag_runtime.homes.weather import WeatherSource
from cag_runtime.model.loading import Model
from cag_runtime.names import find_name
from cag_runtime.progress import progress
from cag_runtime.sampler import Sampler
from cag_training.evaluation.history import History
from cag_training.evaluation.subjects import Homes, with_names
from cag_training.recording import Recording
from cag_training.twins import (
    piece_steps,
    places_in_days,
    places_in_pieces,
    recorded_steps,
    slots_a_day,
    with_samples,
)
from cag_training.workers import map_on_cores

log = logging.getLogger(__name__)

EVERY = 3  # One in so many is held out. It shares no factor with 7, so every weekday has its turn.

REFITTED = (
    "The detectors, the membership test and the held-out figures are those of a refit: a model with the same "
    "settings, fitted on two {} in three and judged on the third. All other figures are this model's own."
)
NOT_REFITTED = (
    "The detectors, the membership test and the held-out figures are left out. They need {} that the model "
    "has not seen (--holdout), or a refit, but {}."
)


@dataclass(frozen=True)
class HeldOut:
    """A model, if there is one, and homes or days that it has not seen."""

    sampler: Sampler | None
    unseen: Homes = field(default_factory=dict)
    fitted: Homes = field(default_factory=dict)  # What it has seen, where it is a refit.
    left_out: dict[str, str] = field(default_factory=dict)  # Why an appliance was not refitted.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def missing(cls, reason: str, many: bool) -> "HeldOut":
        return cls(None, notes=[NOT_REFITTED.format("homes" if many else "days", reason)])


def by_refit(
    histories: dict[str, History],
    homes: Homes,
    as_fitted: Callable[[], Homes],
    weather: WeatherSource | None,
    seed: int,
    workers: int,
) -> HeldOut:
    """Refit each appliance for which that would stand for the model. `as_fitted` has the model's period."""
    many = len(homes) > 1
    names = [name for name, history in histories.items() if history.data] or list(histories)
    left_out = {name: reason for name in names if (reason := histories[name].against_refit)}
    fitted, unseen = split(homes, seed)
    enough = {name for home in fitted.values() for name in home.appliances}
    left_out = {name: "there is too little data to split" for name in names if name not in enough} | left_out
    if chosen := [histories[name] for name in names if name not in left_out]:
        examples = "homes" if many else "days"
        log.info("Fitting again on two %s in three, to judge on the third; --no-refit skips this", examples)
        model, failures = _refit(chosen, split(as_fitted(), seed)[0], weather, workers)
        left_out = {name: f"the refit failed: {cause}" for name, cause in failures.items()} | left_out
        if model:
            return HeldOut(Sampler.of(model), unseen, fitted, left_out, [REFITTED.format(examples)])
    return HeldOut.missing(next(iter(left_out.values())), many)


def split(homes: Homes, seed: int) -> tuple[Homes, Homes]:
    """What to fit on, and the rest. Many homes are split at random, and one home by its days."""
    if len(homes) > 1:
        held = set(np.random.default_rng(seed).permutation(list(homes))[1::EVERY])
        return {x: homes[x] for x in homes if x not in held}, {x: homes[x] for x in homes if x in held}
    ((label, home),) = homes.items()
    recordings = [*home.appliances.values(), *filter(None, [home.mains])]
    parts = [_parts(x, out) for x, out in zip(recordings, _held_out_samples(recordings), strict=True)]

    def side(number: int) -> Homes:
        appliances = {name: both[number] for name, both in zip(home.appliances, parts, strict=False) if both}
        mains = parts[-1][number] if home.mains and parts[-1] else None
        return {label: replace(home, appliances=appliances, mains=mains)}

    return side(0), side(1)


def _held_out_samples(recordings: list[Recording]) -> list[Bools]:
    """Recorded days are counted, and not the calendar's, since the data may itself lack every third."""
    dates, places = places_in_days(recordings)
    if recordings[0].origin_s is not None and len(dates) >= EVERY:
        return [own // slots_a_day(recordings[0]) % EVERY == 1 for own in places]
    return [places_in_pieces(x, piece_steps(x)) // piece_steps(x) % EVERY == 1 for x in recordings]


def _parts(recording: Recording, held_out: Bools) -> list[Recording]:
    """The fitted and the held-out part; or none, where there is too little for both."""
    steps, watts = recorded_steps(recording), recording.watts
    return [
        with_samples(recording, steps[x], watts[x]) for x in (~held_out, held_out) if 0 < held_out.mean() < 1
    ]


def _plan(history: History, homes: Homes, weather: WeatherSource | None) -> dict[str, Any]:
    """The jobs for all the appliances of `homes`, with the settings of this one."""
    from cag_training.fitting import plan_jobs
    from cag_training.privacy.job import PrivateJob, check_private

    settings, names = history.settings, {name for home in homes.values() for name in home.appliances}
    if epsilon := history.privacy.get("epsilon"):
        check_private(epsilon, {})
        log.warning("The refit is never saved. No epsilon covers this evaluation, so keep it private")
        return {history.name: PrivateJob.of(homes, settings, epsilon, weather)}
    continuous = [name for name in settings.continuous if find_name(name, names)]
    intermittent = [name for name in settings.intermittent if find_name(name, names)]
    return plan_jobs(homes, replace(settings, continuous=continuous, intermittent=intermittent), "cpu")


def _refit(
    histories: list[History], homes: Homes, weather: WeatherSource | None, workers: int
) -> tuple[Model | None, dict[str, str]]:
    """A model of these appliances, each fitted with its own settings; and why any is missing from it."""
    from cag_training.fitting import attempt  # Late, as nothing else in an evaluation needs torch.
    from cag_training.graphs import with_graphs

    jobs: dict[str, Any] = {}
    graphs: dict[str, bytes] = {}
    appliances, failures = {}, dict[str, str]()
    for settings, history in {history.settings: history for history in histories}.items():
        names = [other.name for other in histories if other.settings == settings]
        owners = {label: home for label, home in with_names(homes, names).items() if home.appliances}
        try:
            jobs |= _plan(history, owners, weather)
        except CagError as error:  # Such as too few homes. The user's own model can still be judged.
            failures |= dict.fromkeys(names, str(error))
    with progress("Refitting", len(jobs), at_once=True) as advance:
        for name, result, _ in map_on_cores(workers, attempt, list(jobs.items())):
            if isinstance(result, str):
                failures[name] = result
            else:
                appliances[name], own_graphs = with_graphs(name, result)
                graphs |= own_graphs
            advance(1)
    for name, appliance in appliances.items():
        if appliance.following and appliance.following.parent in failures:
            failures[name] = f"it follows {appliance.following.parent}, whose refit failed"
    sound = {name: appliances[name] for name in jobs if name not in failures}
    return Model(replace(histories[0].manifest, appliances=sound), graphs) if sound else None, failures
