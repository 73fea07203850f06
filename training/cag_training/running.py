"""Planning the jobs of a fit, and running them. A job has a `period_s`, and its `run()` gives a `Fitted`."""

import logging
from collections.abc import Iterator
from functools import partial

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
from cag_training.workers import map_in_workers

log = logging.getLogger(__name__)

Jobs = dict[str, Job | HouseJob | PopulationJob | PrivateJob]  # By appliance.
Outcome = Fitted | str  # A job's fit, or why there is none.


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


def run_jobs(
    jobs: Jobs, label: str, workers: int, scheduler: str | None = None
) -> Iterator[tuple[str, Outcome]]:
    """Each appliance as it finishes, on this machine's cores or on a Dask cluster."""
    parents = parents_in(jobs)
    families = {name: {name: job} for name, job in jobs.items() if name not in parents}
    for follower, parent in parents.items():
        families[parent][follower] = jobs[follower]
    on_machines = partial(map_on_cluster, scheduler) if scheduler else partial(map_in_workers, workers)
    with progress(label, len(jobs), at_once=True) as advance:
        for outcomes in on_machines(_attempt, list(families.items())):
            for name, outcome in outcomes.items():
                if isinstance(outcome, str):
                    log.warning("%s failed: %s", name, outcome)
                yield name, outcome
                advance(1)


def _attempt(parent: str, family: Jobs) -> dict[str, Outcome]:
    """Fit an appliance that follows no other, and after it its followers."""
    outcomes: dict[str, Outcome] = {}
    for name, job in family.items():
        try:
            if name == parent:
                outcomes[name] = job.run()
            elif isinstance(fitted := outcomes[parent], Fitted) and isinstance(job, Job):
                outcomes[name] = job.run({parent: fitted})
            else:
                outcomes[name] = f"it follows {parent}, whose fit failed"
        except Exception as error:  # One appliance's failure must not cost the others.
            outcomes[name] = str(error) if isinstance(error, CagError) else repr(error)
    return outcomes
