"""After training: setting right what matters to a feeder, and what a loss on single days hardly sees."""

from dataclasses import replace

import numpy as np
import torch

from cag_runtime.arrays import Floats, Ints, totals
from cag_runtime.draws import derive, root
from cag_runtime.homes.home import Dates
from cag_runtime.homes.houses import DrawnHouses
from cag_runtime.model.homes import DayEffects
from cag_runtime.model.house import PEAK, SIZE, HouseModel
from cag_runtime.rendering.generators import Session
from cag_runtime.rendering.houses import describe_dates, generate_days
from cag_training.fitted import unexported
from cag_training.graphs import to_onnx
from cag_training.homes.effects import fit_effects
from cag_training.homes.traits import CROWD
from cag_training.houses.days import fade
from cag_training.houses.network import PAST_KNEE, HouseDay
from cag_training.houses.population import crowded_dates
from cag_training.houses.training import Examples

TRIAL_HOUSES = 5000  # For up to a year. More dates get fewer, which bounds the memory.
TRIAL_SHAPE = (800, 90)  # The houses that are generated in each round, and the days of each.
# Each round's shift of the plans, over the error in log watts. Only some of the load answers to a shift, so
# the first steps are long. The last ones settle.
PACES = (4, 4, 3, 3, 2, 1.5, 1)


class MeanDays:
    """Regresses the shape of the homes' summed day on the generator's inputs for the date."""

    def __init__(self, house: HouseModel, dates: Dates, recorded: Floats) -> None:
        """`recorded` says how much each date counts."""
        self.inputs = describe_dates(house, dates)
        weighted = self.inputs.T * (recorded / recorded.max())
        ridge = np.eye(len(weighted)) / 3  # The inputs are collinear, so each starts from a third of a day.
        self.regression = np.linalg.solve(weighted @ self.inputs + ridge, weighted)

    def of(self, places: Ints, watts: Floats) -> Floats:
        """(dates, width), each over its own mean, from rows of watts and their places among the dates."""
        watts = watts.reshape(places.size, -1)
        sums = np.column_stack([totals(places.ravel(), step, len(self.inputs)) for step in watts.T])
        sums += watts.mean(axis=0) * 1e-3  # For a date that has no row.
        shapes: Floats = self.inputs @ (self.regression @ (sums / sums.mean(axis=1, keepdims=True)))
        return shapes.clip(0.02)

    @torch.no_grad()
    def correct(self, network: HouseDay, wanted: Floats, made: Floats, pace: float) -> None:
        """Shift the network's plans, so that its mean days move from `made` towards `wanted`."""
        errors = np.log(wanted / made).clip(-0.5, 0.5)
        network.clock.weight += torch.from_numpy(pace * self.regression @ errors).T


def trial_days(network: HouseDay, houses: DrawnHouses, dates: Dates, places: Ints) -> Floats:
    """(houses, days, width) watts, on the dates at each house's row of `places`."""
    session = Session(unexported([network])[0], to_onnx(network))
    return generate_days(houses, session, dates, places) / fade(houses.house.steps)


def new_houses(house: HouseModel, count: int, seed: int = 0) -> DrawnHouses:
    """From them, a fit sees what it still has to make up."""
    return DrawnHouses(house, derive(root(seed, "trial"), np.arange(count)))


def summed_energy(house: HouseModel, dates: Dates) -> Floats:
    """The energy of many new houses on each date, over that of their mean watts."""
    trial = new_houses(house, TRIAL_HOUSES * 366 // max(len(dates.days), 366))
    return np.asarray(trial.daily_w(dates).sum(axis=0) / trial.table[:, SIZE].sum())


def with_effects(house: HouseModel, dates: Dates, wanted: Floats, recorded: Floats) -> HouseModel:
    """With the shared effects that bring its `summed_energy` to `wanted`."""
    made, crowded = summed_energy(replace(house, effects=DayEffects()), dates), crowded_dates(recorded)
    known_c = None if dates.temperature_c is None else dates.temperature_c[crowded]
    fitted = fit_effects(dates.days[crowded], (wanted / made)[crowded], known_c, (recorded * made)[crowded])
    recorded_c = None if known_c is None else np.array([np.floor(known_c.min()), np.ceil(known_c.max())])
    return replace(house, effects=replace(fitted.effects, recorded_c=recorded_c))


def calibrate(
    network: HouseDay, house: HouseModel, dates: Dates, examples: Examples, sizes_w: Floats
) -> HouseModel:
    """The houses that add up to the recorded days' energy. This shifts `network` towards their shapes.

    `sizes_w` are the recorded homes' means. One huge home weighs no more than the next few.
    """
    weights = examples.weight * np.minimum(np.sort(sizes_w)[-CROWD] / sizes_w, 1)[examples.home]
    real_w, usual_w = (totals(examples.date, weights * x) for x in (examples.daily_w, sizes_w[examples.home]))
    recorded = totals(examples.date, examples.weight)
    house = with_effects(house, dates, real_w / usual_w.clip(1e-9), recorded)

    mean_days = MeanDays(house, dates, recorded)
    wanted = mean_days.of(examples.date, examples.watts * weights[:, None].astype(np.float32))
    for seed, pace in enumerate(PACES):
        places = np.random.default_rng(seed).choice(examples.date, TRIAL_SHAPE)
        watts = trial_days(network, new_houses(house, len(places), seed), dates, places)
        mean_days.correct(network, wanted, mean_days.of(places, watts), pace)
    return house


def fit_knee(network: HouseDay, house: HouseModel, dates: Dates, days: int, wanted: float) -> None:
    """Press down the watts of a generator that peaks too high, as one of few homes does.

    `wanted` is the recorded homes' highest watts in about so many days, over their trait `peak_w`.
    """
    houses = new_houses(house, TRIAL_SHAPE[0] // 2)
    places = np.random.default_rng(0).integers(len(dates.days), size=(len(houses.keys), days))
    made = trial_days(network, houses, dates, places).max(axis=(1, 2)).sum() / houses.table[:, PEAK].sum()
    if made > wanted:  # A knee that is much lower than the peak would take too much of the energy.
        network.knee.fill_(max(wanted - PAST_KNEE * made, wanted / 2) / (1 - PAST_KNEE))
