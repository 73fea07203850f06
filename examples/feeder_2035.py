"""Size a feeder for 100 homes with cars, heat pumps and solar roofs. docs/grid.md goes through it.

Needs `pip install "cag-synth[pandapower,solar,plot]"`.
"""

import argparse
import logging
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pvlib
from pandapower.timeseries import OutputWriter, run_timeseries

from cag_runtime import Sampler
from cag_runtime.adapters.pandapower import HouseholdData
from feeder import HOMES, POWER_FACTOR, build_feeder

parser = argparse.ArgumentParser(description=__doc__)
# A typical year of Greensboro, North Carolina, which comes with pvlib.
parser.add_argument("--weather", default=Path(pvlib.__file__).parent / "data" / "723170TYA.CSV")
parser.add_argument("--tz", default="America/New_York")
parser.add_argument("--cold", default="2035-01-06", help="The first day of the cold week.")
parser.add_argument("--sunny", default="2035-05-01", help="The first day of the sunny week.")
parser.add_argument("--duration", default="7d")
parser.add_argument("--seeds", type=int, default=10, help="Each is another street of 100 homes.")
parser.add_argument("--plot", default="feeder-2035.png")
arguments = parser.parse_args()
logging.getLogger("pandapower").setLevel(logging.ERROR)

scenario = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
night_tariff = {"appliance": "Car", "start": "07:00", "end": "23:00", "share": 0.8}
cases = {
    "No tariff": Sampler.from_scenario(scenario),
    "Night tariff": Sampler.from_scenario(scenario | {"control": [night_tariff]}),
}


def voltages(sampler, **options):
    """The lowest and the highest that any bus has, per unit."""
    net = build_feeder()
    homes = HouseholdData(sampler, HOMES, power_factor=POWER_FACTOR, **options)
    homes.attach(net)
    steps = range(homes.get_time_steps_len())
    results = OutputWriter(net, steps, log_variables=[("res_bus", "vm_pu")])
    run_timeseries(net, steps, verbose=False, numba=False)
    return np.min(results.output["res_bus.vm_pu"]), np.max(results.output["res_bus.vm_pu"])


figure, panels = plt.subplots(2, figsize=(10, 6), layout="constrained")
for panel, (week, start) in zip(
    panels, {"Cold": arguments.cold, "Sunny": arguments.sunny}.items(), strict=True
):
    options = {"duration": arguments.duration, "start": start, "period": "30min"}
    options |= {"weather": arguments.weather, "tz": arguments.tz}
    for case, sampler in cases.items():
        streets = [sampler.sample(HOMES, seed=seed, total=True, **options) for seed in range(arguments.seeds)]
        load_kw = np.array([street.net.sum(axis=0) / 1000 for street in streets])
        peaks_kw, reverse_kw = load_kw.max(axis=1), max(-load_kw.min(), 0)
        worst = int(peaks_kw.argmax())
        lowest, highest = voltages(sampler, seed=worst, **options)
        cars = sampler.events(sampler.request(HOMES, seed=worst, appliances=["Car"], **options))["Car"]
        unmet = cars.unmet_wh.sum() / (cars.energy_wh.sum() + cars.unmet_wh.sum())
        print(
            f"{week} week, {case.lower()}: a peak of {peaks_kw.mean():.0f} kW "
            f"({peaks_kw.min():.0f} to {peaks_kw.max():.0f}), reverse flow of up to {reverse_kw:.0f} kW.\n"
            f"  In the street with the highest peak: {lowest:.3f} to {highest:.3f} per unit, "
            f"and {unmet:.0%} of the cars' energy unmet."
        )
        days = np.arange(load_kw.shape[1]) / 48
        panel.fill_between(days, load_kw.min(axis=0), load_kw.max(axis=0), alpha=0.25, linewidth=0)
        panel.plot(days, load_kw.mean(axis=0), label=case)
    panel.axhline(0, color="black", linewidth=0.5)
    panel.set(title=f"{week} week", xlabel=f"Days from {start}", ylabel="Load (kW)", xlim=(0, days[-1]))
panels[0].legend(ncols=2)
figure.savefig(arguments.plot, dpi=110)
