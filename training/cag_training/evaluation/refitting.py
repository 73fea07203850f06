"""Held-out days for a user who has none: fit again on two days in three. Nothing is written to disk."""

import logging
from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Bools
from cag_runtime.errors import CagError
from cag_runtime.model.loading import Model
from cag_runtime.model.manifest import Appliance, Manifest
from cag_runtime.names import find_name
from cag_runtime.progress import progress
from cag_training.evaluation.comparison import day_and_slot, piece_steps, places_in_rows
from cag_training.evaluation.generating import recorded_steps
from cag_training.exporting import with_graphs
from cag_training.job import Fitted, Job
from cag_training.recipes import Settings
from cag_training.recording import Dataset, Recording, Stretch
from cag_training.workers import map_on_cores

log = logging.getLogger(__name__)

EVERY = 3  # One day in so many is held out. It shares no factor with 7, so every weekday has its turn.


def split(home: Dataset) -> tuple[Dataset, Dataset]:
    """The days to fit on, and the others. What has too little for both is in neither."""
    recordings = [*home.appliances.values(), *filter(None, [home.mains])]
    days = [day_and_slot(recording, recorded_steps(recording))[0] for recording in recordings]
    # Recorded days are counted, and not the calendar's, since the data may itself lack every third.
    recorded_days = np.unique(np.concatenate([np.unique(each) for each in days]))
    by_day = recordings[0].origin_s is not None and len(recorded_days) >= EVERY
    parts = []
    for recording, day in zip(recordings, days, strict=True):
        steps = piece_steps(recording)
        row = recorded_days.searchsorted(day) if by_day else places_in_rows(recording, steps, False) // steps
        out = row % EVERY == 1
        parts.append((_part(recording, ~out), _part(recording, out)) if 0 < out.mean() < 1 else None)

    def side(number: int) -> Dataset:
        appliances = {name: x[number] for name, x in zip(home.appliances, parts, strict=False) if x}
        return replace(
            home, appliances=appliances, mains=parts[-1][number] if home.mains and parts[-1] else None
        )

    return side(0), side(1)


def _part(recording: Recording, kept: Bools) -> Recording:
    steps, watts = recorded_steps(recording)[kept], recording.watts[kept]
    cuts = np.flatnonzero(np.diff(steps) > 1) + 1
    return replace(
        recording, stretches=tuple(map(Stretch, steps[np.r_[0, cuts]].tolist(), np.split(watts, cuts)))
    )


def refit(
    manifest: Manifest, home: Dataset, settings: dict[str, Settings], workers: int
) -> tuple[Model | None, dict[str, str]]:
    """A model of `home`, each appliance with its own `settings`; and why any of them is missing from it."""
    log.info("Fitting again on two days in three, to judge on the third; --no-refit skips this")
    appliances: dict[str, Appliance] = {}
    graphs: dict[str, bytes] = {}
    failures: dict[str, str] = {}
    jobs = _jobs(home, settings)
    with progress("Refitting", len(jobs), at_once=True) as advance:
        for name, result in map_on_cores(workers, _attempt, list(jobs.items())):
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
    return Model(replace(manifest, appliances=sound), graphs) if sound else None, failures


def _jobs(home: Dataset, settings: dict[str, Settings]) -> dict[str, Job]:
    recordings, jobs = home.appliances, {}
    for chosen in dict.fromkeys(settings[name] for name in recordings):
        present = replace(
            chosen,
            continuous=[name for name in chosen.continuous if find_name(name, recordings)],
            intermittent=[name for name in chosen.intermittent if find_name(name, recordings)],
        )
        routings = present.route(recordings)
        roles = chosen.method.survey(recordings, routings, home.daily_weather)
        for name in (name for name in recordings if settings[name] == chosen):
            jobs[name] = Job(recordings[name], routings[name], roles[name], chosen.method, chosen.seed, "cpu")
    return jobs


def _attempt(name: str, job: Job) -> tuple[str, Fitted | str]:
    try:
        return name, job.run()
    except Exception as error:  # The user's own model can still be judged.
        return name, str(error) if isinstance(error, CagError) else repr(error)
