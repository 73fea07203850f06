from pathlib import Path

import mosaik
import mosaik_api_v3
import numpy as np
import pytest

from cag_runtime import CagError, Sampler
from cag_runtime.adapters.mosaik import Households

ATTRIBUTES = ["P[W]", "P[MW]", "Server.P[W]"]
SOLAR = ["P[W]", "P_solar[W]"]

BACKLOG = ["Fridge.P[W]", "Fridge.waiting", "waiting", "Fridge.owed[Wh]", "unmet[Wh]"]
SIMULATORS = {
    "CAG": {"python": "cag_runtime.adapters.mosaik:Households"},
    "Meter": {"python": f"{__name__}:Meter"},
    "Script": {"python": f"{__name__}:Script"},
    "Grid": {"python": "mosaik_components.pandapower:Simulator"},
}


class Script(mosaik_api_v3.Simulator):
    """Each entity sends its `values`, one at each tick."""

    def __init__(self):
        super().__init__({"models": {"Script": {"public": True, "params": ["values"], "attrs": ["out"]}}})
        self.values = []

    def create(self, num, model, values):
        self.values.append(values)
        return [{"eid": str(len(self.values) - 1), "type": model}]

    def step(self, time, inputs, max_advance):
        self.time = time
        return time + 1

    def get_data(self, outputs):
        return {eid: {"out": self.values[int(eid)][self.time]} for eid in outputs}


class Meter(mosaik_api_v3.Simulator):
    """Reads its inputs at every tick."""

    def __init__(self):
        model = {"public": True, "params": [], "attrs": ATTRIBUTES + BACKLOG + SOLAR[1:]}
        super().__init__({"models": {"Meter": model}, "extra_methods": ["readings"]})
        self.seen = []

    def create(self, num, model):
        return [{"eid": "meter", "type": model}]

    def step(self, time, inputs, max_advance):
        self.seen.append(inputs["meter"])
        return time + 1

    def readings(self):
        return self.seen


def test_a_month_that_the_model_never_saw_gets_its_warning(released, caplog):
    homes = Households()
    homes.init("CAG", 1.0, manifest=str(released.with_name("composed") / "home.json"), start="2027-11-17")
    homes.create(1, "Household")
    homes.setup_done()
    assert "never saw Nov" in caplog.text


def test_entities_are_the_samplers_profiles(model_path):
    homes_of = {"appliances": [{"model": str(model_path), "appliance": x} for x in ("Fridge", "Server")]}
    with mosaik.World(SIMULATORS, time_resolution=300, skip_greetings=True) as world:
        cag, meters = world.start("CAG", scenario=homes_of, period="10min", first=5), world.start("Meter")
        meter, seed, readings = meters.Meter(), cag.get_seed(), meters.readings()
        homes = [*cag.Household.create(2), cag.Household()]
        for home in homes:
            world.connect(home, meter, *ATTRIBUTES)
        world.run(until=60, print_progress=False)

    assert [home.eid for home in homes] == ["Household_5", "Household_6", "Household_7"]
    profiles = Sampler.from_scenario(homes_of).sample(3, "5h", period="10min", first=5, seed=seed)
    for name, watts in zip(
        ATTRIBUTES, (profiles.total, profiles.total / 1e6, profiles["Server"]), strict=True
    ):
        seen = [[tick[name][home.full_id] for tick in readings] for home in homes]
        np.testing.assert_allclose(seen, watts.repeat(2, axis=1), rtol=1e-6)


def test_a_home_with_a_roof_gives_its_net_power(model_path):
    pvlib = pytest.importorskip("pvlib")
    roofs = {"appliances": [{"model": str(model_path)}], "solar": {}}
    options = {
        "seed": 0,
        "start": "2027-06-01T16:00",
        "weather": Path(pvlib.__file__).parent / "data" / "723170TYA.CSV",
    }
    with mosaik.World(SIMULATORS, time_resolution=300, skip_greetings=True) as world:
        home, meters = world.start("CAG", scenario=roofs, **options).Household(), world.start("Meter")
        world.connect(home, meters.Meter(), *SOLAR)
        readings = meters.readings()
        world.run(until=24, print_progress=False)
    wanted = Sampler.from_scenario(roofs).sample(1, "2h", **options)
    seen = [[tick[name][home.full_id] for tick in readings] for name in SOLAR]
    np.testing.assert_allclose(seen, [wanted.net[0], wanted.solar[0]], atol=0.01)
    assert wanted.net.min() < 0


