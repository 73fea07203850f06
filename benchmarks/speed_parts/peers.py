"""What CAG is compared with."""

import contextlib
import io
from collections.abc import Callable

import numpy as np

Work = tuple[Callable[[], object], int]  # A call, and the number of values that it makes.

HOMES, DAYS, APPLIANCES = 50, 4, 14
OCCUPANTS, NOON_KW_PER_M2 = 3, 0.2


def ramp() -> Work:
    """Homes of 14 flat-block appliances at RAMP's one period, a minute. Every appliance's steps count."""
    from ramp import UseCase, User

    home = User("home", HOMES)
    for number in range(APPLIANCES):
        minutes = (10, 30, 60, 120, 300, 600, 1200)[number % 7]
        appliance = home.add_appliance(
            name=f"appliance {number}", power=100, func_time=minutes, func_cycle=minutes // 5, num_windows=1
        )
        appliance.windows(window_1=[0, 1440], random_var_w=0)
    with contextlib.redirect_stdout(io.StringIO()):
        case = UseCase(users=[home])
        case.initialize(num_days=DAYS)
    return case.generate_daily_load_profiles, HOMES * DAYS * APPLIANCES * 1440


def richardson() -> Callable[[], object]:
    """One home's total for a year, by the minute. richardsonpy is under the GPL, so no extra installs it."""
    from richardsonpy.classes.electric_load import ElectricLoad
    from richardsonpy.classes.occupancy import Occupancy

    sunlight = NOON_KW_PER_M2 * np.sin((np.arange(365 * 1440) / 1440 - 0.25) * 2 * np.pi).clip(0)
    return lambda: ElectricLoad(Occupancy(OCCUPANTS).occupancy, OCCUPANTS, sunlight, sunlight)
