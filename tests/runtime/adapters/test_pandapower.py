import copy
from pathlib import Path

import numpy as np
import pytest

from cag_runtime import CagError, Sampler

pp = pytest.importorskip("pandapower", reason="needs the pandapower extra, which holds pandas at 2.3")

from pandapower.control import ConstControl  # noqa: E402
from pandapower.timeseries import OutputWriter, run_timeseries  # noqa: E402

from cag_runtime.adapters.pandapower import HouseholdData  # noqa: E402

OPTIONS = {"seed": 0, "period": "15min", "appliances": ["Fridge", "Server"]}


@pytest.fixture(scope="module")
def homes(sampler):
    return HouseholdData(sampler, 3, **OPTIONS)


@pytest.fixture(scope="module")
def total_mw(sampler):
    return sampler.sample(3, "2d", **OPTIONS).total / 1e6


def two_loads(homes):
    net = pp.create_empty_network()
    grid, street = pp.create_buses(net, 2, vn_kv=0.4)
    pp.create_ext_grid(net, grid)
    pp.create_line(net, grid, street, 0.5, "NAYY 4x50 SE")
    ConstControl(net, "load", "p_mw", pp.create_loads(net, [street] * 2, p_mw=0), [2, 0], homes)
    return net, street


def test_a_time_series_without_steps_runs_for_the_duration(sampler, total_mw):
    net, _ = two_loads(HouseholdData(sampler, 3, "1h", **OPTIONS))
    results = OutputWriter(net, log_variables=[("res_load", "p_mw")])
    run_timeseries(net, verbose=False, numba=False)
    np.testing.assert_allclose(results.output["res_load.p_mw"].T, total_mw[[2, 0], :4], rtol=1e-6)


def test_a_time_series_draws_the_samplers_power(homes, total_mw):
    net, street = two_loads(homes)
    steps = range(93, 99)  # Across midnight, where a new block begins.
    for each in (copy.deepcopy(net), net):
        results = OutputWriter(each, steps, log_variables=[("res_load", "p_mw"), ("res_bus", "vm_pu")])
        run_timeseries(each, steps, verbose=False, numba=False)
        np.testing.assert_allclose(results.output["res_load.p_mw"].T, total_mw[[2, 0], 93:99], rtol=1e-6)
        assert (results.output["res_bus.vm_pu"][street] < 1).all()


def test_attached_homes_export_their_solar_and_draw_reactive_power_by_their_consumption(model_path):
    pvlib = pytest.importorskip("pvlib")
    roofs = Sampler.from_scenario({"appliances": [{"model": str(model_path)}], "solar": {}})
    weather = Path(pvlib.__file__).parent / "data" / "723170TYA.CSV"
    options = OPTIONS | {"start": "2027-06-01T17:00", "weather": weather}
    net, street = two_loads(None)
    net.controller = net.controller.iloc[:0]
    with pytest.raises(CagError, match="2 loads, and there are 3 homes"):
        HouseholdData(roofs, 3, **options).attach(net)
    HouseholdData(roofs, 2, "1h", power_factor=0.8, **options).attach(net)
    logged = [("res_load", "p_mw"), ("res_load", "q_mvar"), ("res_bus", "vm_pu")]
    results, wanted = OutputWriter(net, log_variables=logged), roofs.sample(2, "1h", **options)
    run_timeseries(net, verbose=False, numba=False)
    np.testing.assert_allclose(results.output["res_load.p_mw"].T * 1e6, wanted.net, rtol=1e-6)
    np.testing.assert_allclose(results.output["res_load.q_mvar"].T * 1e6, 0.75 * wanted.total, rtol=1e-6)
    assert (results.output["res_bus.vm_pu"][street] > 1).all()


def test_steps_may_come_in_any_order(homes, total_mw):
    for step in (150, 3, 3, 96):
        assert homes.get_time_step_value(step, 1, scale_factor=2) == pytest.approx(2 * total_mw[1, step])


@pytest.mark.parametrize(("step", "profile"), [(-1, 0), (0, 3), (0, -1), (0, ["a"])])
def test_a_step_or_profile_that_is_not_there(homes, step, profile):
    with pytest.raises(CagError):
        homes.get_time_step_value(step, profile)
