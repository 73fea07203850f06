"""What holding can mean for an appliance."""

from cag_runtime.errors import CagError
from cag_runtime.loads import Load
from cag_runtime.model.manifest import Appliance
from cag_runtime.model.schedules import Cycle, Windows


def can_hold(load: Load) -> bool:
    return any(x.route == "intermittent" and (x.schedule or x.following) for x in load.law.makes)


def check_can_hold(name: str, load: Load) -> None:
    if not can_hold(load):
        raise CagError(f"{name} is always on, and has no uses to hold; give it a limit instead")


def is_steady(load: Load) -> bool:
    """Whether its uses follow one another with no gap, as an hourly heat pump's do."""
    return all(map(_is_steady, load.law.makes))


def _is_steady(appliance: Appliance) -> bool:
    if isinstance(appliance.schedule, Windows):
        return appliance.schedule.length == appliance.schedule.spacing
    gaps = (program.gap for program in appliance.programs)
    return isinstance(appliance.schedule, Cycle) and all(gap is None or gap.max() < 0.5 for gap in gaps)
