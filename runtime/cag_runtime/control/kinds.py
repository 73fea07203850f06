"""How an appliance responds to control: what a hold does to it, and how much energy it can make up."""

from enum import Enum

from cag_runtime.errors import CagError
from cag_runtime.loads import Load
from cag_runtime.model.appliances import Appliance
from cag_runtime.model.schedules import Cycle, Habit, Windows


class Kind(Enum):
    ALWAYS_ON = "It has no uses to hold, and never makes up what a cap withheld."
    THERMOSTAT = "A hold switches it off. It makes up what its store has lost, and no more."
    CAR = "A hold switches it off. It makes up all that it can before it leaves."
    USES = "A hold puts off its uses, which then run whole. It makes up what a cap withheld."


# The most that each can owe, in hours at its running power. A thermostat's is the heat that its store can
# lose, and is set by the rebound of Swiss heat pumps after their daily lock-out: see docs/control.md. The
# last two only stop an endless debt.
MOST_OWED_H = {Kind.ALWAYS_ON: 0, Kind.THERMOSTAT: 0.2, Kind.CAR: 24, Kind.USES: 24}


def kind_of(load: Load) -> Kind:
    makes = load.learned.makes
    heats_or_cools = any(isinstance(x.schedule, Habit | Cycle) and x.schedule.days.scalable for x in makes)
    if heats_or_cools or sum(_cycles(make, load.model.manifest.clock) for make in makes) > len(makes) / 2:
        return Kind.THERMOSTAT
    if not any(make.route == "intermittent" and (make.schedule or make.following) for make in makes):
        return Kind.ALWAYS_ON
    return Kind.CAR if load.learned.parking else Kind.USES


def check_can_hold(name: str, load: Load) -> None:
    if kind_of(load) is Kind.ALWAYS_ON:
        raise CagError(f"{name} is always on, and has no uses to hold; give it a limit instead")


def _cycles(make: Appliance, clock: bool) -> bool:
    """Whether it switches itself on and off."""
    if make.route != "intermittent":
        return False
    if isinstance(make.schedule, Windows):
        return make.schedule.length == make.schedule.spacing
    # With no clock, even a microwave's schedule is a cycle. Then only one that never pauses tells.
    never_pauses = all(program.gap is None or program.gap.max() < 0.5 for program in make.programs)
    return isinstance(make.schedule, Cycle) and (clock or never_pauses)
