"""A day of 100 homes on a low-voltage feeder, as a mosaik co-simulation.

Needs `pip install "cag-synth[mosaik,pandapower,plot]"`.
"""

import mosaik
import mosaik_api_v3
import pandapower as pp

from feeder import HOMES, PERIOD_S, Q_PER_P, build_feeder, options, plot_day


class Grid(mosaik_api_v3.Simulator):
    """Runs a power flow at each step, and plots the results at the end."""

    def __init__(self):
        super().__init__({"models": {"Load": {"public": True, "params": [], "attrs": ["P[MW]"]}}})
        self.net, self.load_mw, self.vm_pu = build_feeder(), [], []

    def create(self, num, model):
        return [{"eid": str(index), "type": model} for index in range(num)]

    def step(self, time, inputs, max_advance):
        loads = self.net.load
        loads["p_mw"] = [sum(inputs[str(index)]["P[MW]"].values()) for index in loads.index]
        loads["q_mvar"] = loads["p_mw"] * Q_PER_P
        pp.runpp(self.net, numba=False)
        self.load_mw.append(loads["p_mw"].sum())
        self.vm_pu.append(self.net.res_bus["vm_pu"].tolist())
        return time + PERIOD_S

    def finalize(self):
        plot_day(self.load_mw, self.vm_pu, arguments.plot)


arguments = options(__doc__, "mosaik_feeder.png")
simulators = {
    "CAG": {"python": "cag_runtime.adapters.mosaik:Households"},
    "Grid": {"python": "__main__:Grid"},
}
with mosaik.World(simulators, skip_greetings=True) as world:
    homes = world.start("CAG", period=PERIOD_S, seed=0).Household.create(HOMES)
    loads = world.start("Grid").Load.create(HOMES)
    for home, load in zip(homes, loads, strict=True):
        world.connect(home, load, "P[MW]")
    world.run(until=round(arguments.hours * 3600), print_progress=False)
