"""Making a make's homes differ in energy as much as their traits say.

An arrival that finds the appliance in use is dropped, so a busy home gets fewer uses than its rate asks for.
"""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Floats, totals
from cag_runtime.clock import DAY_MS, Clock
from cag_runtime.homes.home import Home
from cag_runtime.homes.parameters import HomeParameters, draw_parameters
from cag_runtime.homes.span import Span
from cag_runtime.model.manifest import LARGEST_FACTOR, MAKE_TRAITS, Make
from cag_runtime.planning.planner import Planner
from cag_runtime.planning.units import Owners
from cag_training.uses.quantiles import significant

HOMES, DAYS, ROUNDS = 800, 28, 3
LEAST_SPREAD = 0.1  # Of the logarithm of the rate. Homes that differ by less are left as they are.
RATE = MAKE_TRAITS.index("rate")


def with_real_rates(make: Make, period_s: float, seed: int) -> Make:
    """With the rates raised to a power and scaled, until its quieter and busier homes get their uses."""
    step_ms = round(period_s * 1000)
    span = Span(seed, 0, HOMES, 0, DAYS * DAY_MS // step_ms, Clock(step_ms, 0, None))
    planner, asked = Planner({"make": make.appliance}), draw_parameters(make, span, "make", 0)
    if np.log(asked.rate).std() < LEAST_SPREAD:
        return make
    busier = (asked.rate > np.median(asked.rate)).astype(np.int64)

    def steps_on(parameters: HomeParameters | None) -> Floats:
        (uses,) = planner.uses([Owners(np.arange(HOMES), 0, "make", parameters=parameters)], span, Home())
        return totals(uses.profile, uses.stop.clip(max=span.hi) - uses.start.clip(0), HOMES) + 1e-9

    wanted = steps_on(None).mean() * asked.length * asked.rate
    for _ in range(ROUNDS):
        parameters = draw_parameters(make, span, "make", 0)
        lack = np.log(totals(busier, wanted) / totals(busier, steps_on(parameters)))
        middles = totals(busier, wanted * np.log(parameters.rate)) / totals(busier, wanted)
        slope, offset = np.polyfit(middles, lack.clip(-0.5, 0.5), 1)
        power, values = 1 + float(np.clip(slope, -0.3, 0.3)), make.traits.values.copy()
        values[RATE] = significant(values[RATE] ** power * np.exp(offset), 4).clip(
            1 / LARGEST_FACTOR, LARGEST_FACTOR
        )
        size_sd = round(min(make.size_sd * power, 1), 3)
        make = replace(make, traits=replace(make.traits, values=values), size_sd=size_sd)
    return make
