"""A day of 100 homes on a low-voltage feeder, as a mosaik co-simulation.

Needs `pip install "cag-synth[mosaik,pandapower,plot]" mosaik-pandapower-2`.
"""

import math

import mosaik
import mosaik_api_v3

from feeder import HOMES, PERIOD_S, POWER_FACTOR, build_feeder, options, plot_day

Q_PER_P = math.tan(math.acos(POWER_FACTOR))


class Recorder(mosaik_api_v3.Simulator):
    """Keeps what the homes and the buses send, and plots it at the end."""

    def __init__(self):
        model = {"public": True, "params": [], "attrs": ["P[MW]", "Vm[pu]"]}
        super().__init__({"models": {"Recorder": model}})
        self.load_mw, self.vm_pu = [], []

    def create(self, num, model):
        return [{"eid": "recorder", "type": model}]

    def step(self, time, inputs, max_advance):
        self.load_mw.append(sum(inputs["recorder"]["P[MW]"].values()))
        self.vm_pu.append([inputs["recorder"]["Vm[pu]"][bus.full_id] for bus in buses])
        return time + PERIOD_S

    def finalize(self):
        plot_day(self.load_mw, self.vm_pu, arguments.plot)


arguments, net = options(__doc__, "mosaik_feeder.png"), build_feeder()
simulators = {
    "CAG": {"python": "cag_runtime.adapters.mosaik:Households"},
    "Grid": {"python": "mosaik_components.pandapower:Simulator"},
    "Recorder": {"python": "__main__:Recorder"},
}
with mosaik.World(simulators, skip_greetings=True) as world:
    homes = world.start("CAG", period=PERIOD_S, seed=0).Household.create(HOMES)
    grid, recorder = world.start("Grid", step_size=PERIOD_S).Grid(net=net), world.start("Recorder").Recorder()
    buses = [entity for entity in grid.children if entity.type == "Bus"]
    for home, bus in zip(homes, net.load["bus"], strict=True):
        world.connect(home, buses[bus], ("P[MW]", "P_load[MW]"))
        world.connect(home, buses[bus], ("P[MW]", "Q_load[MVar]"), transform=lambda p_mw: p_mw * Q_PER_P)
        world.connect(home, recorder, "P[MW]")
    for bus in buses:
        world.connect(bus, recorder, "Vm[pu]")
    world.run(until=round(arguments.hours * 3600), print_progress=False)
