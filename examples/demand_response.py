"""Keep a transformer under a limit on a winter day. Needs `pip install "cag-synth[pandapower,plot]"`."""

import matplotlib.pyplot as plt
import numpy as np
import pandapower as pp
import pandapower.networks

from cag_runtime import Sampler

# A cap acts one step late, so the margin is for loads that start meanwhile.
LIMIT_KW, MARGIN_KW, FLEXIBLE = 150, 20, ["Car", "HeatPump"]
sampler = Sampler.from_scenario("examples/winter.toml")  # 30% have a car, and 30% a heat pump
net = pandapower.networks.create_kerber_dorfnetz()  # A village's feeders, behind one transformer
pp.create_loads(net, np.resize(net.load.bus, 100 - len(net.load)), p_mw=0)


def transformer_kw(controlled):
    stream = sampler.stream(n=100, start="2027-01-11T12:00", period="15min", seed=0)
    flexible = np.isin(stream.appliances, FLEXIBLE)
    for _ in range(96):
        watts = stream.step()
        net.load["p_mw"] = watts.sum(axis=1) / 1e6
        pp.runpp(net, numba=False)
        yield (load_kw := net.res_trafo.p_hv_mw.sum() * 1000)
        if controlled:  # Share what the other loads leave among the cars and heat pumps that want power.
            room_w = (LIMIT_KW - MARGIN_KW - load_kw) * 1000 + watts[:, flexible].sum()
            wanting = ((watts > 100) | (stream.owed_wh > 0))[:, flexible].sum()
            for name in FLEXIBLE:
                stream.limit(name, max(room_w, 0) / max(wanting, 1))


plt.figure(figsize=(9, 4), layout="constrained")
for label, controlled in (("Without control", False), ("With control", True)):
    load_kw = list(transformer_kw(controlled))
    plt.stairs(load_kw, np.linspace(12, 36, 97), baseline=None, label=label)
    print(f"{label}: a peak of {max(load_kw):.0f} kW, and {sum(load_kw) / 4:.0f} kWh")
plt.axhline(LIMIT_KW, color="black", linestyle=":", label="Limit")
plt.xticks(range(12, 37, 3), [f"{hour % 24}:00" for hour in range(12, 37, 3)])
plt.gca().set(ylabel="Transformer (kW)", ylim=0, title="100 homes on a winter day")
plt.legend().figure.savefig("demand-response.png", dpi=120)