def test_inputs_hold_and_limit_a_home(sampler, model_path):
    ticks, options = np.arange(60), {"seed": 0, "appliances": ["Fridge"]}
    sent = [
        ("Fridge.hold", (ticks < 20).tolist()),
        ("Fridge.hold", [1 if 15 <= tick < 30 else None for tick in ticks]),
        ("Fridge.limit[W]", [50 if tick < 45 else None for tick in ticks]),
        ("Fridge.limit[W]", [40] * 35 + [1000] * 25),
    ]
    with mosaik.World(SIMULATORS, time_resolution=300, skip_greetings=True) as world:
        homes = world.start("CAG", manifest=str(model_path), **options).Household.create(2)
        scripts, meters = world.start("Script"), world.start("Meter")
        for attribute, values in sent:
            world.connect(scripts.Script(values=values), homes[1], ("out", attribute))
        meter, readings = meters.Meter(), meters.readings()
        for home in homes:
            world.connect(home, meter, *BACKLOG)
        world.run(until=60, print_progress=False)

    live = sampler.stream(2, **options)
    for tick, reading in enumerate(readings):
        live.hold("Fridge", [False, tick < 30])
        live.limit("Fridge", [np.inf, 40 if tick < 35 else 50 if tick < 45 else 1000])
        for name, wanted in zip(
            BACKLOG, (live.step(), live.waiting, live.waiting, live.owed_wh, live.unmet_wh), strict=True
        ):
            assert [reading[name][home.full_id] for home in homes] == wanted[:, 0].tolist()
    assert readings[29]["waiting"][homes[1].full_id] == 1 and live.unmet_wh[1] > 0


@pytest.mark.parametrize(
    ("attribute", "value", "cause"),
    [
        ("P[W]", 1, "no input"),
        ("Server.hold", True, "no uses to hold"),
        ("Server.limit[W]", "low", "no text"),
    ],
)
def test_an_input_that_cannot_be_followed_is_refused(model_path, attribute, value, cause):
    with mosaik.World(SIMULATORS, time_resolution=300, skip_greetings=True) as world:
        home = world.start("CAG", manifest=str(model_path), appliances=["Server"]).Household()
        world.connect(world.start("Script").Script(values=[value]), home, ("out", attribute))
        with pytest.raises(CagError, match=cause):
            world.run(until=1, print_progress=False)


def test_homes_load_the_buses_of_mosaik_pandapower(sampler, model_path):
    pytest.importorskip("mosaik_components.pandapower", reason="needs mosaik-pandapower-2")
    with mosaik.World(SIMULATORS, skip_greetings=True) as world:
        homes = world.start("CAG", manifest=str(model_path), seed=0).Household.create(3)
        grids = world.start("Grid", step_size=300)
        grid, net = grids.Grid(network_function="create_kerber_landnetz_kabel_1"), grids.get_net()
        buses = [x for x in grid.children if x.type == "Bus"]
        for home, bus in zip(homes, (buses[-2], buses[-1], buses[-1]), strict=True):
            world.connect(home, bus, ("P[MW]", "P_load[MW]"))
        world.run(until=900, print_progress=False)
    total_mw = sampler.sample(3, "15min", seed=0).total[:, -1] / 1e6
    np.testing.assert_allclose(net.res_load["p_mw"].iloc[-2:], [total_mw[0], total_mw[1:].sum()], rtol=1e-6)


@pytest.mark.parametrize("time_resolution", [7, 600])
def test_a_period_that_is_not_whole_ticks_is_refused(model_path, time_resolution):
    with pytest.raises(CagError, match="time_resolution"):
        Households().init("CAG-0", time_resolution, manifest=str(model_path))
