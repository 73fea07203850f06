import mosaik
import mosaik_api_v3
import numpy as np
import pytest

from cag_runtime import CagError, Sampler
from cag_runtime.adapters.mosaik import Households

ATTRIBUTES = ["P[W]", "P[MW]", "Server.P[W]"]


class Meter(mosaik_api_v3.Simulator):
    """Reads its inputs at every tick."""

    def __init__(self):
        model = {"public": True, "params": [], "attrs": ATTRIBUTES}
        super().__init__({"models": {"Meter": model}, "extra_methods": ["readings"]})
        self.seen = []

    def create(self, num, model):
        return [{"eid": "meter", "type": model}]

    def step(self, time, inputs, max_advance):
        self.seen.append(inputs["meter"])
        return time + 1

    def readings(self):
        return self.seen


def test_entities_are_the_samplers_profiles(model_path):
    homes_of = {"appliances": [{"model": str(model_path), "appliance": x} for x in ("Fridge", "Server")]}
    simulators = {
        "CAG": {"python": "cag_runtime.adapters.mosaik:Households"},
        "Meter": {"python": f"{__name__}:Meter"},
    }
    with mosaik.World(simulators, time_resolution=300, skip_greetings=True) as world:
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


@pytest.mark.parametrize("time_resolution", [7, 600])
def test_a_period_that_is_not_whole_ticks_is_refused(model_path, time_resolution):
    with pytest.raises(CagError, match="time_resolution"):
        Households().init("CAG-0", time_resolution, manifest=str(model_path))
