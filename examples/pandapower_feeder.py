"""A day of 100 homes on a low-voltage feeder, as a pandapower time series.

Needs `pip install "cag-synth[pandapower,plot]"`.
"""

from pandapower.timeseries import OutputWriter, run_timeseries

from cag_runtime import Sampler
from cag_runtime.adapters.pandapower import HouseholdData
from feeder import HOMES, PERIOD_S, POWER_FACTOR, build_feeder, options, plot_day

arguments = options(__doc__, "pandapower_feeder.png")
net = build_feeder()
HouseholdData(Sampler.load(), HOMES, period=PERIOD_S, seed=0, power_factor=POWER_FACTOR).attach(net)

steps = range(round(arguments.hours * 3600 / PERIOD_S))
results = OutputWriter(net, steps, log_variables=[("res_load", "p_mw"), ("res_bus", "vm_pu")])
run_timeseries(net, steps, verbose=False, numba=False)
plot_day(results.output["res_load.p_mw"].sum(axis=1), results.output["res_bus.vm_pu"], arguments.plot)
