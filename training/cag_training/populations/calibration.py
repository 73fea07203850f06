"""The factors on a make with which each of its homes gets its recorded energy.

Energy does not grow in step with a rate: a busy appliance misses starts, and a cycle cannot run more than all
the time. So it is measured, by planning the make at a range of rates.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from cag_runtime.arrays import Floats, totals
from cag_runtime.homes.home import Home
from cag_runtime.homes.manner import Manner
from cag_runtime.model.manifest import Appliance
from cag_runtime.planning.calendar import DAY_MS, Clock
from cag_runtime.planning.planner import Planner
from cag_runtime.planning.spans import Span
from cag_runtime.planning.units import Owners

RATES = np.geomspace(1 / 16, 16, 17)  # The middle one is 1.
PLANNED_USES = 8000  # At a rate of 1.


def with_real_energy(factors: Floats, energies: Floats, make: Appliance, period_s: float) -> Floats:
    """`factors` is (homes, 3): power, length and rate. `energies` are over the make's, at the same power."""
    gains = _energy_gains(make, period_s)
    if gains[-1] < 2 * gains[0]:  # It is steady, so only its power can differ.
        return np.column_stack([factors[:, 0] * energies, np.ones((len(factors), 2))])
    # Longer uses add to the time on as more uses do. What neither can give is left to the power.
    reached = energies.clip(gains[0], gains[-1])
    activity = np.exp(np.interp(np.log(reached), np.log(gains), np.log(RATES)))
    power, length, _ = factors.T
    return np.column_stack([power * np.maximum(energies / reached, 1), length, activity / length])


def _energy_gains(make: Appliance, period_s: float) -> Floats:
    """Over a year in its own climate: its time on at each of RATES, over that at a rate of 1."""
    planner, step_ms = Planner({"make": make}), round(period_s * 1000)

    def steps_on(rates: Floats) -> tuple[Floats, int]:
        span = Span(0, 0, len(rates), 0, 364 * DAY_MS // step_ms, Clock(step_ms, 0, None))
        same = np.ones(len(rates))
        manner = Manner(same, same, rates, 0 * same, span.keys("manner"), 0 * same)
        owners = Owners(np.arange(span.n), 0, "make", manner=manner)
        (uses,) = planner.uses([owners], span, Home(make.climate))
        return totals(uses.profile, uses.stop.clip(max=span.hi) - uses.start.clip(0), span.n), len(uses.start)

    homes = PLANNED_USES // (steps_on(np.ones(1))[1] + 100) + 1
    on = isotonic_regression(steps_on(RATES.repeat(homes))[0].reshape(-1, homes).sum(axis=1)).x + 1e-9
    return np.asarray(on / on[len(on) // 2])
