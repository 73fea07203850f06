"""Planning the jobs of a fit, and running them. A job has a `period_s`, and its `run()` gives a `Fitted`."""

import logging
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from cag_runtime.errors import CagError
from cag_runtime.homes.weather import WeatherSource
from cag_runtime.names import UNMETERED
from cag_runtime.parallel import map_on_cluster
from cag_runtime.progress import progress
from cag_training.fitted import Fitted
from cag_training.houses.job import HouseJob, are_houses
from cag_training.job import Job
from cag_training.populations.job import PopulationJob
from cag_training.populations.survey import population_jobs
from cag_training.privacy.job import PrivateJob
from cag_training.recipes import Settings
from cag_training.recording import Dataset
from cag_training.workers import map_on_cores

log = logging.getLogger(__name__)

Jobs = dict[str, Job | HouseJob | PopulationJob | PrivateJob]  # By appliance.


class Outcome(NamedTuple):
    name: str
    result: Fitted | str  # Its fit, or why there is none.
    seconds: float


def plan_jobs(
    homes: dict[str, Dataset],
    settings: Settings,
    device: str = "cpu",
    epsilon: float | None = None,
    weather: WeatherSource | None = None,
) -> Jobs:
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


def parents_in(jobs: Jobs) -> dict[str, str]:
    """By follower."""
    return {
        name: x.role.lead.parent for name, x in jobs.items() if isinstance(x, Job) and x.role and x.role.lead
    }


def families_of(jobs: Jobs) -> list[Jobs]:
    """Each appliance that follows no other, and after it its followers. A family is fitted in one go."""
    parents = parents_in(jobs)
    families = {name: {name: job} for name, job in jobs.items() if name not in parents}
    for follower, parent in parents.items():
        families[parent][follower] = jobs[follower]
    return list(families.values())


def run_families(families: list[Jobs], label: str, workers: int, scheduler: str | None) -> Iterator[Outcome]:
    """The outcomes as they finish, on this machine's cores or on a Dask cluster."""
    on_machines = partial(map_on_cluster, scheduler) if scheduler else partial(map_on_cores, workers)
    with progress(label, sum(map(len, families)), at_once=True) as advance:
        for outcomes in on_machines(_attempt, [(family,) for family in families]):
            for outcome in outcomes:
                if isinstance(outcome.result, str):
                    log.warning("%s failed: %s", outcome.name, outcome.result)
                yield outcome
                advance(1)


def _attempt(family: Jobs) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for name, job in family.items():
        began = time.perf_counter()
        result: Fitted | str
        try:
            if not outcomes:
                result = job.run()
            elif isinstance(parent := outcomes[0].result, Fitted) and isinstance(job, Job):
                result = job.run({outcomes[0].name: parent})
            else:
                result = f"it follows {outcomes[0].name}, whose fit failed"
        except Exception as error:  # One appliance's failure must not cost the others.
            result = str(error) if isinstance(error, CagError) else repr(error)
        outcomes.append(Outcome(name, result, time.perf_counter() - began))
    return outcomes
