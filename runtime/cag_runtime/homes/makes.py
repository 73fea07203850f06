"""Which make of an appliance each home of a population owns, and how its own differs from that."""

import numpy as np

from cag_runtime.arrays import Floats, Ints
from cag_runtime.draws import Choices, normal, uniform
from cag_runtime.homes.manner import Manner
from cag_runtime.homes.traits import draw_traits
from cag_runtime.model.manifest import LARGEST_SHIFT_H, Appliance, Make, Population
from cag_runtime.model.schedules import Habit
from cag_runtime.planning.spans import Span


def by_hand(make: Appliance) -> bool:
    """Whether people start it, and not a timer or a thermostat."""
    return isinstance(make.schedule, Habit) and make.schedule.by_hand


def _kinds(population: Population, span: Span) -> Ints:
    """The appliances of a model hold the same kinds of home, and so draw the same one."""
    return Choices(population.kinds).draw(np.zeros(span.n, np.int64), uniform(span.keys("kind")))


def owning_chances(population: Population, span: Span) -> Floats:
    """Per profile: the share of its kind of home that own the appliance."""
    return np.asarray(population.chances.sum(axis=1)[_kinds(population, span)])


def draw_makes(population: Population, span: Span, name: str, instance: int) -> Ints:
    """Per profile: the make that it has if it owns one. A kind that owned none chooses as all others do."""
    chances = population.chances + 1e-9 * (population.kinds @ population.chances)
    return Choices(chances).draw(_kinds(population, span), uniform(span.keys(name, instance, "make")))


def draw_manner(make: Make, span: Span, name: str, instance: int) -> Manner:
    power, length, rate, shift_h = draw_traits(make.traits, span.keys(name, instance, "traits")).T
    return Manner(
        power=power,
        length=length,
        rate=rate * np.exp(make.size_sd * normal(span.keys("size")) - make.size_sd**2 / 2),
        shift_h=(shift_h + make.lateness_sd_h * normal(span.keys("lateness"))).clip(
            -LARGEST_SHIFT_H, LARGEST_SHIFT_H
        ),
        keys=span.keys(name, instance, "manner"),
        variety=np.full(span.n, make.variety),
    )
