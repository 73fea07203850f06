"""What the feeder examples share: their options, a low-voltage grid and a plot of its voltage."""

import argparse

import numpy as np
import pandapower as pp
from matplotlib.figure import Figure

HOMES = 100
HOMES_PER_BUS = 4
SPACING_KM = 0.025
PERIOD_S = 300
POWER_FACTOR = 0.95  # CAG generates active power only.


def options(description, plot):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--plot", default=plot)
    return parser.parse_args()


def build_feeder():
    """A 400 kVA transformer and one cable, with a load for each home. The last bus is the far end."""
    net = pp.create_empty_network()
    grid, bus = pp.create_bus(net, vn_kv=20), pp.create_bus(net, vn_kv=0.4)
    pp.create_ext_grid(net, grid)
    pp.create_transformer(net, grid, bus, "0.4 MVA 20/0.4 kV")
    for _ in range(HOMES // HOMES_PER_BUS):
        previous, bus = bus, pp.create_bus(net, vn_kv=0.4)
        pp.create_line(net, previous, bus, SPACING_KM, "NAYY 4x150 SE")
        pp.create_loads(net, [bus] * HOMES_PER_BUS, p_mw=0)
    return net


def plot_day(load_mw, vm_pu, path):
    """`load_mw` is shaped (steps,), and `vm_pu` (steps, buses)."""
    load_kw, vm_pu = np.asarray(load_mw) * 1000, np.asarray(vm_pu)
    hours = np.arange(len(load_kw) + 1) * PERIOD_S / 3600
    figure = Figure((10, 6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    top.stairs(load_kw, hours, fill=True, color="0.6")
    top.set(ylabel="Load (kW)", title=f"{HOMES} generated homes on one low-voltage feeder")
    for label, bus in {"Transformer": 1, "Halfway": vm_pu.shape[1] // 2, "Far end": -1}.items():
        bottom.stairs(vm_pu[:, bus], hours, baseline=None, label=label)
    bottom.set(ylabel="Voltage (per unit)", xlabel="Hour", xticks=range(0, 25, 3), xlim=(0, hours[-1]))
    bottom.legend()
    figure.savefig(path, dpi=120)
    print(f"Peak load {load_kw.max():.1f} kW, lowest voltage {vm_pu.min():.4f} per unit. Wrote {path}")
